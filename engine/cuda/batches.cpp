#include "engine/cuda/batches.h"

#include <algorithm>
#include <limits>

#include "engine/cuda/kernel.h"
#include "engine/runtime/engine.h"

namespace sampan::cuda {
namespace {

constexpr Dim kLargest = std::numeric_limits<std::int32_t>::max();

const unsigned char* rows_of(const Tensor& column, Dim count) {
  if (column.device() != Device::Gpu || column.rank() == 0 || column.size(0) != count ||
      count > kLargest || !column.layout().is_contiguous()) {
    fail("expected contiguous columns on the GPU, of one length below 2^31");
  }
  return reinterpret_cast<const unsigned char*>(address_of_values(column));
}

Tensor new_batch(DType dtype, const Shape& shape) {
  Tensor batch(Layout::contiguous(dtype, shape), Device::Gpu);
  materialize(*batch.storage());
  batch.storage()->is_uploaded = true;
  return batch;
}

unsigned char* row_of(const Tensor& batch, Dim row) {
  return reinterpret_cast<unsigned char*>(batch.storage()->data()) +
         row * (batch.layout().bytes() / batch.size(0));
}

/// Takes as many of `indices` from `first` on as one launch can, and returns their number.
Dim take(Samples& samples, Indices indices, Dim first, Dim count) {
  const Dim taken = std::min<Dim>(Samples::kMost, std::ssize(indices) - first);
  for (Dim i = 0; i < taken; ++i) {
    const std::int64_t index = indices[first + i];
    if (index < -count || index >= count) fail<IndexError>("there is no sample ", index);
    samples.indices[i] = static_cast<unsigned>(index < 0 ? index + count : index);
  }
  return taken;
}

const Program& image_program(DType dtype) {
  static std::array<std::optional<Program>, kDTypeCount> programs;
  std::optional<Program>& program = programs[static_cast<std::size_t>(dtype)];
  if (!program) program.emplace("batches.cuh", text("batch_images<", type_name(dtype), '>'), 256);
  return *program;
}

}  // namespace

std::vector<Tensor> batch_rows(Tensors columns, Indices indices) {
  std::vector<Tensor> batches;
  std::vector<const unsigned char*> sources;
  for (const Tensor& column : columns) {
    sources.push_back(rows_of(column, columns[0].size(0)));
    Shape shape = column.shape();
    shape[0] = std::ssize(indices);
    batches.push_back(new_batch(column.dtype(), shape));
  }
  const auto lock = lock_engine();
  static const Program program("batches.cuh", "batch_rows", 128);
  BatchRowParameters parameters{};
  for (Dim first = 0; first < std::ssize(indices) && !columns.empty(); first += Samples::kMost) {
    const Dim taken = take(parameters.samples, indices, first, columns[0].size(0));
    Dim count = 0;
    Dim longest = 0;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const Dim row_bytes = batches[i].layout().bytes() / std::ssize(indices);
      parameters.columns[count++] = {row_of(batches[i], first), sources[i], row_bytes};
      longest = std::max(longest, row_bytes);
      if (count < BatchRowParameters::kMostColumns && i + 1 < columns.size()) continue;
      const Dim parts = ceil_divide(std::exchange(longest, 0), BatchRowParameters::kBytesPerBlock);
      program.launch({parts, taken, std::exchange(count, 0)}, parameters);
    }
  }
  return batches;
}

Tensor batch_images(const Tensor& images, Indices indices, const Framing& framing,
                    const Tensor& table) {
  const Dim channels = table.size(1);
  const Dim values = framing.height * framing.width * channels;
  const Dim image_bytes = images.size(1) * images.size(2) * images.size(3);
  if (values == 0 || std::max(values, image_bytes) > kLargest) {
    fail("an image must have from 1 to 2^31 - 1 values");
  }
  Tensor picks;
  if (!framing.picks.empty()) {
    picks = new_batch(DType::Int16, {std::ssize(indices), framing.height + framing.width});
    gpu_backend().upload(picks.storage()->data(), framing.picks.data(), picks.layout().bytes());
  }
  Tensor batch =
      new_batch(table.dtype(), {std::ssize(indices), framing.height, framing.width, channels});
  BatchImageParameters parameters{.images = rows_of(images, images.size(0)),
                                  .table = rows_of(table, 256),
                                  .image_bytes = image_bytes,
                                  .source_width = static_cast<int>(images.size(2)),
                                  .source_channels = static_cast<int>(images.size(3)),
                                  .height = static_cast<int>(framing.height),
                                  .width = Divisor::of(framing.width),
                                  .channels = Divisor::of(channels)};
  std::ranges::copy(framing.fill, std::begin(parameters.fill));
  const auto lock = lock_engine();
  for (Dim first = 0; first < std::ssize(indices); first += Samples::kMost) {
    const Dim taken = take(parameters.samples, indices, first, images.size(0));
    parameters.batch = row_of(batch, first);
    if (picks.defined()) parameters.picks = reinterpret_cast<std::int16_t*>(row_of(picks, first));
    image_program(table.dtype())
        .launch({ceil_divide(values, BatchImageParameters::kValuesPerBlock), taken}, parameters);
  }
  return batch;
}

}  // namespace sampan::cuda
