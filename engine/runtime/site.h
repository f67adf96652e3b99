#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "engine/ops/history.h"

namespace sampan {

/// `Other` is for ops outside every layer that nothing differentiates, such as a metric's.
enum class Pass : std::uint8_t { Forward, Backward, Update, Other };
inline constexpr std::array<std::string_view, 4> kPassNames{"forward", "backward", "update",
                                                            "other"};

/// Where in the user's program an op was called. It is no part of a plan's key.
struct Site {
  /// In the backward pass, that of the op being differentiated.
  LayerName layer = nullptr;
  const Op* differentiated = nullptr;
  Pass pass = Pass::Other;
};

inline Site site_of(const Op& op, Tensors inputs) {
  Site site{.layer = current_layer(), .differentiated = differentiated_op()};
  const auto is_tracked = [](const Tensor& input) { return input.state().requires_gradient; };
  if (site.differentiated != nullptr) {
    site.pass = Pass::Backward;
  } else if (op.is(kSkipsOnFault)) {
    site.pass = Pass::Update;
  } else if (site.layer != nullptr ||
             (gradients_enabled() && std::ranges::any_of(inputs, is_tracked))) {
    site.pass = Pass::Forward;
  }
  return site;
}

}  // namespace sampan
