// margin and soft-margin.

#include "gpu/cuda/criteria/pointwise.cuh"

namespace lockstep::cuda {
namespace {

template <class T>
struct Margin {
  using Real = Wide<T>;
  Real margin;
  bool sloped_kink, keeps_nan;

  explicit Margin(const Call& call)
      : margin(call.real("margin")), sloped_kink(call.is("kink", "sloped")), keeps_nan(call.is("nan", "kept")) {}

  __device__ Real value(Real x, Real y, int64_t) const {
    const Real z = margin - x * y;
    return z > 0 || (keeps_nan && isnan(z)) ? z : 0;
  }
  __device__ Real slope(Real x, Real y, int64_t) const {
    const Real z = margin - x * y;
    return z > 0 || (sloped_kink && z == 0) ? -y : 0;
  }
};

template <class T>
struct SoftMargin {
  using Real = Wide<T>;

  explicit SoftMargin(const Call&) {}

  __device__ Real value(Real x, Real y, int64_t) const { return softplus(-x * y); }
  __device__ Real slope(Real x, Real y, int64_t) const { return -y * logistic(-x * y); }
};

const bool margin_added = add_pointwise<Margin>("margin", "options: margin kink nan" + kCriterion);
const bool soft_margin_added = add_pointwise<SoftMargin>("soft-margin", kCriterion);

}  // namespace
}  // namespace lockstep::cuda
