// A loss in one file: its definition, its kernels and its adapter. Poly-1 adds epsilon * (1 - p) to the cross-entropy,
// where p is the target's probability.

#include <lockstep/formula.hpp>

#include "launch.cuh"

namespace {

constexpr const char* kDescription = R"(
  family: criterion
  summary: Cross-entropy with its first polynomial term reweighted
  equation: term = -log p + epsilon (1 - p),  p = softmax(x)[target]
  size: N=8    # samples
  size: K=10   # classes
  real: epsilon=1 range(-1,8) try(-0.5,2)   # the weight of 1 - p
  input: x[N,K] values
  indices: target[N] below(K)
  terms: [N]
)";

void poly_loss(lockstep::formula::Pass& pass) {
  const auto log_p = at_targets(log_softmax(pass.input("x")), pass.input("target"));
  pass.output("terms", pass.real("epsilon") * (1.0 - exp(log_p)) - log_p);
}

const bool defined = lockstep::formula::define("poly-loss", kDescription, poly_loss);

template <class T>
struct Logits {
  int64_t samples, classes;
  T epsilon;
  const T* x;
  const int32_t* target;
  T* log_totals;  // [N]

  __device__ T log_p(int64_t n, int64_t k) const { return x[n * classes + k] - log_totals[n]; }
};

template <class T>
__global__ void poly_terms(Logits<T> logits, T* terms) {
  const int64_t n = thread_index();
  if (n >= logits.samples) return;
  const T* row = logits.x + n * logits.classes;
  T top = row[0], total = 0;
  for (int64_t k = 1; k < logits.classes; ++k) top = fmax(top, row[k]);
  for (int64_t k = 0; k < logits.classes; ++k) total += exp(row[k] - top);
  logits.log_totals[n] = top + log(total);
  const T log_p = logits.log_p(n, logits.target[n]);
  terms[n] = logits.epsilon * (1 - exp(log_p)) - log_p;
}

template <class T>
__global__ void poly_reduce(int64_t count, const T* terms, T divisor, T* loss) {
  if (thread_index() > 0) return;
  T total = 0;
  for (int64_t n = 0; n < count; ++n) total += terms[n];
  *loss = total / divisor;
}

template <class T>
__global__ void poly_backward(Logits<T> logits, const T* dloss, bool reduced, T divisor, T* dx) {
  const int64_t n = thread_index() / logits.classes, k = thread_index() % logits.classes;
  if (n >= logits.samples) return;
  const T slope = dloss[reduced ? 0 : n] / divisor * (1 + logits.epsilon * exp(logits.log_p(n, logits.target[n])));
  dx[thread_index()] = slope * (exp(logits.log_p(n, k)) - (k == logits.target[n] ? 1 : 0));
}

template <class T>
struct PolyLoss {
  static Logits<T> logits_of(lockstep::Call& call) {
    return {call.integer("N"),
            call.integer("K"),
            T(call.real("epsilon")),
            call.input<T>("x"),
            call.input<int32_t>("target"),
            call.saved<T>("log_totals", call.integer("N"))};
  }
  static T divisor(lockstep::Call& call) { return call.is("reduction", "mean") ? T(call.integer("N")) : 1; }

  void forward(lockstep::Call& call) {
    const Logits<T> logits = logits_of(call);
    const bool reduced = !call.is("reduction", "none");
    T* terms = reduced ? call.scratch<T>("terms", logits.samples) : call.output<T>("loss");
    launch(poly_terms<T>, logits.samples, call.stream(), logits, terms);
    if (reduced) launch(poly_reduce<T>, 1, call.stream(), logits.samples, terms, divisor(call), call.output<T>("loss"));
  }

  void backward(lockstep::Call& call) {
    launch(poly_backward<T>, call.count("x"), call.stream(), logits_of(call), call.input<T>("dloss"),
           !call.is("reduction", "none"), divisor(call), call.output<T>("dx"));
  }
};

const bool registered =
    lockstep::add_operator<PolyLoss, float, double>("poly-loss", "options: epsilon reduction; deterministic: yes");

}  // namespace
