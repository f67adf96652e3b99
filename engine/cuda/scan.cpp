#include <cmath>

#include "engine/cuda/kernel.h"
#include "engine/runtime/shared_kernels.h"

namespace sampan::cuda {
namespace {

/// Chunks of about the root of the length balance a thread's own steps against the totals that it
/// joins first.
class Scan : public Kernel {
 public:
  explicit Scan(const Node& node) : parameters_(scan_parameters(node)) {
    const Lines& lines = parameters_.lines;
    parameters_.chunk = std::max(kShortestChunk, static_cast<Index>(std::sqrt(lines.length)));
    parameters_.chunks = ceil_divide(lines.length, parameters_.chunk);
    scan_ = program("scan_chunks", node);
    if (parameters_.chunks == 1) return;
    total_ = program("total_chunks", node);
    reserve_scratch((parameters_.chunks - 1) * lines.count * kScanStateBytes);
  }

  void run(const Arguments& arguments) const override {
    ScanParameters parameters = bound(parameters_, arguments);
    parameters.totals = arguments.scratch;
    const Grid grid{ceil_divide(parameters.chunks * parameters.lines.count, kThreads)};
    if (parameters.chunks > 1) total_.launch(grid, parameters);
    scan_.launch(grid, parameters);
  }

 private:
  static constexpr int kThreads = 128;
  static constexpr Index kShortestChunk = 32;

  static Program program(std::string_view function, const Node& node) {
    static const std::map<std::string_view, std::string_view> rules{
        {"cumsum", "RunningSum"},
        {"cumprod", "RunningProduct"},
        {"logcumsumexp", "RunningLogSum"},
        {"linear_recurrence", "LinearRecurrence"},
        {"running_argmax", "RunningArgmax"},
        {"running_argmin", "RunningArgmin"}};
    const std::string_view type = type_name(node.inputs[0].layout.dtype);
    return {"scan.cuh", text(function, '<', rules.at(node.op->name), '<', type, ">>"), kThreads};
  }

  ScanParameters parameters_;
  Program total_;
  Program scan_;
};

const Registration scans({"cumsum", "cumprod", "logcumsumexp", "linear_recurrence",
                          "running_argmax", "running_argmin"},
                         [](const Node& node) { return stage(node, as_scan(node), make<Scan>); });

}  // namespace
}  // namespace sampan::cuda
