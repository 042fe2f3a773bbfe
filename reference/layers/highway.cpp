#include "reference/layers/layers.h"

namespace lockstep::layers {

Array highway(const Array& x, const Array& sums, const Array& gate_sums, double gate_offset) {
  const Array g = relu(stored(sums));
  const Array t = sigmoid(stored(gate_sums) + gate_offset);
  // Backward may leave the carried share of dx in memory for the products to add to.
  return t * g + (1.0 - t) * stored(x);
}

namespace {

std::vector<TensorSpec> tensors(const Options& options) {
  const std::vector<Axis> rows = sized_axes(options, {"N", "C"}), square = sized_axes(options, {"C", "C"});
  const Fill weights = weight_fill(options.integer("C"));
  return {input("x", rows, values_fill(options)),     input("weight", square, weights),
          input("bias", {rows[1]}, bias_fill()),      input("gate_weight", square, weights),
          input("gate_bias", {rows[1]}, bias_fill()), output("y", rows)};
}

void forward(Pass& pass) {
  const Array x = pass.input("x");
  const Array sums = linear(x, pass.input("weight"), pass.input("bias"));
  const Array gate_sums = linear(x, pass.input("gate_weight"), pass.input("gate_bias"));
  pass.output("y", highway(x, sums, gate_sums, pass.options().real("gate_offset")));
}

double work(const Options& options) { return 2 * options.real("N") * options.real("C") * options.real("C"); }

}  // namespace

Operator highway_operator() {
  return {.name = "highway",
          .family = "layer",
          .summary = "A gated blend of a ReLU layer and its own input",
          .equations = {"g = max(0, x·weightᵀ + bias)", "t = σ(x·gate_weightᵀ + gate_bias + gate_offset)",
                        "y = t⊙g + (1 − t)⊙x"},
          .options = {size_option("N", 6, "rows"), size_option("C", 9, "width"),
                      real_option("gate_offset", kUsualGateOffset, -100, 100, {-2, 0, 1},
                                  "a constant added to the gate's bias"),
                      values_option({"negative", "ties"})},
          .tensors = tensors,
          .forward = forward,
          .work = work};
}

}  // namespace lockstep::layers
