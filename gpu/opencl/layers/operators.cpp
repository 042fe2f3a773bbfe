// Each layer as an operator of its own.

#include "gpu/opencl/layers/layers.h"

namespace lockstep::opencl {
namespace {

struct LayerOperator {
  explicit LayerOperator(const Pass& given) : pass(given) {}

  Windows windows() const {
    const int64_t frames = pass.integer("T"), width = pass.integer("width");
    if (frames == 0 || frames < width) Call::refuse("no window fits in the frames");
    return {x, width == 0 ? frames : width, pass.integer("stride")};
  }

  const Pass& pass;
  Grid x = pass.tensor("x"), y = pass.tensor("y"), dy = dense_input(pass, "dy"), dx = pass.tensor("dx");
};

struct LinearOperator : LayerOperator {
  using LayerOperator::LayerOperator;
  void forward() const { Linear{pass}.forward(x, y); }
  void backward() const { Linear{pass}.backward(x, dy, dx); }
};

struct HighwayOperator : LayerOperator {
  using LayerOperator::LayerOperator;
  void forward() const { Highway{pass, "", pass.real("gate_offset")}.forward(x, y); }
  void backward() const { Highway{pass, "", pass.real("gate_offset")}.backward(x, dy, dx); }
};

struct EmbeddingOperator : LayerOperator {
  using LayerOperator::LayerOperator;
  void forward() const { Embedding{pass, "ids", "weight"}.forward(y); }
  void backward() const { Embedding{pass, "ids", "weight"}.backward(dy); }
};

struct TemporalConvOperator : LayerOperator {
  using LayerOperator::LayerOperator;
  void forward() const { TemporalConv{pass, "", windows()}.forward(y); }
  void backward() const { TemporalConv{pass, "", windows()}.backward(dy, dx); }
};

struct TemporalMaxPoolOperator : LayerOperator {
  using LayerOperator::LayerOperator;
  void forward() const { TemporalMaxPool{pass, "", windows()}.forward(y); }
  void backward() const { TemporalMaxPool{pass, "", windows()}.backward(dy, dx); }
};

struct LogSoftmaxOperator : LayerOperator {
  using LayerOperator::LayerOperator;
  void forward() const { log_softmax_forward(pass, x, y); }
  void backward() const { log_softmax_backward(pass, y, dy, dx); }
};

struct DropoutOperator : LayerOperator {
  using LayerOperator::LayerOperator;
  void forward() const { copy(pass, x, y, {.mask = mask()}); }
  void backward() const { copy(pass, dy, dx, {.mask = mask()}); }

  Mask mask() const {
    Mask mask = prepare_mask(pass, "mask", "dropout");
    if (pass.is("scaling", "eval")) mask.scale = pass.call().training() ? 1 : 1 - pass.real("dropout");
    return mask;
  }
};

template <class Operator>
bool add_layer(const std::string& name, const std::string& declarations) {
  return add_in_all_types<Operator>(name, "deterministic: yes; strided: dy; malformed: empty=survive; " + declarations);
}

const bool layers_added =
    add_layer<LinearOperator>("linear", "options: bias weight_layout") &&
    add_layer<HighwayOperator>("highway", "options: gate_offset") &&
    add_layer<EmbeddingOperator>("embedding",
                                 "options: padding_index padding_row scale_by_frequency max_norm; "
                                 "deterministic: forward; malformed: index=survive no-steps=survive") &&
    add_layer<TemporalConvOperator>("temporal-conv", "options: width stride bias; malformed: no-steps=refuse") &&
    add_layer<TemporalMaxPoolOperator>("temporal-max-pool",
                                       "options: width stride ties nan index_from; malformed: no-steps=refuse") &&
    add_layer<LogSoftmaxOperator>("log-softmax", "") &&
    add_layer<DropoutOperator>("dropout", "options: dropout scaling masks; malformed: no-steps=survive");

}  // namespace
}  // namespace lockstep::opencl
