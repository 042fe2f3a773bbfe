#include <algorithm>
#include <cmath>

#include "reference/criteria/criteria.h"

namespace lockstep::criteria {
namespace {

constexpr double kEpsilon = 1e-12;
constexpr double kLeastVariance = 1e-12F;  // PyTorch holds it in float32, even for double data
constexpr double kLeastLog = -100;

// From 1/2 down to where the guards act. In f16 the slope, which is up to 1/x, would overflow long before.
Fill confident_fill(const Options& options) {
  const DType dtype = options.dtype();
  const int least = dtype == DType::f64 ? 200 : dtype == DType::f16 && options.is("mode", "train") ? 10 : 120;
  return [least, digits = float_format(dtype).digits](Draw& draw) {
    const bool is_near_one = draw.chance(0.25);
    const auto exponent = static_cast<int>(2 + draw.below((is_near_one ? std::min(least, digits + 3) : least) - 1));
    const double distance = std::ldexp(draw.uniform(1, 2), -exponent);
    return is_near_one ? 1 - distance : distance;
  };
}

Fill probability_fill(const Options& options) {
  if (options.is("values", "confident")) return confident_fill(options);
  return [edge_share = options.is("values", "edges") ? 0.125 : 0](Draw& draw) {
    const double inside = draw.uniform(0.02, 0.98);
    if (!draw.chance(edge_share)) return inside;
    return inside < 0.5 ? 0.0 : 1.0;
  };
}

Fill target_fill(const Options& options) {
  if (options.dtype() != DType::f16 || options.is("values", "confident")) return binary_targets_fill(options);
  // A certain and wrong prediction has a slope of 10¹², which f16 cannot hold.
  return [usual = binary_targets_fill(options), width = options.integer("C")](Draw& draw) {
    const double x = draw.earlier("x").values[draw.at(0) * width + draw.at(1)];
    return x == 0 || x == 1 ? x : usual(draw);
  };
}

std::vector<TensorSpec> tensors(const Options& options) {
  const std::vector<Axis> axes = sized_axes(options, {"N", "C"});
  std::vector specs{input("x", axes, probability_fill(options)), given("target", axes, target_fill(options))};
  if (options.flag("weights")) specs.push_back(given("weight", axes, loss_weight_fill()));
  specs.push_back(loss_output(options, axes));
  return specs;
}

Array at_least(const Array& a, double least) { return select(a < least, least, a); }

void forward(Pass& pass) {
  const Array x = detach(pass.input("x")), y = pass.input("target"), weight = pass.optional_input("weight");
  const bool floors = pass.options().is("guard", "floor");
  const auto guarded_log = [&](const Array& p) { return floors ? at_least(log(p), kLeastLog) : log(p + kEpsilon); };

  const Array value = -(y * guarded_log(x) + (1.0 - y) * guarded_log(1.0 - x));
  const Array terms = with_gradients(value, {pass.input("x")}, [=](const Array& upstream) {
    const Array variance = floors ? at_least(x * (1.0 - x), kLeastVariance) : (x + kEpsilon) * (1.0 - x + kEpsilon);
    return std::vector{upstream * (x - y) / variance};
  });
  pass.output("loss", reduce(pass.options(), weight ? weight * terms : terms));
}

}  // namespace

Operator bce_operator() {
  return {.name = "bce",
          .family = "criterion",
          .summary = "Binary cross-entropy of probabilities",
          .equations = {"term = −weight·(target·log x + (1 − target)·log(1 − x))",
                        "slope = weight·(x − target) / (x·(1 − x))"},
          .options = {size_option("N", 6, "rows"), size_option("C", 7, "row width"), reduction_option(),
                      flag_option("weights", false, "weigh each element"),
                      choice_option("guard", {"floor", "epsilon"},
                                    "logs stop at -100 (PyTorch), or 1e-12 is added to their arguments (cunn)"),
                      binary_targets_option(),
                      data_only(choice_option("values", {"normal", "edges", "confident"},
                                              "some x are exactly 0 or 1, or all lie at any distance from those"))},
          .tensors = tensors,
          .forward = forward,
          .is_derivative = [](const Options& options) { return options.is("values", "normal"); }};
}

}  // namespace lockstep::criteria
