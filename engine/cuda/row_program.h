#pragma once

#include <algorithm>
#include <bit>

#include "engine/core/error.h"
#include "engine/cuda/kernel.h"
#include "engine/cuda/kernels/loss.h"

namespace sampan::cuda {

/// A program in which a team of threads takes each row of logits. `axis` is innermost in memory.
class RowProgram {
 public:
  RowProgram(std::string_view file, std::string_view function, const Layout& logits,
             std::size_t axis)
      : classes_(logits.shape[axis]), rows_(logits.count() / classes_) {
    const Index vectors = ceil_divide(classes_ * size_of(logits.dtype), kVectorBytes);
    // Long rows get larger blocks: few are then open at once, and a second pass finds them
    // in the cache.
    const Index threads = vectors > 4096 ? 512 : 256;
    const bool fills_gpu = rows_ >= Index{16} * context().properties.multiprocessors;
    const Index wanted = std::bit_ceil<std::uint64_t>(ceil_divide(vectors, fills_gpu ? 4 : 1));
    const Index team = wanted > 128 ? threads : std::min<Index>(wanted, 32);
    team_bits_ = std::countr_zero<std::uint64_t>(team);
    blocks_ = ceil_divide(rows_ * team, threads);
    program_ = Program(file, text(function, '<', type_name(logits.dtype), '>'), threads, {},
                       threads == 256 ? 3 : 1);
  }

  [[nodiscard]] LossRows rows(const void* logits, const Index* labels = nullptr) const {
    return {logits, labels, rows_, classes_, team_bits_};
  }

  template <class Parameters>
  void launch(const Parameters& parameters) const {
    program_.launch({blocks_}, parameters);
  }

 private:
  Index classes_;
  Index rows_;
  int team_bits_ = 0;
  Index blocks_ = 0;
  Program program_;
};

}  // namespace sampan::cuda
