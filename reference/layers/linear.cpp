#include <cmath>

#include "reference/layers/layers.h"

namespace lockstep::layers {

Array linear(const Array& x, const Array& weight, const Array& bias) {
  const Array product = matmul(x, transpose(weight));
  return bias ? product + bias : product;
}

Fill weight_fill(int64_t fan_in) { return normal_fill(1 / std::sqrt(static_cast<double>(fan_in))); }

Fill bias_fill() { return normal_fill(0.25); }

namespace {

bool stores_inputs_first(const Options& options) { return options.is("weight_layout", "in-out"); }

std::vector<TensorSpec> tensors(const Options& options) {
  const auto weight_axes =
      stores_inputs_first(options) ? sized_axes(options, {"C", "H"}) : sized_axes(options, {"H", "C"});
  std::vector specs{input("x", sized_axes(options, {"N", "C"}), values_fill(options)),
                    input("weight", weight_axes, weight_fill(options.integer("C")))};
  if (options.flag("bias")) specs.push_back(input("bias", sized_axes(options, {"H"}), bias_fill()));
  specs.push_back(output("y", sized_axes(options, {"N", "H"})));
  return specs;
}

void forward(Pass& pass) {
  const Array weight = stores_inputs_first(pass.options()) ? transpose(pass.input("weight")) : pass.input("weight");
  pass.output("y", linear(pass.input("x"), weight, pass.optional_input("bias")));
}

double work(const Options& options) { return options.real("N") * options.real("C") * options.real("H"); }

}  // namespace

Operator linear_operator() {
  return {.name = "linear",
          .family = "layer",
          .summary = "A matrix product and a bias",
          .equations = {"y = x·weightᵀ + bias"},
          .options = {size_option("N", 6, "rows"), size_option("C", 10, "input width"),
                      size_option("H", 7, "output width"), flag_option("bias", true, "add a bias"),
                      choice_option("weight_layout", {"out-in", "in-out"},
                                    "the weight is [H, C] (PyTorch, Lua Torch) or [C, H] (Keras, haste)"),
                      values_option({"large", "ties"})},
          .tensors = tensors,
          .forward = forward,
          .work = work};
}

}  // namespace lockstep::layers
