#include "reference/cells/formulas.h"
#include "reference/cells/parameters.h"

namespace lockstep {
namespace {

std::vector<TensorSpec> parameters(const Sweep& sweep) {
  // Nothing bounds a ReLU's state, so its chaotic gain lies just past the √2 at which the state starts to grow.
  const Gains gains = sweep.options.is("activation", "relu") ? Gains{0.3, 1.25, 1.5} : Gains{0.3, 1.75, 2.25};
  return with_biases({input_matrix("W", sweep, sweep.gates), recurrent_matrix(sweep, gains)}, sweep);
}

CellStep bind(const Sweep& sweep, const Parameters& parameter) {
  const Array w = parameter("W"), r = parameter("R"), bias = merged_bias(parameter);
  const Activation activation(sweep.options);
  return [=](const StepInput& in) -> Proposal {
    const Array a = plus_optional(matmul(in.x, w) + matmul(in.drop_h(in.h), r), bias);
    return {.h = activation(a, in.observed_h)};
  };
}

}  // namespace

Cell rnn_cell() {
  return {.name = "rnn",
          .summary = "Elman's recurrent cell, with tanh or ReLU",
          .equations = {"h' = φ(xW + bx + hR + br)"},
          .options = {activation_option(), two_biases_option(), algorithm_option(), math_option()},
          .parameters = parameters,
          .bind = bind};
}

}  // namespace lockstep
