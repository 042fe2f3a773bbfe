// Shows, without Lockstep, the fault that lockstep.toml lists as known. One step from a zero state does not depend on
// the recurrent weight, so that weight's gradient is 0. oneDNN 2.6 agrees if the zero state is given, and not if it is
// left out. Exits 0 for as long as that is so.

#include <cstdio>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

namespace {

using dnnl::memory;

// h = tanh(x·w + h0·r), with one unit, x = 1, w = r = 0.5, and an upstream gradient of 1.
float recurrent_gradient(bool state_is_given) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const auto one = [](size_t axes, memory::format_tag layout) {
    return memory::desc(memory::dims(axes, 1), memory::data_type::f32, layout);
  };
  const memory::desc row = one(3, memory::format_tag::tnc), weight = one(5, memory::format_tag::any);
  const memory::desc bias = one(4, memory::format_tag::ldgo), none;
  const memory::desc state = state_is_given ? one(4, memory::format_tag::ldnc) : none;
  constexpr auto kTanh = dnnl::algorithm::eltwise_tanh;
  constexpr auto kForward = dnnl::rnn_direction::unidirectional_left2right;

  const dnnl::vanilla_rnn_forward::primitive_desc forward(
      {dnnl::prop_kind::forward_training, kTanh, kForward, row, state, weight, weight, bias, row, none}, engine);
  const dnnl::vanilla_rnn_backward::primitive_desc backward(
      {dnnl::prop_kind::backward, kTanh, kForward, row, state, weight, weight, bias, row, none, row, state, weight,
       weight, bias, row, none},
      engine, forward);

  std::unordered_map<int, memory> arguments{{DNNL_ARG_WORKSPACE, memory(forward.workspace_desc(), engine)}};
  const auto value = [&](int id) -> float& { return *static_cast<float*>(arguments.at(id).get_data_handle()); };
  const auto give = [&](const dnnl::primitive_desc& pass, std::initializer_list<int> ids, float start) {
    for (const int id : ids) {
      arguments[id] = memory(pass.query_md(dnnl::query::exec_arg_md, id), engine);
      value(id) = start;
    }
  };

  give(forward, {DNNL_ARG_SRC_LAYER}, 1);
  give(forward, {DNNL_ARG_WEIGHTS_LAYER, DNNL_ARG_WEIGHTS_ITER}, 0.5);
  give(forward, {DNNL_ARG_BIAS, DNNL_ARG_DST_LAYER}, 0);
  if (state_is_given) give(backward, {DNNL_ARG_SRC_ITER, DNNL_ARG_DIFF_SRC_ITER}, 0);
  dnnl::vanilla_rnn_forward(forward).execute(stream, arguments);
  stream.wait();

  give(backward, {DNNL_ARG_DIFF_DST_LAYER}, 1);
  give(backward, {DNNL_ARG_WEIGHTS_LAYER, DNNL_ARG_WEIGHTS_ITER}, 0.5);
  give(backward, {DNNL_ARG_DIFF_SRC_LAYER, DNNL_ARG_DIFF_WEIGHTS_LAYER, DNNL_ARG_DIFF_WEIGHTS_ITER, DNNL_ARG_DIFF_BIAS},
       0);
  dnnl::vanilla_rnn_backward(backward).execute(stream, arguments);
  stream.wait();
  return value(DNNL_ARG_DIFF_WEIGHTS_ITER);
}

}  // namespace

int main() {
  const float given = recurrent_gradient(true), left_out = recurrent_gradient(false);
  std::printf("dR is %g with a zero state given, and %g with the state left out\n", given, left_out);
  return given == 0 && left_out != 0 ? 0 : 1;
}
