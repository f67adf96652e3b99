#include "engine/data/gpu_pipeline.h"

#include <limits>
#include <numeric>

#include "engine/ops/copy.h"
#include "engine/runtime/runtime.h"

namespace sampan::data {
namespace {

constexpr Dim kMostChannels = cuda::BatchImageParameters::kMostChannels;

void count_up(std::vector<int>& numbers, Dim count) {
  numbers.resize(count);
  std::iota(numbers.begin(), numbers.end(), 0);
}

/// Returns whether the fill is a level for each channel.
bool take_fill(cuda::Framing& framing, const std::vector<double>& fill, Dim channels) {
  if (fill.empty()) return true;
  if (fill.size() != 1 && std::ssize(fill) != channels) return false;
  for (Dim channel = 0; channel < std::min(channels, kMostChannels); ++channel) {
    const double level = fill[channel % fill.size()];
    if (level < 0 || level > 255 || level != std::floor(level)) return false;
    framing.fill[channel] = static_cast<std::uint8_t>(level);
  }
  return true;
}

}  // namespace

GpuPipeline::GpuPipeline(Pipeline pipeline)
    : whole_(std::move(pipeline)),
      head_{whole_.steps, false},
      head_gives_bytes_(!whole_.from_floats && !whole_.last_steps().empty()) {
  head_.steps.resize(whole_.steps.size() - whole_.last_steps().size());
}

Tensor GpuPipeline::run(const ImageSource& source, cuda::Indices indices, std::uint64_t seed,
                        cuda::Indices positions) {
  if (head_gives_bytes_) {
    const Tensor images = head_.run(source, indices, seed, positions);
    head_gives_bytes_ = images.dtype() == DType::UInt8 && images.size(3) <= kMostChannels;
    if (head_gives_bytes_) {
      std::vector<std::int64_t> all(indices.size());
      std::iota(all.begin(), all.end(), 0);
      return finish(transfer(images, Device::Gpu), all, {images.size(1), images.size(2)});
    }
  }
  return transfer(whole_.run(source, indices, seed, positions), Device::Gpu);
}

bool GpuPipeline::can_gather(const Shape& images) const {
  // A random step may leave one image at its size by chance, but not so many.
  std::array<std::int64_t, 32> positions{};
  std::iota(positions.begin(), positions.end(), 0);
  try {
    return frame(images, 0, positions).has_value();
  } catch (const ValueError&) {
    return false;
  }
}

Tensor GpuPipeline::gather(const Tensor& images, cuda::Indices indices, std::uint64_t seed,
                           cuda::Indices positions) {
  if (indices.empty() || indices.size() != positions.size()) {
    fail("a batch needs indices, and a position for each");
  }
  const std::optional<cuda::Framing> framing = frame(images.shape(), seed, positions);
  if (!framing || images.dtype() != DType::UInt8) fail("the GPU cannot transform these images");
  return finish(images, indices, *framing);
}

std::optional<cuda::Framing> GpuPipeline::frame(const Shape& images, std::uint64_t seed,
                                                cuda::Indices positions) const {
  if (images.size() != 4 || images[3] > kMostChannels ||
      std::max(images[1], images[2]) > std::numeric_limits<std::int16_t>::max()) {
    return std::nullopt;
  }
  cuda::Framing framing{images[1], images[2]};
  if (head_.steps.empty()) return framing;
  Picks picks;
  for (const std::int64_t position : positions) {
    count_up(picks.rows, images[1]);
    count_up(picks.columns, images[2]);
    std::uint64_t call = 0;
    for (const auto& step : head_.steps) {
      Draws draws(seed, position, step->is_random() ? call++ : 0);
      if (!step->pick(picks, step->choose(picks.size(), draws))) return std::nullopt;
    }
    const cv::Size size = picks.size();
    if (framing.picks.empty()) {
      framing = {size.height, size.width};
      framing.picks.reserve(positions.size() * (size.height + size.width));
    }
    if (size.height != framing.height || size.width != framing.width) return std::nullopt;
    for (const auto* axis : {&picks.rows, &picks.columns}) {
      framing.picks.insert(framing.picks.end(), axis->begin(), axis->end());
    }
  }
  if (!take_fill(framing, picks.fill, images[3])) return std::nullopt;
  return framing;
}

Tensor GpuPipeline::finish(const Tensor& images, cuda::Indices indices,
                           const cuda::Framing& framing) {
  if (!table_.defined() || table_channels_ != images.size(3)) {
    const int channels = static_cast<int>(images.size(3));
    const Image table =
        table_of(whole_.last_steps(), whole_.from_floats ? CV_32FC(channels) : CV_8UC(channels));
    const OnDevice on_gpu(Device::Gpu);
    table_ = from_host(dtype_of(table.depth()), {256, table.channels()}, table.data);
    table_channels_ = channels;
  }
  Tensor batch = cuda::batch_images(images, indices, framing, table_);
  if (!whole_.channels_first) return batch;
  return {batch.storage(), batch.layout().permuted({0, 3, 1, 2})};
}

}  // namespace sampan::data
