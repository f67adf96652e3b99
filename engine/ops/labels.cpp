#include "engine/ops/labels.h"

#include "engine/ops/apply.h"
#include "engine/ops/copy.h"

namespace sampan {
namespace {

const Op& check_labels_op = define({
    .name = "check_labels",
    .inputs = {"labels"},
    .shape_rule = [](Tensors inputs, const Attributes&) -> ResultLayouts {
      if (inputs[0].dtype() != DType::Int64) fail<TypeError>("the labels must be integers");
      return {Layout::contiguous(DType::Int64, inputs[0].shape())};
    },
    .raise_fault =
        [](const std::vector<Layout>&, const Attributes& attributes, std::int64_t label) {
          const auto range = unpack<LabelRange>(attributes);
          if (range.excluded == 0) fail("a label is ", label, ", but this loss takes 1 and -1");
          fail("label ", label, " is out of range: this loss takes labels from ", range.lowest,
               " to ", range.highest);
        },
});

}  // namespace

Tensor check_labels(const Tensor& labels, const LabelRange& range) {
  const Tensor whole = is_integer(labels.dtype()) ? cast(labels, DType::Int64) : labels;
  return apply(check_labels_op, {whole}, pack(range))[0];
}

}  // namespace sampan
