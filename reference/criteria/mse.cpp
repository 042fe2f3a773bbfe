#include "reference/criteria/criteria.h"

namespace lockstep::criteria {
namespace {

void forward(Pass& pass) {
  const Array d = pass.input("x") - pass.input("target");
  pass.output("loss", reduce(pass.options(), d * d));
}

}  // namespace

Operator mse_operator() {
  return {.name = "mse",
          .family = "criterion",
          .summary = "Squared error",
          .equations = {"term = (x − target)²"},
          .options = {size_option("N", 6, "rows"), size_option("C", 7, "row width"), reduction_option(),
                      values_option({"large", "offset", "ties", "special"})},
          .tensors = regression_tensors,
          .forward = forward};
}

}  // namespace lockstep::criteria
