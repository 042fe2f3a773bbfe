// Two blocks take each sample along the diagonals of its lattice, one from the start for α and one from the end for β.
// Both are logarithms, held in the wide type.

#include "gpu/cuda/common/reduce.cuh"
#include "gpu/cuda/criteria/loss.cuh"

namespace lockstep::cuda {
namespace {

template <class Real>
struct Transducer {
  const int32_t *labels, *lengths, *label_counts;
  int64_t batch, steps, width, classes, blank;  // width is S + 1
  // All [N, T, S + 1].
  LogSum<Real>* normalisers;  // null unless x holds logits
  Real *by_blank, *by_label;  // the log-probabilities of the two moves
  Real *alpha, *beta;

  __host__ __device__ int64_t cells() const { return batch * steps * width; }
  __device__ int64_t cell(int64_t n, int64_t t, int64_t u) const { return (n * steps + t) * width + u; }

  // Lengths and labels out of range are brought into it.
  __device__ int64_t last_frame(int64_t n) const { return at_most(lengths[n], steps) - 1; }
  __device__ int64_t label_count(int64_t n) const { return at_most(label_counts[n], width - 1); }
  __device__ int64_t label(int64_t n, int64_t u) const { return at_most(labels[n * (width - 1) + u], classes - 1); }

  __device__ Real log_probability(int64_t cell, Real x) const {
    return normalisers == nullptr ? x : normalisers[cell].log_probability(x);
  }

  // The weight of finishing after the blank, and after the label.
  __device__ Real after_blank(int64_t n, int64_t t, int64_t u) const {
    if (t < last_frame(n)) return beta[cell(n, t + 1, u)];
    return u == label_count(n) ? 0 : -kInfinity<Real>;
  }
  __device__ Real after_label(int64_t n, int64_t t, int64_t u) const {
    return u < label_count(n) ? beta[cell(n, t, u + 1)] : -kInfinity<Real>;
  }

  __device__ Real log_total(int64_t n) const { return last_frame(n) < 0 ? -kInfinity<Real> : beta[cell(n, 0, 0)]; }
};

template <class Real>
__device__ Real log_add_two(Real a, Real b) {
  return a == -kInfinity<Real> ? b : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

template <class T, class Real = Wide<T>>
__global__ void rnnt_moves(Transducer<Real> p, const T* x) {
  for (const int64_t cell : block_rows(p.cells())) {
    const auto [frame, u] = divide(cell, p.width);
    const auto [n, t] = divide(frame, p.steps);
    if (t > p.last_frame(n) || u > p.label_count(n)) continue;
    const T* row = x + cell * p.classes;
    const LogSum<Real> normaliser = p.normalisers != nullptr ? block_log_sum(row, p.classes) : LogSum<Real>{};
    if (threadIdx.x != 0) continue;
    if (p.normalisers != nullptr) p.normalisers[cell] = normaliser;
    p.by_blank[cell] = normaliser.log_probability(widen(row[p.blank]));
    p.by_label[cell] = u < p.label_count(n) ? normaliser.log_probability(widen(row[p.label(n, u)])) : -kInfinity<Real>;
  }
}

template <class Real>
__global__ void rnnt_sweep(Transducer<Real> p, Real* terms) {
  constexpr Real kNever = -kInfinity<Real>;
  for (const int64_t task : block_rows(2 * p.batch)) {
    const int64_t n = task / 2, last = p.last_frame(n), labels = p.label_count(n);
    const bool from_the_end = task % 2 == 0;
    for (int64_t step = 0; step <= last + labels; ++step) {
      const int64_t diagonal = from_the_end ? last + labels - step : step, least = max(diagonal - last, int64_t{0});
      for (const int64_t i : thread_columns(min(diagonal, labels) - least + 1)) {
        const int64_t u = least + i, t = diagonal - u, cell = p.cell(n, t, u);
        if (from_the_end) {
          p.beta[cell] =
              log_add_two(p.by_blank[cell] + p.after_blank(n, t, u), p.by_label[cell] + p.after_label(n, t, u));
        } else {
          const Real by_blank = t > 0 ? p.alpha[cell - p.width] + p.by_blank[cell - p.width] : kNever;
          const Real by_label = u > 0 ? p.alpha[cell - 1] + p.by_label[cell - 1] : kNever;
          p.alpha[cell] = diagonal == 0 ? 0 : log_add_two(by_blank, by_label);
        }
      }
      __syncthreads();
    }
    if (from_the_end && threadIdx.x == 0) terms[n] = -p.log_total(n);
  }
}

template <class T, class Real = Wide<T>>
__global__ void rnnt_gradient(Transducer<Real> p, const T* x, Real limit, Upstream<T> upstream, T* dx) {
  for (const int64_t i : thread_elements(p.cells() * p.classes)) {
    const auto [cell, k] = divide(i, p.classes);
    const auto [frame, u] = divide(cell, p.width);
    const auto [n, t] = divide(frame, p.steps);
    Real slope = 0;
    if (t <= p.last_frame(n) && u <= p.label_count(n) && isfinite(p.log_total(n))) {
      const Real arriving = p.alpha[cell] + p.log_probability(cell, widen(x[i])) - p.log_total(n);
      if (p.normalisers != nullptr) slope = exp(arriving + p.beta[cell]);
      if (k == p.blank) slope -= exp(arriving + p.after_blank(n, t, u));
      if (u < p.label_count(n) && k == p.label(n, u)) slope -= exp(arriving + p.after_label(n, t, u));
      if (limit > 0) slope = fmin(fmax(slope, -limit), limit);
    }
    dx[i] = narrow<T>(slope * upstream[n]);
  }
}

template <class Real>
Transducer<Real> transducer_of(const Call& call) {
  Transducer<Real> p{call.input<int32_t>("target"), call.input<int32_t>("lengths"),
                     call.input<int32_t>("target_lengths")};
  p.batch = call.integer("N");
  p.steps = call.integer("T");
  p.width = call.integer("S") + 1;
  p.classes = call.integer("K");
  p.blank = call.integer("blank") < 0 ? p.classes - 1 : call.integer("blank");
  if (call.is("input", "logits")) p.normalisers = call.saved<LogSum<Real>>("normalisers", p.cells());
  p.by_blank = call.scratch<Real>("by_blank", p.cells());
  p.by_label = call.scratch<Real>("by_label", p.cells());
  p.alpha = call.saved<Real>("alpha", p.cells());
  p.beta = call.saved<Real>("beta", p.cells());
  return p;
}

template <class T>
struct Rnnt {
  using Real = Wide<T>;

  void forward(Call& call) {
    const Transducer<Real> p = transducer_of<Real>(call);
    const Loss<T> loss(call, reduction_of(call, p.batch));
    launch_rows(rnnt_moves<T>, p.cells(), p.classes, call.stream(), p, call.input<T>("x"));
    launch_rows(rnnt_sweep<Real>, 2 * p.batch, p.steps < p.width ? p.steps : p.width, call.stream(), p, loss.terms());
    loss.finish();
  }

  void backward(Call& call) {
    const Transducer<Real> p = transducer_of<Real>(call);
    launch_elements(rnnt_gradient<T>, call.count("x"), call.stream(), p, call.input<T>("x"),
                    static_cast<Real>(call.real("clamp")), Loss<T>(call, reduction_of(call, p.batch)).upstream(),
                    call.output<T>("dx"));
  }
};

const bool has_rnnt =
    add_in_all_types<Rnnt>("rnnt", "options: input blank clamp; deterministic: yes; malformed: no-steps=survive" +
                                       kCriterion + kSurvivesBadIndices);

}  // namespace
}  // namespace lockstep::cuda
