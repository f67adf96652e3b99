#pragma once

#include "engine/cuda/kernel.h"

namespace sampan::cuda {

struct Epilogue {
  /// The size of the result's innermost axis in memory.
  Dim columns = 1;
  /// The node's third input, which the product then does not see.
  bool adds_bias = false;
  /// The libraries do not promise that their own passes NaN on.
  bool relu = false;
};

/// Finishes a product's result in place. That and the bias are dense and aligned. A null `product`
/// stands for an empty sum.
std::unique_ptr<Kernel> add_epilogue(std::unique_ptr<Kernel> product, const Layout& result,
                                     const Epilogue& epilogue);

}  // namespace sampan::cuda
