#include "reference/cells/formulas.h"

namespace lockstep {

Array merged_bias(const Parameters& parameters) {
  const Array bx = parameters("bx"), br = parameters("br");
  if (bx && br) return stored(stored(bx) + stored(br));
  return bx ? bx : br;
}

Array normalize(const Array& v, const Array& gamma) {
  constexpr double kEpsilon = 1e-5;
  const Array centered = v - mean(v, -1);
  return stored(centered * rsqrt(mean(centered * centered, -1) + kEpsilon) * gamma);
}

Option activation_option() { return choice_option("activation", {"tanh", "relu"}, "φ; ReLU has slope 0 at 0"); }

Array Activation::operator()(const Array& a, const Array& observed_h) const {
  if (!relu_) return tanh(a);
  if (!observed_h) return relu(a);
  const Condition off = where(observed_h, [](double h) { return h <= 0; });
  return with_gradients(relu(detach(a)), {a},
                        [off](const Array& upstream) { return std::vector{select(off, 0.0, upstream)}; });
}

}  // namespace lockstep
