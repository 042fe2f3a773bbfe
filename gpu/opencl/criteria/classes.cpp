#include "gpu/opencl/criteria/classes.h"

namespace lockstep::opencl {
namespace {

// The targets of some rows, and the way from the rows' terms to `loss` and back.
class ClassLoss {
 public:
  ClassLoss(const Pass& pass, int64_t rows) : pass_(pass), rows_(rows) {}

  // The kernel takes TARGETS, then `own`, and then where its terms go.
  template <class Launch, class... Own>
  void forward(Launch launch, const char* kernel, Own... own) const {
    _cl_mem* terms = keeps_terms_ ? nullptr : pass_.scratch_reals("terms", 2 * rows_);
    const Memory loss = pass_.memory("loss");
    (pass_.*launch)(kernel, rows_, {classes_, labels_, weights_, ignore_index_, own..., terms, loss});
    if (keeps_terms_) return;
    pass_.launch_rows("reduce_loss", 1,
                      {rows_, terms, !pass_.is("reduction", "sum"), pass_.is("zero_divisor", "zero"), loss, scale_});
  }

  // The kernel takes TARGETS, then `own`, and then the upstream gradient and dx.
  template <class Launch, class... Own>
  void backward(Launch launch, const char* kernel, int64_t count, const Grid& dx, Own... own) const {
    (pass_.*launch)(kernel, count,
                    {classes_, labels_, weights_, ignore_index_, own..., pass_.memory("dloss"), scale_, dx.memory});
  }

 private:
  const Pass& pass_;
  int64_t rows_, classes_ = pass_.integer("K");
  Memory labels_ = pass_.is("soft_targets", "1") ? Memory{} : pass_.memory("target");
  Memory weights_ = pass_.memory("weight");
  int64_t ignore_index_ = pass_.call().has_option("ignore_index") ? pass_.integer("ignore_index") : -1;
  bool keeps_terms_ = pass_.is("reduction", "none");
  _cl_mem* scale_ = keeps_terms_ ? nullptr : pass_.saved_reals("loss_scale", 1);
};

struct NllOperator {
  const Pass& pass;

  void forward() const { nll_forward(pass, pass.tensor("x")); }
  void backward() const { nll_backward(pass, pass.tensor("dx")); }
};

struct CrossEntropyOperator {
  const Pass& pass;
  Grid x = pass.tensor("x");
  Memory soft_targets = pass.is("soft_targets", "1") ? pass.memory("target") : Memory{};
  double smoothing = pass.real("smoothing");
  _cl_mem* log_sums = pass.saved_reals("log_sums", 2 * x.rows());
  ClassLoss loss{pass, x.rows()};

  void forward() const {
    loss.forward(&Pass::launch_rows, "cross_entropy_forward", x.memory, soft_targets, smoothing, log_sums);
  }
  void backward() const {
    loss.backward(&Pass::launch_rows, "cross_entropy_backward", x.rows(), pass.tensor("dx"), x.memory, soft_targets,
                  smoothing, log_sums, pass.is("ignored_rows", "skipped"));
  }
};

struct ClassificationErrorOperator {
  const Pass& pass;

  void forward() const { classification_error(pass, pass.tensor("x"), pass.integer("top")); }
  void backward() const {}  // an error has no gradient
};

const std::string kCriterion = "deterministic: yes; malformed: index=survive empty=survive; options: ";
const std::string kClassLoss = kCriterion + "reduction weights ignore_index zero_divisor";
const bool criteria_added =
    add_in_all_types<NllOperator>("nll", kClassLoss) &&
    add_in_all_types<CrossEntropyOperator>("cross-entropy", kClassLoss + " smoothing soft_targets ignored_rows") &&
    add_in_all_types<ClassificationErrorOperator>("classification-error", kCriterion + "top ties nan");

}  // namespace

void nll_forward(const Pass& pass, const Grid& x) {
  ClassLoss(pass, x.rows()).forward(&Pass::launch_elements, "nll_forward", x.memory);
}

void nll_backward(const Pass& pass, const Grid& dx) {
  ClassLoss(pass, dx.rows()).backward(&Pass::launch_elements, "nll_backward", dx.count(), dx);
}

void classification_error(const Pass& pass, const Grid& x, int64_t top) {
  pass.launch_rows("classification_error", x.rows(),
                   {x.width(), pass.memory("target"), x.memory, top, pass.is("ties", "last"), pass.is("nan", "skipped"),
                    pass.memory("error")});
}

}  // namespace lockstep::opencl
