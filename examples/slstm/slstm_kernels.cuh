#pragma once

// What is tested: sLSTM's forward and backward kernels, with lengths and zoneout. They are plain and not fast.

#include "launch.cuh"

// One unit's state, or its gradient.
template <class A>
struct State {
  A h, c, n, m;
};

// The same as four tensors [N, H].
template <class T>
struct StateTensors {
  T *h, *c, *n, *m;
};

template <class T>
struct Layer {
  using A = Wide<T>;

  int64_t steps, batch, inputs, hidden;
  bool exp_forget;
  A zoneout;
  const T *x, *w, *r, *b;
  const T* zoneout_mask;   // [T, N, H], or null
  const int32_t* lengths;  // [N], or null
  State<A>* states;        // [T + 1, N, H], from the initial one on
  A* gates;                // [T, N, 4H], before their activations

  __host__ __device__ int64_t units() const { return batch * hidden; }
  // A row is one sample at one step.
  __device__ bool is_live(int64_t row) const { return lengths == nullptr || row / batch < lengths[row % batch]; }
  // How much of the new h is taken.
  __device__ A share(int64_t element) const { return zoneout_mask != nullptr ? A(zoneout_mask[element]) : 1 - zoneout; }
};

template <class A>
__device__ A logistic(A a) {
  return 1 / (1 + exp(-a));
}

// The gates of one unit, stabilised by m.
template <class A>
struct Gates {
  A m, keep, write, z, o;
  bool m_is_kept;

  __device__ Gates(const A* a, int64_t hidden, bool exp_forget, A m_before) {
    const A i = a[0], f = a[hidden];
    const A kept = m_before + (exp_forget ? f : fmin(f, A(0)) - log1p(exp(-fabs(f))));
    m_is_kept = kept >= i;
    m = m_is_kept ? kept : i;
    keep = exp(kept - m);
    write = exp(i - m);
    z = tanh(a[2 * hidden]);
    o = logistic(a[3 * hidden]);
  }
};

template <class T, class A>
__global__ void pack_state(int64_t units, StateTensors<const T> from, State<A>* to) {
  const int64_t u = thread_index();
  if (u < units) to[u] = {A(from.h[u]), A(from.c[u]), A(from.n[u]), A(from.m[u])};
}

template <class T, class A>
__global__ void unpack_state(int64_t units, const State<A>* from, StateTensors<T> to) {
  const int64_t u = thread_index();
  if (u >= units) return;
  to.h[u] = T(from[u].h);
  to.c[u] = T(from[u].c);
  to.n[u] = T(from[u].n);
  to.m[u] = T(from[u].m);
}

template <class T, class A = Wide<T>>
__global__ void slstm_products(Layer<T> layer, int64_t t) {
  const int64_t width = 4 * layer.hidden, row = t * layer.batch + thread_index() / width, g = thread_index() % width;
  if (thread_index() >= layer.batch * width || !layer.is_live(row)) return;
  A a = A(layer.b[g]);
  for (int64_t k = 0; k < layer.inputs; ++k) a += A(layer.x[row * layer.inputs + k]) * A(layer.w[k * width + g]);
  for (int64_t k = 0; k < layer.hidden; ++k) a += layer.states[row * layer.hidden + k].h * A(layer.r[k * width + g]);
  layer.gates[row * width + g] = a;
}

template <class T, class A = Wide<T>>
__global__ void slstm_step(Layer<T> layer, int64_t t, T* y) {
  if (thread_index() >= layer.units()) return;
  const int64_t element = t * layer.units() + thread_index(), row = element / layer.hidden;
  State<A> s = layer.states[element];
  if (layer.is_live(row)) {
    const Gates<A> gates(layer.gates + row * 4 * layer.hidden + element % layer.hidden, layer.hidden, layer.exp_forget,
                         s.m);
    s.c = gates.keep * s.c + gates.write * gates.z;
    s.n = gates.keep * s.n + gates.write;
    s.m = gates.m;
    const A share = layer.share(element);
    s.h = A(T(share * gates.o * s.c / s.n + (1 - share) * s.h));
  }
  y[element] = T(layer.is_live(row) ? s.h : 0);
  layer.states[element + layer.units()] = s;
}

// Turns `carried` from the gradient of the state after step t into that before it, but for the part through R.
template <class T, class A = Wide<T>>
__global__ void slstm_step_backward(Layer<T> layer, int64_t t, const T* dy, State<A>* carried, A* dgates) {
  const int64_t element = t * layer.units() + thread_index(), row = element / layer.hidden;
  if (thread_index() >= layer.units() || !layer.is_live(row)) return;
  const int64_t hidden = layer.hidden, first_gate = row * 4 * hidden + element % hidden;
  const State<A> before = layer.states[element], after = layer.states[element + layer.units()];
  const Gates<A> gates(layer.gates + first_gate, hidden, layer.exp_forget, before.m);
  const State<A> d = carried[thread_index()];

  const A share = layer.share(element), dh_total = d.h + A(dy[element]), dh = share * dh_total;
  const A ratio = after.c / after.n;
  const A dc = d.c + dh * gates.o / after.n, dn = d.n - dh * gates.o * ratio / after.n;
  A di = (dc * gates.z + dn) * gates.write, dkept = (dc * before.c + dn * before.n) * gates.keep;
  const A dm = d.m - di - dkept;
  (gates.m_is_kept ? dkept : di) += dm;

  dgates[first_gate] = di;
  dgates[first_gate + hidden] = layer.exp_forget ? dkept : dkept * logistic(-layer.gates[first_gate + hidden]);
  dgates[first_gate + 2 * hidden] = dc * gates.write * (1 - gates.z * gates.z);
  dgates[first_gate + 3 * hidden] = dh * ratio * gates.o * (1 - gates.o);
  carried[thread_index()] = {(1 - share) * dh_total, dc * gates.keep, dn * gates.keep, dkept};
}

// A row of the gates' gradient times a row of weights. Padding gives 0.
template <class T, class A>
__device__ A through_weights(const Layer<T>& layer, const A* dgates, int64_t row, const T* weights, int64_t k) {
  if (!layer.is_live(row)) return 0;
  const int64_t width = 4 * layer.hidden;
  A total = 0;
  for (int64_t g = 0; g < width; ++g) total += dgates[row * width + g] * A(weights[k * width + g]);
  return total;
}

template <class T, class A = Wide<T>>
__global__ void slstm_recurrent_gradient(Layer<T> layer, int64_t t, const A* dgates, State<A>* carried) {
  const int64_t u = thread_index();
  if (u >= layer.units()) return;
  carried[u].h += through_weights(layer, dgates, t * layer.batch + u / layer.hidden, layer.r, u % layer.hidden);
}

template <class T, class A = Wide<T>>
__global__ void slstm_input_gradient(Layer<T> layer, const A* dgates, T* dx) {
  const int64_t i = thread_index();
  if (i >= layer.steps * layer.batch * layer.inputs) return;
  dx[i] = T(through_weights(layer, dgates, i / layer.inputs, layer.w, i % layer.inputs));
}

// The threads cover the rows of dW, then those of dR, then db.
template <class T, class A = Wide<T>>
__global__ void slstm_parameter_gradients(Layer<T> layer, const A* dgates, T* dw, T* dr, T* db) {
  const int64_t width = 4 * layer.hidden, k = thread_index() / width, g = thread_index() % width, j = k - layer.inputs;
  if (j > layer.hidden) return;
  A total = 0;
  for (int64_t row = 0; row < layer.steps * layer.batch; ++row) {
    if (!layer.is_live(row)) continue;
    const A factor = j < 0              ? A(layer.x[row * layer.inputs + k])
                     : j < layer.hidden ? layer.states[row * layer.hidden + j].h
                                        : 1;
    total += factor * dgates[row * width + g];
  }
  (j < 0 ? dw[k * width + g] : j < layer.hidden ? dr[j * width + g] : db[g]) = T(total);
}
