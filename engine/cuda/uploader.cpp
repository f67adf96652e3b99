#include "engine/cuda/uploader.h"

#include <algorithm>
#include <cstring>

namespace sampan::cuda {
namespace {

/// Up to here the driver puts the bytes into the stream itself, and does not wait.
constexpr std::int64_t kInlineBytes = 64 << 10;
constexpr std::size_t kMostChunks = 32;

}  // namespace

void Uploader::upload(std::byte* device, const void* host, std::int64_t bytes) {
  if (bytes == 0) return;
  CUstream main = context().main_stream;
  if (bytes <= kInlineBytes) {
    SAMPAN_CALL(Driver, cuMemcpyHtoDAsync, on_device(device), host, bytes, main);
    return;
  }
  const std::scoped_lock lock(mutex_);
  for (std::int64_t done = 0; done < bytes; done += kChunkBytes) {
    const std::int64_t part = std::min(kChunkBytes, bytes - done);
    const Chunk& chunk = free_chunk();
    std::memcpy(chunk.pinned, static_cast<const std::byte*>(host) + done, part);
    SAMPAN_CALL(Driver, cuMemcpyHtoDAsync, chunk.landing, chunk.pinned, part, stream_);
    SAMPAN_CALL(Driver, cuEventRecord, chunk.has_landed, stream_);
    SAMPAN_CALL(Driver, cuStreamWaitEvent, main, chunk.has_landed, 0);
    SAMPAN_CALL(Driver, cuMemcpyDtoDAsync, on_device(device + done), chunk.landing, part, main);
    SAMPAN_CALL(Driver, cuEventRecord, chunk.is_taken, main);
  }
}

Uploader::Chunk& Uploader::free_chunk() {
  const auto is_busy = [](const Chunk& chunk) {
    const CUresult status = SAMPAN_FUNCTION(Driver, cuEventQuery)(chunk.is_taken);
    if (status != CUDA_ERROR_NOT_READY) check(status, "cuEventQuery");
    return status == CUDA_ERROR_NOT_READY;
  };
  if (chunks_.empty() || (chunks_.size() < kMostChunks && is_busy(chunks_.front()))) {
    Chunk chunk;
    const CUresult status = SAMPAN_FUNCTION(Driver, cuMemAlloc)(&chunk.landing, kChunkBytes);
    if (status != CUDA_ERROR_OUT_OF_MEMORY || chunks_.empty()) {
      check(status, "cuMemAlloc");
      SAMPAN_CALL(Driver, cuMemHostAlloc, &chunk.pinned, kChunkBytes, 0);
      SAMPAN_CALL(Driver, cuEventCreate, &chunk.has_landed, CU_EVENT_DISABLE_TIMING);
      SAMPAN_CALL(Driver, cuEventCreate, &chunk.is_taken, CU_EVENT_DISABLE_TIMING);
      return chunks_.emplace_back(chunk);
    }
  }
  SAMPAN_CALL(Driver, cuEventSynchronize, chunks_.front().is_taken);
  std::ranges::rotate(chunks_, chunks_.begin() + 1);
  return chunks_.back();
}

}  // namespace sampan::cuda
