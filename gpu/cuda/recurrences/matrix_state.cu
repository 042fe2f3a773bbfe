// The columns of a state do not meet, so a thread takes a strip of them through the steps, with no barrier. Backward
// goes from one checkpoint's segment to the one before. Each strip first leaves a trail of its states, and on its way
// back its share of every key's gradients. Then a thread for each step and key adds up those shares.

#include <algorithm>

#include "gpu/cuda/recurrences/matrix_state.cuh"
#include "gpu/cuda/recurrences/strip.cuh"

namespace lockstep::cuda {
namespace {

// What a step has for one key of one head, side by side so that one access brings it.
template <class Real>
struct __align__(16) Key {
  Real q, k, decay, b;
};

// A state in progress is [K, strips], with the strips of all heads and sequences side by side.
template <class Real>
struct Strips : MatrixState<Real> {
  int64_t of_head, count;
  const Key<Real>* by_key;  // [tokens, heads, K]
  Real* checkpoints;

  __device__ bool recalls() const { return this->beta != nullptr || this->a != nullptr; }
};

// One thread's strip.
template <class Real>
struct Columns {
  __device__ Columns(const Strips<Real>& p, int64_t index) {
    const Division in_head = divide(index, p.of_head), in_sequence = divide(in_head.quotient, p.heads);
    n = in_sequence.quotient;
    head = in_sequence.rest;
    strip = in_head.rest;
    first = strip * Strip<Real>::kWidth;
    width = at_most(p.values - first, Strip<Real>::kWidth);
    span = p.steps.span(n);
  }

  __device__ static void clear(const Strips<Real>& p, Strip<Real>* state) {
#pragma unroll 1
    for (int64_t key = 0; key < p.keys; ++key) state[key * p.count] = {};
  }

  // From and to states of the form [N, heads, K, V], which may be absent.
  __device__ void load(const Strips<Real>& p, const Real* states, int64_t which, Strip<Real>* state) const {
#pragma unroll 1
    for (int64_t key = 0, at = p.in_state(which, head, 0, first); key < p.keys; ++key, at += p.values)
      state[key * p.count] = states != nullptr ? Strip<Real>::read(states + at, width) : Strip<Real>{};
  }
  __device__ void store(const Strips<Real>& p, const Strip<Real>* state, Real* states, int64_t which) const {
    if (states == nullptr) return;
#pragma unroll 1
    for (int64_t key = 0, at = p.in_state(which, head, 0, first); key < p.keys; ++key, at += p.values)
      Strip<Real>(state[key * p.count]).write(states + at, width);
  }

  int64_t n, head, strip, first;
  int width;
  Span span;
};

// What a step adds to the state.
template <class Real>
struct Update {
  Strip<Real> written;   // what k multiplies
  Strip<Real> recalled;  // Sᵀa, or (D·S)ᵀk
};

// One strip at one step.
template <class Real>
struct StripStep {
  __device__ StripStep(const Strips<Real>& p, const Columns<Real>& c, int64_t t)
      : row((c.span.first + t) * p.heads + c.head),
        element(row * p.values + c.first),
        keys(p.by_key + row * p.keys),
        v(Strip<Real>::read(p.v + element, c.width)),
        is_cut(p.steps.is_cut(c.span, t)) {}

  __device__ Update<Real> update(const Strips<Real>& p, const Strip<Real>& recalled) const {
    return {p.beta != nullptr ? (v - recalled) * p.beta[row] : v, recalled};
  }

  int64_t row;      // in [tokens, heads]
  int64_t element;  // in [tokens, heads, V]
  const Key<Real>* keys;
  Strip<Real> v;
  bool is_cut;
};

template <class Real>
__device__ Strip<Real> updated(const Strips<Real>& p, const Strip<Real>& old, const Key<Real>& key,
                               const Update<Real>& update) {
  const Strip<Real> plain = old * key.decay + update.written * key.k;
  return p.b != nullptr ? plain + update.recalled * key.b : plain;
}

// Calls read(q, old, next) for each key, and gives what the step recalled. `before` and `after` may be the same.
template <class Real, class Read>
__device__ Strip<Real> advance(const Strips<Real>& p, const StripStep<Real>& s, Strip<Real>* before, Strip<Real>* after,
                               Read read) {
  if (s.is_cut) Columns<Real>::clear(p, before);
  Strip<Real> recalled{};
  if (p.recalls()) {
#pragma unroll 1
    for (int64_t key = 0; key < p.keys; ++key) {
      const Strip<Real> old = before[key * p.count];
      const Key<Real> now = s.keys[key];
      recalled = recalled + old * (p.a != nullptr ? p.a[s.row * p.keys + key] : now.k * now.decay);
    }
  }
  const Update<Real> update = s.update(p, recalled);
#pragma unroll 1
  for (int64_t key = 0; key < p.keys; ++key) {
    const Key<Real> now = s.keys[key];
    const Strip<Real> old = before[key * p.count], next = updated(p, old, now, update);
    after[key * p.count] = next;
    read(now.q, old, next);
  }
  return recalled;
}

template <class Real>
__global__ void strips_forward(int64_t count, Strips<Real> p, Strip<Real>* states, Real* y, Real* h_n) {
  for (const int64_t i : thread_elements(count)) {
    const Columns<Real> c(p, i);
    Strip<Real>* state = states + i;
    c.load(p, p.h0, c.n, state);
#pragma unroll 1
    for (int64_t t = 0; t < c.span.count; ++t) {
      if (t % kStepsPerCheckpoint == 0) c.store(p, state, p.checkpoints, p.checkpoint_of(c.n, c.span, t));
      const StripStep<Real> s(p, c, t);
      Strip<Real> output{};
      advance(p, s, state, state, [&](Real q, Strip<Real> old, Strip<Real> next) {
        output = output + Strip<Real>::either(p.reads_old_state, old, next) * q;
      });
      (output * p.scale).write(y + s.element, c.width);
    }
    c.store(p, state, h_n, c.n);
  }
}

// What one strip adds to the gradients of one key at one step.
template <class Real>
struct __align__(16) Share {
  Real dq, dk, dlog_decay;
  Real dreader;  // of what the state was recalled with
};

// The steps from one checkpoint on.
template <class Real>
struct Segment {
  int64_t begin, length;
  bool is_last;
  Strip<Real>* states;    // [length + 1, K, strips]
  Strip<Real>* recalled;  // [length, strips]
  Strip<Real>* carried;   // [K, strips]: the gradient of the state before the steps done so far
  Share<Real>* shares;    // [length, K, strips]
  Real* db_shares;        // likewise
};

// Takes the carried gradient of strip i back over step j of the segment. Here dbeta is [tokens, heads, strips].
template <class Real>
__device__ void retreat(const Strips<Real>& p, const Columns<Real>& c, const Segment<Real>& segment, int64_t j,
                        int64_t i, const MatrixGradients<Real>& g) {
  const StripStep<Real> s(p, c, segment.begin + j);
  const Strip<Real> doutput = Strip<Real>::read(g.dy + s.element, c.width) * p.scale;
  Strip<Real>* carried = segment.carried + i;
  Strip<Real> recalled{}, drecalled{}, dwritten{};
  // Both loops round this alike, so that its error cancels where the delta rule takes the one from the other.
  const auto dnext = [&](int64_t key, Real q) {
    return Strip<Real>(carried[key * p.count]).plus_product(doutput, p.reads_old_state ? 0 : q);
  };
  if (p.recalls()) {
    recalled = segment.recalled[j * p.count + i];
#pragma unroll 1
    for (int64_t key = 0; key < p.keys; ++key) {
      const Key<Real> now = s.keys[key];
      drecalled = drecalled + dnext(key, now.q) * (p.b != nullptr ? +now.b : +now.k);
    }
    if (p.beta != nullptr) drecalled = drecalled * -p.beta[s.row];
  }
  const Update<Real> update = s.update(p, recalled);
#pragma unroll 1
  for (int64_t key = 0, at = j * p.keys * p.count + i; key < p.keys; ++key, at += p.count) {
    const Key<Real> now = s.keys[key];
    const Strip<Real> old = segment.states[at];
    Strip<Real> d = dnext(key, now.q);
    dwritten = dwritten + d * now.k;
    Share<Real> share{doutput.dot(Strip<Real>::either(p.reads_old_state, old, updated(p, old, now, update))),
                      d.dot(update.written)};
    if (p.recalls()) share.dreader = drecalled.dot(old);
    if (p.beta != nullptr) {
      share.dk += now.decay * share.dreader;
      d = d + drecalled * now.k;
    }
    share.dlog_decay = now.decay * d.dot(old);
    segment.shares[at] = share;
    Strip<Real> dold = d * now.decay;
    if (p.a != nullptr) {
      segment.db_shares[at] = d.dot(recalled);
      dold = dold + drecalled * p.a[s.row * p.keys + key];
    }
    carried[key * p.count] = dold.plus_product(doutput, p.reads_old_state ? now.q : 0);
  }
  if (s.is_cut) Columns<Real>::clear(p, carried);
  if (p.beta != nullptr) {
    g.dbeta[s.row * p.of_head + c.strip] = dwritten.dot(s.v - recalled);
    dwritten = dwritten * p.beta[s.row];
  }
  dwritten.write(g.dv + s.element, c.width);
}

template <class Real>
__global__ void strips_backward(int64_t count, Strips<Real> p, Segment<Real> segment, MatrixGradients<Real> g) {
  for (const int64_t i : thread_elements(count)) {
    const Columns<Real> c(p, i);
    const int64_t length = min(c.span.count - segment.begin, segment.length), slot = p.keys * p.count;
    if (segment.is_last) c.load(p, g.dh_n, c.n, segment.carried + i);
    if (length > 0) c.load(p, p.checkpoints, p.checkpoint_of(c.n, c.span, segment.begin), segment.states + i);
#pragma unroll 1
    for (int64_t j = 0; j < length; ++j) {
      Strip<Real>* state = segment.states + j * slot + i;
      segment.recalled[j * p.count + i] =
          advance(p, StripStep<Real>(p, c, segment.begin + j), state, state + slot, [](auto...) {});
    }
#pragma unroll 1
    for (int64_t j = length - 1; j >= 0; --j) retreat(p, c, segment, j, i, g);
    if (segment.begin == 0) c.store(p, segment.carried + i, g.dh0, c.n);
  }
}

// Here dq, dk and dlog_decays are all [tokens, heads, K].
template <class Real>
__global__ void add_shares(int64_t count, Strips<Real> p, Segment<Real> segment, MatrixGradients<Real> g) {
  const int64_t all_heads = p.steps.sequences * p.heads;
  for (const int64_t i : thread_elements(count)) {
    const auto [row, key] = divide(i, p.keys);
    const auto [j, which] = divide(row, all_heads);
    const auto [n, head] = divide(which, p.heads);
    const Span span = p.steps.span(n);
    if (segment.begin + j >= span.count) continue;
    const int64_t element = ((span.first + segment.begin + j) * p.heads + head) * p.keys + key;
    const int64_t first = (j * p.keys + key) * p.count + which * p.of_head;
    Real dq = 0, dk = 0, dlog_decay = 0, da = 0, db = 0;
#pragma unroll 1
    for (int64_t at = first; at < first + p.of_head; ++at) {
      const Share<Real> share = segment.shares[at];
      dq += share.dq;
      dk += share.dk;
      dlog_decay += share.dlog_decay;
      da += share.dreader;
      if (p.a != nullptr) db += segment.db_shares[at];
    }
    g.dq[element] = dq;
    g.dk[element] = dk;
    if (g.dlog_decays != nullptr) g.dlog_decays[element] = dlog_decay;
    if (p.a == nullptr) continue;
    g.da[element] = da;
    g.db[element] = db;
  }
}

template <class Real>
__global__ void gather_keys(int64_t count, MatrixState<Real> p, Key<Real>* keys) {
  for (const int64_t i : thread_elements(count)) {
    const auto [row, key] = divide(i, p.keys);
    const int64_t in_groups = p.group_of(row) * p.keys + key;
    keys[i] = {p.q[in_groups], p.k[in_groups], exp(widen_or(p.log_decays, p.decays_by_key ? i : row, 0)),
               widen_or(p.b, i, 0)};
  }
}

template <class Real>
Strips<Real> strips_of(const SweepCall<Real>& c, const MatrixState<Real>& p, const std::string& prefix) {
  const int64_t count = p.steps.tokens * p.heads * p.keys, of_head = divide_up(p.values, Strip<Real>::kWidth);
  auto* keys = c.call.template scratch<Key<Real>>(prefix + "keys", count);
  c.launch(gather_keys<Real>, count, p, keys);
  return {p, of_head, p.steps.sequences * p.heads * of_head, keys, p.checkpoints(c.call, prefix)};
}

}  // namespace

template <class Real>
void stepwise_forward(const SweepCall<Real>& c, const MatrixState<Real>& p, Real* y, Real* h_n,
                      const std::string& prefix) {
  const Strips<Real> strips = strips_of(c, p, prefix);
  Strip<Real>* states = c.call.template scratch<Strip<Real>>(prefix + "states", p.keys * strips.count);
  c.launch(strips_forward<Real>, strips.count, strips, states, y, h_n);
}

template <class Real>
void stepwise_backward(const SweepCall<Real>& c, const MatrixState<Real>& p, const MatrixGradients<Real>& gradients,
                       const std::string& prefix) {
  const Call& call = c.call;
  const Strips<Real> strips = strips_of(c, p, prefix);
  const int64_t length = std::min(kStepsPerCheckpoint, p.steps.row_length), slot = p.keys * strips.count;
  Segment<Real> segment{(p.steps.row_length - 1) / length * length,
                        length,
                        true,
                        call.scratch<Strip<Real>>(prefix + "states", (length + 1) * slot),
                        call.scratch<Strip<Real>>(prefix + "recalled", length * strips.count),
                        call.scratch<Strip<Real>>(prefix + "carried", slot),
                        call.scratch<Share<Real>>(prefix + "shares", length * slot),
                        p.a != nullptr ? call.scratch<Real>(prefix + "db_shares", length * slot) : nullptr};

  // The gradient of what several heads, keys or strips share is first found for each of them.
  const bool shares_keys = p.groups < p.heads, shares_decays = gradients.dlog_decays != nullptr && !p.decays_by_key;
  MatrixGradients<Real> apart = gradients;
  if (shares_keys) apart.dq = c.step_scratch(prefix + "dq_by_head", p.heads * p.keys);
  if (shares_keys) apart.dk = c.step_scratch(prefix + "dk_by_head", p.heads * p.keys);
  if (shares_decays) apart.dlog_decays = c.step_scratch(prefix + "ddecays_by_key", p.heads * p.keys);
  if (p.beta != nullptr) apart.dbeta = c.step_scratch(prefix + "dbeta_by_strip", p.heads * strips.of_head);

  for (; segment.begin >= 0; segment.begin -= length, segment.is_last = false) {
    c.launch(strips_backward<Real>, strips.count, strips, segment, apart);
    c.launch(add_shares<Real>, length * p.steps.sequences * p.heads * p.keys, strips, segment, apart);
  }

  if (shares_keys) c.sum_runs(apart.dq, p.groups, p.heads / p.groups, p.keys, gradients.dq);
  if (shares_keys) c.sum_runs(apart.dk, p.groups, p.heads / p.groups, p.keys, gradients.dk);
  if (shares_decays) c.sum_runs(apart.dlog_decays, p.heads, p.keys, 1, gradients.dlog_decays);
  if (p.beta != nullptr) c.sum_runs(apart.dbeta, p.heads, strips.of_head, 1, gradients.dbeta);
}

#define INSTANTIATE(Real)                                                                                             \
  template void stepwise_forward(const SweepCall<Real>&, const MatrixState<Real>&, Real*, Real*, const std::string&); \
  template void stepwise_backward(const SweepCall<Real>&, const MatrixState<Real>&, const MatrixGradients<Real>&,     \
                                  const std::string&);
INSTANTIATE(float)
INSTANTIATE(double)

}  // namespace lockstep::cuda
