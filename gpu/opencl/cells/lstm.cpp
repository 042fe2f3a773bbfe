#include "gpu/opencl/cells/stack.h"

namespace lockstep::opencl {
namespace {

class Lstm final : public Sweep {
 public:
  explicit Lstm(Course course) : Sweep(std::move(course), {.gates_from_h = 4, .carries_c = true}) {}

 private:
  void step_forward(int64_t t) const override {
    launch_step("lstm_forward", t, unprojected_.step(t).memory, c_->proposal.step(t).memory);
    if (projection_) multiply(pass_, unprojected_.step(t), projection_, h_.proposal.step(t));
  }

  void step_backward(int64_t t) const override {
    if (projection_) multiply(pass_, h_.d_proposal.step(t), projection_.transposed(), d_unprojected_.step(t));
    launch_step("lstm_backward", t, d_unprojected_.step(t).memory, c_->d_proposal.step(t).memory, du_.step(t).memory,
                c_->d_before.step(t).memory);
  }

  void own_gradients() const override {
    multiply(pass_, unprojected_.transposed(), h_.d_proposal, course_.gradient_of("Q"));
    sum_columns(pass_, du_.columns(0, hidden_), course_.gradient_of("peephole_i"), c_->before);
    sum_columns(pass_, du_.columns(hidden_, hidden_), course_.gradient_of("peephole_f"), c_->before);
    sum_columns(pass_, du_.columns(3 * hidden_, hidden_), course_.gradient_of("peephole_o"), c_->proposal);
  }

  // LSTM_STEP, and then the rest.
  template <class... Rest>
  void launch_step(const char* kernel, int64_t t, Rest... rest) const {
    pass_.launch_elements(
        kernel, course_.batch * hidden_,
        {hidden_, u_.step(t).memory, q_.step(t).memory, c_->before.step(t).memory, peephole_i_, peephole_f_,
         peephole_o_, candidate_.values.step(t).memory, candidate_.scale, coupled_, clip_, gate_clip_, rest...});
  }

  Memory peephole_i_ = course_.tensor("peephole_i").memory;
  Memory peephole_f_ = course_.tensor("peephole_f").memory;
  Memory peephole_o_ = course_.tensor("peephole_o").memory;
  bool coupled_ = pass_.is("coupled", "1");
  double clip_ = pass_.real("clip"), gate_clip_ = pass_.real("gate_clip");

  Grid projection_ = course_.tensor("Q");
  Grid unprojected_ = projection_ ? pass_.saved(course_.name("unprojected"), c_->after.shape) : h_.proposal;
  Grid d_unprojected_ = projection_ ? pass_.gradient(course_.name("unprojected"), c_->after.shape) : h_.d_proposal;
};

const bool lstm_added = add_in_all_types<CellOperator<lstm_sweep>>(
    "lstm", std::string(kCellDeclarations) + "options: c0 c_n zoneout_c peepholes projection clip gate_clip coupled");

}  // namespace

std::unique_ptr<Sweep> lstm_sweep(Course course) { return std::make_unique<Lstm>(std::move(course)); }

}  // namespace lockstep::opencl
