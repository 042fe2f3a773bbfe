// multi-margin and multilabel-margin, with one block for each sample.

#include "gpu/cuda/common/reduce.cuh"
#include "gpu/cuda/criteria/loss.cuh"
#include "gpu/cuda/criteria/targets.cuh"

namespace lockstep::cuda {
namespace {

template <class T>
struct OneLabel {
  const T* x;
  int64_t rows;
  Targets<T> targets;
  Wide<T> margin;
  bool squared;
};

template <class T, class Real = Wide<T>>
__global__ void multi_margin_forward(OneLabel<T> p, Real* terms) {
  const int64_t classes = p.targets.classes;
  for (const int64_t n : block_rows(p.rows)) {
    const T* row = p.x + n * classes;
    const int64_t label = at_most(p.targets.labels[n], classes - 1);
    const Real bar = p.margin - widen(row[label]);

    Real total = 0;
    for (const int64_t k : thread_columns(classes)) {
      const Real z = bar + widen(row[k]);
      if (k != label && z > 0) total += p.squared ? z * z : z;
    }
    total = block_sum(total);
    if (threadIdx.x == 0) terms[n] = p.targets.weight(label) * total / classes;
  }
}

template <class T, class Real = Wide<T>>
__global__ void multi_margin_backward(OneLabel<T> p, Upstream<T> upstream, T* dx) {
  const int64_t classes = p.targets.classes;
  for (const int64_t n : block_rows(p.rows)) {
    const T* row = p.x + n * classes;
    const int64_t label = at_most(p.targets.labels[n], classes - 1);
    const Real bar = p.margin - widen(row[label]);
    const Real scale = upstream[n] * p.targets.weight(label) / classes;

    Real total = 0;
    for (const int64_t k : thread_columns(classes)) {
      if (k == label) continue;
      const Real z = bar + widen(row[k]);
      const Real slope = z > 0 ? scale * (p.squared ? 2 * z : 1) : 0;
      dx[n * classes + k] = narrow<T>(slope);
      total += slope;
    }
    total = block_sum(total);
    if (threadIdx.x == 0) dx[n * classes + label] = narrow<T>(-total);
  }
}

template <class T>
struct MultiMargin {
  static OneLabel<T> problem_of(const Call& call) {
    return {call.input<T>("x"), call.integer("N"), Targets<T>::of(call), static_cast<Wide<T>>(call.real("margin")),
            call.integer("power") == 2};
  }

  void forward(Call& call) {
    const OneLabel<T> p = problem_of(call);
    const Loss<T> loss(call, reduction_of(call, p.rows));
    launch_rows(multi_margin_forward<T>, p.rows, p.targets.classes, call.stream(), p, loss.terms());
    loss.finish();
  }

  void backward(Call& call) {
    const OneLabel<T> p = problem_of(call);
    launch_rows(multi_margin_backward<T>, p.rows, p.targets.classes, call.stream(), p,
                Loss<T>(call, reduction_of(call, p.rows)).upstream(), call.output<T>("dx"));
  }
};

struct Lists {
  const int32_t* labels;
  int64_t rows, classes;
  int32_t* lengths;  // [rows]
  int32_t* listed;   // [rows, classes]: how often a list names each class

  static Lists of(const Call& call) {
    const int64_t rows = call.integer("N"), classes = call.integer("K");
    return {call.input<int32_t>("target"), rows, classes, call.saved<int32_t>("lengths", rows),
            call.saved<int32_t>("listed", rows * classes)};
  }
};

// A list ends at the first label that is no class.
__global__ void read_lists(Lists lists) {
  for (const int64_t n : thread_elements(lists.rows)) {
    const int32_t* labels = lists.labels + n * lists.classes;
    int32_t length = 0;
    for (; length < lists.classes && in_range(labels[length], lists.classes); ++length) {
      ++lists.listed[n * lists.classes + labels[length]];
    }
    lists.lengths[n] = length;
  }
}

template <class T, class Real = Wide<T>>
__global__ void multilabel_margin_forward(Lists lists, const T* x, Real* terms) {
  for (const int64_t n : block_rows(lists.rows)) {
    const int64_t start = n * lists.classes;
    Real total = 0;
    for (int32_t j = 0; j < lists.lengths[n]; ++j) {
      const Real bar = 1 - widen(x[start + lists.labels[start + j]]);
      for (const int64_t k : thread_columns(lists.classes)) {
        const Real z = bar + widen(x[start + k]);
        if (lists.listed[start + k] == 0 && z > 0) total += z;
      }
    }
    total = block_sum(total);
    if (threadIdx.x == 0) terms[n] = total / lists.classes;
  }
}

template <class T, class Real = Wide<T>>
__global__ void multilabel_margin_backward(Lists lists, const T* x, Upstream<T> upstream, T* dx) {
  for (const int64_t n : block_rows(lists.rows)) {
    const int64_t start = n * lists.classes;
    const int32_t *labels = lists.labels + start, *listed = lists.listed + start;
    const auto violates = [&](int64_t label, int64_t k) {
      return 1 - widen(x[start + label]) + widen(x[start + k]) > 0;
    };
    const Real scale = upstream[n] / lists.classes;

    for (const int64_t k : thread_columns(lists.classes)) {
      if (listed[k] != 0) continue;
      int32_t violations = 0;
      for (int32_t j = 0; j < lists.lengths[n]; ++j) violations += violates(labels[j], k);
      dx[start + k] = narrow<T>(scale * violations);
    }

    for (int32_t j = 0; j < lists.lengths[n]; ++j) {
      int32_t violations = 0;
      for (const int64_t k : thread_columns(lists.classes)) violations += listed[k] == 0 && violates(labels[j], k);
      violations = block_sum(violations);
      if (threadIdx.x == 0) dx[start + labels[j]] = narrow<T>(-scale * violations * listed[labels[j]]);
    }
  }
}

template <class T>
struct MultilabelMargin {
  void forward(Call& call) {
    const Lists lists = Lists::of(call);
    const Loss<T> loss(call, reduction_of(call, lists.rows));
    set_zero(lists.listed, lists.rows * lists.classes, call.stream());
    launch_elements(read_lists, lists.rows, call.stream(), lists);
    launch_rows(multilabel_margin_forward<T>, lists.rows, lists.classes, call.stream(), lists, call.input<T>("x"),
                loss.terms());
    loss.finish();
  }

  void backward(Call& call) {
    const Lists lists = Lists::of(call);
    launch_rows(multilabel_margin_backward<T>, lists.rows, lists.classes, call.stream(), lists, call.input<T>("x"),
                Loss<T>(call, reduction_of(call, lists.rows)).upstream(), call.output<T>("dx"));
  }
};

const std::string kShared = "deterministic: yes" + kCriterion + kSurvivesBadIndices;
const bool multi_added = add_in_all_types<MultiMargin>("multi-margin", "options: power margin weights; " + kShared);
const bool multilabel_added = add_in_all_types<MultilabelMargin>("multilabel-margin", kShared);

}  // namespace
}  // namespace lockstep::cuda
