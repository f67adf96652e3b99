#pragma once

// The stand-in for NVIDIA's driver and libraries does on the host what they would do on a GPU. This
// is what its libraries need of its driver. Both functions throw a std::exception that says why.

#include <cuda.h>

#include <cstddef>
#include <functional>

namespace stand_in {

/// Runs `work` in the stream's order, once something waits for it; or makes it a node of the graph
/// that is being captured. Only such work can touch device memory. What it throws fails the wait.
void enqueue(CUstream stream, std::function<void()> work);

/// Throws unless the bytes lie within one allocation.
void require_device_range(const void* address, std::size_t bytes);

}  // namespace stand_in
