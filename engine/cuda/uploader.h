#pragma once

#include <mutex>
#include <vector>

#include "engine/cuda/driver.h"

namespace sampan::cuda {

/// Copies from the host without waiting for the kernels that are in flight. Large copies go through
/// pinned memory and a second stream to a landing place on the device. The main stream takes them
/// from there in its turn, since an earlier kernel may still be using the destination.
class Uploader {
 public:
  /// Any thread may call it. The host's memory is free again when it returns.
  void upload(std::byte* device, const void* host, std::int64_t bytes);

 private:
  static constexpr std::int64_t kChunkBytes = 8 << 20;

  struct Chunk {
    void* pinned = nullptr;
    CUdeviceptr landing = 0;
    CUevent has_landed = nullptr;
    CUevent is_taken = nullptr;
  };

  Chunk& free_chunk();

  std::mutex mutex_;
  CUstream stream_ = new_stream();
  /// From the longest unused to the latest.
  std::vector<Chunk> chunks_;
};

}  // namespace sampan::cuda
