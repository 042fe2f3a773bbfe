#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <utility>

namespace lockstep {

// Elements that start out unset, aligned for vector code. A step of a sequence makes hundreds of these, and both
// std::vector's zeroing and the aligned form of `new` would cost more than the arithmetic.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) : size_(size) {
    if (size == 0) return;
    size_t space = size * sizeof(T) + kAlignment;
    storage_ = std::make_unique_for_overwrite<std::byte[]>(space);
    void* start = storage_.get();
    data_ = static_cast<T*>(std::align(kAlignment, size * sizeof(T), start, space));
  }

  static Buffer zeros(size_t size) {
    Buffer buffer(size);
    if (size > 0) std::memset(static_cast<void*>(buffer.data_), 0, size * sizeof(T));
    return buffer;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }

 private:
  static constexpr size_t kAlignment = 32;
  std::unique_ptr<std::byte[]> storage_;
  T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace lockstep
