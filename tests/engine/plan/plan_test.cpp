#include <gtest/gtest.h>

#include <random>

#include "engine/ops/matmul.h"
#include "engine/plan/ordering.h"
#include "engine/plan/passes.h"
#include "engine/plan/schedule.h"

namespace sampan {
namespace {

using Role = Buffer::Role;

const Op work{.name = "work"};
const Op collective{.name = "collective", .traits = kAsynchronous};

struct Planning : testing::Test {
  Operand buffer(Role role, const Shape& shape = {4, 4}) {
    const Layout layout = Layout::contiguous(DType::Float32, shape);
    graph.buffers.push_back({role, layout.bytes()});
    return {graph.buffers.size() - 1, layout};
  }

  Operand write(const Op& op, std::vector<Operand> inputs, const Operand& output) {
    graph.nodes.push_back({.op = &op,
                           .inputs = std::move(inputs),
                           .outputs = {output},
                           .attributes = pack(MatmulOptions{}),
                           .origin = graph.nodes.size()});
    return output;
  }

  Operand call(std::string_view op, std::vector<Operand> inputs, Role role = Role::Temporary) {
    return write(find_op(op), std::move(inputs), buffer(role));
  }

  std::string optimized() {
    optimize(graph);
    std::string names;
    for (const Node& node : graph.nodes) names += text(names.empty() ? "" : " ", node.op->name);
    return names;
  }

  Graph graph{.buffers = {{.role = Role::Scalars}}};
  Operand x = buffer(Role::Input);
  Operand row = buffer(Role::Input, {4});
};

TEST_F(Planning, UnseenResultsAreDroppedButChecksAndCollectivesStay) {
  call("exp", {call("sum", {x})});
  call("cross_entropy", {x, row});
  write(collective, {x}, buffer(Role::Temporary));
  EXPECT_EQ(optimized(), "cross_entropy collective");
}

TEST_F(Planning, ARunStoresOnlyWhatIsNeededOutside) {
  const Operand read_later = call("neg", {call("exp", {x})});
  call("sum", {read_later}, Role::Output);
  const Operand held = call("add", {read_later, row}, Role::Output);
  ASSERT_EQ(optimized(), "fused_elementwise sum");
  const Node& run = graph.nodes[0];
  EXPECT_EQ(run.inputs.size(), 2U);
  ASSERT_EQ(run.outputs.size(), 2U);
  EXPECT_TRUE(run.outputs[0].same_elements(read_later));
  EXPECT_TRUE(run.outputs[1].same_elements(held));
}

TEST_F(Planning, ARunDoesNotWriteWhatItReadsInAnotherOrder) {
  write(find_op("assign"), {call("add", {x, {x.buffer, x.layout.permuted({1, 0})}})}, x);
  EXPECT_EQ(optimized(), "add assign");
}

TEST_F(Planning, AWriteDoesNotMoveAboveARead) {
  const Operand value = call("exp", {x});
  call("sum", {x}, Role::Output);
  write(find_op("assign"), {value}, x);
  EXPECT_EQ(optimized(), "exp sum assign");
}

TEST_F(Planning, AProductTakesInItsBiasAndRelu) {
  const Operand result = call("relu", {call("add", {row, call("matmul", {x, x})})}, Role::Output);
  ASSERT_EQ(optimized(), "matmul");
  EXPECT_EQ(graph.nodes[0].inputs.size(), 3U);
  EXPECT_EQ(unpack<MatmulOptions>(graph.nodes[0].attributes).relu, 1);
  EXPECT_TRUE(graph.nodes[0].outputs[0].same_elements(result));
}

TEST_F(Planning, ABiasAfterTheReluStaysApart) {
  call("add", {call("relu", {call("matmul", {x, x})}), row}, Role::Output);
  EXPECT_EQ(optimized(), "matmul add");
}

TEST_F(Planning, ABiasThatChangesAfterTheProductStaysApart) {
  const Operand product = call("matmul", {x, x});
  write(work, {}, row);
  call("add", {product, row}, Role::Output);
  EXPECT_EQ(optimized(), "matmul work add");
}

TEST_F(Planning, AnAsynchronousNodeIsAwaitedByItsFirstDependant) {
  const Operand reduced = write(collective, {x}, buffer(Role::Output));
  write(collective, {row}, row);
  call("exp", {x});
  call("exp", {x});
  call("neg", {reduced});
  std::string listing;
  for (const Segment& segment : split_into_segments(graph)) {
    for (const std::size_t node : segment.awaits) listing += text("await ", node, ' ');
    listing += text('[', segment.begin, ',', segment.end, ") ");
  }
  EXPECT_EQ(listing, "[0,1) [1,2) [2,4) await 0 [4,5) await 1 [5,5) ");
}

TEST_F(Planning, AChainNeedsRoomForTwoValuesOrOneIfItIsElementwise) {
  Operand value = x;
  const auto room_after = [&](std::string_view op) {
    for (int i = 0; i < 10; ++i) value = call(op, {value});
    const std::vector<std::int64_t> scratch(graph.nodes.size(), 0);
    return assign_arena(graph, split_into_segments(graph), scratch).bytes;
  };
  EXPECT_EQ(room_after("exp"), x.layout.bytes());
  EXPECT_EQ(room_after("matmul"), 2 * x.layout.bytes());
}

TEST_F(Planning, ValuesShareNoPlaceWhileTheArenaStaysSmall) {
  Operand value = x;
  for (int i = 0; i < 10; ++i) value = call("matmul", {value});
  const std::vector<std::int64_t> scratch(graph.nodes.size(), 0);
  const auto room_under = [&](std::int64_t limit) {
    return assign_arena(graph, split_into_segments(graph), scratch, {.unshared_arena_bytes = limit})
        .bytes;
  };
  const std::int64_t bytes = x.layout.bytes();
  EXPECT_EQ(room_under(10 * bytes), 10 * bytes);
  EXPECT_EQ(room_under(10 * bytes - 1), 2 * bytes);
}

TEST_F(Planning, NodesWaitOnlyForThoseWhoseMemoryOrFlagTheyShare) {
  const Operand left = call("matmul", {x, x});
  const Operand right = call("matmul", {x, x});
  const Operand both = call("matmul", {left, right}, Role::Output);
  write(find_op("assign"), {row}, x);
  call("cross_entropy", {both, row}, Role::Output);
  write(find_op("update_parameters"), {}, buffer(Role::Input));
  call("matmul", {row, row});
  const std::vector<std::int64_t> scratch(graph.nodes.size(), 0);
  const auto waits = [&](const Target& target) {
    return predecessors_of(graph, assign_arena(graph, split_into_segments(graph), scratch, target),
                           scratch);
  };
  std::vector<std::vector<std::size_t>> expected{{}, {}, {1, 0}, {1, 0}, {2}, {4}, {2}};
  EXPECT_EQ(waits({}), expected) << "the last result takes the place of the first";
  expected.back().clear();
  EXPECT_EQ(waits({.unshared_bytes = 64}), expected);
}

/// Runs a plan in name only: each byte of the arena holds the number of its last writer.
class Rehearsal {
 public:
  Rehearsal(const Graph& graph, const std::vector<std::int64_t>& scratch)
      : graph_(graph),
        scratch_(scratch),
        segments_(split_into_segments(graph)),
        arena_(assign_arena(graph, segments_, scratch)),
        owners_(arena_.bytes, -1) {}

  bool keeps_live_values() {
    for (const Segment& segment : segments_) {
      for (const std::size_t node : segment.awaits) check(node);
      for (std::size_t node = segment.begin; node < segment.end; ++node) {
        std::ranges::fill(bytes_of(graph_.nodes[node].outputs[0]),
                          graph_.nodes[node].outputs[0].buffer);
        std::ranges::fill(scratch_of(node), graph_.buffers.size() + node);
        check(node);
      }
    }
    return is_intact_;
  }

 private:
  std::span<std::size_t> bytes_of(const Operand& operand) {
    const Buffer& buffer = graph_.buffers[operand.buffer];
    return stretch(arena_.buffers[operand.buffer],
                   buffer.role == Role::Temporary ? buffer.bytes : 0);
  }
  std::span<std::size_t> scratch_of(std::size_t node) {
    return stretch(arena_.scratch[node], scratch_[node]);
  }
  std::span<std::size_t> stretch(std::int64_t offset, std::int64_t bytes) {
    const bool fits = offset % kAlignment == 0 && offset + bytes <= arena_.bytes;
    is_intact_ &= fits;
    return fits ? std::span(owners_).subspan(offset, bytes) : std::span<std::size_t>();
  }

  void check(std::size_t node) {
    const auto expect = [&](std::span<std::size_t> bytes, std::size_t owner) {
      is_intact_ &= std::ranges::count(bytes, owner) == std::ssize(bytes);
    };
    for_each_operand(graph_.nodes[node],
                     [&](const Operand& operand) { expect(bytes_of(operand), operand.buffer); });
    expect(scratch_of(node), graph_.buffers.size() + node);
  }

  const Graph& graph_;
  const std::vector<std::int64_t>& scratch_;
  std::vector<Segment> segments_;
  ArenaLayout arena_;
  std::vector<std::size_t> owners_;
  bool is_intact_ = true;
};

TEST_F(Planning, TheArenaNeverOverlapsLiveValues) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::minstd_rand random(seed + 1);
    graph.nodes.clear();
    std::vector<Operand> values{x};
    std::vector<std::int64_t> scratch;
    const auto pick = [&] { return values[random() % values.size()]; };
    for (int i = 0; i < 30; ++i) {
      const Operand output =
          random() % 5 == 0 ? pick() : buffer(Role::Temporary, {static_cast<Dim>(random() % 99)});
      values.push_back(write(random() % 5 == 0 ? collective : work, {pick(), pick()}, output));
      scratch.push_back(static_cast<std::int64_t>(random() % 3 * 100));
    }
    ASSERT_TRUE(Rehearsal(graph, scratch).keeps_live_values()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace sampan
