#include <cmath>

#include "engine/cpu/kernel.h"
#include "engine/cpu/threads.h"
#include "engine/cuda/kernels/scan_rules.h"
#include "engine/runtime/shared_kernels.h"

namespace sampan::cpu {
namespace {

template <class Rule>
class Scan : public Kernel {
 public:
  explicit Scan(const Node& node) : parameters_(scan_parameters(node)) {}

  void run(const Arguments& arguments) const override {
    const cuda::ScanParameters scan = bound(parameters_, arguments);
    const cuda::Lines& lines = scan.lines;
    parallel_for(lines.count, lines.length, [&](Dim begin, Dim end, int) {
      for (Dim first = begin, lanes = 0; first < end; first += lanes) {
        lanes = std::min({kMostLanes, end - first, lines.stride - first % lines.stride});
        if (lanes == 1) {
          scan_one({scan, first}, lines.length);
        } else {
          scan_side_by_side({scan, first}, lines.length, lanes);
        }
      }
    });
  }

 private:
  static constexpr Dim kMostLanes = 1024;

  static void scan_one(const cuda::ScanLine<Rule> line, Dim length) {
    auto state = line.read(0);
    line.write(state, 0);
    for (Dim step = 1; step < length; ++step) {
      state = Rule::join(state, line.read(step));
      line.write(state, step);
    }
  }

  static void scan_side_by_side(const cuda::ScanLine<Rule> line, Dim length, Dim lanes) {
    std::array<typename Rule::State, kMostLanes> states;
    for (Dim lane = 0; lane < lanes; ++lane) {
      states[lane] = line.read(0, lane);
      line.write(states[lane], 0, lane);
    }
    for (Dim step = 1; step < length; ++step) {
      for (Dim lane = 0; lane < lanes; ++lane) {
        states[lane] = Rule::join(states[lane], line.read(step, lane));
        line.write(states[lane], step, lane);
      }
    }
  }

  cuda::ScanParameters parameters_;
};

template <template <class> class Rule>
struct ScanBy {
  template <class T>
  using Of = Scan<Rule<T>>;

  static std::unique_ptr<Kernel> prepare(const Node& node) {
    return stage(node, as_scan(node), make_for_compute_type<Of>);
  }
  static std::unique_ptr<Kernel> prepare_floats(const Node& node) {
    return stage(node, as_scan(node), make_for_floats<Of>);
  }
};

const Registration sums({"cumsum"}, ScanBy<cuda::RunningSum>::prepare);
const Registration products({"cumprod"}, ScanBy<cuda::RunningProduct>::prepare);
const Registration log_sums({"logcumsumexp"}, ScanBy<cuda::RunningLogSum>::prepare_floats);
const Registration recurrences({"linear_recurrence"},
                               ScanBy<cuda::LinearRecurrence>::prepare_floats);
const Registration largest({"running_argmax"}, ScanBy<cuda::RunningArgmax>::prepare);
const Registration smallest({"running_argmin"}, ScanBy<cuda::RunningArgmin>::prepare);

}  // namespace
}  // namespace sampan::cpu
