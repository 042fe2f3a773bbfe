#pragma once

// A stack of recurrent layers as cuDNN describes it, and the way between Lockstep's parameters and its weight space.

#include <functional>

#include "gpu/cudnn/library.h"

namespace lockstep::cudnn {

// The sizes that a network is made for.
struct NetworkShape {
  int batch, input, hidden;
  int output;  // of one direction
  int layers, directions;

  explicit NetworkShape(const Call& call);
  bool operator==(const NetworkShape&) const = default;

  // cuDNN counts each direction of each layer as a pseudo-layer. Lockstep gives their tensors a suffix.
  int pseudo_layers() const { return layers * directions; }
  std::string suffix(int pseudo_layer) const;
};

class Network {
 public:
  Network(const Call& call, cudnnHandle_t handle);

  operator cudnnRNNDescriptor_t() const { return descriptor_; }
  const NetworkShape& shape() const { return shape_; }
  size_t weight_bytes() const { return weight_bytes_; }

  void pack_weights(const Call& call, void* space) const;
  void unpack_gradients(const Call& call, void* space) const;

 private:
  using Copy = std::function<void(void* own, void* packed, size_t bytes)>;
  // Each gate's matrix and bias, wherever cuDNN says that it is.
  void for_each_block(const Call& call, const std::string& prefix, void* space, const Copy& copy) const;

  cudnnHandle_t handle_;
  NetworkShape shape_;
  Owned<cudnnDropoutDescriptor_t, cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor> dropout_;
  Owned<cudnnRNNDescriptor_t, cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor> descriptor_;
  size_t weight_bytes_ = 0;
};

}  // namespace lockstep::cudnn
