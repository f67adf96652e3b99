// Each buffer that holds a bad value gets a shadow, which gives each element's origin. An
// elementwise op passes origins on element by element, and any other op passes on the most
// suspicious one among its inputs. So a masked -inf is blamed only if it reaches the failure.

#include "engine/runtime/diagnosis.h"

#include <cmath>
#include <ranges>

#include "engine/graph/dispatch.h"
#include "engine/ops/copy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/loss.h"
#include "engine/ops/reduce.h"
#include "engine/runtime/backend.h"
#include "engine/runtime/journal.h"
#include "engine/runtime/runtime.h"

namespace sampan {
namespace {

// An element's suspicion is its origin's number plus one of these, and the lowest is the worst:
// masks make -inf the most innocent. A float32 holds each sum exactly.
constexpr double kOrigins = 1 << 22;
constexpr double kNan = 0;
constexpr double kAbove = kOrigins;
constexpr double kBelow = 2 * kOrigins;
constexpr double kFinite = 3 * kOrigins;

bool has_bad_value(const Tensor& tensor) {
  if (!is_floating(tensor.dtype())) return false;
  try {
    require_finite(tensor);
  } catch (const FloatingPointError&) {
    return true;
  }
  return false;
}

Tensor lowest(const Tensor& x) { return min(x, all_axes(x.rank())); }

double number_in(const Tensor& scalar) {
  float number = 0;
  to_host(scalar, &number);
  return number;
}

/// All of a storage, as elements of this type.
Layout whole(DType dtype, std::int64_t bytes) {
  return Layout::contiguous(dtype, {bytes / size_of(dtype)});
}

std::string describe(const Journal::Entry& entry) {
  const auto& [node, site, device] = entry;
  std::string words(node.op->name);
  const std::string operands = describe_operands(node.op->inputs, layouts_of(node.inputs), false);
  if (!operands.empty()) words += text(" (", operands, ')');
  if (site.pass == Pass::Forward) words += " in the forward pass";
  if (site.pass == Pass::Backward)
    words += text(" in the backward pass of ", site.differentiated->name);
  if (site.layer != nullptr) words += ", in layer " + *site.layer;
  return words;
}

class Rerun {
 public:
  explicit Rerun(const Journal& journal) : journal_(journal) {
    for (const Journal::Source& source : journal.sources()) {
      const bool is_data = source.storage && !source.is_constant;
      buffers_.push_back({.values = source.storage, .may_be_bad = is_data});
      origins_.push_back({.buffer = origins_.size()});
    }
  }

  /// Runs what the last entry depends on, and gives the worst suspicion among its inputs.
  double run() {
    const std::vector<Journal::Entry>& entries = journal_.entries();
    std::vector<const Journal::Entry*> last_use(buffers_.size(), nullptr);
    std::vector<const Journal::Entry*> needed;
    for (const Journal::Entry& entry : entries | std::views::reverse) {
      const auto is_used = [&](const Operand& output) {
        return last_use[output.buffer] != nullptr;
      };
      if (!needed.empty() && std::ranges::none_of(entry.node.outputs, is_used)) continue;
      needed.push_back(&entry);
      for_each_operand(entry.node, [&](const Operand& operand) {
        if (last_use[operand.buffer] == nullptr) last_use[operand.buffer] = &entry;
      });
    }
    for (const Journal::Entry* entry : needed | std::views::drop(1) | std::views::reverse) {
      replay(*entry);
      for_each_operand(entry->node, [&](const Operand& operand) {
        if (last_use[operand.buffer] == entry) buffers_[operand.buffer] = {};
      });
    }
    return number_in(suspicion_of_inputs(entries.back()));
  }

  [[nodiscard]] std::string explain(double suspicion, const Namer& name_of) const {
    if (suspicion >= kFinite) return {};
    const Origin& origin = origins_[static_cast<std::size_t>(std::fmod(suspicion, kOrigins))];
    if (origin.infinity < kFinite) {
      return text(explain(origin.infinity, name_of), "\nIt became NaN in ",
                  describe(*origin.entry));
    }
    const std::string_view value = suspicion < kAbove ? "NaN" : "an infinity";
    if (!origin.buffer) return text("The first bad op gave ", value, ": ", describe(*origin.entry));
    std::string name = name_of(*journal_.sources()[*origin.buffer].storage);
    if (name.empty()) {
      const Node& node = origin.entry->node;
      const std::size_t input =
          std::ranges::find(node.inputs, *origin.buffer, &Operand::buffer) - node.inputs.begin();
      name = input < node.op->inputs.size() ? text("the operand ", node.op->inputs[input])
                                            : "an operand";
    }
    return text("An input was bad from the start: ", name, " held ", value, " on reaching ",
                describe(*origin.entry));
  }

 private:
  struct Slot {
    std::shared_ptr<Storage> values;
    /// Without a shadow, the bad values are those that the buffer came with.
    std::shared_ptr<Storage> shadow;
    bool may_be_bad = false;
  };

  /// Each buffer is the origin of the values that it came with. Ops follow, in order.
  struct Origin {
    /// The op that made the value, or that first read it.
    const Journal::Entry* entry = nullptr;
    std::optional<std::size_t> buffer;
    /// The suspicion of the infinity that the op turned into NaN.
    double infinity = kFinite;
  };

  [[nodiscard]] std::vector<Tensor> tensors_of(const std::vector<Operand>& operands) const {
    std::vector<Tensor> tensors;
    tensors.reserve(operands.size());
    for (const auto& [buffer, layout] : operands)
      tensors.emplace_back(buffers_[buffer].values, layout);
    return tensors;
  }

  [[nodiscard]] Tensor shadow_of(const Operand& operand) const {
    Layout layout = operand.layout;
    layout.dtype = DType::Float32;
    return {buffers_[operand.buffer].shadow, layout};
  }

  /// Undefined if the operand is finite.
  Tensor suspicion_of(const Operand& operand, const Journal::Entry& reader) {
    const Slot& slot = buffers_[operand.buffer];
    const Tensor x(slot.values, operand.layout);
    if (!slot.may_be_bad || !has_bad_value(x)) return {};
    Origin& own = origins_[operand.buffer];
    if (own.entry == nullptr) own.entry = &reader;
    const Tensor kind =
        where(isfinite(x), kFinite,
              where(greater_than(x, 0), kAbove, where(less_than(x, 0), kBelow, kNan)));
    return slot.shadow ? kind + shadow_of(operand) : kind + operand.buffer;
  }

  /// Broadcasts to the results.
  Tensor suspicion_of_inputs(const Journal::Entry& entry) {
    const Node& node = entry.node;
    Tensor worst = full({}, kFinite, DType::Float32);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      Tensor own = suspicion_of(node.inputs[i], entry);
      if (!own.defined()) continue;
      if (node.op == &where.op) {
        const Tensor condition = tensors_of(node.inputs)[0];
        own = i == 1 ? where(condition, own, kFinite) : where(condition, kFinite, own);
      }
      worst = minimum(worst, node.op->is(kElementwise) ? own : lowest(own));
    }
    return worst;
  }

  /// Gives the operand memory that the user cannot see.
  void make_writable(const Operand& output) {
    const Journal::Source& source = journal_.sources()[output.buffer];
    std::shared_ptr<Storage>& values = buffers_[output.buffer].values;
    if (values != source.storage) return;
    values = values ? clone(Tensor(values, whole(output.layout.dtype, source.bytes))).storage()
                    : std::make_shared<Storage>(source.bytes, default_device());
  }

  void replay(const Journal::Entry& entry) {
    const Node& node = entry.node;
    const OnDevice beside(entry.device);
    const Tensor inherited = suspicion_of_inputs(entry);
    for (const Operand& output : node.outputs) make_writable(output);
    const std::vector<Tensor> outputs = tensors_of(node.outputs);
    submit(entry.device, *node.op, tensors_of(node.inputs), outputs, node.attributes);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (has_bad_value(outputs[i])) blame(entry, node.outputs[i], outputs[i], inherited);
    }
  }

  void blame(const Journal::Entry& entry, const Operand& output, const Tensor& values,
             const Tensor& inherited) {
    const Tensor turned = logical_and(not_equal(values, values), greater_equal(inherited, kAbove));
    const std::size_t own = origins_.size();
    origins_.push_back({.entry = &entry});
    origins_.push_back(
        {.entry = &entry, .infinity = number_in(lowest(where(turned, inherited, kFinite)))});

    Slot& slot = buffers_[output.buffer];
    slot.may_be_bad = true;
    if (!slot.shadow) {
      const Shape shape = whole(values.dtype(), slot.values->bytes).shape;
      slot.shadow = full(shape, output.buffer, DType::Float32).storage();
    }
    const Tensor earlier = inherited - floor(inherited / kOrigins) * kOrigins;
    assign(shadow_of(output),
           where(greater_equal(inherited, kFinite), own, where(turned, own + 1, earlier)));
  }

  const Journal& journal_;
  std::vector<Slot> buffers_;
  std::vector<Origin> origins_;
};

}  // namespace

std::string find_first_bad_op(const Journal& journal, const Namer& name_of) {
  if (!journal.ends_in_failure()) return {};
  const Scoped eager(force_eager(), true);
  const Device device = journal.entries().back().device;
  const OnDevice beside(device);
  std::string explanation;
  try {
    Rerun replay(journal);
    explanation = replay.explain(replay.run(), name_of);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the step's own error still stands.
  }
  backend(device).allocator().release_unused();
  return explanation;
}

}  // namespace sampan
