#include "engine/graph/dispatch.h"

#include "engine/ops/copy.h"
#include "engine/runtime/profile.h"
#include "engine/runtime/recorder.h"
#include "engine/runtime/step.h"

namespace sampan {
namespace {

/// Below this, the blocking hooks would cost more than the op.
constexpr std::int64_t kSlowBytes = 64 << 10;

/// Runs any recording but `own` that uses the storage, and checks that it has a value.
void claim(const Storage& storage, const Recorder* own, FlushReason reason) {
  if (storage.recorder != nullptr && storage.recorder != own) {
    // An op may write the storage, which a recipe must not outlive.
    storage.recorder->flush(reason, reason == FlushReason::OutsideUse ? nullptr : &storage);
  }
  if (storage.is_lost) {
    fail<RuntimeError>("a tensor has no value, because the step that was to compute it failed");
  }
}

std::int64_t offset_of(const Tensor& tensor) {
  return tensor.layout().offset * size_of(tensor.dtype());
}

std::byte* claim_to_read(const Tensor& tensor, FlushReason reason) {
  Storage& storage = *tensor.storage();
  // A recording that only reads the tensor can go on.
  claim(storage, storage.has_pending_write ? nullptr : storage.recorder, reason);
  return storage.data() + offset_of(tensor);
}

void run_now(Device device, const Op& op, Tensors inputs, Tensors outputs,
             const Attributes& attributes, Journal* journal) {
  if (journal != nullptr) journal->add_call(device, op, inputs, outputs, attributes);
  // Reused under the engine lock, which keeps the heap out of a small op.
  static auto& key = *new Key;
  static auto& operands = *new std::vector<std::byte*>;
  Backend& runner = backend(device);
  key.clear();
  key.add(static_cast<std::int64_t>(device));
  operands.clear();
  key.add_call(op, attributes, inputs.size(), outputs.size());
  std::int64_t bytes = 0;
  for (const Tensors group : {inputs, outputs}) {
    for (const Tensor& tensor : group) {
      key.add_layout(tensor.layout());
      Storage& storage = *tensor.storage();
      materialize(storage);
      operands.push_back((storage.is_scalar ? runner.constant(storage) : storage.data()) +
                         offset_of(tensor));
      bytes += tensor.layout().bytes();
    }
  }
  if (bytes >= kSlowBytes) begin_slow_work();
  std::shared_ptr<const Kernel> kernel = engine().kernels.find(key);
  const std::thread::id thread = std::this_thread::get_id();
  if (!kernel) {
    const double start = host_seconds();
    kernel = kernel_for(device, make_node(op, inputs, outputs, attributes));
    Profile::report(thread, {"planning"}, start, host_seconds());
  }
  const Allocator::Block scratch = runner.allocator().borrow_arena(kernel->scratch_bytes());
  const Arguments arguments{operands, inputs.size(), scratch.get(), runner.fault()};
  if (device == Device::Gpu && (op.raise_fault != nullptr || op.is(kSkipsOnFault))) {
    Recorder::of_this_thread().require_no_failed_launch();
  }
  const bool is_timed = Profile::watches(thread);
  if (is_timed) runner.mark_time();
  kernel->run(arguments);
  if (op.is(kAsynchronous)) kernel->wait(arguments);
  if (is_timed) {
    runner.mark_time();
    const std::vector<double> marks = runner.take_marks();
    const Site site = site_of(op, inputs);
    Profile::report(thread, {std::string(op.name), site.layer, site.pass}, marks.end()[-2],
                    marks.back());
  }
  if (op.raise_fault == nullptr) return;
  if (const std::optional<Fault> fault = runner.take_fault()) {
    if (journal != nullptr) journal->mark_failure();
    throw_fault(make_node(op, inputs, outputs, attributes), *fault);
  }
}

}  // namespace

void submit(Device device, const Op& op, Tensors inputs, Tensors outputs,
            const Attributes& attributes) {
  const bool in_step = Step::is_open();
  if (in_step) {
    for (const Tensor& output : outputs) Step::before_write(op, output);
  }
  Recorder* recorder = in_step && !force_eager() ? &Recorder::of_this_thread() : nullptr;

  const auto lock = lock_engine();
  if (in_step && !Recorder::of_this_thread().prepare_for_op(device)) {
    recorder = nullptr;
    // An update on the CPU does not see the GPU's fault flag, so it waits for the checks there.
    if (op.is(kSkipsOnFault)) Recorder::of_this_thread().flush(FlushReason::OutsideUse);
  }
  for (const Tensors group : {inputs, outputs}) {
    for (const Tensor& tensor : group) claim(*tensor.storage(), recorder, FlushReason::OutsideUse);
  }
  try {
    if (recorder != nullptr) {
      recorder->record(op, inputs, outputs, attributes);
    } else {
      const auto journal = in_step ? Recorder::of_this_thread().journal.lock() : nullptr;
      run_now(device, op, inputs, outputs, attributes, journal.get());
    }
  } catch (Error& error) {
    locate(error, op.name, op.inputs, layouts_of(inputs));
    throw;
  }
}

bool owns_storage_alone(const Tensor& tensor) {
  const auto lock = lock_engine();
  const std::shared_ptr<Storage>& storage = tensor.storage();
  return tensor.is_only_handle() && !storage->is_scalar &&
         storage.use_count() == (storage->recorder != nullptr ? 2 : 1);
}

Tensor from_host(DType dtype, const Shape& shape, const void* values) {
  return as_op("to_tensor", {}, {}, [&] {
    Tensor tensor(Layout::contiguous(dtype, shape), default_device());
    materialize(*tensor.storage());
    tensor.storage()->is_uploaded = true;
    // Nobody else can reach the new storage, so loader threads need not wait for the engine.
    backend(tensor.device()).upload(tensor.storage()->data(), values, tensor.layout().bytes());
    return tensor;
  });
}

void to_host(const Tensor& tensor, void* values, FlushReason reason) {
  const Tensor source = tensor.layout().is_contiguous() ? tensor : contiguous(tensor.detach());
  const auto lock = lock_engine();
  const std::byte* address = claim_to_read(source, reason);
  const std::int64_t bytes = source.layout().bytes();
  if (bytes >= kSlowBytes || source.device() == Device::Gpu) begin_slow_work();
  if (source.device() == Device::Gpu) Recorder::of_this_thread().require_no_failed_launch();
  if (bytes > 0) backend(source.device()).download(values, address, bytes);
}

std::byte* address_of_values(const Tensor& tensor) {
  const auto lock = lock_engine();
  return claim_to_read(tensor, FlushReason::ValueRead);
}

}  // namespace sampan
