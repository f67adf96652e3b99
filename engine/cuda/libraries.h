#pragma once

// NVIDIA's libraries are loaded on first use, so that one build serves machines with and without.

#include <cstdint>
#include <filesystem>
#include <vector>

namespace sampan::cuda {

enum class Library : std::uint8_t { Driver, Nvrtc, CublasLt, Cudnn };

/// Libraries are looked for in the folders of SAMPAN_CUDA_PATH, then in these, and then wherever
/// the system's loader looks.
void set_library_folders(std::vector<std::filesystem::path> folders);

/// The file that is or would be loaded. Throws if there is none.
std::filesystem::path find_library(Library library);

/// Throws RuntimeError if the library or the symbol is missing.
void* find_symbol(Library library, const char* name);

}  // namespace sampan::cuda

#define SAMPAN_QUOTE(name) #name

/// The library's function of this name, under the versioned name that its header gives it.
#define SAMPAN_FUNCTION(library, name)                                                      \
  ([] {                                                                                     \
    static auto* const function = reinterpret_cast<decltype(&(name))>(                      \
        ::sampan::cuda::find_symbol(::sampan::cuda::Library::library, SAMPAN_QUOTE(name))); \
    return function;                                                                        \
  }())

/// Calls it, and passes its status to the overload of `check` for that type.
#define SAMPAN_CALL(library, name, ...) check(SAMPAN_FUNCTION(library, name)(__VA_ARGS__), #name)
