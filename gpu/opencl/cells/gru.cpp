#include "gpu/opencl/cells/stack.h"

namespace lockstep::opencl {
namespace {

class Gru final : public Sweep {
 public:
  Gru(Course course, bool reset_after)
      : Sweep(std::move(course), {.gates_from_h = reset_after ? 3 : 2, .dq_differs = reset_after}),
        reset_after_(reset_after) {}

 private:
  void step_forward(int64_t t) const override {
    if (!reset_after_) {
      launch_units("gru_reset_forward", t, seen_h_.step(t).memory, reset_h_.step(t).memory);
      multiply(pass_, reset_h_.step(t), candidate_part(r_), candidate_part(q_.step(t)), candidate_part(br_));
    }
    launch_step("gru_forward", t, h_.proposal.step(t).memory);
  }

  void step_backward(int64_t t) const override {
    launch_step("gru_backward", t, h_.d_proposal.step(t).memory, du_.step(t).memory, dq_.step(t).memory,
                h_.d_before.step(t).memory);
    if (reset_after_) return;
    multiply(pass_, candidate_part(dq_.step(t)), candidate_part(r_).transposed(), d_reset_h_);
    launch_units("gru_reset_backward", t, seen_h_.step(t).memory, d_reset_h_.memory, du_.step(t).memory,
                 d_seen_h_.step(t).memory);
  }

  void own_gradients() const override {
    if (reset_after_) return;
    multiply(pass_, reset_h_.transposed(), candidate_part(dq_), candidate_part(course_.gradient_of("R")));
  }

  Grid candidate_part(const Grid& gates) const { return gates.columns(2 * hidden_, hidden_); }

  template <class... Rest>
  void launch_units(const char* kernel, int64_t t, Rest... rest) const {
    pass_.launch_elements(kernel, course_.batch * hidden_, {hidden_, u_.step(t).memory, q_.step(t).memory, rest...});
  }

  // GRU_STEP, and then the rest.
  template <class... Rest>
  void launch_step(const char* kernel, int64_t t, Rest... rest) const {
    launch_units(kernel, t, h_.before.step(t).memory, candidate_.values.step(t).memory, candidate_.scale, reset_after_,
                 z_keeps_, rest...);
  }

  bool reset_after_, z_keeps_ = pass_.is("update", "state");
  Grid reset_h_ = reset_after_ ? Grid{} : pass_.saved(course_.name("reset_h"), h_.after.shape);  // r ⊙ h
  Grid d_reset_h_ = reset_after_ ? Grid{} : pass_.gradient(course_.name("reset_h"), h_.after.step(0).shape);
};

const bool gru_added =
    add_in_all_types<CellOperator<gru_sweep>>("gru", std::string(kCellDeclarations) + "options: reset update");

}  // namespace

std::unique_ptr<Sweep> gru_sweep(Course course) {
  const bool reset_after = course.pass.is("reset", "after");
  return std::make_unique<Gru>(std::move(course), reset_after);
}

}  // namespace lockstep::opencl
