#include <optional>
#include <random>

#include "engine/core/random.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/matmul.h"
#include "engine/ops/random.h"
#include "engine/ops/view.h"
#include "engine/runtime/step.h"
#include "tests/engine/support.h"

namespace sampan {
namespace {

/// Statements on views of square matrices. Values stay small and whole, so that all are exact.
class Program {
 public:
  Program(unsigned seed, unsigned values_seed)
      : choices_(seed), scalars_(values_seed), size_(seed % 16 == 0 ? 131 : 5) {
    set_random_state({.seed = values_seed});
    for (int i = 0; i < 3; ++i) live_.push_back(draw());
  }

  Numbers run(bool planned) {
    std::optional<Step> step;
    if (planned) step.emplace();
    for (int i = 0; i < 40; ++i) statement();
    if (planned) step->finish();
    for (const Tensor& tensor : live_) read(tensor);
    return seen_;
  }

 private:
  Dim below(Dim count) { return static_cast<Dim>(choices_() % count); }
  Dim scalar() { return static_cast<Dim>(scalars_() % 7) - 3; }

  Tensor draw() {
    constexpr std::array kTypes{DType::Int8, DType::Int64, DType::Float16, DType::Float32,
                                DType::Float64};
    return cast(floor(uniform({size_, size_}, DType::Float32) * 7) - 3, kTypes[below(5)]);
  }

  /// A view of some live value with this many rows and columns.
  Tensor pick(Dim rows, Dim columns) {
    Tensor x = live_[below(std::ssize(live_))];
    if (below(3) == 0) x = swap_axes(x, 0, 1);
    for (const auto& [axis, length] : {std::pair{0, rows}, std::pair{1, columns}}) {
      if (below(4) == 0) x = slice(x, axis, -1, -size_ - 1, -1);
      const Dim step = 2 * length <= size_ ? 1 + below(2) : 1;
      const Dim start = below(size_ - length * step + 1);
      x = slice(x, axis, start, start + length * step, step);
    }
    return x;
  }
  Tensor whole() { return pick(size_, size_); }
  Tensor broadcast_operand() { return below(3) == 0 ? pick(1, size_) : whole(); }

  void keep(const Tensor& x) { live_.push_back(clip(x, -9, 9)); }

  void read(const Tensor& x) { std::ranges::copy(numbers_in(x), std::back_inserter(seen_)); }

  void statement() {
    const Dim kind = below(12);
    if (kind < 3) {
      const Dim rows = kind == 0 ? size_ : below(size_);
      const Tensor target = pick(rows, size_);
      const Tensor source = pick(rows, size_);
      assign(target, below(2) == 0 ? source : maximum(target, -source));
      return;
    }
    const Tensor x = whole();
    if (kind < 6) {
      keep(multiply_add(x, scalar(), broadcast_operand()));
    } else if (kind == 6) {
      keep(x - sum(whole(), {0}, true));
    } else if (kind == 7) {
      const DType dtype = below(2) == 0 ? DType::Float32 : DType::Float64;
      const Tensor bias = cast(broadcast_operand(), dtype);
      const Tensor product = matmul(cast(x, dtype), cast(whole(), dtype));
      if (below(3) == 0) assign(bias, scalar());
      if (below(3) == 0) keep(product);
      keep(relu(product + bias));
    } else if (kind == 8) {
      live_.push_back(below(2) == 0 ? draw() : x);
    } else if (kind == 9) {
      if (below(3) == 0) read(x);
    } else if (live_.size() > 2) {
      live_.erase(live_.begin() + below(std::ssize(live_)));
    }
  }

  std::mt19937 choices_;
  std::mt19937 scalars_;
  Dim size_;
  std::vector<Tensor> live_;
  Numbers seen_;
};

TEST(RandomPrograms, AgreeEagerlyOnAMissAndOnAHit) {
  const Scoped recording(force_eager(), false);
  for (unsigned seed = 0; seed < 200; ++seed) {
    for (const unsigned values_seed : {1U, 2U}) {
      reset_counters();
      const Numbers eager = Program(seed, values_seed).run(false);
      ASSERT_TRUE(are_close(Program(seed, values_seed).run(true), eager, 0)) << "seed " << seed;
    }
    ASSERT_EQ(counters().plan_misses, 0) << "seed " << seed;
    ASSERT_GT(counters().plan_hits, 0) << "seed " << seed;
  }
}

}  // namespace
}  // namespace sampan
