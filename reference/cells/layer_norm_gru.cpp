#include "reference/cells/formulas.h"
#include "reference/cells/parameters.h"

namespace lockstep {
namespace {

std::vector<TensorSpec> parameters(const Sweep& sweep) {
  return with_biases(normalized_matrices(sweep, /*recurrent=*/true), sweep);
}

CellStep bind(const Sweep& /*sweep*/, const Parameters& parameter) {
  const Array w = parameter("W"), recurrent = parameter("R"), bx = parameter("bx"), br = parameter("br");
  const Array gamma_x = parameter("gamma_x"), gamma_h = parameter("gamma_h");
  return [=](const StepInput& in) -> Proposal {
    const auto [u_r, u_z, u_n] = split<3>(plus_optional(normalize(matmul(in.x, w), gamma_x), bx));
    const auto [q_r, q_z, q_n] = split<3>(plus_optional(normalize(matmul(in.drop_h(in.h), recurrent), gamma_h), br));
    const Array r = sigmoid(u_r + q_r), z = sigmoid(u_z + q_z);
    return {.h = blend(z, in.h, in.drop_candidate(tanh(u_n + r * q_n)))};
  };
}

}  // namespace

Cell layer_norm_gru_cell() {
  return {.name = "layer-norm-gru",
          .summary = "GRU with a layer norm on each product",
          .equations = {"u = LN(xW; gamma_x) + bx,  q = LN(hR; gamma_h) + br", "r = σ(u_r + q_r),  z = σ(u_z + q_z)",
                        "h' = z ⊙ h + (1 − z) ⊙ tanh(u_n + r ⊙ q_n)", kLayerNormEquation},
          .gates = {"r", "z", "n"},
          .options = {two_biases_option()},
          .has_candidate = true,
          .parameters = parameters,
          .bind = bind};
}

}  // namespace lockstep
