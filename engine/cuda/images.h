#pragma once

// What the kernels for channels-last images share.

#include "engine/cuda/kernel.h"
#include "engine/cuda/kernels/channel_map.h"

namespace sampan::cuda {

/// How many channels a thread takes at once.
inline Dim channel_vector(const Layout& image) {
  const Dim full = kVectorBytes / size_of(image.dtype);
  return image.shape[1] % full == 0 ? full : 1;
}

/// Names a function template whose first arguments are the image's type and `channel_vector`.
template <class... Rest>
std::string for_image(std::string_view function, const Layout& image, const Rest&... rest) {
  return text(function, '<', type_name(image.dtype), ", ", channel_vector(image),
              text(", ", rest)..., '>');
}

inline ChannelArrays map_at(const Arguments& arguments, std::size_t first) {
  return {arguments.input<void>(first), arguments.input<void>(first + 1),
          arguments.input<void>(first + 2)};
}

}  // namespace sampan::cuda
