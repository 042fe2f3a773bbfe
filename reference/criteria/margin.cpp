#include "reference/criteria/criteria.h"

namespace lockstep::criteria {
namespace {

void forward(Pass& pass) {
  const Options& options = pass.options();
  const Array z = options.real("margin") - pass.input("x") * pass.input("target");
  Array terms = select(options.is("kink", "sloped") ? z >= 0.0 : z > 0.0, z, 0.0);
  if (options.is("nan", "kept")) terms = select(is_nan(z), detach(z), terms);
  pass.output("loss", reduce(options, terms));
}

}  // namespace

Operator margin_operator() {
  return {.name = "margin",
          .family = "criterion",
          .summary = "Hinge loss for targets of ±1",
          .equations = {"term = max(0, margin − x·target)"},
          .options = {size_option("N", 6, "rows"), size_option("C", 7, "row width"), reduction_option(),
                      real_option("margin", 1, -1e6, 1e6, {0, 0.5, 1, 2}, "how far x·target must reach"),
                      choice_option("kink", {"sloped", "flat"},
                                    "the slope exactly on the margin: -target (PyTorch) or 0 (cunn)"),
                      choice_option("nan", {"kept", "skipped"}, "a NaN term stays (PyTorch) or counts as 0 (cunn)"),
                      values_option({"large", "ties", "special"})},
          .tensors = signed_tensors,
          .forward = forward};
}

}  // namespace lockstep::criteria
