#pragma once

#include <vector>

#include "reference/arrays/array.h"

namespace lockstep::criteria {

// The paths of CTC. A sample's states are its labels with a blank before, between and after them. At each frame a path
// stays, moves on by one state, or skips a blank between different labels. Everything is in logarithms.
class CtcLattice {
 public:
  // frames: the shape [T, N, K]. target: [N, S]. Both lengths: [N].
  CtcLattice(Shape frames, const Array& lengths, const Array& target, const Array& target_lengths, int64_t blank);

  struct Paths {
    std::vector<Array> alpha;  // alpha[t]: [N, states], the weight of reaching each state in frames 0 to t
    Array log_total;           // [N]
  };
  // lambda: [T, N, K].
  Paths follow(const Array& lambda) const;
  // γ: [T, N, K], the share of the total that passes through each class at each frame. Meaningless past a sample's end.
  Array occupancy(const Array& lambda, const Paths& paths) const;

  // [T, N, 1]. `like` is any array of the same evaluation.
  Condition within_length(const Array& like) const;

 private:
  Condition running(const Array& like, int64_t t) const;
  Array emissions(const Array& lambda, int64_t t) const;
  Array move(const Array& weights, int direction) const;
  Array end_weights(const Array& like) const;

  int64_t steps_, batch_, classes_, states_ = 1;
  std::vector<int64_t> lengths_, last_state_;  // [N]
  std::vector<int64_t> emitted_;               // [N, states]: the place in a frame [N, K], or −1 past the last state
};

}  // namespace lockstep::criteria
