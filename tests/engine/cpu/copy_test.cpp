// Copies between layouts, at sizes around a pack and a block.

#include "engine/ops/copy.h"

#include "engine/ops/view.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

TEST(Copy, ATransposedMatrixGetsEveryElement) {
  for (const DType dtype : {DType::UInt8, DType::Int16, DType::Float32, DType::Float64}) {
    for (const Dim rows : {2, 16, 67}) {
      for (const Dim columns : {3, 16, 65}) {
        Numbers values(rows * columns);
        Numbers turned(rows * columns);
        for (Dim i = 0; i < rows * columns; ++i) {
          values[i] = turned[i % columns * rows + i / columns] = static_cast<double>(i % 251);
        }
        const Tensor x = reshape(vector_of(values, dtype), {rows, columns});
        EXPECT_EQ(numbers_in(clone(x)), values);
        EXPECT_EQ(numbers_in(contiguous(swap_axes(x, 0, 1))), turned);
        EXPECT_EQ(numbers_in(full({rows, columns}, 7, dtype)), Numbers(rows * columns, 7));
      }
    }
  }
}

}  // namespace
}  // namespace sampan
