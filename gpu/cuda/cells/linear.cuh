#pragma once

#include "gpu/cuda/cells/batch.cuh"
#include "gpu/cuda/common/blas.h"

namespace lockstep::cuda {

struct Queue {
  Blas& blas;
  cudaStream_t stream;
};

// result = operand · weights, taken a step at a time or for all steps at once. The weights' gradient is always one
// product over all steps.
template <class T>
struct Linear {
  const T* operand;  // [T·N, fan_in]
  const T* weights;  // [fan_in, fan_out]
  int64_t fan_in, fan_out;
  int64_t pitch;  // of the weights, the result and their gradients, which may be some columns of wider matrices
  T* d_result;    // [T·N, fan_out]
  T* d_weights;

  Linear columns(int64_t first, int64_t count) const {
    const auto shifted = [first](T* gradient) { return gradient != nullptr ? gradient + first : nullptr; };
    return {operand, weights + first, fan_in, count, pitch, shifted(d_result), shifted(d_weights)};
  }

  // `result` and `d_operand` hold only these rows.
  void forward(Queue queue, Rows rows, T* result) const {
    queue.blas.gemm(queue.stream, rows.count, fan_out, fan_in, plain(operand + rows.first * fan_in, fan_in),
                    plain(weights, pitch), result, pitch);
  }

  void backward(Queue queue, Rows rows, T* d_operand, bool accumulate = false) const {
    queue.blas.gemm(queue.stream, rows.count, fan_in, fan_out, plain(d_result + rows.first * pitch, pitch),
                    transposed(weights, pitch), d_operand, fan_in, accumulate ? 1 : 0);
  }

  void weight_gradient(Queue queue, Rows all) const {
    queue.blas.gemm(queue.stream, fan_in, fan_out, all.count, transposed(operand, fan_in), plain(d_result, pitch),
                    d_weights, pitch);
  }
};

}  // namespace lockstep::cuda
