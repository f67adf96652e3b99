#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "engine/core/dtype.h"

namespace sampan::cuda {

/// Counts of blocks. A launch with none does nothing.
struct Grid {
  std::int64_t x = 1;
  std::int64_t y = 1;  ///< At most 65,535, as is `z`.
  std::int64_t z = 1;
};

/// One of our own kernels: a function in engine/cuda/kernels that takes one struct of parameters by
/// const reference. Compiling starts here and ends by the first launch, so a plan's programs
/// compile side by side. Equal programs are compiled once, so sizes belong in the parameters.
///
///     Program sum("reduce.cuh", text("sum_rows<", type_name(dtype), '>'), 256);
///     sum.launch({blocks}, SumParameters{...});
class Program {
 public:
  Program() = default;
  /// A block is a row of `threads`, and its shared memory is static. `generated` is more source,
  /// which follows the header inside namespace sampan::cuda. With `blocks_per_multiprocessor`, the
  /// compiler leaves registers for so many.
  Program(std::string_view header, std::string_view function, int threads,
          std::string_view generated = {}, int blocks_per_multiprocessor = 1);

  template <class Parameters>
  void launch(Grid grid, const Parameters& parameters) const {
    static_assert(std::is_trivially_copyable_v<Parameters> && sizeof(Parameters) <= 4096);
    launch(grid, &parameters, sizeof(Parameters));
  }
  /// For a generated struct.
  void launch(Grid grid, const void* parameters, std::size_t bytes) const;

 private:
  struct Module;
  Module* module_ = nullptr;
};

/// What kernels call this type.
std::string_view type_name(DType dtype);

}  // namespace sampan::cuda
