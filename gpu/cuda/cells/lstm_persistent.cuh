#pragma once

#include "gpu/cuda/cells/lstm_step.cuh"

namespace lockstep::cuda {

// All steps in one launch. `projection` is null if there is none.
template <class T>
void lstm_persistent_forward(cudaStream_t stream, const LstmForward<T>& p, const T* recurrent_weights,
                             const T* projection);
template <class T>
void lstm_persistent_backward(cudaStream_t stream, const LstmBackward<T>& p, const T* recurrent_weights,
                              const T* projection);

}  // namespace lockstep::cuda
