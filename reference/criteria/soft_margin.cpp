#include "reference/criteria/criteria.h"

namespace lockstep::criteria {
namespace {

void forward(Pass& pass) {
  pass.output("loss", reduce(pass.options(), softplus(-pass.input("x") * pass.input("target"))));
}

}  // namespace

Operator soft_margin_operator() {
  return {.name = "soft-margin",
          .family = "criterion",
          .summary = "Logistic loss for targets of ±1",
          .equations = {"term = log(1 + exp(−x·target))"},
          .options = {size_option("N", 6, "rows"), size_option("C", 7, "row width"), reduction_option(),
                      values_option({"large", "tiny", "ties"})},
          .tensors = signed_tensors,
          .forward = forward};
}

}  // namespace lockstep::criteria
