#pragma once

#include <exception>
#include <sstream>
#include <string>
#include <string_view>

namespace sampan {

/// Joins anything that can be streamed.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

/// The path of a layer in its network. Names are interned, so they are cheap to copy and keep.
using LayerName = const std::string*;

LayerName intern_layer_name(std::string_view path);

/// The layer that this thread is running, or null. Errors and recorded ops take it from here.
LayerName& current_layer();

/// Reads "op: problem (operands), in layer path". A shape rule gives only the problem, and the
/// caller that knows the rest adds it on the way out.
class Error : public std::exception {
 public:
  explicit Error(std::string problem);

  void locate(std::string_view op, std::string operands);
  /// Gives the layer and makes `locate` do nothing from now on. A recorded op's error comes out of
  /// some later call, which must not put its own name on it.
  void settle(LayerName layer);
  [[nodiscard]] const char* what() const noexcept override { return message_.c_str(); }

 private:
  void compose();

  std::string op_;
  std::string problem_;
  std::string operands_;
  LayerName layer_;
  bool is_settled_ = false;
  std::string message_;
};

// Each arrives in Python as the built-in exception of the same name.
struct ValueError : Error {
  using Error::Error;
};
struct TypeError : Error {
  using Error::Error;
};
struct IndexError : Error {
  using Error::Error;
};
struct MemoryError : Error {
  using Error::Error;
};
struct FloatingPointError : Error {
  using Error::Error;
};
struct RuntimeError : Error {
  using Error::Error;
};

template <class Kind = ValueError, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Kind(text(parts...));
}

}  // namespace sampan
