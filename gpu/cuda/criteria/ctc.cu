// One block follows each sample through time, its threads sharing the states: the labels, with a blank before, between
// and after them. α and β are logarithms, held in the wide type.

#include "gpu/cuda/common/reduce.cuh"
#include "gpu/cuda/criteria/loss.cuh"

namespace lockstep::cuda {
namespace {

template <class T>
struct Lattice {
  using Real = Wide<T>;

  const T* x;
  const int32_t *labels, *lengths, *label_counts;
  int64_t steps, batch, classes, most_labels, blank;
  bool zero_infinity, averages;
  LogSum<Real>* normalisers;  // [T, N], if x holds logits
  Real* alpha;                // [N, T + 1, states], from before the first frame
  Real* log_totals;           // [N]

  __host__ __device__ int64_t most_states() const { return 2 * most_labels + 1; }

  // Lengths and labels out of range are brought into it.
  __device__ int64_t length(int64_t n) const { return at_most(lengths[n], steps); }
  __device__ int64_t label_count(int64_t n) const { return at_most(label_counts[n], most_labels); }
  __device__ int64_t symbol(int64_t n, int64_t s) const {
    return s % 2 == 0 ? blank : at_most(labels[n * most_labels + s / 2], classes - 1);
  }

  __device__ Real* alpha_before(int64_t n, int64_t t) const { return alpha + (n * (steps + 1) + t) * most_states(); }

  __device__ Real log_probability(int64_t t, int64_t n, int64_t k) const {
    const Real value = widen(x[(t * batch + n) * classes + k]);
    return normalisers == nullptr ? value : normalisers[t * batch + n].log_probability(value);
  }

  __device__ Real divisor(int64_t n) const { return averages && label_count(n) > 1 ? label_count(n) : 1; }
};

template <class Real>
__device__ Real log_add(Real a, Real b, Real c) {
  const Real top = fmax(a, fmax(b, c));
  const Real shift = top == -kInfinity<Real> ? 0 : top;
  return shift + log(exp(a - shift) + exp(b - shift) + exp(c - shift));
}

template <class T>
__global__ void ctc_normalise(Lattice<T> p) {
  for (const int64_t row : block_rows(p.steps * p.batch)) {
    const LogSum<Wide<T>> normaliser = block_log_sum(p.x + row * p.classes, p.classes);
    if (threadIdx.x == 0) p.normalisers[row] = normaliser;
  }
}

template <class T, class Real = Wide<T>>
__global__ void ctc_alpha(Lattice<T> p, Real* terms) {
  constexpr Real kNever = -kInfinity<Real>;
  for (const int64_t n : block_rows(p.batch)) {
    const int64_t states = 2 * p.label_count(n) + 1, length = p.length(n);
    for (const int64_t s : thread_columns(states)) p.alpha_before(n, 0)[s] = s == 0 ? 0 : kNever;
    __syncthreads();

    for (int64_t t = 0; t < length; ++t) {
      const Real* before = p.alpha_before(n, t);
      for (const int64_t s : thread_columns(states)) {
        const int64_t symbol = p.symbol(n, s);
        const bool may_skip = s >= 2 && symbol != p.symbol(n, s - 2);
        const Real arriving = log_add(before[s], s >= 1 ? before[s - 1] : kNever, may_skip ? before[s - 2] : kNever);
        p.alpha_before(n, t + 1)[s] = p.log_probability(t, n, symbol) + arriving;
      }
      __syncthreads();
    }

    if (threadIdx.x == 0) {
      const Real* last = p.alpha_before(n, length);
      const Real log_total = log_add(last[states - 1], states > 1 ? last[states - 2] : kNever, kNever);
      p.log_totals[n] = log_total;
      terms[n] = p.zero_infinity && log_total == kNever ? 0 : -log_total / p.divisor(n);
    }
  }
}

// Adds each state's share of the paths into occupancy [T, N, K]. `ahead` is [N, 2, states]: β of the next frame with
// that frame's own probability, in two halves that take turns.
template <class T, class Real = Wide<T>>
__global__ void ctc_beta(Lattice<T> p, Real* ahead, Real* occupancy) {
  constexpr Real kNever = -kInfinity<Real>;
  for (const int64_t n : block_rows(p.batch)) {
    const int64_t states = 2 * p.label_count(n) + 1, length = p.length(n);
    for (int64_t t = length - 1; t >= 0; --t) {
      const Real* next = ahead + (2 * n + (t + 1) % 2) * p.most_states();
      Real* current = ahead + (2 * n + t % 2) * p.most_states();
      for (const int64_t s : thread_columns(states)) {
        const int64_t symbol = p.symbol(n, s);
        const bool may_skip = s + 2 < states && symbol != p.symbol(n, s + 2);
        Real beta = s + 2 >= states ? 0 : kNever;
        if (t < length - 1)
          beta = log_add(next[s], s + 1 < states ? next[s + 1] : kNever, may_skip ? next[s + 2] : kNever);

        current[s] = beta + p.log_probability(t, n, symbol);
        const Real share = exp(p.alpha_before(n, t + 1)[s] + beta - p.log_totals[n]);
        atomicAdd(&occupancy[(t * p.batch + n) * p.classes + symbol], share);
      }
      __syncthreads();
    }
  }
}

template <class T, class Real = Wide<T>>
__global__ void ctc_gradient(Lattice<T> p, const Real* occupancy, bool adds_probability, Real undefined,
                             Upstream<T> upstream, T* dx) {
  for (const int64_t i : thread_elements(p.steps * p.batch * p.classes)) {
    const auto [row, k] = divide(i, p.classes);
    const auto [t, n] = divide(row, p.batch);
    Real slope = 0;
    if (t < p.length(n)) {
      const Real log_probability = p.log_probability(t, n, k);
      slope = (adds_probability ? exp(log_probability) : 0) - occupancy[i];
      if (log_probability == -kInfinity<Real>) slope = undefined;
      if (p.log_totals[n] == -kInfinity<Real>) slope = p.zero_infinity ? 0 : undefined;
    }
    dx[i] = narrow<T>(slope * upstream[n] / p.divisor(n));
  }
}

template <class T>
struct Ctc {
  using Real = Wide<T>;

  static Lattice<T> lattice_of(const Call& call) {
    Lattice<T> p{call.input<T>("x"), call.input<int32_t>("target"), call.input<int32_t>("lengths"),
                 call.input<int32_t>("target_lengths")};
    p.steps = call.integer("T");
    p.batch = call.integer("N");
    p.classes = call.integer("K");
    p.most_labels = call.integer("S");
    p.blank = call.integer("blank") < 0 ? p.classes - 1 : call.integer("blank");
    p.zero_infinity = call.flag("zero_infinity");
    p.averages = call.is("reduction", "mean");
    if (call.is("input", "logits")) p.normalisers = call.saved<LogSum<Real>>("normalisers", p.steps * p.batch);
    p.alpha = call.saved<Real>("alpha", p.batch * (p.steps + 1) * p.most_states());
    p.log_totals = call.saved<Real>("log_totals", p.batch);
    return p;
  }

  void forward(Call& call) {
    const Lattice<T> p = lattice_of(call);
    const Loss<T> loss(call, reduction_of(call, p.batch));
    if (p.normalisers != nullptr) launch_rows(ctc_normalise<T>, p.steps * p.batch, p.classes, call.stream(), p);
    launch_rows(ctc_alpha<T>, p.batch, p.most_states(), call.stream(), p, loss.terms());
    loss.finish();
  }

  void backward(Call& call) {
    const Lattice<T> p = lattice_of(call);
    const int64_t count = call.count("x");
    Real* occupancy = call.scratch<Real>("occupancy", count);
    Real* ahead = call.scratch<Real>("beta", p.batch * 2 * p.most_states());
    const bool adds_probability = call.is("input", "logits") || call.is("gradient", "logits");
    const Real undefined = call.is("undefined", "nan") ? kNan<Real> : 0;

    set_zero(occupancy, count, call.stream());
    launch_rows(ctc_beta<T>, p.batch, p.most_states(), call.stream(), p, ahead, occupancy);
    launch_elements(ctc_gradient<T>, count, call.stream(), p, occupancy, adds_probability, undefined,
                    Loss<T>(call, reduction_of(call, p.batch)).upstream(), call.output<T>("dx"));
  }
};

const bool has_ctc = add_in_all_types<Ctc>(
    "ctc",
    "options: input gradient blank zero_infinity undefined; deterministic: forward; malformed: no-steps=survive" +
        kCriterion + kSurvivesBadIndices);

}  // namespace
}  // namespace lockstep::cuda
