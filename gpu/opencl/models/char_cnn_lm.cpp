// The single operators in a chain. Every stage is an output of the call, where backward finds it again.

#include "gpu/opencl/cells/stack.h"
#include "gpu/opencl/criteria/classes.h"
#include "gpu/opencl/layers/layers.h"

namespace lockstep::opencl {
namespace {

class CharCnnLm {
 public:
  explicit CharCnnLm(const Pass& pass) : pass_(pass) {}

  void forward() const {
    if (reads_characters_) encode();
    lstm_.forward(features());
    copy(pass_, pass_.tensor("lstm_y"), pass_.tensor("dropped"), {.mask = output_mask_});
    output_layer_.forward(hidden_, logits_);
    log_softmax_forward(pass_, logits_, log_probs_);
    classification_error(pass_, log_probs_, 1);
    nll_forward(pass_, log_probs_);
  }

  void backward() const {
    const Grid d_log_probs = pass_.gradient("log_probs", logits_.shape);
    const Grid d_logits = pass_.gradient("logits", logits_.shape), d_hidden = pass_.gradient("hidden", hidden_.shape);
    nll_backward(pass_, d_log_probs);
    log_softmax_backward(pass_, log_probs_, d_log_probs, d_logits);
    output_layer_.backward(hidden_, d_logits, d_hidden);
    if (output_mask_) copy(pass_, d_hidden, d_hidden, {.mask = output_mask_});

    const Grid d_features = reads_characters_ ? pass_.gradient("features", features().shape) : pass_.tensor("dx");
    lstm_.backward(d_hidden, d_features);
    if (reads_characters_) encode_backward(d_features);
  }

 private:
  void encode() const {
    embedding_.forward(embedded_);
    for (int64_t width = 1; width <= widths_; ++width) {
      const Grid conv = pass_.tensor(conv_name(width));
      convolution(width).forward(conv);
      pass_.launch_elements("tanh_forward", conv.count(), {conv.memory});
      max_over_time(width).forward(share_of(after_highway(0), width));
    }
    for (int64_t layer = 1; layer <= highways_; ++layer) {
      highway(layer).forward(after_highway(layer - 1), after_highway(layer));
    }
  }

  void encode_backward(Grid d_features) const {
    for (int64_t layer = highways_; layer >= 1; --layer) {
      const Grid d_before = pass_.gradient("before_highway" + std::to_string(layer), d_features.shape);
      highway(layer).backward(after_highway(layer - 1), d_features, d_before);
      d_features = d_before;
    }
    const Grid d_embedded = pass_.gradient("embedded", embedded_.shape);
    for (int64_t width = 1; width <= widths_; ++width) {
      const Grid conv = pass_.tensor(conv_name(width)), d_conv = pass_.gradient("conv", conv.shape);
      max_over_time(width).backward(share_of(d_features, width), d_conv);
      pass_.launch_elements("tanh_backward", conv.count(), {conv.memory, d_conv.memory});
      convolution(width).backward(d_conv, d_embedded, width > 1);
    }
    embedding_.backward(d_embedded);
  }

  static std::string conv_name(int64_t width) { return "conv" + std::to_string(width); }
  TemporalConv convolution(int64_t width) const { return {pass_, conv_name(width) + "_", {embedded_, width, 1}}; }
  TemporalMaxPool max_over_time(int64_t width) const {
    const Grid conv = pass_.tensor(conv_name(width));
    return {pass_, conv_name(width) + "_", {conv, conv.shape[1], 1}};
  }
  // One convolution's columns of the pooled features, as [words, 1, F].
  Grid share_of(const Grid& pooled, int64_t width) const {
    const int64_t filters = pass_.integer("F");
    return Grid::dense(pooled.memory, {pooled.rows(), 1, pooled.width()}).columns((width - 1) * filters, filters);
  }

  Highway highway(int64_t layer) const {
    constexpr double kGateOffset = -2;
    return {pass_, "highway" + std::to_string(layer) + "_", kGateOffset};
  }
  Grid after_highway(int64_t layer) const {
    return pass_.tensor(layer == 0 ? "pooled" : "highway" + std::to_string(layer));
  }
  Grid features() const { return reads_characters_ ? after_highway(highways_) : pass_.tensor("x"); }

  const Pass& pass_;
  bool reads_characters_ = pass_.is("encoder", "cnn");
  int64_t widths_ = pass_.integer("widths"), highways_ = pass_.integer("highways");
  Embedding embedding_{pass_, "characters", "table"};
  Stack lstm_{pass_, lstm_sweep, "lstm_"};
  Linear output_layer_{pass_, "output_"};
  Mask output_mask_ = prepare_mask(pass_, "output_mask", "dropout");
  Grid embedded_ = pass_.tensor("embedded");  // [words, L, C]
  Grid hidden_ = pass_.tensor(output_mask_ ? "dropped" : "lstm_y");
  Grid logits_ = pass_.tensor("logits"), log_probs_ = pass_.tensor("log_probs");
};

const bool model_added =
    add_in_all_types<CharCnnLm>("char-cnn-lm",
                                "options: L A F encoder widths highways layers dropout masks; deterministic: forward; "
                                "malformed: index=survive empty=survive no-steps=survive");

}  // namespace
}  // namespace lockstep::opencl
