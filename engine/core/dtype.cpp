#include "engine/core/dtype.h"

#include <algorithm>
#include <ostream>

namespace sampan {

DType promote(DType left, DType right) {
  const auto [narrow, wide] = std::minmax(left, right);
  if (narrow == DType::UInt8 && wide == DType::Int8) return DType::Int16;
  if (narrow == DType::Float16 && wide == DType::BFloat16) return DType::Float32;
  return wide;
}

std::string_view name_of(DType dtype) {
  constexpr std::array<std::string_view, kDTypeCount> kNames{
      "bool",  "uint8",   "int8",     "int16",   "int32",
      "int64", "float16", "bfloat16", "float32", "float64"};
  return kNames[static_cast<std::size_t>(dtype)];
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << name_of(dtype); }

}  // namespace sampan
