#include "engine/ops/labels.h"

#include "engine/cpu/kernel.h"

namespace sampan::cpu {
namespace {

class CheckLabels : public Kernel {
 public:
  explicit CheckLabels(const Node& node)
      : range_(unpack<LabelRange>(node.attributes)), count_(node.inputs[0].layout.count()) {}

  void run(const Arguments& arguments) const override {
    const auto* labels = arguments.input<std::int64_t>(0);
    auto* result = arguments.output<std::int64_t>(0);
    for (Dim i = 0; i < count_; ++i) {
      const std::int64_t label = labels[i];
      const bool fits =
          label >= range_.lowest && label <= range_.highest && label != range_.excluded;
      if (!fits && label != range_.ignored) report_fault(arguments, label);
      result[i] = fits && label != range_.ignored ? label : range_.lowest;
    }
  }

 private:
  LabelRange range_;
  Dim count_;
};

const Registration labels({"check_labels"}, [](const Node& node) {
  return stage(node, with_form(node, contiguous), make<CheckLabels>);
});

}  // namespace
}  // namespace sampan::cpu
