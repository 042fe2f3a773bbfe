#include "reference/criteria/criteria.h"

namespace lockstep::criteria {
namespace {

std::vector<TensorSpec> tensors(const Options& options) {
  std::vector specs = pointwise_tensors(options, binary_targets_fill(options));
  const auto add_input = [&](const char* name, const std::vector<Axis>& axes) {
    specs.insert(specs.end() - 1, given(name, axes, loss_weight_fill()));
  };
  if (options.flag("weights")) add_input("weight", sized_axes(options, {"N", "C"}));
  if (options.flag("positive_weights")) add_input("positive_weight", sized_axes(options, {"C"}));
  return specs;
}

void forward(Pass& pass) {
  const Array x = pass.input("x"), y = pass.input("target");
  const Array weight = pass.optional_input("weight"), positive_weight = pass.optional_input("positive_weight");

  Array surprise = softplus(-x);
  if (positive_weight) surprise = (1.0 + (positive_weight - 1.0) * y) * surprise;
  const Array terms = x - y * x + surprise;
  pass.output("loss", reduce(pass.options(), weight ? weight * terms : terms));
}

}  // namespace

Operator bce_logits_operator() {
  return {.name = "bce-logits",
          .family = "criterion",
          .summary = "Binary cross-entropy of logits",
          .equations = {"κ = 1 + (positive_weight − 1)·target", "term = weight·((1 − target)·x + κ·log(1 + exp(−x)))"},
          .options = {size_option("N", 6, "rows"), size_option("C", 7, "row width"), reduction_option(),
                      flag_option("weights", false, "weigh each element"),
                      flag_option("positive_weights", false, "weigh the positive targets of each column"),
                      binary_targets_option(), values_option({"large", "tiny", "ties"})},
          .tensors = tensors,
          .forward = forward};
}

}  // namespace lockstep::criteria
