#include "reference/layers/layers.h"

namespace lockstep::layers {

Array temporal_conv(const Array& x, const Array& weight, const Array& bias, Window window) {
  const Array windows = unfold(x, window);
  return linear(reshape(windows, {windows.size(0), windows.size(1), weight.size(1)}), weight, bias);
}

namespace {

Window window_of(const Options& options) { return {options.integer("width"), options.integer("stride")}; }

std::vector<TensorSpec> tensors(const Options& options) {
  const Window window = window_of(options);
  const Axis filters{"H", options.integer("H")}, taps{"width·C", window.width * options.integer("C")};
  std::vector specs{input("x", sized_axes(options, {"N", "T", "C"}), values_fill(options)),
                    input("weight", {filters, taps}, weight_fill(taps.size))};
  if (options.flag("bias")) specs.push_back(input("bias", {filters}, bias_fill()));
  specs.push_back(output("y", {{"N", options.integer("N")}, {"T", window.count(options.integer("T"))}, filters}));
  return specs;
}

void forward(Pass& pass) {
  const Window window = window_of(pass.options());
  pass.output("y", temporal_conv(pass.input("x"), pass.input("weight"), pass.optional_input("bias"), window));
}

double work(const Options& options) {
  const auto windows = static_cast<double>(window_of(options).count(options.integer("T")));
  return options.real("N") * windows * options.real("width") * options.real("C") * (options.real("H") + 1);
}

}  // namespace

Operator temporal_conv_operator() {
  return {.name = "temporal-conv",
          .family = "layer",
          .summary = "Cross-correlation along time, without padding",
          .equations = {"y[n, t, h] = bias[h] + Σ weight[h, j·C + c] · x[n, t·stride + j, c] over j < width and c"},
          .options = {size_option("T", 9, "frames"), size_option("N", 3, "batch"), size_option("C", 5, "input width"),
                      size_option("H", 6, "filters"),
                      integer_option("width", 3, 1, 1 << 20, {1, 2, 3, 7}, "frames in a window"),
                      integer_option("stride", 1, 1, 1 << 20, {1, 2, 4}, "frames from one window to the next"),
                      flag_option("bias", true, "add a bias"), values_option({"large", "ties"})},
          .tensors = tensors,
          .forward = forward,
          .conflict = [](const Options& options) { return window_of(options).conflict(options.integer("T")); },
          .work = work};
}

}  // namespace lockstep::layers
