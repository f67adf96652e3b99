#include "engine/cuda/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <sstream>

#include "engine/core/error.h"

namespace sampan::cuda {
namespace {

namespace fs = std::filesystem;

constexpr std::array kFileNames{"libcuda.so.1", "libnvrtc.so.13", "libcublasLt.so.13",
                                "libcudnn.so.9"};

struct Loader {
  std::mutex mutex;
  std::vector<fs::path> folders;
  std::array<void*, kFileNames.size()> handles{};
};

Loader& loader() {
  static auto& instance = *new Loader;
  return instance;
}

/// Empty if no folder has it.
fs::path search_folders(Library library) {
  std::vector<fs::path> folders;
  const char* setting = std::getenv("SAMPAN_CUDA_PATH");
  std::istringstream listed(setting == nullptr ? "" : setting);
  for (std::string folder; std::getline(listed, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  const std::scoped_lock lock(loader().mutex);
  folders.insert(folders.end(), loader().folders.begin(), loader().folders.end());
  for (const fs::path& folder : folders) {
    fs::path file = folder / kFileNames[static_cast<std::size_t>(library)];
    if (std::error_code unreadable; fs::exists(file, unreadable)) return file;
  }
  return {};
}

/// NVRTC opens its built-ins by name, and has no run path that would lead to its own folder.
void load_builtins_beside(const fs::path& nvrtc) {
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(nvrtc.parent_path(), unreadable)) {
    if (entry.path().filename().string().starts_with("libnvrtc-builtins.so.13")) {
      dlopen(entry.path().c_str(), RTLD_LAZY | RTLD_LOCAL);
    }
  }
}

void* load(Library library) {
  if (library == Library::Cudnn) {
    // It opens these by name too, and then gets the ones that are loaded already.
    load(Library::Nvrtc);
    load(Library::CublasLt);
  }
  const auto index = static_cast<std::size_t>(library);
  const fs::path file = search_folders(library);
  const std::scoped_lock lock(loader().mutex);
  void*& handle = loader().handles[index];
  if (handle == nullptr) {
    if (library == Library::Nvrtc && !file.empty()) load_builtins_beside(file);
    handle = dlopen(file.empty() ? kFileNames[index] : file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  }
  if (handle != nullptr) return handle;
  fail<RuntimeError>(library == Library::Driver
                         ? "no NVIDIA driver was found"
                         : "a CUDA library is missing; install Sampan's cuda extra",
                     " (", dlerror(), ')');
}

}  // namespace

void set_library_folders(std::vector<fs::path> folders) {
  const std::scoped_lock lock(loader().mutex);
  loader().folders = std::move(folders);
}

fs::path find_library(Library library) {
  if (fs::path file = search_folders(library); !file.empty()) return file;
  // Only the system's loader knows where it looks.
  link_map* map = nullptr;
  dlinfo(load(library), RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return map->l_name;
}

void* find_symbol(Library library, const char* name) {
  void* symbol = dlsym(load(library), name);
  if (symbol == nullptr) fail<RuntimeError>(find_library(library), " is too old: it lacks ", name);
  return symbol;
}

}  // namespace sampan::cuda
