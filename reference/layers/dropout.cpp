#include "reference/layers/layers.h"

namespace lockstep::layers {

Array dropout(const Array& x, const Array& mask, double rate) {
  return rate == 1 ? x * mask : x * mask / (1.0 - scalar(x, rate));
}

namespace {

std::vector<TensorSpec> tensors(const Options& options) {
  const std::vector<Axis> axes = sized_axes(options, {"T", "N", "C"});
  std::vector specs{input("x", axes, values_fill(options))};
  if (options.training()) specs.push_back(mask("mask", axes, options.real("dropout")));
  specs.push_back(output("y", axes));
  return specs;
}

void forward(Pass& pass) {
  const Array x = pass.input("x");
  const double rate = pass.options().real("dropout");
  const bool scales_in_training = pass.options().is("scaling", "train");
  if (pass.options().training()) {
    pass.output("y", scales_in_training ? dropout(x, pass.input("mask"), rate) : x * pass.input("mask"));
  } else {
    pass.output("y", scales_in_training ? x : x * (1.0 - scalar(x, rate)));
  }
}

}  // namespace

Operator dropout_operator() {
  return {.name = "dropout",
          .family = "layer",
          .summary = "Zeroes elements at random in training",
          .equations = {"train: y = x⊙mask / (1 − dropout)", "eval: y = x"},
          .options = {size_option("T", 5, "steps"), size_option("N", 4, "batch"), size_option("C", 12, "width"),
                      real_option("dropout", 0.5, 0, 1, {0, 0.125, 0.5, 0.75, 1}, "the probability of dropping"),
                      choice_option("scaling", {"train", "eval"},
                                    "divide by 1 − dropout in training (PyTorch), or multiply in eval (Lua Torch v1)"),
                      masks_option(), values_option({"large", "special"})},
          .tensors = tensors,
          .forward = forward};
}

}  // namespace lockstep::layers
