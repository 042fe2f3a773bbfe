// What all cuBLAS entry points share: a call checks its arguments and queues work, which later reaches its operands
// through the machine's checks. A Matrix holds a device address until Operands has turned it into host memory.
#pragma once

#include <cublas_v2.h>

#include "gpu/virtual/blas/product.h"
#include "gpu/virtual/runtime/tasks.h"

namespace lockstep::vgpu {

struct BlasRefusal {
  cublasStatus_t status;
};

inline void blas_require(bool condition, cublasStatus_t status = CUBLAS_STATUS_INVALID_VALUE) {
  if (!condition) throw BlasRefusal{status};
}

inline DType dtype_of(const float*) { return DType::f32; }
inline DType dtype_of(const double*) { return DType::f64; }
inline DType dtype_of(const __half*) { return DType::f16; }
DType dtype_of(cudaDataType type);

// Column-major, as cuBLAS has it. Refuses negative sizes and a short leading dimension.
Matrix device_matrix(const void* data, DType dtype, int rows, int columns, int leading);
// op(A), where the sizes are those after the operation.
Matrix device_matrix(const void* data, DType dtype, int rows, int columns, int leading, cublasOperation_t operation);
// With a negative increment the first element lies last.
Matrix device_vector(const void* data, DType dtype, int size, int increment);

// alpha or beta: a value taken during the call, or in device pointer mode a place that is read when the work runs.
struct Scalar {
  double value = 0;
  std::optional<Matrix> on_device;
};

class Operands {
 public:
  explicit Operands(Operation& operation) : operation_(operation) {}

  // Each gives the same matrix in host memory. One that the machine refuses ends the work.
  Matrix read(const Matrix& matrix, const char* role);
  Matrix write(const Matrix& matrix, const char* role);
  Matrix update(const Matrix& matrix, const char* role);

  double value(const Scalar& scalar, const char* role);
  // Entry `index` of an array of pointers in device memory.
  std::byte* pointer(const void* array, int index, const char* role);
  // Whole elements from one vector to another, undefined or not.
  void copy(const Matrix& to, const Matrix& from);
  void put(const void* to, std::span<const std::byte> bytes, const char* role);

 private:
  Operation& operation_;
};

class BlasCall {
 public:
  BlasCall(const char* name, Runtime& runtime, BlasHandle& handle) : name(name), runtime(runtime), handle(handle) {}

  Scalar scalar(const void* pointer, DType dtype) const;
  void queue(std::function<void(Operands&)> work) const;
  // Work that ends in one number, which `compute` lays out in `bytes`. In host pointer mode the call waits for it.
  void queue_result(void* result, size_t size, std::function<void(Operands&, std::byte* bytes)> compute) const;

  const char* const name;
  Runtime& runtime;
  BlasHandle& handle;

 private:
  bool in_device_mode() const { return handle.pointer_mode == CUBLAS_POINTER_MODE_DEVICE; }
  void require_on_host(const void* pointer) const;
};

cublasStatus_t blas_call(const std::function<void(Runtime&)>& body);
cublasStatus_t blas_call(const char* name, cublasHandle_t handle, const std::function<void(const BlasCall&)>& body);

}  // namespace lockstep::vgpu
