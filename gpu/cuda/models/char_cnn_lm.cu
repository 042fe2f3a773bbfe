// The single operators in a chain. Each stage's result is an output of the call, and backward reads it there.

#include "gpu/cuda/cells/lstm.cuh"
#include "gpu/cuda/common/masks.cuh"
#include "gpu/cuda/criteria/classification_error.cuh"
#include "gpu/cuda/criteria/nll.cuh"
#include "gpu/cuda/layers/dropout.cuh"
#include "gpu/cuda/layers/embedding.cuh"
#include "gpu/cuda/layers/highway.cuh"
#include "gpu/cuda/layers/linear.cuh"
#include "gpu/cuda/layers/log_softmax.cuh"
#include "gpu/cuda/layers/temporal_conv.cuh"
#include "gpu/cuda/layers/temporal_max_pool.cuh"

namespace lockstep::cuda {
namespace {

template <class T>
__global__ void tanh_forward(int64_t count, T* values) {
  for (const int64_t i : thread_elements(count)) values[i] = narrow<T>(tanh(widen(values[i])));
}

template <class T>
__global__ void tanh_backward(const T* y, int64_t count, T* gradient) {
  for (const int64_t i : thread_elements(count)) {
    gradient[i] = narrow<T>(widen(gradient[i]) * (1 - widen(y[i]) * widen(y[i])));
  }
}

// From each word's characters to its features.
template <class T>
class Encoder {
 public:
  explicit Encoder(const Call& call) : call_(call) {}

  int64_t width() const { return widths_ * filters_; }
  const T* features() const { return after_highway(highways_); }

  void forward() const {
    T* embedded = call_.output<T>("embedded");
    embedding().forward(call_, embedded);
    for (int64_t width = 1; width <= widths_; ++width) {
      T* conv = call_.output<T>(conv_name(width));
      const int64_t count = call_.count(conv_name(width));
      convolution(width).forward(call_, embedded, conv);
      launch_elements(tanh_forward<T>, count, call_.stream(), count, conv);
      max_over_time(width).forward(call_, after_highway(0) + (width - 1) * filters_);
    }
    for (int64_t layer = 1; layer <= highways_; ++layer) {
      highway(layer).forward(call_, after_highway(layer - 1), after_highway(layer));
    }
  }

  void backward(const T* dfeatures) const {
    for (int64_t layer = highways_; layer >= 1; --layer) {
      T* dbefore = call_.scratch<T>("dbefore_highway" + std::to_string(layer), words_ * width());
      highway(layer).backward(call_, after_highway(layer - 1), dfeatures, dbefore);
      dfeatures = dbefore;
    }

    // The narrowest convolution has the most outputs.
    T* dconv = call_.scratch<T>("dconv", call_.count("conv1"));
    Wide<T>* totals = call_.scratch<Wide<T>>("dconv_totals", call_.count("conv1"));
    T* dembedded = call_.scratch<T>("dembedded", call_.count("embedded"));
    for (int64_t width = 1; width <= widths_; ++width) {
      const int64_t count = call_.count(conv_name(width));
      max_over_time(width).backward(call_, dfeatures + (width - 1) * filters_, totals, dconv);
      launch_elements(tanh_backward<T>, count, call_.stream(), call_.input<T>(conv_name(width)), count, dconv);
      convolution(width).backward(call_, dconv, dembedded, width == 1 ? Write::replace : Write::add);
    }
    embedding().backward(call_, dembedded, call_.output<T>("dtable"));
  }

 private:
  static std::string conv_name(int64_t width) { return "conv" + std::to_string(width); }

  T* after_highway(int64_t layer) const {
    return call_.output<T>(layer == 0 ? "pooled" : "highway" + std::to_string(layer));
  }

  Embedding<T> embedding() const {
    return {call_.input<int32_t>("characters"), call_.input<T>("table"), words_ * length_, call_.integer("A"),
            call_.integer("C")};
  }

  TemporalConv<T> convolution(int64_t width) const {
    return {{words_, length_, call_.integer("C"), width, 1}, conv_name(width) + "_"};
  }

  TemporalMaxPool<T> max_over_time(int64_t conv_width) const {
    const std::string name = conv_name(conv_width);
    const int64_t frames = length_ - conv_width + 1;
    return {{words_, frames, filters_, frames, 1},
            call_.input<T>(name),
            call_.saved<int32_t>(name + "_winners", words_ * filters_),
            width()};
  }

  Highway<T> highway(int64_t layer) const { return {"highway" + std::to_string(layer) + "_", words_, width()}; }

  const Call& call_;
  int64_t words_ = call_.count("target"), length_ = call_.integer("L"), filters_ = call_.integer("F");
  int64_t widths_ = call_.integer("widths"), highways_ = call_.integer("highways");
};

// From the LSTM's output to the loss.
template <class T>
class Decoder {
 public:
  explicit Decoder(const Call& call) : call_(call) {}

  void forward() const {
    uint32_t subsequence = 0;
    if (const T* mask = prepare_mask<T>(call_, "output_mask", call_.real("dropout"), subsequence)) {
      drop(call_.input<T>("lstm_y"), mask, call_.output<T>("dropped"));
    }
    T *logits = call_.output<T>("logits"), *log_probs = call_.output<T>("log_probs");
    projection_.forward(hidden(), logits);
    softmax_.forward(call_, logits, log_probs);
    classification_error(call_, log_probs, {});
    nll_.forward(call_, log_probs);
  }

  void backward(T* dhidden) const {
    T* dlog_probs = call_.scratch<T>("dlog_probs", words_ * classes_);
    T* dlogits = call_.scratch<T>("dlogits", words_ * classes_);
    nll_.backward(call_, dlog_probs);
    softmax_.backward(call_, call_.input<T>("log_probs"), dlog_probs, dlogits);
    projection_.backward(hidden(), dlogits, dhidden);
    if (const T* mask = call_.optional_input<T>("output_mask")) drop(dhidden, mask, dhidden);
  }

 private:
  const T* hidden() const { return call_.input<T>(call_.has("dropped") ? "dropped" : "lstm_y"); }

  void drop(const T* values, const T* mask, T* result) const {
    apply_mask(values, mask, dropout_scale(call_.real("dropout")), call_.count("lstm_y"), result, call_.stream());
  }

  const Call& call_;
  int64_t words_ = call_.count("target"), classes_ = call_.integer("K");
  LinearLayer<T> projection_{call_, "output_", words_};
  LogSoftmax<T> softmax_{words_, classes_};
  Nll<T> nll_{Targets<T>::of(call_), words_, 1, Reduction{words_, false, static_cast<double>(words_)}};
};

template <class T>
class CharCnnLm {
 public:
  void forward(Call& call) {
    if (call.count("target") == 0) Call::refuse("there are no words");
    if (reads_characters(call)) Encoder<T>(call).forward();
    lstm_.forward_from(call, lstm_shape(call), features(call));
    Decoder<T>(call).forward();
  }

  void backward(Call& call) {
    const StackShape shape = lstm_shape(call);
    T* dhidden = call.scratch<T>("dhidden", call.count("lstm_y"));
    T* dfeatures = reads_characters(call) ? call.scratch<T>("dfeatures", call.count("pooled")) : call.output<T>("dx");
    Decoder<T>(call).backward(dhidden);
    lstm_.backward_from(call, shape, features(call), dhidden, dfeatures);
    if (reads_characters(call)) Encoder<T>(call).backward(dfeatures);
  }

 private:
  static bool reads_characters(const Call& call) { return call.is("encoder", "cnn"); }

  static const T* features(const Call& call) {
    return reads_characters(call) ? Encoder<T>(call).features() : call.input<T>("x");
  }

  static StackShape lstm_shape(const Call& call) {
    const int64_t width = reads_characters(call) ? Encoder<T>(call).width() : call.integer("C");
    return {"lstm_",           call.integer("T"),      call.integer("N"),   width,
            call.integer("H"), call.integer("layers"), call.real("dropout")};
  }

  Stack<T> lstm_{lstm_cell<T>()};
};

const bool has_char_cnn_lm = add_in_all_types<CharCnnLm>(
    "char-cnn-lm",
    "options: L A F encoder widths highways layers dropout masks; deterministic: forward; offset: all; "
    "malformed: index=survive empty=refuse no-steps=refuse");

}  // namespace
}  // namespace lockstep::cuda
