#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "engine/core/tensor.h"

namespace sampan {

/// The whole numbers that pick an op's variant. They are part of a plan's key, so anything that
/// may change between steps is a scalar operand instead.
using Attributes = InlineVector<std::int64_t, 24>;

/// Converts between attributes and an options struct made of `std::int64_t` fields.
template <class Options>
Attributes pack(const Options& options) {
  static_assert(std::has_unique_object_representations_v<Options>);
  Attributes attributes(sizeof(Options) / sizeof(std::int64_t), 0);
  std::memcpy(attributes.data(), &options, sizeof(Options));
  return attributes;
}

template <class Options>
Options unpack(const Attributes& attributes) {
  Options options;
  std::memcpy(static_cast<void*>(&options), attributes.data(), sizeof(Options));
  return options;
}

inline constexpr std::size_t kMaxResults = 4;
using ResultLayouts = InlineVector<Layout, kMaxResults>;

enum Trait : std::uint8_t {
  /// The result is another layout of the first input's storage. No kernel runs.
  kView = 1,
  /// Each result element depends only on the input elements that broadcast to its place.
  kElementwise = 2,
  /// Writes nothing while the fault flag is up, so a failed step has nothing to undo.
  kSkipsOnFault = 4,
  /// The kernel starts work that a plan overlaps with later nodes, as a collective does.
  kAsynchronous = 8,
};

/// A set of operands that a gradient reads.
using Saved = std::uint16_t;
inline constexpr std::size_t kMaxSavedInputs = 8;
constexpr Saved saved_input(std::size_t index) { return static_cast<Saved>(1U << index); }
constexpr Saved saved_result(std::size_t index) { return saved_input(kMaxSavedInputs + index); }

class GradientContext;

/// Everything that the engine knows about an op, apart from its kernels.
struct Op {
  std::string_view name;
  /// What errors call the inputs. Trailing inputs may be optional.
  std::vector<std::string_view> inputs;
  /// Checks the arguments and gives the results' layouts. It reads no values.
  ResultLayouts (*shape_rule)(Tensors inputs, const Attributes& attributes) = nullptr;

  /// Calls ordinary ops. The driver sums over broadcast axes and restores each input's type.
  void (*gradient_rule)(GradientContext& context) = nullptr;
  /// For each input, the operands that its gradient reads.
  std::vector<Saved> saves;
  /// This many leading results carry gradients.
  std::size_t differentiable_results = 1;

  unsigned traits = 0;
  /// For an elementwise op: its value as C++ over the operands a, b and c.
  std::string_view expression;
  /// For an op whose kernel can meet a bad value: throws the error for what it reported.
  void (*raise_fault)(const std::vector<Layout>& inputs, const Attributes& attributes,
                      std::int64_t value) = nullptr;

  /// Position in `all_ops()`, set by `define`.
  std::size_t index = 0;

  [[nodiscard]] bool is(Trait trait) const { return (traits & trait) != 0; }
};

/// Registers an op for the life of the process. Call it to initialise a constant in its file.
[[gnu::no_dangling]] const Op& define(Op op) noexcept;
const std::vector<const Op*>& all_ops();
const Op& find_op(std::string_view name);

/// Reads "x [2, 3], y [3]".
std::string describe_operands(const std::vector<std::string_view>& names,
                              const std::vector<Layout>& inputs, bool with_types);

/// Puts the op's name and its inputs' shapes into an error, and their types into a TypeError.
void locate(Error& error, std::string_view op, const std::vector<std::string_view>& names,
            const std::vector<Layout>& inputs);

std::vector<Layout> layouts_of(Tensors tensors);

/// Runs the body of a composed op, so that its errors name it and not the ops inside.
template <class Body>
auto as_op(std::string_view op, std::initializer_list<std::string_view> names, Tensors inputs,
           const Body& body) {
  try {
    return body();
  } catch (Error& error) {
    locate(error, op, names, layouts_of(inputs));
    throw;
  }
}

}  // namespace sampan
