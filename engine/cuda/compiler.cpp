#include "engine/cuda/compiler.h"

#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <semaphore>
#include <thread>

#include "engine/core/error.h"
#include "engine/cuda/libraries.h"

namespace sampan::cuda {
namespace {

namespace fs = std::filesystem;

struct KernelFile {
  const char* name;
  const char* content;
};

constexpr auto kKernelFiles = std::to_array<KernelFile>({
#include "kernel_files.inc"
});

/// Without contraction, a fused run rounds as its ops do one by one. Kernels call fma themselves.
constexpr std::array kOptions{"--std=c++20", "--fmad=false", "--device-as-default-execution-space"};

void check(nvrtcResult status, const char* call) {
  if (status == NVRTC_SUCCESS) return;
  fail<RuntimeError>(call, " failed: ", SAMPAN_FUNCTION(Nvrtc, nvrtcGetErrorString)(status));
}

std::string run_nvrtc(const std::string& source, int architecture) {
  std::vector<const char*> names;
  std::vector<const char*> contents;
  for (const auto& [name, content] : kKernelFiles) {
    names.push_back(name);
    contents.push_back(content);
  }
  nvrtcProgram program = nullptr;
  SAMPAN_CALL(Nvrtc, nvrtcCreateProgram, &program, source.c_str(), "kernel.cu",
              static_cast<int>(names.size()), contents.data(), names.data());
  const auto destroy = [](nvrtcProgram* made) {
    SAMPAN_FUNCTION(Nvrtc, nvrtcDestroyProgram)(made);
  };
  const std::unique_ptr<nvrtcProgram, decltype(destroy)> owner(&program);

  const std::string target = text("--gpu-architecture=sm_", architecture);
  std::vector options(kOptions.begin(), kOptions.end());
  options.push_back(target.c_str());
  const nvrtcResult status = SAMPAN_FUNCTION(Nvrtc, nvrtcCompileProgram)(
      program, static_cast<int>(options.size()), options.data());
  std::size_t size = 0;
  if (status != NVRTC_SUCCESS) {
    SAMPAN_CALL(Nvrtc, nvrtcGetProgramLogSize, program, &size);
    std::vector<char> log(size + 1);
    SAMPAN_CALL(Nvrtc, nvrtcGetProgramLog, program, log.data());
    fail<RuntimeError>("a GPU kernel does not compile:\n", log.data(), '\n', source);
  }
  SAMPAN_CALL(Nvrtc, nvrtcGetCUBINSize, program, &size);
  std::string code(size, '\0');
  SAMPAN_CALL(Nvrtc, nvrtcGetCUBIN, program, code.data());
  return code;
}

std::size_t digest(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

/// Named after all that the machine code depends on besides its source. Empty without a home.
const fs::path& cache_folder() {
  static const fs::path& folder = *new fs::path([]() -> fs::path {
    const char* chosen = std::getenv("SAMPAN_CACHE");
    const char* home = std::getenv("HOME");
    if (chosen == nullptr && home == nullptr) return {};
    int major = 0;
    int minor = 0;
    SAMPAN_CALL(Nvrtc, nvrtcVersion, &major, &minor);
    std::string inputs;
    for (const KernelFile& file : kKernelFiles) inputs += file.content;
    for (const char* option : kOptions) inputs += option;
    return (chosen != nullptr ? fs::path(chosen) : fs::path(home) / ".cache" / "sampan") /
           "kernels" / text("1-nvrtc", major, '.', minor, '-', std::hex, digest(inputs));
  }());
  return folder;
}

/// A file is the code's digest, the source and the code. One that is damaged, or that cannot be
/// read or written, only costs a compilation.
std::string cached_or_compiled(const std::string& source, int architecture) {
  if (cache_folder().empty()) return run_nvrtc(source, architecture);
  const fs::path path = cache_folder() / text("sm", architecture, '-', std::hex, digest(source));
  std::ifstream kept(path, std::ios::binary);
  if (std::size_t expected = 0; kept >> expected && kept.get() == '\n') {
    const std::string rest(std::istreambuf_iterator<char>(kept), {});
    std::string code = rest.substr(std::min(rest.size(), source.size()));
    if (rest.starts_with(source) && digest(code) == expected) return code;
  }
  std::string code = run_nvrtc(source, architecture);
  std::error_code ignored;
  fs::create_directories(cache_folder(), ignored);
  const fs::path partial = text(path.string(), '.', getpid());
  std::ofstream(partial, std::ios::binary) << digest(code) << '\n' << source << code;
  fs::rename(partial, path, ignored);
  return code;
}

}  // namespace

std::shared_future<std::string> compile(std::string source, int architecture) {
  static auto& cores =
      *new std::counting_semaphore<>(std::clamp(std::thread::hardware_concurrency(), 1U, 16U));
  return std::async(std::launch::async, [source = std::move(source), architecture] {
    cores.acquire();
    const auto release = [](auto* held) { held->release(); };
    const std::unique_ptr<std::counting_semaphore<>, decltype(release)> core(&cores);
    return cached_or_compiled(source, architecture);
  });
}

}  // namespace sampan::cuda
