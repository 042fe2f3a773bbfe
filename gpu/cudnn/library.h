#pragma once

// What the adapters share: cuDNN's objects as values, its errors as the end of a call, and copies on the call's stream.

#include <cudnn.h>

#include <lockstep/plugin.hpp>
#include <string>
#include <vector>

namespace lockstep::cudnn {

// A bad parameter refuses the case, what cuDNN does not support is unsupported, and any other error fails it.
void check(cudnnStatus_t status, const char* function);
#define LOCKSTEP_CUDNN(function, ...) ::lockstep::cudnn::check(function(__VA_ARGS__), #function)

template <class Object, cudnnStatus_t (*kCreate)(Object*), cudnnStatus_t (*kDestroy)(Object)>
class Owned {
 public:
  Owned() { check(kCreate(&object_), "creating a handle or descriptor"); }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { kDestroy(object_); }

  operator Object() const { return object_; }

 private:
  Object object_ = nullptr;
};

// It belongs to the device that is current when it is made.
class Handle : public Owned<cudnnHandle_t, cudnnCreate, cudnnDestroy> {
 public:
  void use_stream_of(const Call& call) const { LOCKSTEP_CUDNN(cudnnSetStream, *this, call.stream()); }
};

class TensorDescriptor
    : public Owned<cudnnTensorDescriptor_t, cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor> {
 public:
  TensorDescriptor() = default;
  // Dense and row-major.
  TensorDescriptor(cudnnDataType_t type, const std::vector<int>& shape);

  int64_t count() const;
};

cudnnDataType_t data_type(const Call& call);
size_t element_bytes(const Call& call);

// A size of the case line. cuDNN counts in 32 bits, so a case with a larger tensor is unsupported.
int size_of(const Call& call, const std::string& name);

// Null where the case has no such tensor.
char* data_of(const Call& call, const std::string& tensor);
size_t bytes_of(const Call& call, const std::string& tensor);

void copy_on_device(const Call& call, void* to, const void* from, size_t bytes);
void fill_with_zeros(const Call& call, void* memory, size_t bytes);

// These wait for the stream.
void copy_and_wait(const Call& call, void* to, const void* from, size_t bytes, cudaMemcpyKind kind);

template <class T>
std::vector<T> download(const Call& call, const T* from, size_t count) {
  std::vector<T> values(count);
  copy_and_wait(call, values.data(), from, count * sizeof(T), cudaMemcpyDeviceToHost);
  return values;
}

template <class T>
std::vector<T> download(const Call& call, const std::string& tensor) {
  return download(call, call.input<T>(tensor), call.count(tensor));
}

template <class T>
void upload(const Call& call, T* to, const std::vector<T>& values) {
  copy_and_wait(call, to, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
}

}  // namespace lockstep::cudnn
