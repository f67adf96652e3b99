#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <ostream>
#include <span>
#include <utility>

#include "engine/core/error.h"

namespace sampan {

/// A vector with a fixed capacity, which keeps the heap out of every op call.
template <class T, std::size_t Capacity>
class InlineVector {
 public:
  using value_type = T;

  InlineVector() = default;
  InlineVector(std::initializer_list<T> items) : InlineVector(std::span<const T>(items)) {}
  explicit InlineVector(std::span<const T> items) : size_(checked(items.size())) {
    std::copy(items.begin(), items.end(), begin());
  }
  explicit InlineVector(std::size_t count, const T& value) : size_(checked(count)) {
    std::fill(begin(), end(), value);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* data() { return items_.data(); }
  [[nodiscard]] const T* data() const { return items_.data(); }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] T* end() { return data() + size_; }
  [[nodiscard]] const T* end() const { return data() + size_; }
  T& operator[](std::size_t index) { return items_[index]; }
  const T& operator[](std::size_t index) const { return items_[index]; }
  [[nodiscard]] T& back() { return items_[size_ - 1]; }
  [[nodiscard]] const T& back() const { return items_[size_ - 1]; }

  void push_back(T value) {
    size_ = checked(size_ + 1);
    back() = std::move(value);
  }
  void insert(std::size_t index, T value) {
    push_back(std::move(value));
    std::rotate(begin() + index, end() - 1, end());
  }
  void erase(std::size_t index) {
    std::move(begin() + index + 1, end(), begin() + index);
    --size_;
  }

  friend bool operator==(const InlineVector& left, const InlineVector& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end());
  }

 private:
  static std::size_t checked(std::size_t count) {
    if (count > Capacity) fail("at most ", Capacity, " axes are supported, not ", count);
    return count;
  }

  std::array<T, Capacity> items_{};
  std::size_t size_ = 0;
};

template <class T, std::size_t Capacity>
std::ostream& operator<<(std::ostream& stream, const InlineVector<T, Capacity>& items) {
  stream << '[';
  for (std::size_t i = 0; i < items.size(); ++i) stream << (i > 0 ? ", " : "") << items[i];
  return stream << ']';
}

}  // namespace sampan
