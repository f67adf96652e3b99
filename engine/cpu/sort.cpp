#include "engine/ops/sort.h"

#include <hwy/contrib/sort/vqsort.h>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"
#include "engine/runtime/shared_kernels.h"

namespace sampan::cpu {
namespace {

// An entry has a key in its upper half and a position in its lower, which makes the sort stable.
std::uint64_t entry_of(unsigned key, Dim position) {
  return std::uint64_t{key} << 32U | static_cast<std::uint64_t>(position);
}
hwy::uint128_t entry_of(std::uint64_t key, Dim position) {
  return {.lo = static_cast<std::uint64_t>(position), .hi = key};
}
unsigned key_in(std::uint64_t entry) { return entry >> 32U; }
std::uint64_t key_in(hwy::uint128_t entry) { return entry.hi; }
Dim position_in(std::uint64_t entry) { return static_cast<std::uint32_t>(entry); }
Dim position_in(hwy::uint128_t entry) { return static_cast<Dim>(entry.lo); }

template <class T>
class Sort : public Kernel {
 public:
  explicit Sort(const Node& node)
      : options_(unpack<SortOptions>(node.attributes)),
        lines_(lines_along(node.inputs[0].layout.shape, options_.axis)),
        capacity_(std::min(lines_.length, std::max<Dim>(3 * options_.count, 32))) {
    reserve_scratch(bytes_of<Entry>(capacity_ * std::min<Dim>(thread_count(), lines_.count)));
  }

  void run(const Arguments& arguments) const override {
    parallel_for(lines_.count, lines_.length + 4 * capacity_, [&](Dim begin, Dim end, int thread) {
      Entry* entries = scratch_at<Entry>(arguments, 0) + thread * capacity_;
      for (Dim line = begin; line < end; ++line) {
        select(arguments.input<T>(0) + lines_.start(line), entries);
        Dim* result = arguments.output<Dim>(0) + lines_.start(line, options_.count);
        for (Dim i = 0; i < options_.count; ++i) {
          result[i * lines_.stride] = position_in(entries[i]);
        }
      }
    });
  }

 private:
  using Key = decltype(cuda::order_key(T{}));
  using Entry = decltype(entry_of(Key{}, 0));

  /// Sorts the entries whenever they are full, and from then on admits only what beats the last of
  /// those that are wanted.
  void select(const T* x, Entry* entries) const {
    const Key flip = options_.descending != 0 ? ~Key{0} : 0;
    const Dim length = lines_.length;
    const Dim stride = lines_.stride;
    const auto key_at = [&](Dim at) { return cuda::order_key(x[at * stride]) ^ flip; };
    Dim at = 0;
    for (; at < capacity_; ++at) entries[at] = entry_of(key_at(at), at);
    hwy::VQSort(entries, capacity_, hwy::SortAscending());
    while (at < length) {
      const Key bar = key_in(entries[options_.count - 1]);
      Dim held = options_.count;
      for (; at < length; ++at) {
        const Key key = key_at(at);
        if (key >= bar) continue;
        if (held == capacity_) break;
        entries[held++] = entry_of(key, at);
      }
      hwy::VQSort(entries, held, hwy::SortAscending());
    }
  }

  SortOptions options_;
  cuda::Lines lines_;
  Dim capacity_;
};

template <class T>
class Search : public Kernel {
 public:
  explicit Search(const Node& node) : parameters_(search_parameters(node)) {}

  void run(const Arguments& arguments) const override {
    const cuda::SearchParameters parameters = bound(parameters_, arguments);
    parallel_for(parameters.count, 16, [&](Dim begin, Dim end, int) {
      for (Dim at = begin; at < end; ++at) parameters.search<T>(at);
    });
  }

 private:
  cuda::SearchParameters parameters_;
};

const Registration sorts({"argsort"}, [](const Node& node) {
  const Layout& x = node.inputs[0].layout;
  // The entries of float32 have 32 bits for the position.
  const bool is_long = is_floating(x.dtype) && x.count() > std::numeric_limits<unsigned>::max();
  const DType dtype = is_long ? DType::Float64 : compute_type(x.dtype);
  return stage(node, with_contiguous_inputs(node, 1, dtype), make_for_compute_type<Sort>);
});

const Registration searches({"searchsorted"}, [](const Node& node) {
  return stage(node, with_common_inputs(node), make_for_compute_type<Search>);
});

}  // namespace
}  // namespace sampan::cpu
