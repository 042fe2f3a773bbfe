#pragma once

// Copies, products and sums of grids. Each does nothing if the grid that it would write is empty.

#include "gpu/opencl/common/masks.h"

namespace lockstep::opencl {

struct CopyOptions {
  Mask mask;       // repeats along the leading axes
  Memory lengths;  // past them, zeros are copied
  bool adds = false;
};

// An empty `from` is zeros.
void copy(const Pass& pass, const Grid& from, const Grid& to, const CopyOptions& options = {});

// The tensor of that name, or a dense copy if it is strided.
Grid dense_input(const Pass& pass, const std::string& name);

// In the next two, the first two axes of a grid are its rows, which must be evenly spaced.

// result = a·b + addend. The addend may be empty, a vector for every row, or the result itself.
void multiply(const Pass& pass, const Grid& a, const Grid& b, const Grid& result, const Grid& addend = {});

// The sum over the rows of values ⊙ factors.
void sum_columns(const Pass& pass, const Grid& values, const Grid& sums, const Grid& factors = {});

}  // namespace lockstep::opencl
