#include "gru.h"

namespace {

constexpr int kThreads = 128;
constexpr int kRowsPerBlock = 32;

enum Gate { kUpdate, kReset, kCandidate, kGates };

// What backward needs of one unit at one step.
struct Activations {
  float z, r, n, recurrent_n;
};

int blocks_for(int count) { return (count + kThreads - 1) / kThreads; }

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ float sigmoid(float a) { return 1 / (1 + expf(-a)); }

__device__ float dot(const float* a, int a_stride, const float* b, int b_stride, int count) {
  float sum = 0;
  for (int i = 0; i < count; ++i) sum += a[i * a_stride] * b[i * b_stride];
  return sum;
}

__global__ void step_forward(GruShape s, GruParameters<const float> p, const float* x, const float* h, float* h_next,
                             Activations* activations) {
  const int i = thread_index(), sample = i / s.hidden, columns = kGates * s.hidden;
  if (sample >= s.batch) return;
  float u[kGates], q[kGates];
  for (int gate = 0; gate < kGates; ++gate) {
    const int column = gate * s.hidden + i % s.hidden;
    u[gate] = dot(x + sample * s.inputs, 1, p.w + column, columns, s.inputs) + p.bx[column];
    q[gate] = dot(h + sample * s.hidden, 1, p.r + column, columns, s.hidden) + p.br[column];
  }
  const float z = sigmoid(u[kUpdate] + q[kUpdate]), r = sigmoid(u[kReset] + q[kReset]);
  const float n = tanhf(u[kCandidate] + r * q[kCandidate]);
  activations[i] = {z, r, n, q[kCandidate]};
  h_next[i] = z * h[i] + (1 - z) * n;
}

// du and dq are the gradients of xW + bx and of hR + br. dh is left with the share that bypasses the gates.
__global__ void step_backward(GruShape s, const Activations* activations, const float* h, const float* dy, float* dh,
                              float* du, float* dq) {
  const int i = thread_index(), sample = i / s.hidden;
  if (sample >= s.batch) return;
  const Activations a = activations[i];
  const float total = dh[i] + dy[i], dn = total * (1 - a.z) * (1 - a.n * a.n);
  const auto at = [&](Gate gate) { return (sample * kGates + gate) * s.hidden + i % s.hidden; };
  du[at(kUpdate)] = dq[at(kUpdate)] = total * (h[i] - a.n) * a.z * (1 - a.z);
  du[at(kReset)] = dq[at(kReset)] = dn * a.recurrent_n * a.r * (1 - a.r);
  du[at(kCandidate)] = dn;
  dq[at(kCandidate)] = dn * a.r;
  dh[i] = total * a.z;
}

// For output = input · weights, with input: [rows, width] and output: [rows, columns].
__global__ void add_input_gradient(int rows, int width, int columns, const float* d_output, const float* weights,
                                   float* d_input) {
  const int i = thread_index();
  if (i < rows * width) d_input[i] += dot(d_output + i / width * columns, 1, weights + i % width * columns, 1, columns);
}

__global__ void add_weight_gradient(int rows, int width, int columns, const float* input, const float* d_output,
                                    float* d_weights) {
  const int i = thread_index();
  if (i < width * columns) d_weights[i] += dot(input + i / columns, width, d_output + i % columns, columns, rows);
}

__global__ void add_bias_gradient(int rows, int columns, const float* d_output, float* d_bias) {
  const int column = thread_index(), first = blockIdx.y * kRowsPerBlock;
  if (column >= columns) return;
  float sum = 0;
  for (int row = first; row < min(first + kRowsPerBlock, rows); ++row) sum += d_output[row * columns + column];
  d_bias[column] += sum;
}

void set_zero(float* values, size_t count, cudaStream_t stream) {
  cudaMemsetAsync(values, 0, count * sizeof(float), stream);
}

size_t units(GruShape s) { return static_cast<size_t>(s.steps) * s.batch * s.hidden; }

}  // namespace

size_t gru_activations_size(GruShape shape) { return units(shape) * sizeof(Activations) / sizeof(float); }
size_t gru_workspace_size(GruShape shape) { return units(shape) * 2 * kGates; }

void gru_forward(GruShape s, GruParameters<const float> parameters, const float* x, const float* h0, float* y,
                 float* activations, cudaStream_t stream) {
  const int state = s.batch * s.hidden;
  for (int t = 0; t < s.steps; ++t) {
    step_forward<<<blocks_for(state), kThreads, 0, stream>>>(s, parameters, x + t * s.batch * s.inputs,
                                                             t == 0 ? h0 : y + (t - 1) * state, y + t * state,
                                                             reinterpret_cast<Activations*>(activations) + t * state);
  }
}

void gru_backward(GruShape s, GruParameters<const float> parameters, const float* x, const float* h0, const float* y,
                  const float* activations, const float* dy, float* dx, float* dh0, GruParameters<float> gradients,
                  float* workspace, cudaStream_t stream) {
  const int state = s.batch * s.hidden, rows = s.steps * s.batch, columns = kGates * s.hidden;
  float *du = workspace, *dq = workspace + rows * columns;
  set_zero(dx, rows * s.inputs, stream);
  set_zero(dh0, state, stream);
  set_zero(gradients.w, s.inputs * columns, stream);
  set_zero(gradients.r, s.hidden * columns, stream);
  set_zero(gradients.bx, columns, stream);
  set_zero(gradients.br, columns, stream);

  for (int t = s.steps - 1; t >= 0; --t) {
    const float* h = t == 0 ? h0 : y + (t - 1) * state;
    float *du_t = du + t * kGates * state, *dq_t = dq + t * kGates * state;
    step_backward<<<blocks_for(state), kThreads, 0, stream>>>(
        s, reinterpret_cast<const Activations*>(activations) + t * state, h, dy + t * state, dh0, du_t, dq_t);
    add_input_gradient<<<blocks_for(state), kThreads, 0, stream>>>(s.batch, s.hidden, columns, dq_t, parameters.r, dh0);
    add_weight_gradient<<<blocks_for(s.hidden * columns), kThreads, 0, stream>>>(s.batch, s.hidden, columns, h, dq_t,
                                                                                 gradients.r);
  }
  add_input_gradient<<<blocks_for(rows * s.inputs), kThreads, 0, stream>>>(rows, s.inputs, columns, du, parameters.w,
                                                                           dx);
  add_weight_gradient<<<blocks_for(s.inputs * columns), kThreads, 0, stream>>>(rows, s.inputs, columns, x, du,
                                                                               gradients.w);
  const dim3 grid(blocks_for(columns), (rows + kRowsPerBlock - 1) / kRowsPerBlock);
  add_bias_gradient<<<grid, kThreads, 0, stream>>>(rows, columns, du, gradients.bx);
  add_bias_gradient<<<grid, kThreads, 0, stream>>>(rows, columns, dq, gradients.br);
}
