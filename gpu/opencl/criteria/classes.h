#pragma once

// The criteria over class indices. Each reads the tensor `target`, and takes x as dense rows of K classes.

#include "gpu/opencl/common/pass.h"

namespace lockstep::opencl {

// Without the option `reduction`, the loss is a mean.
void nll_forward(const Pass& pass, const Grid& x);
void nll_backward(const Pass& pass, const Grid& dx);

void classification_error(const Pass& pass, const Grid& x, int64_t top);

}  // namespace lockstep::opencl
