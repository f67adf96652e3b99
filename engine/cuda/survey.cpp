// require_finite and joint_norm, which read many tensors for one answer.

#include "engine/cuda/kernels/survey.h"

#include "engine/cuda/table.h"

namespace sampan::cuda {
namespace {

SurveyEntry::Type type_of(DType dtype) {
  using Type = SurveyEntry::Type;
  if (dtype == DType::Float16) return Type::Half;
  if (dtype == DType::BFloat16) return Type::BFloat;
  return dtype == DType::Float32 ? Type::Float : Type::Double;
}

class Survey : public Kernel {
 public:
  explicit Survey(const Node& node) : is_norm_(node.op->name == "joint_norm") {
    std::vector<Index> blocks;
    for (const Operand& input : node.inputs) {
      const Layout& layout = input.layout;
      entries_.push_back({nullptr, layout.count(), type_of(layout.dtype)});
      blocks.push_back(
          std::max<Index>(ceil_divide(layout.bytes(), SurveyCommon::kBytesPerBlock), 1));
      earlier_blocks_.push_back(earlier_blocks_.back() + blocks.back());
    }
    findings_ = reserve_scratch(earlier_blocks_.back() * SurveyCommon::kBytesPerFinding);
    program_ = {"survey.cuh", is_norm_ ? "survey<Squares>" : "survey<Finiteness>",
                std::move(blocks)};
  }

  void run(const Arguments& arguments) const override {
    program_.launch(
        [&](std::size_t first, std::size_t end) {
          return SurveyCommon{.findings = arguments.scratch + findings_,
                              .earlier_blocks = earlier_blocks_[first],
                              .earlier_tensors = static_cast<Index>(first),
                              .counter = end == entries_.size() ? borrow_counters(1) : nullptr,
                              .result = is_norm_ ? arguments.output<double>(0) : nullptr,
                              .fault = fault_slot(arguments)};
        },
        [&](std::size_t tensor) {
          SurveyEntry entry = entries_[tensor];
          entry.values = arguments.operands[tensor];
          return entry;
        });
  }

 private:
  bool is_norm_;
  std::vector<SurveyEntry> entries_;
  std::vector<Index> earlier_blocks_{0};
  std::int64_t findings_ = 0;
  TableProgram<SurveyCommon, SurveyEntry> program_;
};

const Registration surveys({"require_finite", "joint_norm"}, [](const Node& node) {
  const auto dense = [](const Layout& layout) {
    return layout.is_dense() ? layout : contiguous(layout);
  };
  return stage(node, with_form(node, dense), make<Survey>);
});

}  // namespace
}  // namespace sampan::cuda
