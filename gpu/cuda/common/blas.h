#pragma once

// Row-major matrix products on cuBLAS. Half types are multiplied and added up in float.

#include <cuda_runtime.h>

#include <cstdint>
#include <lockstep/plugin.hpp>

namespace lockstep::cuda {

// A factor of a product. `pitch` is the distance between its rows as they are stored.
template <class T>
struct Factor {
  const T* data;
  int64_t pitch;
  bool is_transposed;
};

template <class T>
Factor<T> plain(const T* data, int64_t pitch) {
  return {data, pitch, false};
}

template <class T>
Factor<T> transposed(const T* data, int64_t pitch) {
  return {data, pitch, true};
}

// Borrows the caller's handle, and gives it back in the modes and on the stream that it had.
class Blas {
 public:
  explicit Blas(const Call& call);
  ~Blas();
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;

  // c [m, n] = a [m, k] · b [k, n] + beta·c. The result may be float where the factors are half.
  template <class T, class Result>
  void gemm(cudaStream_t stream, int64_t m, int64_t n, int64_t k, Factor<T> a, Factor<T> b, Result* c, int64_t c_pitch,
            double beta = 0) {
    multiply(stream, m, n, k, untyped(a), untyped(b), untyped(plain(c, c_pitch)), beta);
  }

 private:
  struct Matrix {
    const void* data;
    int64_t pitch;
    bool is_transposed;
    int code, bits;
  };

  template <class T>
  static Matrix untyped(Factor<T> factor) {
    return {factor.data, factor.pitch, factor.is_transposed, Element<T>::kCode, Element<T>::kBits};
  }

  void multiply(cudaStream_t stream, int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, Matrix c, double beta);

  cublasContext* handle_;
  cudaStream_t callers_stream_ = nullptr, stream_ = nullptr;
  int callers_pointer_mode_ = 0, callers_math_mode_ = 0;
};

}  // namespace lockstep::cuda
