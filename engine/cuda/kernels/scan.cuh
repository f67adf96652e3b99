#pragma once

// A thread for each chunk of each line. Neighbouring threads have neighbouring lines.

#include "engine/cuda/kernels/common.cuh"
#include "engine/cuda/kernels/scan_rules.h"

namespace sampan::cuda {

template <class Rule>
void total_chunks(const ScanParameters& scan) {
  const Index chunk = thread_in_grid() / scan.lines.count;
  if (chunk >= scan.chunks - 1) return;
  const ScanLine<Rule> line(scan, thread_in_grid() % scan.lines.count);
  auto state = line.read(chunk * scan.chunk);
  for (Index i = 1; i < scan.chunk; ++i) {
    state = Rule::join(state, line.read(chunk * scan.chunk + i));
  }
  static_cast<typename Rule::State*>(scan.totals)[thread_in_grid()] = state;
}

template <class Rule>
void scan_chunks(const ScanParameters& scan) {
  const Index chunk = thread_in_grid() / scan.lines.count;
  if (chunk >= scan.chunks) return;
  const Index number = thread_in_grid() % scan.lines.count;
  const ScanLine<Rule> line(scan, number);
  const Index begin = chunk * scan.chunk;
  auto state = line.read(begin);
  if (chunk > 0) {
    const auto* totals = static_cast<const typename Rule::State*>(scan.totals) + number;
    auto before = totals[0];
    for (Index i = 1; i < chunk; ++i) before = Rule::join(before, totals[i * scan.lines.count]);
    state = Rule::join(before, state);
  }
  line.write(state, begin);
  for (Index step = begin + 1; step < min(begin + scan.chunk, scan.lines.length); ++step) {
    state = Rule::join(state, line.read(step));
    line.write(state, step);
  }
}

}  // namespace sampan::cuda
