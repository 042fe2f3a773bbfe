#pragma once

// What the three cells share. A stack is one oneDNN primitive for each layer, because within one primitive the two
// directions never see each other's output, and every layer must have the same input width.

#include <oneapi/dnnl/dnnl.h>

#include <lockstep/plugin.hpp>
#include <map>
#include <string>
#include <vector>

namespace onednn {

// Values of one of Lockstep's tensors, and their place in one direction's part of an argument. Pieces that overlap are
// added up, and a tensor that the case lacks is zero.
struct Piece {
  std::string tensor;  // without the suffix of its layer and direction
  int64_t to = 0;
  int64_t from = 0;
  int64_t count = -1;  // all by default
};

// A parameter or state of a primitive.
struct Argument {
  int id, gradient_id;         // DNNL_ARG_...
  std::vector<int64_t> shape;  // of one direction
  std::vector<Piece> pieces;
};

struct Sizes {
  int64_t batch, input, hidden;
  int64_t output;  // of one direction: the projection's width, or else `hidden`
};

// All that a descriptor is made from.
struct Layer {
  dnnl_prop_kind_t pass;
  dnnl_rnn_direction_t direction;
  std::map<int, dnnl_memory_desc_t> descriptors;

  // Null for an argument that the layer lacks.
  const dnnl_memory_desc_t* operator[](int id) const {
    const auto found = descriptors.find(id);
    return found == descriptors.end() ? nullptr : &found->second;
  }
};

class Stack {
 public:
  virtual ~Stack() = default;

  void forward(lockstep::Call& call) const;
  void backward(lockstep::Call& call) const;

 protected:
  // W and R, and h where the case has it. oneDNN takes an LSTM's h and c together or not at all.
  static std::vector<Argument> usual_arguments(const lockstep::Call& call, const Sizes& sizes, int64_t gates);

 private:
  virtual std::vector<Argument> arguments(const lockstep::Call& call, const Sizes& sizes) const = 0;
  virtual dnnl_status_t describe_forward(const lockstep::Call& call, const Layer& layer, dnnl_rnn_desc_t* to) const = 0;
  virtual dnnl_status_t describe_backward(const lockstep::Call& call, const Layer& layer,
                                          dnnl_rnn_desc_t* to) const = 0;

  class Run;
};

inline const std::string kStackDeclarations = R"(
  device: host
  options: layers direction batch_first bias h0 h_n
  deterministic: yes
  offset: all
  overwrites: workspace*
)";

}  // namespace onednn
