// nll and spatial-nll: the same formula, with one target for each sample or for each position of an image.

#include "reference/criteria/classes.h"

namespace lockstep::criteria {
namespace {

void forward(Pass& pass) {
  const Array chosen = at_targets(pass.input("x"), pass.input("target"), pass.options().integer("ignore_index"));
  const Array weights = target_weights(pass);
  pass.output("loss", reduce_weighted(pass.options(), -weights * chosen, weights));
}

std::vector<TensorSpec> tensors(const Options& options) {
  return class_tensors(options, sized_axes(options, {"N", "K"}), sized_axes(options, {"N"}));
}

std::vector<TensorSpec> spatial_tensors(const Options& options) {
  return class_tensors(options, sized_axes(options, {"N", "K", "A", "B"}), sized_axes(options, {"N", "A", "B"}));
}

Option log_probabilities_option() { return values_option({"large", "negative", "special"}); }

}  // namespace

Operator nll_operator() {
  return {.name = "nll",
          .family = "criterion",
          .summary = "Negative log-likelihood of class indices",
          .equations = {"term = −weight[target]·x[n, target]", "mean = Σ term / Σ weight[target]"},
          .options = with_class_options(
              {size_option("N", 8, "samples"), size_option("K", 10, "classes"), log_probabilities_option()}),
          .tensors = tensors,
          .forward = forward};
}

Operator spatial_nll_operator() {
  return {.name = "spatial-nll",
          .family = "criterion",
          .summary = "Negative log-likelihood at each position of an image",
          .equations = {"term = −weight[target]·x[n, target, a, b]", "mean = Σ term / Σ weight[target]"},
          .options = with_class_options({size_option("N", 2, "images"), size_option("K", 5, "classes"),
                                         size_option("A", 3, "image height"), size_option("B", 4, "image width"),
                                         log_probabilities_option()}),
          .tensors = spatial_tensors,
          .forward = forward};
}

}  // namespace lockstep::criteria
