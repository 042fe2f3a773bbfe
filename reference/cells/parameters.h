#pragma once

// The parameters that cells have in common, filled as the key `weights` says. Released case lines depend on every bit.

#include <string>
#include <vector>

#include "reference/cells/cell.h"

namespace lockstep {

Option weights_option();
Option two_biases_option();
Option one_bias_option();

// How strongly a state feeds back, in each regime.
struct Gains {
  double contracting, critical, chaotic;
};
inline constexpr Gains kGatedGains{.contracting = 0.5, .critical = 3.25, .chaotic = 5};

// A sweep that the device hides runs free in the reference, so it gets the contracting gain in every regime.
double gain(const Sweep& sweep, const Gains& gains);

// [C, width], scaled to the input so that the product is about 1 unless the weights are saturating.
TensorSpec input_matrix(std::string name, const Sweep& sweep, const Axis& width);
// R, whose spectral radius for each gate is about the gain.
TensorSpec recurrent_matrix(const Sweep& sweep, const Gains& gains);
// [H], by which each unit's state feeds back into that unit, within ± the gain.
TensorSpec recurrent_vector(std::string name, const Sweep& sweep, const Gains& gains);
TensorSpec bias_vector(std::string name, const Sweep& sweep, const Axis& width);

// W and gamma_x, and with `recurrent` R and gamma_h. Under a layer norm the regime acts through γ.
std::vector<TensorSpec> normalized_matrices(const Sweep& sweep, bool recurrent);

// `specs`, and then those of bx and br that the key `bias` asks for.
std::vector<TensorSpec> with_biases(std::vector<TensorSpec> specs, const Sweep& sweep);

}  // namespace lockstep
