// The clusters' logits are one matrix product. The words' differ by sample, so a block computes each sample's own.

#include "gpu/cuda/common/reduce.cuh"
#include "gpu/cuda/common/tensors.cuh"
#include "gpu/cuda/criteria/loss.cuh"
#include "gpu/cuda/layers/linear.cuh"

namespace lockstep::cuda {
namespace {

struct Place {
  int64_t cluster, slot;
  int64_t used_slots;  // of that cluster
};

template <class T>
struct Tree {
  const T *x, *word_weight, *word_bias;
  const int32_t *targets, *places;
  int64_t batch, width, words, clusters, slots;
  T* cluster_logits;     // [batch, clusters]
  Wide<T>* word_logits;  // [batch, slots]

  // A word or a place out of range counts as the last.
  __device__ Place place_of(int64_t n) const {
    const int64_t place = at_most(places[at_most(targets[n], words - 1)], words - 1);
    const auto [cluster, slot] = divide(place, slots);
    const int64_t left = words - cluster * slots;
    return {cluster, slot, left < slots ? left : slots};
  }
};

template <class T, class Real = Wide<T>>
__global__ void hierarchical_forward(Tree<T> p, Real* terms) {
  const int lane = threadIdx.x % kWarpSize, warps = blockDim.x / kWarpSize;
  for (const int64_t n : block_rows(p.batch)) {
    const Place place = p.place_of(n);
    Real* word_logits = p.word_logits + n * p.slots;
    for (int64_t slot = threadIdx.x / kWarpSize; slot < place.used_slots; slot += warps) {
      const int64_t word = place.cluster * p.slots + slot;
      Real dot = 0;
      for (int64_t h = lane; h < p.width; h += kWarpSize) {
        dot += widen(p.x[n * p.width + h]) * widen(p.word_weight[word * p.width + h]);
      }
      dot = warp_sum(dot);
      if (lane == 0) word_logits[slot] = dot + widen(p.word_bias[word]);
    }
    __syncthreads();

    const T* cluster_logits = p.cluster_logits + n * p.clusters;
    const LogSum<Real> of_clusters = block_log_sum(cluster_logits, p.clusters);
    const LogSum<Real> of_words = block_log_sum(word_logits, place.used_slots);
    if (threadIdx.x != 0) continue;
    terms[n] = -of_clusters.log_probability(widen(cluster_logits[place.cluster])) -
               of_words.log_probability(word_logits[place.slot]);
  }
}

// gradient = (softmax(logits) − one-hot(chosen)) · dterm
template <class Logit, class Real>
__device__ void level_gradient(const Logit* logits, int64_t count, int64_t chosen, Real dterm, Logit* gradient) {
  const LogSum<Real> normaliser = block_log_sum(logits, count);
  for (const int64_t k : thread_columns(count)) {
    const Real probability = exp(normaliser.log_probability(widen(logits[k])));
    gradient[k] = narrow<Logit>((k == chosen ? probability - 1 : probability) * dterm);
  }
}

template <class T, class Real = Wide<T>>
__global__ void hierarchical_logit_gradients(Tree<T> p, Upstream<T> upstream, T* dclusters, Real* dwords) {
  for (const int64_t n : block_rows(p.batch)) {
    const Place place = p.place_of(n);
    const Real dterm = upstream[n];
    level_gradient(p.cluster_logits + n * p.clusters, p.clusters, place.cluster, dterm, dclusters + n * p.clusters);
    level_gradient(p.word_logits + n * p.slots, place.used_slots, place.slot, dterm, dwords + n * p.slots);
  }
}

// Samples may share a cluster, hence the atomics.
template <class T, class Real = Wide<T>>
__global__ void hierarchical_word_gradients(Tree<T> p, const Real* dwords, T* dx, Real* dweight, Real* dbias) {
  for (const int64_t i : thread_elements(p.batch * p.width)) {
    const auto [n, h] = divide(i, p.width);
    const Place place = p.place_of(n);
    Real total = 0;
    for (int64_t slot = 0; slot < place.used_slots; ++slot) {
      const int64_t word = place.cluster * p.slots + slot;
      const Real dlogit = dwords[n * p.slots + slot];
      total += dlogit * widen(p.word_weight[word * p.width + h]);
      atomicAdd(&dweight[word * p.width + h], dlogit * widen(p.x[i]));
      if (h == 0) atomicAdd(&dbias[word], dlogit);
    }
    dx[i] = narrow<T>(widen(dx[i]) + total);
  }
}

template <class T>
struct HierarchicalSoftmax {
  using Real = Wide<T>;

  static Tree<T> tree_of(const Call& call) {
    Tree<T> p{call.input<T>("x"), call.input<T>("word_weight"), call.input<T>("word_bias"),
              call.input<int32_t>("target"), call.input<int32_t>("places")};
    p.batch = call.integer("N");
    p.width = call.integer("H");
    p.words = call.integer("K");
    p.clusters = call.tensor("word_bias").shape[0];
    p.slots = call.tensor("word_bias").shape[1];
    p.cluster_logits = call.saved<T>("cluster_logits", p.batch * p.clusters);
    p.word_logits = call.saved<Real>("word_logits", p.batch * p.slots);
    return p;
  }

  void forward(Call& call) {
    const Tree<T> p = tree_of(call);
    const Loss<T> loss(call, reduction_of(call, p.batch));
    LinearLayer<T>(call, "cluster_", p.batch).forward(p.x, p.cluster_logits);
    launch_rows(hierarchical_forward<T>, p.batch, 4 * p.slots, call.stream(), p, loss.terms());
    loss.finish();
  }

  void backward(Call& call) {
    const Tree<T> p = tree_of(call);
    const cudaStream_t stream = call.stream();
    const int64_t biases = p.clusters * p.slots, weights = biases * p.width;
    T* dclusters = call.scratch<T>("dcluster_logits", p.batch * p.clusters);
    Real* dwords = call.scratch<Real>("dword_logits", p.batch * p.slots);
    Real* dweight = call.scratch<Real>("word_weight_totals", weights);
    Real* dbias = call.scratch<Real>("word_bias_totals", biases);
    T* dx = call.output<T>("dx");

    launch_rows(hierarchical_logit_gradients<T>, p.batch, p.slots, stream, p,
                Loss<T>(call, reduction_of(call, p.batch)).upstream(), dclusters, dwords);
    LinearLayer<T>(call, "cluster_", p.batch).backward(p.x, dclusters, dx);
    set_zero(dweight, weights, stream);
    set_zero(dbias, biases, stream);
    launch_elements(hierarchical_word_gradients<T>, p.batch * p.width, stream, p, dwords, dx, dweight, dbias);
    store_totals(dweight, weights, call.output<T>("dword_weight"), stream);
    store_totals(dbias, biases, call.output<T>("dword_bias"), stream);
  }
};

const bool has_hierarchical_softmax = add_in_all_types<HierarchicalSoftmax>(
    "hierarchical-softmax", "options: clusters; deterministic: forward" + kCriterion + kSurvivesBadIndices);

}  // namespace
}  // namespace lockstep::cuda
