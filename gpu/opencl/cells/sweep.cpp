#include "gpu/opencl/cells/sweep.h"

namespace lockstep::opencl {

Sweep::Sweep(Course course, Traits traits)
    : course_(std::move(course)),
      r_(course_.tensor("R")),
      h_(course_, "h", r_.rows(), "zoneout"),
      columns_from_h_(traits.gates_from_h * hidden_) {
  if (dropconnect_) r_ = pass_.saved(course_.name("dropped_R"), r_.shape);
  if (traits.carries_c) c_.emplace(course_, "c", hidden_, "zoneout_c");

  const Extent gates = course_.sequence(r_.width());
  u_ = pass_.saved(course_.name("u"), gates);
  q_ = pass_.saved(course_.name("q"), gates);
  du_ = pass_.gradient(course_.name("u"), gates);
  dq_ = traits.dq_differs ? pass_.gradient(course_.name("q"), gates) : du_;
  seen_h_ = variational_h_ ? pass_.saved(course_.name("seen_h"), h_.before.shape) : h_.before;
  d_seen_h_ = variational_h_ ? pass_.gradient(course_.name("seen_h"), h_.before.shape) : h_.d_before;
}

void Sweep::forward(const Grid& x, const Grid& y) const {
  // With zeros for the padding, a cell may compute there as anywhere, and its states ignore the result.
  copy(pass_, x, seen_x_, {.mask = variational_x_, .lengths = course_.lengths});
  multiply(pass_, seen_x_, w_, u_, course_.tensor("bx"));
  if (dropconnect_) copy(pass_, course_.tensor("R"), r_, {.mask = dropconnect_});
  h_.start();
  if (c_) c_->start();

  for (int64_t step = 0; step < course_.steps; ++step) {
    const int64_t t = time_of(step);
    if (variational_h_) copy(pass_, h_.before.step(t), seen_h_.step(t), {.mask = variational_h_});
    multiply(pass_, seen_h_.step(t), r_, from_h(q_.step(t)), br_);
    step_forward(t);
    h_.carry(t);
    if (c_) c_->carry(t);
  }

  h_.finish(y);
  if (c_) c_->finish(course_.tensor("c_history"));
}

void Sweep::backward(const Grid& dy, const Grid& dx, bool adds_to_dx) const {
  h_.start_backward(dy);
  if (c_) c_->start_backward(course_.gradient_of("c_history"));
  if (variational_h_) copy(pass_, {}, d_seen_h_);

  for (int64_t step = course_.steps - 1; step >= 0; --step) {
    const int64_t t = time_of(step);
    h_.carry_backward(t);
    if (c_) c_->carry_backward(t);
    step_backward(t);
    multiply(pass_, from_h(dq_.step(t)), from_h(r_).transposed(), d_seen_h_.step(t), d_seen_h_.step(t));
    if (variational_h_) copy(pass_, d_seen_h_.step(t), h_.d_before.step(t), {.mask = variational_h_, .adds = true});
  }

  h_.finish_backward();
  if (c_) c_->finish_backward();
  const Grid d_seen_x = pass_.gradient(course_.name("seen_x"), seen_x_.shape);
  multiply(pass_, du_, w_.transposed(), d_seen_x);
  copy(pass_, d_seen_x, dx, {.mask = variational_x_, .lengths = course_.lengths, .adds = adds_to_dx});
  parameter_gradients();
}

void Sweep::parameter_gradients() const {
  const Grid dr = course_.gradient_of("R");
  multiply(pass_, seen_x_.transposed(), du_, course_.gradient_of("W"));
  multiply(pass_, seen_h_.transposed(), dq_, from_h(dr));
  sum_columns(pass_, du_, course_.gradient_of("bx"));
  sum_columns(pass_, dq_, course_.gradient_of("br"));
  own_gradients();
  if (dropconnect_) copy(pass_, dr, dr, {.mask = dropconnect_});
}

}  // namespace lockstep::opencl
