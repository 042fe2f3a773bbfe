#pragma once

// A small GRU library that knows nothing of Lockstep. docs/tutorial.md puts it under test, and finds its one fault.

#include <cuda_runtime.h>

#include <cstddef>

struct GruShape {
  int steps, batch, inputs, hidden;
};

// w: [inputs, 3 * hidden], r: [hidden, 3 * hidden], bx and br: [3 * hidden].
template <class Number>
struct GruParameters {
  Number *w, *r, *bx, *br;
};

// The floats that `activations` and `workspace` must hold.
size_t gru_activations_size(GruShape shape);
size_t gru_workspace_size(GruShape shape);

// x: [steps, batch, inputs], h0: [batch, hidden], y: [steps, batch, hidden].
void gru_forward(GruShape shape, GruParameters<const float> parameters, const float* x, const float* h0, float* y,
                 float* activations, cudaStream_t stream);

void gru_backward(GruShape shape, GruParameters<const float> parameters, const float* x, const float* h0,
                  const float* y, const float* activations, const float* dy, float* dx, float* dh0,
                  GruParameters<float> gradients, float* workspace, cudaStream_t stream);
