#pragma once

#include "engine/cuda/driver.h"
#include "engine/cuda/program.h"
#include "engine/runtime/backend.h"

namespace sampan::cuda {

/// The main stream, whose captures are CUDA graphs.
class StreamQueue : public Queue {
 public:
  std::unique_ptr<Capture> capture(const std::vector<std::vector<std::size_t>>& predecessors,
                                   const std::function<void(std::size_t)>& issue) override;
  void move(std::span<const Move> moves) override;
  void drain() override;

 private:
  /// Not the main stream, which other threads go on uploading to.
  CUstream capture_stream_ = new_stream();
  Program mover_{"moves.cuh", "move_parts", 256};
};

}  // namespace sampan::cuda
