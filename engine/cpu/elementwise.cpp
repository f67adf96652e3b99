// Runs a fused body as a list of precompiled vector loops, one cache-sized tile at a time.

#include <vector>

#include "engine/cpu/copy.h"
#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"
#include "engine/cpu/vector/loops.h"
#include "engine/cpu/vector/moves.h"
#include "engine/cpu/walk.h"
#include "engine/plan/passes.h"

namespace sampan::cpu {
namespace {

constexpr std::int64_t kTile = 1024;

/// The number of elements after which a walk over this layout repeats itself.
std::int64_t period_of(const Layout& ordered) {
  std::int64_t period = ordered.count();
  for (std::size_t axis = 0; axis < ordered.rank(); ++axis) {
    if (ordered.shape[axis] > 1 && ordered.strides[axis] != 0) break;
    period /= ordered.shape[axis];
  }
  return period;
}

class Elementwise : public Kernel {
 public:
  explicit Elementwise(const Node& fused) : count_(fused.outputs[0].layout.count()) {
    const Shape& shape = fused.outputs[0].layout.shape;
    const Axes order = fused.outputs[0].layout.order();
    const auto in_order = [&](const Layout& layout) {
      return layout.broadcast_to(shape).permuted(order);
    };
    const auto walk_of = [&](const Layout& layout) {
      const Layout ordered = in_order(layout);
      return Walk<1>(ordered.shape, {ordered.strides});
    };
    const auto is_direct = [&](const Walk<1>& walk) {
      return walk.is_one_run() && (walk.step(0) == 1 || count_ == 1);
    };

    // With whole periods in a tile, an operand with a value for each channel is loaded only once.
    std::int64_t period = 1;
    for (const Operand& input : fused.inputs) {
      const std::int64_t own = period_of(in_order(input.layout));
      if (own <= 2 * kTile) period = std::max(period, own);
    }
    tile_ = std::min(count_, std::max(period, kTile / period * period));

    std::vector<Place> values;
    for (std::size_t i = 0; i < fused.inputs.size(); ++i) {
      const DType dtype = fused.inputs[i].layout.dtype;
      const Walk<1> walk = walk_of(fused.inputs[i].layout);
      values.push_back(is_direct(walk) ? Place{dtype, i} : new_register(dtype));
      if (is_direct(walk)) continue;
      const bool is_constant = tile_ % period_of(in_order(fused.inputs[i].layout)) == 0;
      (is_constant ? constants_ : loads_).push_back({i, values.back(), walk});
    }

    for (const Node& node : fused.body->nodes) {
      const DType dtype = node.outputs[0].layout.dtype;
      const auto listed = std::ranges::find(fused.attributes, std::ssize(values));
      if (listed == fused.attributes.end()) {
        values.push_back(new_register(dtype));
      } else {
        const auto output = static_cast<std::size_t>(listed - fused.attributes.begin());
        const std::size_t operand = fused.inputs.size() + output;
        const Walk<1> walk = walk_of(fused.outputs[output].layout);
        values.push_back(is_direct(walk) ? Place{dtype, operand} : new_register(dtype));
        if (!is_direct(walk)) stores_.push_back({operand, values.back(), walk});
      }
      compile(node, values);
    }
    // With nothing to keep in the cache, longer tiles save calls.
    if (register_bytes_ == 0) tile_ = std::min(count_, 8 * kTile);
    reserve_scratch(register_bytes_ * thread_count());
  }

  void run(const Arguments& arguments) const override {
    const std::int64_t cost = tile_ * (std::ssize(instructions_) + std::ssize(loads_));
    parallel_for(ceil_divide(count_, tile_), cost,
                 [&](std::int64_t first, std::int64_t last, int thread) {
                   std::byte* registers = arguments.scratch + thread * register_bytes_;
                   for (const Transfer& constant : constants_) {
                     transfer<true>(constant, arguments, registers, 0, tile_);
                   }
                   for (std::int64_t tile = first; tile < last; ++tile) {
                     const std::int64_t begin = tile * tile_;
                     run_tile(arguments, registers, begin, std::min(count_, begin + tile_));
                   }
                 });
  }

 private:
  /// Where a value's tile is: in an operand that is walked in order, or in a register.
  struct Place {
    static constexpr std::size_t kRegister = -1;
    DType dtype = DType::Float32;
    std::size_t operand = kRegister;
    std::int64_t offset = 0;
  };

  struct Instruction {
    Loop loop;
    Place result;
    std::array<Place, 3> operands;
  };

  struct Transfer {
    std::size_t operand;
    Place place;
    Walk<1> walk;
    Moves moves = moves_of(place.dtype);
  };

  Place new_register(DType dtype) {
    const std::int64_t bytes = round_up(tile_ * size_of(dtype), kAlignment);
    return {.dtype = dtype, .offset = std::exchange(register_bytes_, register_bytes_ + bytes)};
  }

  /// Loops convert only to and from the three compute types.
  void convert(Place from, const Place& to) {
    const auto computes = [](DType dtype) { return dtype == compute_type(dtype); };
    if (from.dtype != to.dtype && !computes(from.dtype) && !computes(to.dtype)) {
      from = converted(from, compute_type(from.dtype));
    }
    instructions_.push_back({conversion_loop(from.dtype, to.dtype), to, {from, from, from}});
  }

  Place converted(const Place& from, DType dtype) {
    if (from.dtype == dtype) return from;
    const Place to = new_register(dtype);
    convert(from, to);
    return to;
  }

  void compile(const Node& node, const std::vector<Place>& values) {
    const Place& result = values.back();
    if (node.op->expression.empty()) {
      convert(values[node.inputs[0].buffer], result);
      return;
    }
    const DType dtype = compute_type(static_cast<DType>(node.attributes[0]));
    Instruction instruction{elementwise_loop(node.op->name, dtype),
                            result.dtype == dtype ? result : new_register(dtype),
                            {}};
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      instruction.operands[i] = i < node.inputs.size()
                                    ? converted(values[node.inputs[i].buffer], dtype)
                                    : instruction.operands[0];
    }
    instructions_.push_back(instruction);
    if (result.dtype != dtype) convert(instruction.result, result);
  }

  template <bool IsLoad>
  static void transfer(const Transfer& what, const Arguments& arguments, std::byte* registers,
                       std::int64_t begin, std::int64_t end) {
    const std::int64_t size = size_of(what.place.dtype);
    const std::int64_t step = what.walk.step(0);
    what.walk.for_each_run(begin, end, [&](auto offsets, std::int64_t done, std::int64_t length) {
      std::byte* memory = arguments.operands[what.operand] + offsets[0] * size;
      std::byte* tile = registers + what.place.offset + done * size;
      if constexpr (IsLoad) {
        what.moves.run(memory, step, tile, 1, length);
      } else {
        what.moves.run(tile, 1, memory, step, length);
      }
    });
  }

  void run_tile(const Arguments& arguments, std::byte* registers, std::int64_t begin,
                std::int64_t end) const {
    const auto address = [&](const Place& place) {
      if (place.operand == Place::kRegister) return registers + place.offset;
      return arguments.operands[place.operand] + begin * size_of(place.dtype);
    };
    for (const Transfer& load : loads_) transfer<true>(load, arguments, registers, begin, end);
    for (const auto& [loop, result, operands] : instructions_) {
      loop(address(result), address(operands[0]), address(operands[1]), address(operands[2]),
           end - begin);
    }
    for (const Transfer& store : stores_) transfer<false>(store, arguments, registers, begin, end);
  }

  std::int64_t count_;
  std::int64_t tile_ = 0;
  std::int64_t register_bytes_ = 0;
  std::vector<Transfer> constants_;
  std::vector<Transfer> loads_;
  std::vector<Instruction> instructions_;
  std::vector<Transfer> stores_;
};

const Registration concat({"concat"},
                          [](const Node& node) { return make_concat(Device::Cpu, node); });

}  // namespace

std::unique_ptr<Kernel> make_elementwise(const Node& node) {
  const Node fused = as_fused_elementwise(node);
  const std::vector<Node>& body = fused.body->nodes;
  const Layout& result = fused.outputs[0].layout;
  if (body.size() == 1 && body[0].op->expression.empty() &&
      fused.inputs[0].layout.dtype == result.dtype) {
    return make_plain_copy(fused.inputs[0].layout, result);
  }
  return make<Elementwise>(fused);
}

}  // namespace sampan::cpu
