// Writes a kernel for each fused body. Its source depends on the ops, the types and how each
// operand is reached, but on no size.

#include "engine/cuda/kernels/elementwise.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>
#include <sstream>

#include "engine/cuda/axes.h"
#include "engine/cuda/kernel.h"
#include "engine/plan/passes.h"

namespace sampan::cuda {
namespace {

/// The statement that defines `value` from earlier ones. An op's function goes to `functions`.
std::string statement(const Node& node, std::size_t value, std::ostream& functions) {
  std::string result = text('v', node.inputs[0].buffer);
  if (!node.op->expression.empty()) {
    const auto type = type_name(compute_type(static_cast<DType>(node.attributes[0])));
    std::string formal;
    std::string actual;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const char* comma = i == 0 ? "" : ", ";
      formal += text(comma, "Number ", "abc"[i]);
      actual += text(comma, "convert<", type, ">(v", node.inputs[i].buffer, ')');
    }
    functions << "struct Op" << value << " : Functions<" << type << "> {\n  static " << type
              << " of(" << formal << ") { return " << node.op->expression << "; }\n};\n";
    result = text("Op", value, "::of(", actual, ')');
  }
  return text("      const auto v", value, " = convert<", type_name(node.outputs[0].layout.dtype),
              ">(", result, ");\n");
}

/// The `Run` of elementwise.cuh, with an `Access` for each operand.
std::string generate(const Node& fused, const std::vector<std::string_view>& accesses,
                     std::size_t rank, bool is_huge) {
  std::ostringstream functions;
  std::string before;
  std::string each;
  std::string after;
  std::size_t value = 0;
  for (; value < fused.inputs.size(); ++value) {
    before += text("    const auto x", value, " = place.template read<",
                   type_name(fused.inputs[value].layout.dtype), ", Access::", accesses[value], ">(",
                   value, ");\n");
    each += text("      const auto v", value, " = x", value, "[lane];\n");
  }
  for (const Node& node : fused.body->nodes) each += statement(node, value++, functions);
  for (std::size_t i = 0; i < fused.outputs.size(); ++i) {
    const std::size_t operand = fused.inputs.size() + i;
    const auto type = type_name(fused.outputs[i].layout.dtype);
    before += text("    Vector<", type, ", At::kWidth> y", i, ";\n");
    each += text("      y", i, "[lane] = v", fused.attributes[i], ";\n");
    after += text("    place.template write<", type, ", Access::", accesses[operand], ">(", operand,
                  ", y", i, ");\n");
  }
  return text(functions.str(), "struct Run {\n  static constexpr int kRank = ", rank,
              ";\n  using Parameters = ElementwiseParameters<", accesses.size(),
              ", kRank>;\n  using Offset = ", is_huge ? "Index" : "int",
              ";\n  template <class At>\n  static void at(const At& place) {\n", before,
              "#pragma unroll\n    for (int lane = 0; lane < At::kWidth; ++lane) {\n", each,
              "    }\n", after, "  }\n};\n");
}

/// The sides are whole warps or whole axes. The shorter lies innermost in shared memory, padded to
/// an odd length so that neither direction meets a bank twice.
Tile tile_for(Dim first, Dim second) {
  constexpr Dim kSide = 64;
  const auto beside = [](Dim side, Dim size) {
    return std::min(size, Tile::kElements / side / 32 * 32);
  };
  const Dim a = second < std::min(first, kSide) ? beside(second, first) : std::min(first, kSide);
  const Dim b = second < std::min(first, kSide) ? second : beside(a, second);
  return {{Divisor::of(a), Divisor::of(b)},
          {a < b ? 1 : static_cast<int>(b | 1), a < b ? static_cast<int>(a | 1) : 1},
          {first, second}};
}

class Elementwise : public Kernel {
 public:
  explicit Elementwise(const Node& fused)
      : count_(fused.outputs[0].layout.count()), inputs_(fused.inputs.size()) {
    const Layout& result = fused.outputs[0].layout;
    std::vector<Strides> strides;
    for_each_operand(fused, [&](const Operand& operand) {
      layouts_.push_back(operand.layout.broadcast_to(result.shape).permuted(result.order()));
      strides.push_back(layouts_.back().strides);
    });
    axes_ = merge_axes(layouts_[0].shape, strides);
    const bool is_huge = needs_wide_offsets();

    const std::optional<std::size_t> turned = turn();
    const Dim width = turned ? 1 : vector_width();
    std::vector<std::string_view> accesses(layouts_.size());
    for (std::size_t i = 0; i < accesses.size(); ++i) {
      accesses[i] = i == turned ? "Tiled" : access(i, width);
    }

    Tile tile{};
    blocks_ = ceil_divide(count_ / width + count_ % width, kElementwiseThreads);
    std::string function = text("elementwise<Run, ", width, '>');
    if (turned) {
      tile = tile_for(axes_[0].size, axes_[1].size);
      for (int i = 0; i < 2; ++i) axes_[i].size = ceil_divide(axes_[i].size, tile.sides[i].value);
      blocks_ = count_ / (tile.sizes[0] * tile.sizes[1]) * axes_[0].size * axes_[1].size;
      function = text("elementwise_in_tiles<Run, ", type_name(layouts_[*turned].dtype), ", ",
                      *turned, '>');
    }
    // A spare axis costs less than another program.
    if (axes_.size() == 3) {
      axes_.push_back({1, std::vector<Index>(layouts_.size())});
    }
    program_ = Program("elementwise.cuh", function, kElementwiseThreads,
                       generate(fused, accesses, axes_.size(), is_huge));
    pack_parameters(tile);
  }

  void run(const Arguments& arguments) const override {
    const std::size_t bytes = layouts_.size() * sizeof(void*);
    std::memcpy(&parameters_[parameters_.size() - bytes],
                static_cast<const void*>(arguments.operands.data()), bytes);
    program_.launch({blocks_}, parameters_.data(), parameters_.size());
  }

 private:
  [[nodiscard]] bool needs_wide_offsets() const {
    Dim most = count_;
    for (std::size_t i = 0; i < layouts_.size(); ++i) {
      Dim span = 0;
      for (const MergedAxis& axis : axes_) span += (axis.size - 1) * std::abs(axis.strides[i]);
      most = std::max(most, span);
    }
    return most > std::numeric_limits<int>::max();
  }

  /// Finds an input that is worth passing through tiles, and makes its innermost axis the second.
  std::optional<std::size_t> turn() {
    if (count_ < 4L * Tile::kElements) return std::nullopt;
    for (std::size_t i = 0; i < inputs_; ++i) {
      if (layouts_[i].is_broadcast() || std::abs(axes_[0].strides[i]) == 1) continue;
      for (MergedAxis& axis : std::span(axes_).subspan(1)) {
        if (axis.strides[i] != 1 || axis.size * axes_[0].size < Tile::kElements / 4) continue;
        std::swap(axis, axes_[1]);
        return i;
      }
    }
    return std::nullopt;
  }

  /// A full vector of the widest type that streams through memory, if the result takes vectors.
  [[nodiscard]] Dim vector_width() const {
    Dim widest = 1;
    for (const Layout& layout : layouts_) {
      if (!layout.is_broadcast()) widest = std::max(widest, size_of(layout.dtype));
    }
    const Dim width = kVectorBytes / widest;
    return access(inputs_, width) == "Scattered" ? 1 : width;
  }

  [[nodiscard]] std::string_view access(std::size_t operand, Dim width) const {
    const auto stays = [&](const MergedAxis& axis) { return axis.strides[operand] == 0; };
    if (operand < inputs_ && std::ranges::all_of(axes_, stays)) return "Scalar";
    if (width == 1 || count_ == 1) return "Scattered";
    if (layouts_[operand].is_aligned()) {
      if (layouts_[operand].is_contiguous()) return "Dense";
      if (has_vectors(axes_, operand, width)) return "Row";
    }
    return stays(axes_[0]) && axes_[0].size % width == 0 ? "Repeated" : "Scattered";
  }

  /// As `ElementwiseParameters`, with room for the addresses.
  void pack_parameters(const Tile& tile) {
    const auto add = [&](const auto& field) {
      const auto bytes = std::as_bytes(std::span(&field, 1));
      std::ranges::copy(bytes, std::back_inserter(parameters_));
    };
    add(count_);
    add(tile);
    for (const MergedAxis& axis : axes_) add(Extent::of(axis.size));
    for (std::size_t i = 0; i < layouts_.size(); ++i) {
      for (const MergedAxis& axis : axes_) add(axis.strides[i]);
    }
    parameters_.resize(parameters_.size() + layouts_.size() * sizeof(void*));
  }

  Index count_;
  std::size_t inputs_;
  /// Of all operands, with the axes in the first output's order.
  std::vector<Layout> layouts_;
  MergedAxes axes_;
  Dim blocks_ = 0;
  Program program_;
  /// Reused under the engine lock.
  mutable std::vector<std::byte> parameters_;
};

}  // namespace

std::unique_ptr<Kernel> make_elementwise(const Node& node) {
  return make<Elementwise>(as_fused_elementwise(node));
}

}  // namespace sampan::cuda
