#include "reference/cells/formulas.h"
#include "reference/cells/parameters.h"

namespace lockstep {
namespace {

bool projects_skip(const Sweep& sweep) {
  const int64_t layer_width = sweep.hidden.size * (sweep.options.is("direction", "both") ? 2 : 1);
  return sweep.options.is("skip", "projected") || (sweep.options.is("skip", "auto") && sweep.input.size != layer_width);
}

std::vector<TensorSpec> parameters(const Sweep& sweep) {
  constexpr Gains kGains{.contracting = 0.25, .critical = 0.75, .chaotic = 1.5};
  std::vector<TensorSpec> specs = {input_matrix("W", sweep, sweep.gates), recurrent_vector("v_f", sweep, kGains),
                                   recurrent_vector("v_r", sweep, kGains)};
  if (sweep.options.is("bias", "one")) {
    specs.push_back(bias_vector("b_f", sweep, sweep.hidden));
    specs.push_back(bias_vector("b_r", sweep, sweep.hidden));
  }
  if (projects_skip(sweep)) specs.push_back(input_matrix("W_skip", sweep, sweep.hidden));
  return specs;
}

// The input as the highway carries it to h.
std::function<Array(const StepInput&)> bind_skip(const Sweep& sweep, const Array& w_skip) {
  if (w_skip) return [w_skip](const StepInput& in) { return matmul(in.x, w_skip); };
  const int64_t width = sweep.hidden.size, begin = sweep.direction * width;
  if (sweep.options.is("skip", "none")) {
    return [width](const StepInput& in) { return full(in.x, {in.x.size(0), width}, 0); };
  }
  const double scale = sweep.options.real("skip_scale");
  return [=](const StepInput& in) { return stored(slice(in.bare_x, -1, begin, width)) * scale; };
}

CellStep bind(const Sweep& sweep, const Parameters& parameter) {
  const Array w = parameter("W"), v_f = parameter("v_f"), v_r = parameter("v_r");
  const Array b_f = parameter("b_f"), b_r = parameter("b_r");
  const auto skip_of = bind_skip(sweep, parameter("W_skip"));
  const bool squash = sweep.options.is("activation", "tanh");
  return [=](const StepInput& in) -> Proposal {
    const auto [u_c, u_f, u_r] = split<3>(matmul(in.x, w));
    const Array f = sigmoid(plus_optional(u_f + v_f * in.c, b_f));
    const Array r = sigmoid(plus_optional(u_r + v_r * in.c, b_r));
    const Array c = blend(f, in.c, u_c);
    return {.h = blend(in.drop_h(r), squash ? tanh(c) : c, skip_of(in)), .c = c};
  };
}

}  // namespace

Cell sru_cell() {
  return {
      .name = "sru",
      .summary = "Simple recurrent unit: only c recurs, unit by unit, and a highway leads from x to h",
      .equations = {"u = xW", "f = σ(u_f + v_f ⊙ c + b_f),  r = σ(u_r + v_r ⊙ c + b_r)", "c' = f ⊙ c + (1 − f) ⊙ u_c",
                    "h = s + r ⊙ m ⊙ (φ(c') − s), where m is variational_h's dropout",
                    "s = skip_scale · x, or x W_skip, or 0"},
      .gates = {"c", "f", "r"},
      .options = {choice_option("activation", {"identity", "tanh"}, "φ"),
                  choice_option("skip", {"auto", "projected", "none"},
                                "x itself where it is as wide as y and otherwise x W_skip; always x W_skip; nothing"),
                  real_option("skip_scale", 1, 0, 16, {1.5}, "the factor on x where it is not projected"),
                  one_bias_option()},
      .carries_h = false,
      .carries_c = true,
      .has_recurrent_matrix = false,
      .parameters = parameters,
      .bind = bind};
}

}  // namespace lockstep
