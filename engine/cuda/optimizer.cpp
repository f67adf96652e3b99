#include "engine/ops/optimizer.h"

#include <array>

#include "engine/core/error.h"
#include "engine/cuda/kernels/optimizer.h"
#include "engine/cuda/table.h"

namespace sampan::cuda {
namespace {

static_assert(sizeof(UpdateCommon::Hyperparameters) == sizeof(Hyperparameters) &&
              sizeof(UpdateCommon::GradientLimits) == sizeof(GradientLimits));

class UpdateParameters : public Kernel {
 public:
  explicit UpdateParameters(const Node& node)
      : rule_(static_cast<UpdateRule>(node.attributes[0])),
        moments_(std::min<std::size_t>(state_count(rule_), 2)),
        has_norms_(node.attributes[1] != 0),
        is_scaled_(node.attributes[2] != 0),
        groups_{group_of(node, DType::Float32), group_of(node, DType::Float64)} {}

  void run(const Arguments& arguments) const override {
    for (const Group& group : groups_) {
      group.program.launch(
          [&](std::size_t first, std::size_t end) { return common(arguments, end - first); },
          [&](std::size_t member) { return entry(arguments, group.members[member]); });
    }
  }

 private:
  /// Where a parameter's operands are.
  struct Member {
    std::size_t gradient;
    std::size_t output;
    std::size_t norm;
    Index count;
  };
  /// The parameters of one type.
  struct Group {
    std::vector<Member> members;
    TableProgram<UpdateCommon, UpdateEntry> program;
  };

  [[nodiscard]] Group group_of(const Node& node, DType dtype) const {
    const std::size_t outputs_each = 1 + state_count(rule_);
    const std::size_t parameters = node.outputs.size() / outputs_each;
    std::vector<Member> members;
    std::vector<Index> blocks;
    for (std::size_t i = 0; i < parameters; ++i) {
      const Layout& layout = node.outputs[i * outputs_each].layout;
      if (layout.dtype != dtype) continue;
      members.push_back({.gradient = 2 + i * (1 + outputs_each),
                         .output = i * outputs_each,
                         .norm = 2 + parameters * (1 + outputs_each) + i,
                         .count = layout.count()});
      blocks.push_back(
          std::max<Index>(ceil_divide(layout.bytes(), UpdateCommon::kBytesPerBlock), 1));
    }
    return {std::move(members),
            {"optimizer.cuh", text("update_parameters<", type_name(dtype), ", ", moments_, '>'),
             std::move(blocks)}};
  }

  [[nodiscard]] UpdateCommon common(const Arguments& arguments, std::size_t entries) const {
    return {.hyperparameters = arguments.input<UpdateCommon::Hyperparameters>(0),
            .limits = arguments.input<UpdateCommon::GradientLimits>(1),
            .unscale = is_scaled_ ? arguments.input<double>(arguments.input_count - 1) : nullptr,
            .fault = fault_slot(arguments),
            .counters = rule_ == UpdateRule::Adam ? borrow_counters(entries) : nullptr,
            .looks_ahead = rule_ == UpdateRule::Nesterov};
  }

  [[nodiscard]] UpdateEntry entry(const Arguments& arguments, const Member& member) const {
    UpdateEntry entry{.arrays = {arguments.operands[member.gradient]}, .count = member.count};
    for (std::size_t slot = 0; slot <= moments_; ++slot) {
      entry.arrays[1 + slot] = arguments.output<std::byte>(member.output + slot);
    }
    if (rule_ == UpdateRule::Adam) entry.step = arguments.output<Index>(member.output + 3);
    if (has_norms_) entry.norm = arguments.input<double>(member.norm);
    return entry;
  }

  UpdateRule rule_;
  std::size_t moments_;
  bool has_norms_;
  bool is_scaled_;
  std::array<Group, 2> groups_;
};

const Registration updates({"update_parameters"}, make<UpdateParameters>);

}  // namespace
}  // namespace sampan::cuda
