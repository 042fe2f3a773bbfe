// cuDNN gives each sample's loss and its slope in one call. The reduction and the upstream gradient are applied on the
// host, since this backend has no kernel of its own.

#include <algorithm>
#include <cmath>

#include "gpu/cudnn/library.h"

namespace lockstep::cudnn {
namespace {

constexpr int kLongestDeterministic = 255, kLongest = 2047;

struct Targets {
  explicit Targets(const Call& call) : counts(download<int>(call, "target_lengths")) {
    const std::vector<int> frames = download<int>(call, "lengths"), padded = download<int>(call, "target");
    const int64_t longest = call.integer("S"), steps = call.integer("T"), classes = call.integer("K");
    for (size_t n = 0; n < counts.size(); ++n) {
      if (counts[n] < 0 || counts[n] > longest || frames[n] < 0 || frames[n] > steps) {
        Call::refuse("a length is out of range");
      }
      int needed = counts[n];
      for (int i = 0; i < counts[n]; ++i) {
        const int label = padded[n * longest + i];
        if (label < 1 || label >= classes) Call::refuse("a label is the blank, or no class");
        if (i > 0 && label == labels.back()) ++needed;
        labels.push_back(label);
      }
      feasible.push_back(needed <= frames[n]);
    }
    if (std::find(frames.begin(), frames.end(), 0) != frames.end()) {
      Call::unsupported("cuDNN does not define the loss of a sample without frames");
    }
  }

  std::vector<int> counts;
  std::vector<int> labels;  // of all samples, one after the other
  std::vector<bool> feasible;
};

// What a sample's loss is divided by.
double divisor(const Call& call, int label_count) {
  return call.is("reduction", "mean") ? call.real("N") * std::max(label_count, 1) : 1;
}

std::vector<float> reduced(const Call& call, const Targets& targets, std::vector<float> losses) {
  double total = 0;
  for (size_t n = 0; n < losses.size(); ++n) {
    // cuDNN defines the slope of an infeasible sample, but not its loss.
    if (!targets.feasible[n]) losses[n] = call.flag("zero_infinity") ? 0 : INFINITY;
    total += losses[n] / divisor(call, targets.counts[n]);
  }
  return call.is("reduction", "none") ? losses : std::vector{static_cast<float>(total)};
}

template <class T>
class Ctc {
 public:
  void forward(Call& call) {
    handle_.use_stream_of(call);
    const Targets targets(call);
    const int batch = size_of(call, "N"), longest = size_of(call, "S");
    const TensorDescriptor frames(CUDNN_DATA_FLOAT, {size_of(call, "T"), batch, size_of(call, "K")});
    const Owned<cudnnCTCLossDescriptor_t, cudnnCreateCTCLossDescriptor, cudnnDestroyCTCLossDescriptor> loss;
    LOCKSTEP_CUDNN(cudnnSetCTCLossDescriptor_v9, loss, CUDNN_DATA_FLOAT, CUDNN_LOSS_NORMALIZATION_SOFTMAX,
                   CUDNN_CTC_ZERO_OOB_GRADIENTS, longest);
    const cudnnCTCLossAlgo_t algorithm =
        longest <= kLongestDeterministic ? CUDNN_CTC_LOSS_ALGO_DETERMINISTIC : CUDNN_CTC_LOSS_ALGO_NON_DETERMINISTIC;
    size_t work_bytes = 0;
    LOCKSTEP_CUDNN(cudnnGetCTCLossWorkspaceSize_v8, handle_, algorithm, loss, frames, frames, &work_bytes);

    void* work = call.scratch<char>("workspace", work_bytes);
    int* labels = call.scratch<int>("labels", call.count("target"));
    T* losses = call.scratch<T>("losses", batch);
    T* slopes = call.saved<T>("slopes", call.count("x"));
    upload(call, labels, targets.labels);
    fill_with_zeros(call, slopes, bytes_of(call, "x"));  // cuDNN leaves the frames past a sample's end alone
    LOCKSTEP_CUDNN(cudnnCTCLoss_v8, handle_, algorithm, loss, frames, call.input<T>("x"), labels,
                   call.input<int>("target_lengths"), call.input<int>("lengths"), losses, frames, slopes, work_bytes,
                   work);
    upload(call, call.output<T>("loss"), reduced(call, targets, download(call, losses, batch)));
  }

  void backward(Call& call) {
    const std::vector<int> counts = download<int>(call, "target_lengths");
    const std::vector<T> upstream = download<T>(call, "dloss");
    std::vector<T> factors;
    for (size_t n = 0; n < counts.size(); ++n) {
      factors.push_back(static_cast<T>(upstream[upstream.size() > 1 ? n : 0] / divisor(call, counts[n])));
    }
    const size_t count = call.count("x"), classes = call.integer("K");
    std::vector<T> gradient = download(call, call.saved<T>("slopes", count), count);
    for (size_t i = 0; i < count; ++i) gradient[i] *= factors[i / classes % factors.size()];
    upload(call, call.output<T>("dx"), gradient);
  }

 private:
  Handle handle_;
};

bool add_ctc(int longest, const std::string& deterministic) {
  return add_operator<Ctc, float>("ctc", "options: input=logits undefined=zero reduction gradient zero_infinity S=.." +
                                             std::to_string(longest) +
                                             "; malformed: index=refuse; deterministic: " + deterministic);
}

const bool ctc_added = add_ctc(kLongestDeterministic, "yes") && add_ctc(kLongest, "no");

}  // namespace
}  // namespace lockstep::cudnn
