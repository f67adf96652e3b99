// Which device a tensor goes to, and its way there.

#include "engine/runtime/devices.h"

#include <atomic>
#include <cstdlib>

#include "engine/ops/copy.h"
#include "engine/runtime/engine.h"

namespace sampan {
namespace {

std::atomic<std::optional<Device>> chosen_device;
std::atomic<bool> has_news_of_falling{false};

Device first_device() {
  const char* setting = std::getenv("SAMPAN_DEVICE");
  const std::string_view name = setting == nullptr ? "" : setting;
  if (name.empty()) {
    has_news_of_falling = !has_usable_gpu();
    return has_news_of_falling ? Device::Cpu : Device::Gpu;
  }
  if (name != "cpu" && name != "gpu") fail("SAMPAN_DEVICE must be cpu or gpu, not ", name);
  return name == "cpu" ? Device::Cpu : Device::Gpu;
}

}  // namespace

std::function<void()>& on_falling_to_cpu() {
  static auto& hook = *new std::function<void()>([] {});
  return hook;
}

void set_default_device(Device device) { chosen_device = device; }

std::optional<Device>& device_override() {
  thread_local std::optional<Device> device;
  return device;
}

Device default_device() {
  if (const std::optional<Device> device = device_override()) return *device;
  if (const std::optional<Device> device = chosen_device) return *device;
  static const Device first = first_device();
  if (has_news_of_falling && has_news_of_falling.exchange(false)) on_falling_to_cpu()();
  return first;
}

Device device_for(Tensors tensors) {
  bool has_host_values = false;
  for (const Tensor& tensor : tensors) {
    if (tensor.device() == Device::Gpu) return Device::Gpu;
    has_host_values |= !tensor.storage()->is_scalar;
  }
  return has_host_values ? Device::Cpu : default_device();
}

Tensor transfer(const Tensor& tensor, Device device) {
  // In memory order, so that channels-last stays so.
  const Axes order = tensor.layout().order();
  const Tensor source = contiguous(Tensor(tensor.storage(), tensor.layout().permuted(order)));
  Tensor moved(Layout::dense(tensor.dtype(), tensor.shape(), order), device);
  Storage& storage = *moved.storage();
  materialize(storage);
  storage.is_uploaded = true;
  if (device == Device::Cpu) {
    to_host(source, storage.data());
  } else {
    const std::byte* values = address_of_values(source);
    backend(device).upload(storage.data(), values, storage.bytes);
  }
  return moved;
}

}  // namespace sampan
