// Shows, without Lockstep, the faults of oneDNN 2.6 that lockstep.toml lists as known. Each is one step with constant
// tensors, so that the right answer is plain. Exits 0 for as long as oneDNN has all three.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

namespace {

using dnnl::memory;
using Tag = memory::format_tag;

constexpr auto kTraining = dnnl::prop_kind::forward_training, kBackward = dnnl::prop_kind::backward;
constexpr auto kOneWay = dnnl::rnn_direction::unidirectional_left2right;

memory::desc floats(const memory::dims& shape, Tag layout = Tag::any) {
  return {shape, memory::data_type::f32, layout};
}

// Inputs and upstream gradients are 1 but for x, weights are 0.5, and all else starts at 0.
class Step {
 public:
  explicit Step(float x = 1) : x_(x) {}

  void run(const dnnl::primitive_desc& pass) {
    fill(pass, x_, {DNNL_ARG_SRC_LAYER});
    fill(pass, 1, {DNNL_ARG_DIFF_DST_LAYER});
    fill(pass, 0.5, {DNNL_ARG_WEIGHTS_LAYER, DNNL_ARG_WEIGHTS_ITER, DNNL_ARG_WEIGHTS_PROJECTION});
    fill(pass, 0,
         {DNNL_ARG_SRC_ITER, DNNL_ARG_SRC_ITER_C, DNNL_ARG_BIAS, DNNL_ARG_DIFF_SRC_LAYER, DNNL_ARG_DIFF_SRC_ITER,
          DNNL_ARG_DIFF_SRC_ITER_C, DNNL_ARG_DIFF_WEIGHTS_LAYER, DNNL_ARG_DIFF_WEIGHTS_ITER,
          DNNL_ARG_DIFF_WEIGHTS_PROJECTION, DNNL_ARG_DIFF_BIAS});
    if (!arguments_.count(DNNL_ARG_DST_LAYER)) fill(pass, 0, {DNNL_ARG_DST_LAYER, DNNL_ARG_WORKSPACE});
    dnnl::stream stream(engine);
    dnnl::primitive(pass).execute(stream, arguments_);
    stream.wait();
  }

  float value(int id, size_t index = 0) const {
    return static_cast<float*>(arguments_.at(id).get_data_handle())[index];
  }

  const dnnl::engine engine{dnnl::engine::kind::cpu, 0};

 private:
  void fill(const dnnl::primitive_desc& pass, float value, std::initializer_list<int> ids) {
    for (const int id : ids) {
      const memory::desc layout = pass.query_md(dnnl::query::exec_arg_md, id);
      if (layout.is_zero()) continue;
      arguments_[id] = memory(layout, engine);
      std::fill_n(static_cast<float*>(arguments_[id].get_data_handle()), layout.get_size() / sizeof(float), value);
    }
  }

  float x_;
  std::unordered_map<int, memory> arguments_;
};

// h = φ(x·w + h0·r), with one unit.
Step elman_step(dnnl::algorithm activation, float x, bool state_is_given) {
  const memory::desc row = floats({1, 1, 1}, Tag::tnc), weight = floats({1, 1, 1, 1, 1}), none;
  const memory::desc bias = floats({1, 1, 1, 1}, Tag::ldgo);
  const memory::desc state = state_is_given ? floats({1, 1, 1, 1}, Tag::ldnc) : none;
  Step step(x);
  const dnnl::vanilla_rnn_forward::primitive_desc forward(
      {kTraining, activation, kOneWay, row, state, weight, weight, bias, row, none}, step.engine);
  step.run(forward);
  step.run(dnnl::vanilla_rnn_backward::primitive_desc({kBackward, activation, kOneWay, row, state, weight, weight, bias,
                                                       row, none, row, state, weight, weight, bias, row, none},
                                                      step.engine, forward));
  return step;
}

// One step of a projected LSTM, for two equal samples.
Step projected_step(memory::dim hidden, memory::dim projected) {
  const memory::desc x = floats({1, 2, 1}, Tag::tnc), y = floats({1, 2, projected}, Tag::tnc), none;
  const memory::desc h = floats({1, 1, 2, projected}, Tag::ldnc), c = floats({1, 1, 2, hidden}, Tag::ldnc);
  const memory::desc w = floats({1, 1, 1, 4, hidden}), r = floats({1, 1, projected, 4, hidden});
  const memory::desc q = floats({1, 1, hidden, projected}), bias = floats({1, 1, 4, hidden}, Tag::ldgo);
  Step step;
  const dnnl::lstm_forward::primitive_desc forward({kTraining, kOneWay, x, h, c, w, r, none, q, bias, y, none, none},
                                                   step.engine);
  step.run(forward);
  step.run(dnnl::lstm_backward::primitive_desc(
      {kBackward, kOneWay, x, h, c, w, r, none, q, bias, y, none, none, x, h, c, w, r, none, q, bias, y, none, none},
      step.engine, forward));
  return step;
}

// From a zero state, one step does not depend on the recurrent weight.
bool needs_a_state_for_its_gradient() {
  const float given = elman_step(dnnl::algorithm::eltwise_tanh, 1, true).value(DNNL_ARG_DIFF_WEIGHTS_ITER);
  const float left_out = elman_step(dnnl::algorithm::eltwise_tanh, 1, false).value(DNNL_ARG_DIFF_WEIGHTS_ITER);
  std::printf("dR is %g with a zero state given, and %g with the state left out\n", given, left_out);
  return given == 0 && left_out != 0;
}

// Equal samples have equal gradients.
bool mixes_samples_in_a_wide_projection() {
  const auto samples_agree = [](memory::dim hidden, memory::dim projected) {
    const Step step = projected_step(hidden, projected);
    const float first = step.value(DNNL_ARG_DIFF_SRC_LAYER, 0), second = step.value(DNNL_ARG_DIFF_SRC_LAYER, 1);
    std::printf("H=%ld, P=%ld: two equal samples have dx %g and %g\n", hidden, projected, first, second);
    return std::abs(first - second) < 1e-4 * first;
  };
  return samples_agree(4, 16) && !samples_agree(4, 17) && samples_agree(9, 48) && !samples_agree(9, 49);
}

bool drops_nan_in_a_relu() {
  const float h = elman_step(dnnl::algorithm::eltwise_relu, NAN, true).value(DNNL_ARG_DST_LAYER);
  std::printf("relu(NaN) is %g\n", h);
  return !std::isnan(h);
}

}  // namespace

int main() {
  const bool state = needs_a_state_for_its_gradient(), projection = mixes_samples_in_a_wide_projection();
  return drops_nan_in_a_relu() && state && projection ? 0 : 1;
}
