// Sharing memory with other libraries through DLPack's capsules.

#include <dlpack/dlpack.h>

#include <algorithm>

#include "engine/cuda/driver.h"
#include "engine/ops/copy.h"
#include "engine/runtime/engine.h"
#include "python/bindings/casters.h"

namespace sampan::python {
namespace {

using cuda::check;

constexpr std::array<DLDataTypeCode, kDTypeCount> kCodes{
    kDLBool, kDLUInt, kDLInt, kDLInt, kDLInt, kDLInt, kDLFloat, kDLBfloat, kDLFloat, kDLFloat};

/// The protocol's numbers for streams that are no handles.
constexpr std::intptr_t kNoStream = -1;
constexpr std::intptr_t kLegacyStream = 1;

template <class Managed>
constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
template <class Managed>
constexpr const char* kName = kIsVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* kUsedName =
    kIsVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

DLDataType described(DType dtype) {
  return {static_cast<std::uint8_t>(kCodes[static_cast<std::size_t>(dtype)]),
          static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_of(DLDataType type) {
  for (std::size_t index = 0; index < kDTypeCount; ++index) {
    const DLDataType ours = described(static_cast<DType>(index));
    if (type.code == ours.code && type.bits == ours.bits && type.lanes == 1) {
      return static_cast<DType>(index);
    }
  }
  fail<TypeError>("from_dlpack: no tensor can hold values of ", int{type.bits},
                  " bits with DLPack's type code ", int{type.code});
}

CUstream stream_of(std::intptr_t number) {
  return reinterpret_cast<CUstream>(number);  // NOLINT(performance-no-int-to-ptr)
}

/// Makes what `later` is given from now on wait for what `earlier` has been given.
void put_in_order(CUstream earlier, CUstream later) {
  if (earlier == later) return;
  CUevent event = nullptr;
  SAMPAN_CALL(Driver, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  const std::unique_ptr<CUevent_st, decltype(&cuEventDestroy)> owner(
      event, SAMPAN_FUNCTION(Driver, cuEventDestroy));
  SAMPAN_CALL(Driver, cuEventRecord, event, earlier);
  SAMPAN_CALL(Driver, cuStreamWaitEvent, later, event, 0);
}

/// A deleter cannot throw. A GPU that has failed, or has shut down at exit, uses no memory anyway.
template <class Wait>
void wait_in_deleter(const Wait& wait) noexcept {
  try {
    wait();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

template <class Managed>
struct Loan {
  static void end(Managed* managed) {
    const std::unique_ptr<Loan> loan(static_cast<Loan*>(managed->manager_ctx));
    // The borrower's kernels may still be running. Any other stream of theirs may be gone by now.
    if (!loan->is_on_legacy_stream) return;
    wait_in_deleter([] { put_in_order(stream_of(kLegacyStream), cuda::context().main_stream); });
  }

  std::shared_ptr<Storage> storage;
  Layout layout;
  bool is_on_legacy_stream;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): `lend` fills in the device.
  Managed managed{.manager_ctx = this, .deleter = end};
};

template <class Managed>
py::capsule lend(const Tensor& x, std::intptr_t stream, [[maybe_unused]] bool is_copy) {
  const bool is_gpu = x.device() == Device::Gpu;
  std::byte* data = address_of_values(x);
  if (is_gpu && stream != kNoStream) put_in_order(cuda::context().main_stream, stream_of(stream));
  auto loan =
      std::make_unique<Loan<Managed>>(x.storage(), x.layout(), is_gpu && stream == kLegacyStream);
  loan->managed.dl_tensor = {
      .data = data,
      .device = is_gpu ? DLDevice{kDLCUDA, cuda::selected_gpu()} : DLDevice{kDLCPU, 0},
      .ndim = static_cast<std::int32_t>(x.rank()),
      .dtype = described(x.dtype()),
      .shape = loan->layout.shape.data(),
      .strides = loan->layout.strides.data()};
  if constexpr (kIsVersioned<Managed>) {
    loan->managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    loan->managed.flags = is_copy ? DLPACK_FLAG_BITMASK_IS_COPIED : 0;
  }
  return py::capsule(&loan.release()->managed, kName<Managed>, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kName<Managed>) == 0) return;
    Loan<Managed>::end(static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName<Managed>)));
  });
}

Device device_of(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return Device::Cpu;
  if (device.device_type != kDLCUDA) {
    throw py::buffer_error(text("from_dlpack: DLPack's device type ", int{device.device_type},
                                " is neither the host nor an NVIDIA GPU"));
  }
  cuda::select_gpu(device.device_id);
  return Device::Gpu;
}

Layout layout_of(const DLTensor& theirs) {
  const auto rank = static_cast<std::size_t>(theirs.ndim);
  const Shape shape(std::span<const Dim>(theirs.shape, rank));
  Layout layout = Layout::contiguous(dtype_of(theirs.dtype), shape);
  for (std::size_t axis = 0; axis < rank && theirs.strides != nullptr; ++axis) {
    if (shape[axis] > 1 && layout.count() > 0) layout.strides[axis] = theirs.strides[axis];
  }
  return layout;
}

/// Also returns whether the memory may be written.
template <class Managed>
std::pair<Tensor, bool> borrow(const py::capsule& capsule, bool awaits_legacy_stream) {
  auto* managed = capsule.get_pointer<Managed>();
  bool is_writable = true;
  if constexpr (kIsVersioned<Managed>) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      throw py::buffer_error(text("from_dlpack: version ", managed->version.major, " is unknown"));
    }
    is_writable = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == 0;
  }
  const DLTensor& theirs = managed->dl_tensor;
  const Device device = device_of(theirs.device);
  Layout layout = layout_of(theirs);
  const std::int64_t size = size_of(layout.dtype);
  std::byte* first = static_cast<std::byte*>(theirs.data) + theirs.byte_offset;
  if (reinterpret_cast<std::intptr_t>(first) % size != 0) {
    throw py::buffer_error("from_dlpack: the elements are not aligned; pass a copy");
  }
  if (device == Device::Gpu && awaits_legacy_stream) {
    put_in_order(stream_of(kLegacyStream), cuda::context().main_stream);
  }

  // The storage spans the elements, from an address that the GPU's kernels can take for aligned.
  std::int64_t ahead = layout.count() > 0 ? 1 : 0;
  for (std::size_t axis = 0; axis < layout.rank() && layout.count() > 0; ++axis) {
    const std::int64_t reach = layout.strides[axis] * (layout.shape[axis] - 1);
    (reach < 0 ? layout.offset : ahead) += std::abs(reach);
  }
  if (device == Device::Gpu) {
    layout.offset +=
        reinterpret_cast<std::intptr_t>(first - layout.offset * size) % kVectorBytes / size;
  }
  PyCapsule_SetName(capsule.ptr(), kUsedName<Managed>);
  const std::shared_ptr<Storage> storage(
      new Storage((layout.offset + ahead) * size, device), [managed](Storage* ended) {
        const std::unique_ptr<Storage> owner(ended);
        if (ended->block.get_deleter().allocator == nullptr) std::ignore = ended->block.release();
        if (ended->device == Device::Gpu) wait_in_deleter([] { gpu_backend().queue()->drain(); });
        if (managed->deleter != nullptr) managed->deleter(managed);
      });
  if (layout.count() > 0) storage->block = {first - layout.offset * size, Allocator::Return{}};
  materialize(*storage);
  storage->is_uploaded = true;
  return {Tensor(storage, layout), is_writable};
}

}  // namespace

void bind_dlpack(py::module_& module) {
  module.def("to_dlpack", [](const Tensor& x, std::intptr_t stream, bool versioned, bool is_copy) {
    return versioned ? lend<DLManagedTensorVersioned>(x, stream, is_copy)
                     : lend<DLManagedTensor>(x, stream, is_copy);
  });
  module.def("from_dlpack", [](py::handle object, bool awaits_legacy_stream) {
    const auto capsule = [&] { return py::reinterpret_borrow<py::capsule>(object); };
    if (PyCapsule_IsValid(object.ptr(), kName<DLManagedTensorVersioned>) != 0) {
      return borrow<DLManagedTensorVersioned>(capsule(), awaits_legacy_stream);
    }
    if (PyCapsule_IsValid(object.ptr(), kName<DLManagedTensor>) == 0) {
      fail<TypeError>(
          "from_dlpack: expected an object with __dlpack__, or a capsule that has not "
          "been used, but got a ",
          Py_TYPE(object.ptr())->tp_name);
    }
    return borrow<DLManagedTensor>(capsule(), awaits_legacy_stream);
  });
  module.def("gpu_stream",
             [] { return reinterpret_cast<std::intptr_t>(cuda::context().main_stream); });
}

}  // namespace sampan::python
