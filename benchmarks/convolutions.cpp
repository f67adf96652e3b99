// Times each pass of the engine's convolution against oneDNN's, with its reorders of the weight.
// The exit status is 1 if their results differ.

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <format>
#include <iostream>
#include <limits>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "engine/core/error.h"
#include "engine/cpu/convolution.h"
#include "engine/cpu/threads.h"
#include "engine/ops/convolution.h"

namespace sampan {
namespace {

constexpr std::string_view kUsage = R"(usage: convolutions [--cpu-time] [--all] [SHAPE...]
  SHAPE       batch,channels,size,filters,kernel[,stride[,groups[,dilation[,padding]]]], where a
              size may read 17x31. With no shapes, 100 seeded random ones are timed.
  --cpu-time  use one thread and its CPU time, which other processes disturb less
  --all       print every random shape, and not only the slow ones
)";

constexpr std::array<std::string_view, 3> kPasses{"conv2d", "conv2d_grad_input",
                                                  "conv2d_grad_weight"};
constexpr int kRandomShapes = 100;
constexpr double kSlow = 1.15;
constexpr double kTolerance = 1e-4;

struct Problem {
  Dim batch = 0, channels = 0, height = 0, width = 0, filters = 0, kernel = 0;
  Dim stride = 1, groups = 1, dilation = 1, padding = 0;

  [[nodiscard]] Dim reach() const { return dilation * (kernel - 1) + 1; }
  [[nodiscard]] Window window() const {
    return {{stride, stride}, {dilation, dilation}, {padding, padding}, {padding, padding}};
  }
  [[nodiscard]] Shape input() const { return {batch, channels, height, width}; }
  [[nodiscard]] Shape weight() const { return {filters, channels / groups, kernel, kernel}; }
  [[nodiscard]] Shape output() const {
    return {batch, filters, sweep(window(), 0, height, kernel).output,
            sweep(window(), 1, width, kernel).output};
  }
  /// Of the direct method, whichever one a kernel uses.
  [[nodiscard]] double operations() const {
    const Dim pixels = element_count(output()) / filters;
    return static_cast<double>(2 * pixels * element_count(weight()));
  }
  [[nodiscard]] std::string name() const {
    return text(batch, ',', channels, ',', height, 'x', width, ',', filters, ',', kernel, ',',
                stride, ',', groups, ',', dilation, ',', padding);
  }
};

Problem parse(const std::string& shape) {
  std::istringstream stream(shape);
  const auto next = [&](char separator, Dim otherwise) {
    Dim value = 0;
    return stream.peek() == separator && stream.ignore() >> value ? value : otherwise;
  };
  Problem problem;
  stream >> problem.batch;
  problem.channels = next(',', 0);
  problem.height = next(',', 0);
  problem.width = next('x', problem.height);
  problem.filters = next(',', 0);
  problem.kernel = next(',', 0);
  problem.stride = next(',', 1);
  problem.groups = next(',', 1);
  problem.dilation = next(',', 1);
  problem.padding = next(',', problem.reach() / 2);
  const Dim least = std::min({problem.batch, problem.channels, problem.height, problem.width,
                              problem.filters, problem.kernel, problem.groups});
  if (!stream.eof() || least < 1 || problem.channels % problem.groups != 0 ||
      problem.filters % problem.groups != 0) {
    fail("'", shape, "' is not a shape\n", kUsage);
  }
  return problem;
}

/// Uses the generator's bits directly, since distributions differ between standard libraries.
Problem draw(std::mt19937& random) {
  const auto among = [&](std::initializer_list<Dim> values) {
    return std::data(values)[random() % values.size()];
  };
  // Each doubling is as likely as the next.
  const auto between = [&](double low, double high) {
    return std::lround(low * std::pow(high / low, static_cast<double>(random() % 1025) / 1024));
  };
  const auto channels = [&](double low, double high) {
    const Dim multiple = among({1, 1, 16});
    return round_up(between(low, high), multiple);
  };
  for (;;) {
    Problem problem{.batch = between(1, 128),
                    .channels = channels(3, 600),
                    .height = between(5, 160),
                    .filters = channels(6, 600),
                    .kernel = among({1, 1, 1, 2, 3, 3, 3, 3, 3, 4, 5, 5, 6, 7}),
                    .stride = among({1, 1, 1, 1, 1, 2, 2, 3}),
                    .dilation = among({1, 1, 1, 1, 1, 1, 2, 3})};
    problem.width = among({problem.height, between(5, 160)});
    problem.padding = among({0, problem.reach() / 2, problem.reach() / 2});
    problem.groups = among({1, 1, 1, 1, 1, 1, between(2, 32), 0});
    if (problem.groups == 0) problem.groups = problem.filters = problem.channels;
    problem.channels = round_up(problem.channels, problem.groups);
    problem.filters = round_up(problem.filters, problem.groups);
    if (std::min(problem.height, problem.width) + 2 * problem.padding < problem.reach()) continue;
    const Dim elements = element_count(problem.input()) + element_count(problem.output());
    if (problem.operations() >= 1e6 && problem.operations() <= 3e9 && elements <= 8'000'000) {
      return problem;
    }
  }
}

Node node_of(const Problem& problem, std::size_t pass) {
  const Operand input{1, Layout::channels_last(DType::Float32, problem.input())};
  const Operand weight{2, Layout::contiguous(DType::Float32, problem.weight())};
  const Operand output{3, Layout::channels_last(DType::Float32, problem.output())};
  const std::array<std::array<Operand, 3>, 3> parts{
      {{input, weight, output}, {output, weight, input}, {output, input, weight}}};
  const auto& [first, second, result] = parts[pass];
  ConvolutionOptions options{.window = problem.window(), .groups = problem.groups};
  if (pass > 0) options.extent = {result.layout.shape[2], result.layout.shape[3]};
  return {&find_op(kPasses[pass]), {first, second}, {result}, pack(options)};
}

Allocator::Block allocate(std::int64_t bytes) {
  return cpu_backend().allocator().allocate(std::max(bytes, kAlignment));
}

Allocator::Block random_values(const Layout& layout, unsigned seed) {
  Allocator::Block block = allocate(layout.bytes());
  std::minstd_rand random(seed);
  std::generate_n(reinterpret_cast<float*>(block.get()), layout.count(),
                  [&] { return static_cast<float>(random() % 4097) / 2048 - 1; });
  return block;
}

double now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

struct Timing {
  double ours = std::numeric_limits<double>::infinity();
  double onednn = ours;
  double error = 0;

  [[nodiscard]] bool is_slow() const { return ours > kSlow * onednn; }
  [[nodiscard]] bool is_wrong() const { return std::isnan(error) || error > kTolerance; }
};

/// Both kernels of a node, on the same inputs.
class Contest {
 public:
  explicit Contest(const Node& node)
      : kernels_{cpu_backend().prepare(node), cpu::make_onednn_convolution(node)},
        inputs_{random_values(node.inputs[0].layout, 1), random_values(node.inputs[1].layout, 2)},
        results_{allocate(node.outputs[0].layout.bytes()),
                 allocate(node.outputs[0].layout.bytes())},
        scratch_(allocate(std::max(kernels_[0]->scratch_bytes(), kernels_[1]->scratch_bytes()))),
        count_(node.outputs[0].layout.count()) {}

  /// The best time of each, since other work on the machine only ever adds to one.
  [[nodiscard]] Timing time(clockid_t clock, double seconds) const {
    Timing timing;
    const double end = now(clock) + seconds;
    for (int turn = 0; turn < 3 || now(clock) < end; ++turn) {
      timing.ours = std::min(timing.ours, run(0, clock));
      timing.onednn = std::min(timing.onednn, run(1, clock));
    }
    timing.error = relative_error();
    return timing;
  }

 private:
  [[nodiscard]] double run(std::size_t side, clockid_t clock) const {
    const std::array operands{inputs_[0].get(), inputs_[1].get(), results_[side].get()};
    const double start = now(clock);
    kernels_[side]->run({operands, 2, scratch_.get(), cpu_backend().fault()});
    return now(clock) - start;
  }

  [[nodiscard]] double relative_error() const {
    const auto* ours = reinterpret_cast<const float*>(results_[0].get());
    const auto* theirs = reinterpret_cast<const float*>(results_[1].get());
    double error = 0;
    double norm = std::numeric_limits<double>::min();
    for (Dim i = 0; i < count_; ++i) {
      error += (ours[i] - theirs[i]) * (ours[i] - theirs[i]);
      norm += theirs[i] * theirs[i];
    }
    return std::sqrt(error / norm);
  }

  std::array<std::unique_ptr<Kernel>, 2> kernels_;
  std::array<Allocator::Block, 2> inputs_, results_;
  Allocator::Block scratch_;
  Dim count_;
};

/// A pass counts as slow only if it is so in each of three measurements.
Timing measure(const Node& node, clockid_t clock, double seconds) {
  Timing timing = Contest(node).time(clock, seconds);
  for (int again = 0; again < 2 && timing.is_slow() && !timing.is_wrong(); ++again) {
    timing = Contest(node).time(clock, 2 * seconds);
  }
  cpu_backend().allocator().release_unused();
  return timing;
}

void print_line(const Problem& problem, const std::array<Timing, 3>& timings) {
  std::cout << std::format("  {:32}", problem.name());
  for (const Timing& timing : timings) {
    const double billions = problem.operations() * 1e-9;
    std::cout << std::format(" |{:8.3f}{:5.0f}{:5.0f}{:6.2f}x{:5}", timing.ours * 1e3,
                             billions / timing.ours, billions / timing.onednn,
                             timing.onednn / timing.ours, timing.is_slow() ? " SLOW" : "");
    if (timing.is_wrong()) std::cout << std::format(" RESULTS DIFFER by {:.2g}", timing.error);
  }
  std::cout << '\n' << std::flush;
}

void print_summary(std::string_view pass, std::vector<double> speeds) {
  std::ranges::sort(speeds);
  const auto slow = std::ranges::count_if(speeds, [](double speed) { return speed * kSlow < 1; });
  std::cout << std::format(
      "  {:20} speed over oneDNN: least {:.2f}x, median {:.2f}x, most {:.2f}x; "
      "{} of {} more than 15% slower\n",
      pass, speeds.front(), speeds[speeds.size() / 2], speeds.back(), slow, speeds.size());
}

bool compare(const std::vector<std::string>& arguments) {
  clockid_t clock = CLOCK_MONOTONIC;
  bool prints_all = false;
  std::vector<Problem> problems;
  for (const std::string& argument : arguments) {
    if (argument == "--help") {
      std::cout << kUsage;
      return true;
    }
    if (argument == "--cpu-time") {
      clock = CLOCK_THREAD_CPUTIME_ID;
      cpu::set_thread_count(1);
    } else if (argument == "--all") {
      prints_all = true;
    } else {
      problems.push_back(parse(argument));
    }
  }
  const bool is_sweep = problems.empty();
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): the shapes must repeat
  while (is_sweep && problems.size() < kRandomShapes) problems.push_back(draw(random));

  std::cout << "  For the forward pass, the input's gradient and the weight's: our ms, our "
               "GFLOP/s, oneDNN's, and our speed\n";
  bool agrees = true;
  std::array<std::vector<double>, 3> speeds;
  for (const Problem& problem : problems) {
    std::array<Timing, 3> timings;
    for (std::size_t pass = 0; pass < kPasses.size(); ++pass) {
      timings[pass] = measure(node_of(problem, pass), clock, is_sweep ? 0.06 : 0.15);
      speeds[pass].push_back(timings[pass].onednn / timings[pass].ours);
    }
    const bool is_wrong = std::ranges::any_of(timings, &Timing::is_wrong);
    if (!is_sweep || prints_all || is_wrong || std::ranges::any_of(timings, &Timing::is_slow)) {
      print_line(problem, timings);
    }
    agrees = agrees && !is_wrong;
  }
  for (std::size_t pass = 0; is_sweep && pass < kPasses.size(); ++pass) {
    print_summary(kPasses[pass], speeds[pass]);
  }
  return agrees;
}

}  // namespace
}  // namespace sampan

int main(int argc, char** argv) try {
  return sampan::compare({argv + 1, argv + argc}) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
