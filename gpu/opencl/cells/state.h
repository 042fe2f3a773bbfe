#pragma once

#include "gpu/opencl/common/algebra.h"

namespace lockstep::opencl {

// One layer in one direction, and the names of its tensors.
struct Course {
  const Pass& pass;
  std::string prefix, suffix;
  bool reverse;
  int64_t steps = pass.integer("T"), batch = pass.integer("N");
  Memory lengths = pass.memory("lengths");

  std::string name(const std::string& plain) const { return prefix + plain + suffix; }
  Grid tensor(const std::string& plain) const { return pass.tensor(name(plain)); }
  Grid gradient_of(const std::string& plain) const { return pass.tensor("d" + name(plain)); }
  Mask mask(const std::string& plain, const std::string& key) const { return prepare_mask(pass, name(plain), key); }
  Extent sequence(int64_t width) const { return {steps, batch, width}; }
};

// The history of h or c, and of its gradient. A cell reads `before` and writes `proposal`; zoneout and padding, where
// the case has them, then decide what comes `after`. In backward a cell reads `d_proposal` and adds to `d_before`.
class State {
 public:
  State(const Course& course, std::string letter, int64_t width, const std::string& zoneout_key);

  void start() const;
  void carry(int64_t t) const;
  // Writes the final state, and every step's into `shown`.
  void finish(const Grid& shown) const;

  void start_backward(const Grid& d_shown) const;
  void carry_backward(int64_t t) const;
  void finish_backward() const;

  // Each is [T, N, width].
  Grid before, after, proposal;
  Grid d_before, d_after, d_proposal;

 private:
  Grid initial(const Grid& history) const { return history.step(course_.reverse ? course_.steps : 0); }
  Grid last(const Grid& history) const { return history.step(course_.reverse ? 0 : course_.steps); }

  const Course& course_;
  std::string letter_;
  Grid zoneout_mask_;
  double zoneout_;
  bool takes_every_proposal_;
  Grid history_, d_history_;  // [T + 1, N, width]
};

}  // namespace lockstep::opencl
