#include "reference/cells/lstm.h"

#include <cmath>

#include "reference/cells/formulas.h"
#include "reference/cells/parameters.h"
#include "reference/operator/fills.h"

namespace lockstep {
namespace {

std::vector<TensorSpec> parameters(const Sweep& sweep) {
  std::vector<TensorSpec> specs =
      with_biases({input_matrix("W", sweep, sweep.gates), recurrent_matrix(sweep, kGatedGains)}, sweep);
  if (sweep.options.flag("peepholes")) {
    // They feed back c, which the device seldom shows, so they stay contracting.
    constexpr Gains kPeepholeGains{0.25, 0.25, 0.25};
    specs.push_back(recurrent_vector("peephole_i", sweep, kPeepholeGains));
    if (!sweep.options.flag("coupled")) specs.push_back(recurrent_vector("peephole_f", sweep, kPeepholeGains));
    specs.push_back(recurrent_vector("peephole_o", sweep, kPeepholeGains));
  }
  if (sweep.options.integer("projection") > 0) {
    const double bound = std::sqrt(3.0 / static_cast<double>(sweep.hidden.size));
    specs.push_back(input("Q", {sweep.hidden, sweep.output}, uniform_fill(-bound, bound)));
  }
  return specs;
}

// A limit of 0 is none. The slope at the limit is 1.
Array clip(const Array& a, double limit) {
  return limit == 0 ? a : select(a > limit, limit, select(a < -limit, -limit, a));
}

Array peep(const Array& a, const Array& peephole, const Array& c) { return peephole ? a + peephole * c : a; }

CellStep bind(const Sweep& sweep, const Parameters& parameter) {
  const Array w = parameter("W"), r = parameter("R"), bias = merged_bias(parameter), q = parameter("Q");
  const Array peep_i = parameter("peephole_i"), peep_f = parameter("peephole_f"), peep_o = parameter("peephole_o");
  const double cell_limit = sweep.options.real("clip"), gate_limit = sweep.options.real("gate_clip");
  const bool coupled = sweep.options.flag("coupled");

  return [=](const StepInput& in) -> Proposal {
    const auto [a_i, a_f, a_g, a_o] = split<4>(plus_optional(matmul(in.x, w) + matmul(in.drop_h(in.h), r), bias));
    const Array i = sigmoid(clip(peep(a_i, peep_i, in.c), gate_limit));
    const Array f = coupled ? 1.0 - i : sigmoid(clip(peep(a_f, peep_f, in.c), gate_limit));
    const Array g = tanh(clip(a_g, gate_limit));
    const Array c = clip(f * in.c + i * in.drop_candidate(g), cell_limit);
    const Array o = sigmoid(clip(peep(a_o, peep_o, c), gate_limit));
    const Array h = o * tanh(c);
    return {.h = q ? matmul(h, q) : h, .c = c};
  };
}

}  // namespace

Cell lstm_cell() {
  return {.name = "lstm",
          .summary = "Long short-term memory, with peepholes, projection, clipping and coupled gates",
          .equations = {"a = xW + bx + hR + br", "i = σ(a_i + peephole_i ⊙ c)",
                        "f = σ(a_f + peephole_f ⊙ c), or 1 − i if coupled", "g = tanh(a_g)", "c' = clip(f ⊙ c + i ⊙ g)",
                        "o = σ(a_o + peephole_o ⊙ c')", "h' = o ⊙ tanh(c'), times Q if projected"},
          .gates = {"i", "f", "g", "o"},
          .options = {two_biases_option(), flag_option("peepholes", false, "the gates i, f and o also see c"),
                      integer_option("projection", 0, 0, 1 << 20, {1, 3, 33},
                                     "the width P that Q projects h to; 0 for none"),
                      real_option("clip", 0, 0, 1e4, {0.75, 2}, "c' is clamped to ± this; 0 for none"),
                      real_option("gate_clip", 0, 0, 1e4, {0.875, 3},
                                  "each gate's argument is clamped to ± this; 0 for none"),
                      flag_option("coupled", false, "f = 1 − i, and the f blocks of the parameters go unused"),
                      algorithm_option(false), math_option()},
          .carries_c = true,
          .has_candidate = true,
          .parameters = parameters,
          .bind = bind};
}

Stack lstm_stack(const Options::Values& given, std::string prefix) {
  // Once, since planning a run asks a model for its tensors many times a case.
  static const Cell cell = lstm_cell();
  static const Operator op = cell_operator(cell);
  return {cell, resolve_options(op, given), std::move(prefix)};
}

}  // namespace lockstep
