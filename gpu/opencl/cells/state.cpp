#include "gpu/opencl/cells/state.h"

namespace lockstep::opencl {

State::State(const Course& course, std::string letter, int64_t width, const std::string& zoneout_key)
    : course_(course),
      letter_(std::move(letter)),
      zoneout_mask_(course.mask(zoneout_key + "_mask", zoneout_key).values),
      zoneout_(course.pass.real(zoneout_key)),
      takes_every_proposal_(zoneout_ == 0 && !course.lengths) {
  const Pass& pass = course.pass;
  const std::string states = course.name(letter_ + "_states"), proposals = course.name(letter_ + "_proposals");
  history_ = pass.saved(states, {course.steps + 1, course.batch, width});
  d_history_ = pass.gradient(states, history_.shape);

  const int64_t first_before = course.reverse ? 1 : 0;
  before = history_.steps(first_before, course.steps);
  after = history_.steps(1 - first_before, course.steps);
  d_before = d_history_.steps(first_before, course.steps);
  d_after = d_history_.steps(1 - first_before, course.steps);
  proposal = takes_every_proposal_ ? after : pass.saved(proposals, after.shape);
  d_proposal = takes_every_proposal_ ? d_after : pass.gradient(proposals, after.shape);
}

void State::start() const { copy(course_.pass, course_.tensor(letter_ + "0"), initial(history_)); }

void State::carry(int64_t t) const {
  if (takes_every_proposal_) return;
  course_.pass.launch_elements(
      "carry_forward", after.step(t).count(),
      {after.width(), t, zoneout_mask_.step(t).memory, course_.lengths, zoneout_mask_ ? 0.0 : zoneout_,
       before.step(t).memory, proposal.step(t).memory, after.step(t).memory});
}

void State::finish(const Grid& shown) const {
  copy(course_.pass, after, shown, {.lengths = course_.lengths});
  copy(course_.pass, last(history_), course_.tensor(letter_ + "_n"));
}

void State::start_backward(const Grid& d_shown) const {
  copy(course_.pass, {}, initial(d_history_));
  copy(course_.pass, d_shown, d_after, {.lengths = course_.lengths});
  copy(course_.pass, course_.gradient_of(letter_ + "_n"), last(d_history_), {.adds = true});
}

void State::carry_backward(int64_t t) const {
  if (takes_every_proposal_) return;
  course_.pass.launch_elements("carry_backward", after.step(t).count(),
                               {after.width(), t, zoneout_mask_.step(t).memory, course_.lengths, d_after.step(t).memory,
                                d_proposal.step(t).memory, d_before.step(t).memory});
}

void State::finish_backward() const { copy(course_.pass, initial(d_history_), course_.gradient_of(letter_ + "0")); }

}  // namespace lockstep::opencl
