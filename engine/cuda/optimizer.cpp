#include "engine/ops/optimizer.h"

#include <array>

#include "engine/core/error.h"
#include "engine/cuda/kernels/optimizer.h"
#include "engine/cuda/table.h"

namespace sampan::cuda {
namespace {

class UpdateParameters : public Kernel {
 public:
  explicit UpdateParameters(const Node& node)
      : rule_(static_cast<UpdateRule>(node.attributes[0])),
        has_norms_(node.attributes[1] != 0),
        is_scaled_(node.attributes[2] != 0),
        groups_{group_of(node, DType::Float32), group_of(node, DType::Float64)} {}

  void run(const Arguments& arguments) const override {
    for (const Group& group : groups_) {
      for (const auto* program : {&group.measure, &group.update}) {
        program->launch(
            [&](std::size_t first, std::size_t end) { return common(arguments, end - first); },
            [&](std::size_t member) { return entry(arguments, group.members[member]); });
      }
    }
  }

 private:
  /// Where a parameter's operands are.
  struct Member {
    std::size_t gradient;
    std::size_t output;
    std::size_t norm;
    Index count;
    Index window;
    std::int64_t squares;
  };
  /// The parameters of one type.
  struct Group {
    std::vector<Member> members;
    /// Empty unless the rule is layerwise.
    TableProgram<UpdateCommon, UpdateEntry> measure;
    TableProgram<UpdateCommon, UpdateEntry> update;
  };

  [[nodiscard]] Group group_of(const Node& node, DType dtype) {
    const std::size_t outputs_each = 1 + state_count(rule_);
    const std::size_t parameters = node.outputs.size() / outputs_each;
    std::vector<Member> members;
    std::vector<Index> blocks;
    for (std::size_t i = 0; i < parameters; ++i) {
      const Layout& layout = node.outputs[i * outputs_each].layout;
      if (layout.dtype != dtype) continue;
      blocks.push_back(
          std::max<Index>(ceil_divide(layout.bytes(), UpdateCommon::kBytesPerBlock), 1));
      members.push_back(
          {.gradient = 2 + i * (1 + outputs_each),
           .output = i * outputs_each,
           .norm = 2 + parameters * (1 + outputs_each) + i,
           .count = layout.count(),
           .window =
               rule_ == UpdateRule::Asgd ? node.outputs[i * outputs_each + 2].layout.shape[0] : 1,
           .squares =
               is_layerwise(rule_) ? reserve_scratch(bytes_of<double>(2 + 2 * blocks.back())) : 0});
    }
    const std::string instance = text('<', type_name(dtype), ", ", static_cast<int>(rule_), '>');
    return {std::move(members),
            {"optimizer.cuh", "measure_parameters" + instance,
             is_layerwise(rule_) ? blocks : std::vector<Index>()},
            {"optimizer.cuh", "update_parameters" + instance, blocks}};
  }

  [[nodiscard]] UpdateCommon common(const Arguments& arguments, std::size_t entries) const {
    const bool has_counters = counts_steps(rule_) || is_layerwise(rule_);
    return {.numbers = {arguments.input<double>(0), arguments.input<double>(1)},
            .unscale = is_scaled_ ? arguments.input<double>(arguments.input_count - 1) : nullptr,
            .fault = fault_slot(arguments),
            .counters = has_counters ? borrow_counters(entries) : nullptr};
  }

  [[nodiscard]] UpdateEntry entry(const Arguments& arguments, const Member& member) const {
    UpdateEntry entry{.arrays = {arguments.operands[member.gradient]}, .count = member.count};
    std::size_t output = member.output;
    for (int slot = 0; slot <= array_count(rule_); ++slot) {
      entry.arrays[1 + slot] = arguments.output<std::byte>(output++);
    }
    if (counts_steps(rule_)) entry.step = arguments.output<Index>(output++);
    if (rule_ == UpdateRule::NAdam) entry.momentum_product = arguments.output<double>(output);
    if (rule_ == UpdateRule::Asgd) entry.window = member.window;
    if (is_layerwise(rule_)) entry.squares = scratch_at<double>(arguments, member.squares);
    if (has_norms_) entry.norm = arguments.input<double>(member.norm);
    return entry;
  }

  UpdateRule rule_;
  bool has_norms_;
  bool is_scaled_;
  std::array<Group, 2> groups_;
};

const Registration updates({"update_parameters"}, make<UpdateParameters>);

}  // namespace
}  // namespace sampan::cuda
