#include "engine/core/tensor.h"

#include <cstring>

namespace sampan {

Tensor::Tensor(std::shared_ptr<Storage> storage, const Layout& layout)
    : state_(std::make_shared<TensorState>(std::move(storage), layout)) {}

Tensor::Tensor(const Layout& layout, Device device)
    : Tensor(std::make_shared<Storage>(layout.bytes(), device), layout) {}

Tensor Tensor::scalars(DType dtype, const Shape& shape, const void* values) {
  Tensor tensor(Layout::contiguous(dtype, shape), Device::Cpu);
  Storage& storage = *tensor.storage();
  if (std::cmp_greater(storage.bytes, Storage::kScalarBytes)) {
    fail("scalars take at most ", Storage::kScalarBytes, " bytes");
  }
  storage.is_scalar = true;
  std::memcpy(storage.scalar.data(), values, storage.bytes);
  return tensor;
}

}  // namespace sampan
