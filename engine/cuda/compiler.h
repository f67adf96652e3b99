#pragma once

#include <future>
#include <string>

namespace sampan::cuda {

/// Starts to compile a source that may include the files of engine/cuda/kernels, and gives its
/// machine code. Results are kept under $SAMPAN_CACHE, or else ~/.cache/sampan.
std::shared_future<std::string> compile(std::string source, int architecture);

}  // namespace sampan::cuda
