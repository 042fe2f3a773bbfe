#include "reference/cells/formulas.h"
#include "reference/cells/parameters.h"

namespace lockstep {
namespace {

std::vector<TensorSpec> parameters(const Sweep& sweep) {
  return with_biases({input_matrix("W", sweep, sweep.gates), recurrent_matrix(sweep, kGatedGains)}, sweep);
}

// The columns of R and br that belong to some of the gates.
struct Recurrence {
  Array weights, bias;

  Array operator()(const Array& h) const { return stored(plus_optional(matmul(h, weights), bias)); }
  Recurrence columns(int64_t begin, int64_t count) const {
    return {slice(weights, -1, begin, count), bias ? slice(bias, -1, begin, count) : Array()};
  }
};

CellStep bind(const Sweep& sweep, const Parameters& parameter) {
  const int64_t width = sweep.hidden.size;
  const Array w = parameter("W"), bx = parameter("bx");
  const bool reset_after = sweep.options.is("reset", "after"), z_keeps = sweep.options.is("update", "state");
  const Recurrence all{parameter("R"), parameter("br")};
  const Recurrence first = reset_after ? all : all.columns(0, 2 * width);
  const Recurrence second = reset_after ? Recurrence() : all.columns(2 * width, width);

  return [=](const StepInput& in) -> Proposal {
    const auto [u_r, u_z, u_n] = split<3>(stored(plus_optional(matmul(in.x, w), bx)));
    const Array h = in.drop_h(in.h), q = first(h);
    const Array r = sigmoid(u_r + slice(q, -1, 0, width));
    const Array z = sigmoid(u_z + slice(q, -1, width, width));
    const Array n = in.drop_candidate(tanh(u_n + (reset_after ? r * slice(q, -1, 2 * width, width) : second(r * h))));
    return {.h = z_keeps ? blend(z, in.h, n) : blend(z, n, in.h)};
  };
}

}  // namespace

Cell gru_cell() {
  return {.name = "gru",
          .summary = "Gated recurrent unit, with the reset gate after or before the product",
          .equations = {"u = xW + bx,  q = hR + br", "r = σ(u_r + q_r),  z = σ(u_z + q_z)",
                        "n = tanh(u_n + r ⊙ q_n), or with reset=before tanh(u_n + (r ⊙ h)R_n + br_n)",
                        "h' = z ⊙ h + (1 − z) ⊙ n, or with update=candidate (1 − z) ⊙ h + z ⊙ n"},
          .gates = {"r", "z", "n"},
          .options = {choice_option("reset", {"after", "before"}, "whether r acts after or before the product with R"),
                      choice_option("update", {"state", "candidate"}, "what z multiplies"), two_biases_option(),
                      algorithm_option(), math_option()},
          .has_candidate = true,
          .parameters = parameters,
          .bind = bind};
}

}  // namespace lockstep
