#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>

namespace sampan {

/// Ordered from narrow to wide within the booleans, the integers and the floats.
enum class DType : std::uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

inline constexpr std::size_t kDTypeCount = 10;

constexpr std::int64_t size_of(DType dtype) {
  constexpr std::array<std::int64_t, kDTypeCount> kSizes{1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<std::size_t>(dtype)];
}

constexpr bool is_floating(DType dtype) { return dtype >= DType::Float16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_floating(dtype); }

/// Arithmetic exists for three types only. Narrower values are widened, and rounded when stored.
constexpr DType compute_type(DType dtype) {
  if (!is_floating(dtype)) return DType::Int64;
  return dtype == DType::Float64 ? DType::Float64 : DType::Float32;
}

/// The type of a result with operands of both types. A float wins over any integer.
DType promote(DType left, DType right);

std::string_view name_of(DType dtype);
std::ostream& operator<<(std::ostream& stream, DType dtype);

}  // namespace sampan
