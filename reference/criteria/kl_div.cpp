#include "reference/criteria/criteria.h"

namespace lockstep::criteria {
namespace {

Fill target_fill(const Options& options) {
  if (options.flag("log_target")) return uniform_fill(-4, 0);
  const double edge = options.is("targets", "negative") ? -0.5 : 0;
  return [edge, edge_share = options.is("targets", "positive") ? 0 : 0.25](Draw& draw) {
    const double probability = draw.uniform(0.01, 1);
    return draw.chance(edge_share) ? edge : probability;
  };
}

std::vector<TensorSpec> tensors(const Options& options) {
  const std::vector<Axis> axes = sized_axes(options, {"N", "K"});
  const TensorSpec loss = options.is("reduction", "batchmean") ? output("loss", {}, mean_upstream_scale(axes[0].size))
                                                               : loss_output(options, axes);
  return {input("x", axes, values_fill(options)), given("target", axes, target_fill(options)), loss};
}

Array terms_of(const Options& options, const Array& x, const Array& y) {
  if (options.flag("log_target")) return exp(y) * y - exp(y) * x;
  const Array terms = select(is_zero(y), 0.0, y * log(y)) - y * x;
  return options.is("nonpositive", "skipped") ? select(y > 0.0, terms, 0.0) : terms;
}

void forward(Pass& pass) {
  const Options& options = pass.options();
  const Array terms = terms_of(options, pass.input("x"), pass.input("target"));
  pass.output("loss", options.is("reduction", "batchmean") ? sum(terms) / options.real("N") : reduce(options, terms));
}

}  // namespace

Operator kl_div_operator() {
  return {.name = "kl-div",
          .family = "criterion",
          .summary = "Kullback-Leibler divergence from log-probabilities",
          .equations = {"term = target·(log target − x), with 0·log 0 = 0"},
          .options = {size_option("N", 6, "rows"), size_option("K", 7, "classes"),
                      choice_option("reduction", {"mean", "sum", "none", "batchmean"},
                                    "mean divides the sum by N·K, and batchmean by N"),
                      flag_option("log_target", false, "the target holds log-probabilities too"),
                      choice_option("nonpositive", {"computed", "skipped"},
                                    "targets of 0 or less enter the formula (PyTorch) or add nothing (cunn)"),
                      data_only(choice_option("targets", {"positive", "zeros", "negative"},
                                              "all targets are positive, or some are 0, or some negative")),
                      values_option({"large", "negative", "neginf"})},
          .tensors = tensors,
          .forward = forward,
          .is_derivative = [](const Options& options) { return !options.is("targets", "negative"); }};
}

}  // namespace lockstep::criteria
