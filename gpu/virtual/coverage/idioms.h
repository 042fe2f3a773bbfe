// What a statement is for, where the way in which nvcc writes it would mislead a mutation.
#pragma once

#include "gpu/virtual/ptx/syntax.h"

namespace lockstep::vgpu {

// A butterfly shuffle, or the statement that sets the distance of one just after it.
bool holds_butterfly_distance(const ptx::Body& body, size_t at);

// nvcc writes isnan(x) as |x| > ∞ or unordered, which the sign of x cannot change.
bool only_feeds_nan_tests(const ptx::Body& body, size_t at);

// nvcc writes a floating-point zero as an integer, if it is only stored.
bool is_stored_zero(const ptx::Body& body, size_t at);

// Whether the last operand is 0, or a register that is only ever set to 0, as in the fma that ends a polynomial.
bool ends_with_zero(const ptx::Body& body, size_t at);

}  // namespace lockstep::vgpu
