#include "reference/criteria/reduction.h"

#include <algorithm>
#include <bit>

namespace lockstep::criteria {

Option reduction_option() {
  return choice_option("reduction", {"mean", "sum", "none"}, "the loss is the terms' mean, their sum, or the terms");
}

double mean_upstream_scale(int64_t count) {
  constexpr uint64_t kWellInsideF16 = 4096;
  return static_cast<double>(std::min(std::bit_floor(static_cast<uint64_t>(count)), kWellInsideF16));
}

TensorSpec loss_output(const Options& options, const std::vector<Axis>& terms) {
  TensorSpec unreduced = output("loss", terms);
  if (options.is("reduction", "none")) return unreduced;
  return output("loss", {},
                options.is("reduction", "mean") ? mean_upstream_scale(element_count(unreduced.shape())) : 1);
}

Array mean_of_all(const Array& terms) { return sum(terms) / static_cast<double>(element_count(terms.shape())); }

Array reduce(const Options& options, const Array& terms) {
  if (options.is("reduction", "none")) return terms;
  return options.is("reduction", "sum") ? sum(terms) : mean_of_all(terms);
}

}  // namespace lockstep::criteria
