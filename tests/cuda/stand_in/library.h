#pragma once

// What the stand-ins for cuBLASLt and cuDNN share. They compute in double, on dense copies.

#include <library_types.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {

/// Why a library's call fails.
template <class Status>
struct Rejection : std::runtime_error {
  Rejection(Status code, const char* problem) : std::runtime_error(problem), status(code) {}
  Status status;
};

template <class Status>
void demand(bool condition, Status status, const char* problem) {
  if (!condition) throw Rejection<Status>(status, problem);
}

inline std::string& last_rejection() {
  thread_local std::string problem;
  return problem;
}

/// The status of a call. `otherwise` is for what the driver throws.
template <class Status, class Call>
Status status_of(Status otherwise, const Call& call) {
  try {
    call();
  } catch (const std::exception& error) {
    last_rejection() = error.what();
    const auto* rejection = dynamic_cast<const Rejection<Status>*>(&error);
    return rejection == nullptr ? otherwise : rejection->status;
  }
  return Status{};
}

inline bool is_multiple(const void* address, std::int64_t bytes) {
  return reinterpret_cast<std::intptr_t>(address) % bytes == 0;
}

inline std::int64_t bytes_in(cudaDataType_t type) {
  return type == CUDA_R_64F ? 8 : (type == CUDA_R_32F ? 4 : 2);
}

/// The nearest number with so many significant bits.
inline double round_to_bits(double value, int bits) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, bits)), exponent - bits);
}

/// Numbers in the device's memory. The axes are in the order of the dense copy.
struct DeviceArray {
  struct Axis {
    std::int64_t size;
    std::int64_t stride;
  };

  cudaDataType_t type{};
  std::vector<Axis> axes;
  void* data = nullptr;

  [[nodiscard]] std::int64_t count() const {
    std::int64_t product = 1;
    for (const Axis& axis : axes) product *= axis.size;
    return product;
  }

  void require_allocated() const {
    std::int64_t last = 0;
    for (const Axis& axis : axes) last += (axis.size - 1) * axis.stride;
    require_device_range(data, (last + 1) * bytes_in(type));
  }

  [[nodiscard]] std::vector<double> read() const {
    std::vector<double> values;
    values.reserve(count());
    visit(0, 0, [&](std::int64_t offset) { values.push_back(load(offset)); });
    return values;
  }

  void write(const std::vector<double>& values) const {
    auto next = values.begin();
    visit(0, 0, [&](std::int64_t offset) { store(offset, *next++); });
  }

 private:
  template <class Visit>
  void visit(std::size_t axis, std::int64_t offset, const Visit& each) const {
    for (std::int64_t i = 0; i < axes[axis].size; ++i, offset += axes[axis].stride) {
      axis + 1 == axes.size() ? each(offset) : visit(axis + 1, offset, each);
    }
  }

  template <class T>
  [[nodiscard]] T& at(std::int64_t offset) const {
    return static_cast<T*>(data)[offset];
  }

  [[nodiscard]] double load(std::int64_t offset) const {
    if (type == CUDA_R_64F) return at<double>(offset);
    if (type == CUDA_R_32F) return at<float>(offset);
    if (type == CUDA_R_16F) return static_cast<double>(at<_Float16>(offset));
    return std::bit_cast<float>(std::uint32_t{at<std::uint16_t>(offset)} << 16U);
  }

  void store(std::int64_t offset, double value) const {
    if (type == CUDA_R_64F) {
      at<double>(offset) = value;
    } else if (type == CUDA_R_32F) {
      at<float>(offset) = static_cast<float>(value);
    } else if (type == CUDA_R_16F) {
      at<_Float16>(offset) = static_cast<_Float16>(value);
    } else {
      const auto rounded = static_cast<float>(round_to_bits(value, 8));
      at<std::uint16_t>(offset) = std::bit_cast<std::uint32_t>(rounded) >> 16U;
    }
  }
};

/// A call's workspace. Whatever else lives there becomes NaN.
struct Workspace {
  void* data;
  std::size_t bytes;

  void require_allocated() const {
    if (bytes > 0) require_device_range(data, bytes);
  }
  void spoil() const { std::fill_n(static_cast<unsigned char*>(data), bytes, 0xFF); }
};

}  // namespace stand_in
