#pragma once

#include <array>
#include <cstdint>

struct _cl_mem;

namespace lockstep::opencl {

// A place in a buffer, counted in elements. A kernel takes it as IN, OUT or INDICES.
struct Memory {
  _cl_mem* buffer = nullptr;
  int64_t start = 0;

  explicit operator bool() const { return buffer != nullptr; }
  Memory operator+(int64_t elements) const { return {buffer, start + elements}; }
};

using Extent = std::array<int64_t, 3>;

// A view with three axes and any strides, such as [T, N, H]. A matrix is [1, rows, columns]. An empty grid stands for a
// tensor that the case lacks, and so does any view of it. A kernel takes it as IN or OUT, and then STRIDES.
struct Grid {
  Memory memory;
  Extent shape{}, strides{};

  static Grid dense(Memory memory, Extent shape) { return {memory, shape, {shape[1] * shape[2], shape[2], 1}}; }

  explicit operator bool() const { return static_cast<bool>(memory); }
  int64_t count() const { return shape[0] * shape[1] * shape[2]; }
  int64_t rows() const { return shape[0] * shape[1]; }
  int64_t width() const { return shape[2]; }

  Grid steps(int64_t first, int64_t count) const {
    return {memory + first * strides[0], {count, shape[1], shape[2]}, strides};
  }
  Grid step(int64_t t) const { return steps(t, 1); }
  Grid columns(int64_t first, int64_t count) const {
    return {memory + first * strides[2], {shape[0], shape[1], count}, strides};
  }
  Grid with_first_axes_swapped() const {
    return {memory, {shape[1], shape[0], shape[2]}, {strides[1], strides[0], strides[2]}};
  }
  // All steps' rows must be evenly spaced.
  Grid transposed() const { return {memory, {1, width(), rows()}, {0, strides[2], strides[1]}}; }
};

}  // namespace lockstep::opencl
