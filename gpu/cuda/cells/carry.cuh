#pragma once

// How a state, h or c, passes from step to step, and its gradient back: zoneout, padding and the outputs.

#include "gpu/cuda/cells/batch.cuh"

namespace lockstep::cuda {

template <class T>
struct Carry {
  // Both are [T, N, width]: two views of one history of T + 1 states, a step apart.
  T* before;
  T* after;
  // The same for the state as the gates see it. Without variational dropout they are the two above.
  T* dropped_before;
  T* dropped_after;
  Dropout<T> variational;  // [N, width]

  const T* zoneout_mask;  // [T, N, width], in training
  Wide<T> zoneout;
  Sequence<T> shown;  // y or c_history, if wanted

  __device__ Wide<T> previous(const Unit& u) const { return widen(before[u.in_sequence()]); }

  __device__ void commit(const Unit& u, Wide<T> proposal) const {
    Wide<T> state = proposal;
    if (zoneout_mask != nullptr) {
      if (widen(zoneout_mask[u.in_sequence()]) == 0) state = previous(u);
    } else if (zoneout > 0) {
      state = zoneout * previous(u) + (1 - zoneout) * proposal;
    }
    write(u, narrow<T>(state), narrow<T>(state));
  }

  // On the padding the state stays, and zero is shown.
  __device__ void hold(const Unit& u) const { write(u, before[u.in_sequence()], narrow<T>(0)); }

  __device__ void write(const Unit& u, T state, T output) const {
    after[u.in_sequence()] = state;
    if (variational.mask != nullptr) {
      dropped_after[u.in_sequence()] = narrow<T>(variational.apply(u.in_state(), widen(state)));
    }
    if (shown.data != nullptr) shown[u] = output;
  }
};

template <class T>
struct CarryGradient {
  // Both are [N, width]: what the later step sent back directly, and through its product with R, if there is one.
  Wide<T>* direct;
  T* through_product;
  Dropout<T> variational;

  const T* zoneout_mask;
  Sequence<const T> upstream;  // dy or dc_history, if given

  __device__ Wide<T> from_later(int64_t i) const {
    if (through_product == nullptr) return direct[i];
    return direct[i] + variational.apply(i, widen(through_product[i]));
  }

  // The gradient of the step's proposal. What zoneout kept goes straight on to the previous state.
  __device__ Wide<T> receive(const Unit& u) const {
    Wide<T> gradient = from_later(u.in_state());
    if (upstream.data != nullptr) gradient += widen(upstream[u]);
    const bool kept = zoneout_mask != nullptr && widen(zoneout_mask[u.in_sequence()]) == 0;
    direct[u.in_state()] = kept ? gradient : 0;
    return kept ? 0 : gradient;
  }

  // After `receive`: adds to the gradient of the previous state.
  __device__ void send(const Unit& u, Wide<T> gradient) const { direct[u.in_state()] += gradient; }

  // In place of both, on the padding.
  __device__ void pass_over(const Unit& u) const { direct[u.in_state()] = from_later(u.in_state()); }
};

}  // namespace lockstep::cuda
