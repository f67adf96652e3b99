#include "engine/cuda/epilogue.h"

#include <array>

#include "engine/cuda/kernels/epilogue.h"

namespace sampan::cuda {
namespace {

class Finished : public Kernel {
 public:
  Finished(std::unique_ptr<Kernel> product, const Layout& result, const Epilogue& epilogue)
      : product_(std::move(product)),
        epilogue_(epilogue),
        count_(result.count()),
        blocks_(ceil_divide(result.bytes(), kVectorBytes * kThreads)),
        finish_("epilogue.cuh", text("finish_product<", type_name(result.dtype), '>'), kThreads) {
    if (product_) reserve_scratch(product_->scratch_bytes());
  }

  void run(const Arguments& arguments) const override {
    auto* result = arguments.output<std::byte>(0);
    const std::array without_bias{arguments.operands[0], arguments.operands[1], result};
    Arguments inner = arguments;
    if (epilogue_.adds_bias) {
      inner.operands = without_bias;
      inner.input_count = 2;
    }
    if (product_) product_->run(inner);
    finish_.launch({blocks_},
                   EpilogueParameters{.result = result,
                                      .bias = epilogue_.adds_bias ? arguments.operands[2] : nullptr,
                                      .count = count_,
                                      .columns = epilogue_.columns,
                                      .is_empty_sum = !product_,
                                      .relu = epilogue_.relu});
  }

 private:
  static constexpr int kThreads = 256;

  std::unique_ptr<Kernel> product_;
  Epilogue epilogue_;
  Dim count_;
  Dim blocks_;
  Program finish_;
};

}  // namespace

std::unique_ptr<Kernel> add_epilogue(std::unique_ptr<Kernel> product, const Layout& result,
                                     const Epilogue& epilogue) {
  if (product && !epilogue.adds_bias && !epilogue.relu) return product;
  return std::make_unique<Finished>(std::move(product), result, epilogue);
}

}  // namespace sampan::cuda
