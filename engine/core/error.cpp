#include "engine/core/error.h"

#include <mutex>
#include <unordered_set>
#include <utility>

namespace sampan {

LayerName intern_layer_name(std::string_view path) {
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  static std::mutex mutex;
  static auto& names = *new std::unordered_set<std::string, Hash, std::equal_to<>>;
  const std::scoped_lock lock(mutex);
  const auto found = names.find(path);
  return found != names.end() ? &*found : &*names.emplace(path).first;
}

LayerName& current_layer() {
  thread_local LayerName layer = nullptr;
  return layer;
}

Error::Error(std::string problem) : problem_(std::move(problem)), layer_(current_layer()) {
  compose();
}

void Error::locate(std::string_view op, std::string operands) {
  if (is_settled_) return;
  op_ = op;
  operands_ = std::move(operands);
  compose();
}

void Error::settle(LayerName layer) {
  layer_ = layer;
  is_settled_ = true;
  compose();
}

void Error::compose() {
  message_ = op_.empty() ? problem_ : op_ + ": " + problem_;
  if (!operands_.empty()) message_ += " (" + operands_ + ")";
  if (layer_ != nullptr) message_ += ", in layer " + *layer_;
}

}  // namespace sampan
