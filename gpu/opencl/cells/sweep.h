#pragma once

#include <memory>
#include <optional>

#include "gpu/opencl/cells/state.h"

namespace lockstep::opencl {

// The time loop of one layer in one direction. It makes u = xW + bx for all steps at once and q = hR + br at each, and
// turns their gradients into the parameters'. A cell derives from it and adds the step between.
class Sweep {
 public:
  Sweep(const Sweep&) = delete;
  Sweep& operator=(const Sweep&) = delete;
  virtual ~Sweep() = default;

  // Both are time-major, with any strides.
  void forward(const Grid& x, const Grid& y) const;
  void backward(const Grid& dy, const Grid& dx, bool adds_to_dx) const;

 protected:
  struct Traits {
    int64_t gates_from_h;  // the leading gates, whose part of q is a product with h itself
    bool carries_c = false;
    bool dq_differs = false;  // from du
  };

  Sweep(Course course, Traits traits);

  virtual void step_forward(int64_t t) const = 0;
  virtual void step_backward(int64_t t) const = 0;
  // Those of the cell's own parameters, and of any further columns of R.
  virtual void own_gradients() const = 0;

  const Course course_;
  const Pass& pass_ = course_.pass;
  const int64_t hidden_ = pass_.integer("H");
  const Grid br_ = course_.tensor("br");
  const Mask candidate_ = course_.mask("candidate_mask", "candidate_dropout");
  Grid r_;  // R, after DropConnect
  Grid u_, q_, du_, dq_;
  State h_;
  std::optional<State> c_;
  Grid seen_h_, d_seen_h_;  // h as the gates see it, after variational dropout

 private:
  int64_t time_of(int64_t step) const { return course_.reverse ? course_.steps - 1 - step : step; }
  Grid from_h(const Grid& gates) const { return gates.columns(0, columns_from_h_); }
  void parameter_gradients() const;

  const int64_t columns_from_h_;
  const Grid w_ = course_.tensor("W");
  const Mask dropconnect_ = course_.mask("dropconnect_mask", "dropconnect");
  const Mask variational_x_ = course_.mask("variational_x_mask", "variational_x");
  const Mask variational_h_ = course_.mask("variational_h_mask", "variational_h");
  const Grid seen_x_ = pass_.saved(course_.name("seen_x"), course_.sequence(w_.rows()));
};

using MakeSweep = std::unique_ptr<Sweep> (*)(Course);

std::unique_ptr<Sweep> lstm_sweep(Course course);
std::unique_ptr<Sweep> gru_sweep(Course course);

}  // namespace lockstep::opencl
