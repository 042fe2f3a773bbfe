#include "gpu/cudnn/library.h"

#include <array>
#include <climits>

namespace lockstep::cudnn {
namespace {

void check_cuda(cudaError_t status) {
  if (status != cudaSuccess) Call::fail(cudaGetErrorString(status));
}

}  // namespace

void check(cudnnStatus_t status, const char* function) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 1024> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  std::string reason = std::string(function) + " gave " + cudnnGetErrorString(status);
  if (detail.front() != '\0') reason += std::string(": ") + detail.data();

  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_BAD_PARAM) Call::refuse(reason);
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) Call::unsupported(reason);
  Call::fail(reason);
}

TensorDescriptor::TensorDescriptor(cudnnDataType_t type, const std::vector<int>& shape) {
  std::vector<int> strides(shape.size());
  int64_t count = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<int>(count);
    count *= shape[axis];
    if (count > INT_MAX) Call::unsupported("a tensor of cuDNN has fewer than 2^31 elements");
  }
  LOCKSTEP_CUDNN(cudnnSetTensorNdDescriptor, *this, type, static_cast<int>(shape.size()), shape.data(), strides.data());
}

int64_t TensorDescriptor::count() const {
  cudnnDataType_t type{};
  int rank = 0;
  std::array<int, CUDNN_DIM_MAX> shape{}, strides{};
  LOCKSTEP_CUDNN(cudnnGetTensorNdDescriptor, *this, CUDNN_DIM_MAX, &type, &rank, shape.data(), strides.data());
  int64_t count = rank > 0 ? 1 : 0;
  for (int axis = 0; axis < rank; ++axis) count *= shape.at(axis);
  return count;
}

cudnnDataType_t data_type(const Call& call) {
  if (call.is("dtype", "f16")) return CUDNN_DATA_HALF;
  if (call.is("dtype", "bf16")) return CUDNN_DATA_BFLOAT16;
  return call.is("dtype", "f64") ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

size_t element_bytes(const Call& call) { return call.tensor("x").dtype.bits / CHAR_BIT; }

int size_of(const Call& call, const std::string& name) {
  if (call.count("x") > INT_MAX) Call::unsupported("a tensor of cuDNN has fewer than 2^31 elements");
  return static_cast<int>(call.integer(name));
}

char* data_of(const Call& call, const std::string& tensor) {
  return call.has(tensor) ? static_cast<char*>(call.tensor(tensor).data) : nullptr;
}

size_t bytes_of(const Call& call, const std::string& tensor) { return call.count(tensor) * element_bytes(call); }

void copy_on_device(const Call& call, void* to, const void* from, size_t bytes) {
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, call.stream()));
}

void fill_with_zeros(const Call& call, void* memory, size_t bytes) {
  check_cuda(cudaMemsetAsync(memory, 0, bytes, call.stream()));
}

void copy_and_wait(const Call& call, void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  if (bytes == 0) return;
  check_cuda(cudaMemcpyAsync(to, from, bytes, kind, call.stream()));
  check_cuda(cudaStreamSynchronize(call.stream()));
}

}  // namespace lockstep::cudnn
