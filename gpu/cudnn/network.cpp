#include "gpu/cudnn/network.h"

namespace lockstep::cudnn {
namespace {

bool is_projected(const Call& call) { return call.has_option("projection") && call.integer("projection") > 0; }

// Only the Elman cell has an activation, and only the GRU a reset gate.
cudnnRNNMode_t cell_mode(const Call& call) {
  if (call.has_option("activation")) return call.is("activation", "relu") ? CUDNN_RNN_RELU : CUDNN_RNN_TANH;
  return call.has_option("reset") ? CUDNN_GRU : CUDNN_LSTM;
}

int gate_count(cudnnRNNMode_t mode) { return mode == CUDNN_LSTM ? 4 : mode == CUDNN_GRU ? 3 : 1; }

cudnnRNNAlgo_t algorithm(const Call& call) {
  if (call.is("algorithm", "persistent")) return CUDNN_RNN_ALGO_PERSIST_STATIC;
  if (call.is("algorithm", "persistent-dynamic")) return CUDNN_RNN_ALGO_PERSIST_DYNAMIC;
  return call.is("algorithm", "persistent-small") ? CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H : CUDNN_RNN_ALGO_STANDARD;
}

cudnnRNNBiasMode_t bias_mode(const Call& call) {
  if (call.is("bias", "one")) return CUDNN_RNN_SINGLE_INP_BIAS;
  if (call.is("bias", "recurrent")) return CUDNN_RNN_SINGLE_REC_BIAS;
  return call.is("bias", "none") ? CUDNN_RNN_NO_BIAS : CUDNN_RNN_DOUBLE_BIAS;
}

cudnnDataType_t math_precision(const Call& call) {
  if (call.is("math", "half")) return CUDNN_DATA_HALF;
  return call.is("dtype", "f64") ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

// The default allows TF32, so plain arithmetic has to be asked for. Doubles have only the default.
cudnnMathType_t math_type(const Call& call) {
  if (call.is("math", "tensor")) return CUDNN_TENSOR_OP_MATH;
  if (call.is("math", "converted")) return CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION;
  return call.is("math", "plain") && !call.is("dtype", "f64") ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH;
}

}  // namespace

NetworkShape::NetworkShape(const Call& call)
    : batch(size_of(call, "N")),
      input(size_of(call, "C")),
      hidden(size_of(call, "H")),
      output(size_of(call, is_projected(call) ? "projection" : "H")),
      layers(size_of(call, "layers")),
      directions(call.is("direction", "both") ? 2 : 1) {
  // A projection as wide as H would mean none at all.
  if (is_projected(call) && output >= hidden) Call::unsupported("cuDNN projects only to fewer than H units");
}

std::string NetworkShape::suffix(int pseudo_layer) const {
  const int layer = pseudo_layer / directions;
  return (layer > 0 ? "_l" + std::to_string(layer) : "") + (pseudo_layer % directions > 0 ? "_reverse" : "");
}

Network::Network(const Call& call, cudnnHandle_t handle) : handle_(handle), shape_(call) {
  LOCKSTEP_CUDNN(cudnnSetDropoutDescriptor, dropout_, handle, 0, nullptr, 0, 0);
  LOCKSTEP_CUDNN(cudnnSetRNNDescriptor_v8, descriptor_, algorithm(call), cell_mode(call), bias_mode(call),
                 shape_.directions == 2 ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT,
                 data_type(call), math_precision(call), math_type(call), shape_.input, shape_.hidden, shape_.output,
                 shape_.layers, dropout_, CUDNN_RNN_PADDED_IO_ENABLED);
  if (algorithm(call) == CUDNN_RNN_ALGO_PERSIST_DYNAMIC) {
    LOCKSTEP_CUDNN(cudnnBuildRNNDynamic, handle, descriptor_, shape_.batch);
  }
  LOCKSTEP_CUDNN(cudnnGetRNNWeightSpaceSize, handle, descriptor_, &weight_bytes_);
}

void Network::for_each_block(const Call& call, const std::string& prefix, void* space, const Copy& copy) const {
  const int gates = gate_count(cell_mode(call));
  const TensorDescriptor matrix_shape, bias_shape;
  for (int pseudo_layer = 0; pseudo_layer < shape_.pseudo_layers(); ++pseudo_layer) {
    const auto copy_block = [&](const char* plain, int block, int blocks, void* packed, const TensorDescriptor& shape) {
      const std::string name = prefix + plain + shape_.suffix(pseudo_layer);
      if (!call.has(name)) return;
      if (packed == nullptr || shape.count() * blocks != call.count(name)) {
        Call::fail("the weight space has no place of the right size for " + name);
      }
      const size_t bytes = bytes_of(call, name) / blocks;
      copy(data_of(call, name) + block * bytes, packed, bytes);
    };

    // The gates on the input come first, then those on the state, and then the projection.
    for (int linear = 0; linear < 2 * gates + (is_projected(call) ? 1 : 0); ++linear) {
      void *matrix = nullptr, *bias = nullptr;
      LOCKSTEP_CUDNN(cudnnGetRNNWeightParams, handle_, descriptor_, pseudo_layer, weight_bytes_, space, linear,
                     matrix_shape, &matrix, bias_shape, &bias);
      if (linear == 2 * gates) {
        copy_block("Q", 0, 1, matrix, matrix_shape);
      } else {
        copy_block(linear < gates ? "W" : "R", linear % gates, gates, matrix, matrix_shape);
        copy_block(linear < gates ? "bx" : "br", linear % gates, gates, bias, bias_shape);
      }
    }
  }
}

void Network::pack_weights(const Call& call, void* space) const {
  fill_with_zeros(call, space, weight_bytes_);  // it may have gaps
  for_each_block(call, "", space,
                 [&](void* own, void* packed, size_t bytes) { copy_on_device(call, packed, own, bytes); });
}

void Network::unpack_gradients(const Call& call, void* space) const {
  for_each_block(call, "d", space,
                 [&](void* own, void* packed, size_t bytes) { copy_on_device(call, own, packed, bytes); });
}

}  // namespace lockstep::cudnn
