#include <cublas_v2.h>

#include <climits>

#include "gpu/cuda/common/blas.h"

namespace lockstep::cuda {
namespace {

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) Call::fail("cuBLAS failed with status " + std::to_string(status));
}

int dimension(int64_t size) {
  if (size > INT_MAX) Call::unsupported("cuBLAS takes no dimension above 2147483647");
  return static_cast<int>(size);
}

cudaDataType data_type(int code, int bits) {
  if (code == kDLBfloat) return CUDA_R_16BF;
  return bits == 16 ? CUDA_R_16F : bits == 32 ? CUDA_R_32F : CUDA_R_64F;
}

cublasOperation_t operation(bool is_transposed) { return is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

Blas::Blas(const Call& call) : handle_(call.blas()) {
  cublasPointerMode_t pointer_mode;
  cublasMath_t math_mode;
  check(cublasGetPointerMode(handle_, &pointer_mode));
  check(cublasGetMathMode(handle_, &math_mode));
  check(cublasGetStream(handle_, &callers_stream_));
  callers_pointer_mode_ = pointer_mode;
  callers_math_mode_ = math_mode;
  stream_ = callers_stream_;

  check(cublasSetPointerMode(handle_, CUBLAS_POINTER_MODE_HOST));
  // No TF32, and no partial sums in half.
  check(cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

Blas::~Blas() {
  cublasSetPointerMode(handle_, static_cast<cublasPointerMode_t>(callers_pointer_mode_));
  cublasSetMathMode(handle_, static_cast<cublasMath_t>(callers_math_mode_));
  if (stream_ != callers_stream_) cublasSetStream(handle_, callers_stream_);
}

void Blas::multiply(cudaStream_t stream, int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, Matrix c, double beta) {
  if (m == 0 || n == 0) return;
  if (stream != stream_) check(cublasSetStream(handle_, stream));
  stream_ = stream;

  const bool is_double = a.bits == 64;
  const double doubles[] = {1, beta};
  const float floats[] = {1, static_cast<float>(beta)};
  const auto factor = [&](int i) { return is_double ? static_cast<const void*>(&doubles[i]) : &floats[i]; };

  // cuBLAS is column-major, so it is asked for cᵀ = bᵀ·aᵀ.
  check(cublasGemmEx(handle_, operation(b.is_transposed), operation(a.is_transposed), dimension(n), dimension(m),
                     dimension(k), factor(0), b.data, data_type(b.code, b.bits), dimension(b.pitch), a.data,
                     data_type(a.code, a.bits), dimension(a.pitch), factor(1), const_cast<void*>(c.data),
                     data_type(c.code, c.bits), dimension(c.pitch), is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                     CUBLAS_GEMM_DEFAULT));
}

}  // namespace lockstep::cuda
