#include "reference/layers/layers.h"

namespace lockstep::layers {
namespace {

std::vector<TensorSpec> tensors(const Options& options) {
  const std::vector<Axis> axes = sized_axes(options, {"N", "C", "T"});
  const Axis slopes{"C", options.flag("per_channel") ? options.integer("C") : 1};
  return {input("x", axes, values_fill(options)), input("slope", {slopes}, normal_fill(0.5, 0.25)), output("y", axes)};
}

void forward(Pass& pass) {
  const Array x = pass.input("x"), slope = pass.input("slope");
  const Condition positive = x > 0.0;
  // Selected before the product, so that +∞ leaves the slope's gradient finite.
  const Array rest = select(positive, 0.0, x);
  pass.output("y", select(positive, x, reshape(slope, {slope.size(0), 1}) * rest));
}

}  // namespace

Operator prelu_operator() {
  return {.name = "prelu",
          .family = "layer",
          .summary = "A rectifier whose negative slope is learned",
          .equations = {"y = x if x > 0, else slope·x"},
          .options = {size_option("T", 3, "positions in a channel"), size_option("N", 4, "batch"),
                      size_option("C", 5, "channels"),
                      flag_option("per_channel", false, "one slope for each channel, not one for all"),
                      values_option({"large", "negative", "ties", "special"})},
          .tensors = tensors,
          .forward = forward};
}

}  // namespace lockstep::layers
