#include <algorithm>

#include "engine/cpu/kernel.h"

namespace sampan::cpu {
namespace {

struct Box {
  double left;
  double top;
  double right;
  double bottom;

  [[nodiscard]] double area(double margin) const {
    return right < left || bottom < top ? 0 : (right - left + margin) * (bottom - top + margin);
  }
  [[nodiscard]] double overlap(const Box& other, double margin) const {
    const double shared = Box{std::max(left, other.left), std::max(top, other.top),
                              std::min(right, other.right), std::min(bottom, other.bottom)}
                              .area(margin);
    return shared / (area(margin) + other.area(margin) - shared);
  }
};

class Suppress : public Kernel {
 public:
  explicit Suppress(const Node& node) : count_(node.outputs[0].layout.count()) {
    reserve_scratch(bytes_of<Dim>(count_));
  }

  void run(const Arguments& arguments) const override {
    const auto* boxes = arguments.input<Box>(0);
    const auto* groups = arguments.input<std::int64_t>(1);
    const auto* settings = arguments.input<double>(2);
    auto* survives = arguments.output<bool>(0);
    Dim* const survivors = scratch_at<Dim>(arguments, 0);
    Dim* end = survivors;
    double threshold = settings[0];
    for (Dim box = 0; box < count_; ++box) {
      survives[box] = std::none_of(survivors, end, [&](Dim other) {
        return groups[other] == groups[box] &&
               boxes[box].overlap(boxes[other], settings[2]) > threshold;
      });
      if (!survives[box]) continue;
      *end++ = box;
      if (threshold > 0.5) threshold *= settings[1];
    }
  }

 private:
  Dim count_;
};

const Registration suppress({"suppress"}, [](const Node& node) {
  return stage(node, with_form(node, contiguous), make<Suppress>);
});

}  // namespace
}  // namespace sampan::cpu
