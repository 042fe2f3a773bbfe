// IndRNN, plain and with a layer norm on the input's product.

#include "reference/cells/formulas.h"
#include "reference/cells/parameters.h"

namespace lockstep {
namespace {

TensorSpec feedback(const Sweep& sweep) {
  // Nothing bounds a ReLU's state, which grows without limit in any unit whose u passes 1.
  const double chaotic = sweep.options.is("activation", "relu") ? 1.0625 : 2;
  return recurrent_vector("u", sweep, {.contracting = 0.75, .critical = 1, .chaotic = chaotic});
}

std::vector<TensorSpec> plain_parameters(const Sweep& sweep) {
  return with_biases({input_matrix("W", sweep, sweep.gates), feedback(sweep)}, sweep);
}

std::vector<TensorSpec> normalized_parameters(const Sweep& sweep) {
  std::vector<TensorSpec> specs = normalized_matrices(sweep, /*recurrent=*/false);
  specs.push_back(feedback(sweep));
  return with_biases(std::move(specs), sweep);
}

CellStep bind(const Sweep& sweep, const Parameters& parameter) {
  const Array w = parameter("W"), u = parameter("u"), bias = parameter("bx"), gamma = parameter("gamma_x");
  const Activation activation(sweep.options);
  return [=](const StepInput& in) -> Proposal {
    const Array product = matmul(in.x, w);
    const Array a = plus_optional((gamma ? normalize(product, gamma) : product) + u * in.drop_h(in.h), bias);
    return {.h = activation(a, in.observed_h)};
  };
}

}  // namespace

Cell indrnn_cell() {
  return {.name = "indrnn",
          .summary = "Independently recurrent cell: each unit feeds back only into itself",
          .equations = {"h' = φ(xW + u ⊙ h + bx)"},
          .options = {activation_option(), one_bias_option()},
          .has_recurrent_matrix = false,
          .parameters = plain_parameters,
          .bind = bind};
}

Cell layer_norm_indrnn_cell() {
  Cell cell = indrnn_cell();
  cell.name = "layer-norm-indrnn";
  cell.summary = "IndRNN with a layer norm on the input's product";
  cell.equations = {"h' = φ(LN(xW; gamma_x) + u ⊙ h + bx)", kLayerNormEquation};
  cell.parameters = normalized_parameters;
  return cell;
}

}  // namespace lockstep
