#include "engine/cuda/kernels/regions.h"

#include "engine/cuda/kernel.h"
#include "engine/ops/regions.h"

namespace sampan::cuda {
namespace {

class Regions : public Kernel {
 public:
  explicit Regions(const Node& node)
      : spreads_(node.op->name == "region_spread"),
        sizes_((spreads_ ? node.outputs[0] : node.inputs[0]).layout, node.inputs[1].layout),
        program_("regions.cuh", function_for(node), kThreads) {}

  void run(const Arguments& arguments) const override {
    const RegionSizes& s = sizes_;
    const Dim threads =
        s.channels * (spreads_ ? s.images * s.height : s.regions * s.down * s.across);
    program_.launch({ceil_divide(threads, kThreads)},
                    RegionParameters{arguments.input<void>(0), arguments.output<void>(0),
                                     arguments.input<Index>(1), arguments.input<void>(2),
                                     arguments.input<void>(3), s.images, s.channels, s.height,
                                     s.width, s.regions, s.down, s.across, fault_slot(arguments)});
  }

 private:
  static constexpr int kThreads = 128;

  [[nodiscard]] std::string function_for(const Node& node) const {
    const std::string_view type = type_name(node.inputs[0].layout.dtype);
    if (spreads_) return text("spread_regions<", type, '>');
    return text("pool_regions<", type, node.op->name == "region_sum" ? ", true>" : ", false>");
  }

  bool spreads_;
  RegionSizes sizes_;
  Program program_;
};

const Registration regions({"region_sum", "region_argmax", "region_spread"}, [](const Node& node) {
  const Node wanted = with_form(node, [](const Layout& layout) {
    const DType dtype = compute_type(layout.dtype);
    return layout.rank() == 4 ? Layout::channels_last(dtype, layout.shape)
                              : Layout::contiguous(dtype, layout.shape);
  });
  return stage(node, wanted, make<Regions>);
});

}  // namespace
}  // namespace sampan::cuda
