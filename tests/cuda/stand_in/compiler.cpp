// NVRTC. Its machine code is a kernel's source with the included files pasted in. That names a
// shared library in a cache, which the host's compiler makes.

#include <dlfcn.h>
#include <fcntl.h>
#include <nvrtc.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <utility>
#include <vector>

#include "tests/cuda/stand_in/driver.h"

struct _nvrtcProgram {
  std::string source;
  std::map<std::string, std::string> headers;
  std::string code;
  std::string log;
};

namespace stand_in {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIntrinsics = "engine/cuda/kernels/intrinsics.cuh";
constexpr std::string_view kIntrinsicsMark = "// The host's intrinsics go here.\n";

/// With the whole program in view, shared arrays are plain variables that ASan can fence in.
constexpr std::string_view kOptions =
    "-std=c++20 -O1 -w -pipe -shared -fPIC -nostdinc -nostdlib -fwhole-program -fno-exceptions "
    "-fno-threadsafe-statics -fno-math-errno -ffp-contract=off -fsigned-char "
    "-fsanitize=alignment,bounds -fno-sanitize-recover=all -lgcc "
#ifdef __SANITIZE_ADDRESS__
    "-fsanitize=address -g1";
#else
    "-fno-asynchronous-unwind-tables";
#endif

std::string read(const fs::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string line_mark(int line, const std::string& file) {
  return "#line " + std::to_string(line) + " \"" + file + "\"\n";
}

std::string own_file(const std::string& name) {
  return line_mark(1, name) + read(fs::path(STAND_IN_KERNEL_FOLDER) / name);
}

/// Empties each header that it pastes, since all of them are for once only.
std::string paste_includes(const std::string& name, const std::string& content,
                           std::map<std::string, std::string>& headers) {
  constexpr std::string_view kInclude = "#include \"";
  std::string result = line_mark(1, name);
  std::istringstream lines(content);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.starts_with(kInclude)) {
      const auto header = line.substr(kInclude.size(), line.rfind('"') - kInclude.size());
      if (!headers.contains(header)) throw std::runtime_error("there is no " + header);
      result += paste_includes(header, std::exchange(headers[header], {}), headers);
      result += line_mark(number + 1, name);
    } else if (name == kIntrinsics && line.starts_with("namespace")) {
      return result.append(kIntrinsicsMark);
    } else {
      if (line.starts_with("SAMPAN_KERNEL")) line.replace(0, line.find('('), "STAND_IN_KERNEL");
      result += (line == "#pragma once" ? "" : line) + '\n';
    }
  }
  return result;
}

fs::path cache_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&library_for), &library);
  return fs::path(library.dli_fname).parent_path() / "cache";
}

bool run_compiler(const std::string& source, const std::string& output, const std::string& log) {
  std::vector<std::string> words{STAND_IN_COMPILER, source, "-o", output};
  std::istringstream options{std::string(kOptions)};
  for (std::string word; options >> word;) words.push_back(word);
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  // Not ours, in which ASan may be preloaded.
  std::string path = "PATH=/usr/bin:/bin";
  const std::array<char*, 2> environment{path.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0644);
  pid_t child = 0;
  int status =
      posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) return false;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

nvrtcResult give_size(const std::string& text, std::size_t* size) {
  *size = text.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult give(const std::string& text, char* to) {
  std::memcpy(to, text.c_str(), text.size() + 1);
  return NVRTC_SUCCESS;
}

}  // namespace

std::string library_for(const std::string& code) {
  std::string source =
      own_file("module.h") + own_file("built_ins.cuh") + code.substr(code.find(kEndOfProgram) + 1);
  if (const std::size_t mark = source.find(kIntrinsicsMark); mark != std::string::npos) {
    source.insert(mark, own_file("intrinsics.cuh"));
  }
  const std::size_t digest = std::hash<std::string>{}(source + std::string(kOptions));
  const std::string library = cache_folder() / (std::to_string(digest) + ".so");
  if (fs::exists(library)) return library;

  fs::create_directories(cache_folder());
  const std::string own = library + '.' + std::to_string(std::random_device()());
  std::ofstream(own + ".cpp") << source;
  const bool is_made = run_compiler(own + ".cpp", own, own + ".log");
  const std::string log = read(own + ".log");
  fs::remove(own + ".cpp");
  fs::remove(own + ".log");
  if (!is_made) throw Error(CUDA_ERROR_INVALID_IMAGE, STAND_IN_COMPILER " failed:\n" + log);
  fs::rename(own, library);
  return library;
}

}  // namespace stand_in

using namespace stand_in;

/// One that no release has, since the engine's cache of machine code is named after it.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 100;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult status) {
  return status == NVRTC_SUCCESS ? "NVRTC_SUCCESS" : "NVRTC_ERROR_COMPILATION";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int count, const char* const* contents, const char* const* names) {
  *program = new _nvrtcProgram{source};
  for (int i = 0; i < count; ++i) (*program)->headers[names[i]] = contents[i];
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete std::exchange(*program, nullptr);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  try {
    for (int i = 0; i < count; ++i) program->code.append(options[i]) += ' ';
    program->code += '\n' + program->source + kEndOfProgram +
                     paste_includes("kernel.cu", program->source, program->headers);
    if (!is_rehearsing) library_for(program->code);
  } catch (const std::exception& error) {
    program->log = error.what();
    return NVRTC_ERROR_COMPILATION;
  }
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
  return give_size(program->log, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) { return give(program->log, log); }

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  return give_size(program->code, size);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* code) { return give(program->code, code); }
