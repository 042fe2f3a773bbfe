#include "stack.h"

namespace onednn {
namespace {

using lockstep::Call;

template <class T>
class Rnn : public Stack {
  static dnnl_alg_kind_t activation(const Call& call) {
    return call.is("activation", "relu") ? dnnl_eltwise_relu : dnnl_eltwise_tanh;
  }

  std::vector<Argument> arguments(const Call& call, const Sizes& sizes) const override {
    std::vector<Argument> all = usual_arguments(call, sizes, 1);
    all.push_back({DNNL_ARG_BIAS, DNNL_ARG_DIFF_BIAS, {1, sizes.hidden}, {{"bx"}, {"br"}}});
    return all;
  }

  dnnl_status_t describe_forward(const Call& call, const Layer& it, dnnl_rnn_desc_t* to) const override {
    return dnnl_vanilla_rnn_forward_desc_init(to, it.pass, activation(call), it.direction, it[DNNL_ARG_SRC_LAYER],
                                              it[DNNL_ARG_SRC_ITER], it[DNNL_ARG_WEIGHTS_LAYER],
                                              it[DNNL_ARG_WEIGHTS_ITER], it[DNNL_ARG_BIAS], it[DNNL_ARG_DST_LAYER],
                                              it[DNNL_ARG_DST_ITER], 0, 0, 0);
  }

  dnnl_status_t describe_backward(const Call& call, const Layer& it, dnnl_rnn_desc_t* to) const override {
    return dnnl_vanilla_rnn_backward_desc_init(
        to, it.pass, activation(call), it.direction, it[DNNL_ARG_SRC_LAYER], it[DNNL_ARG_SRC_ITER],
        it[DNNL_ARG_WEIGHTS_LAYER], it[DNNL_ARG_WEIGHTS_ITER], it[DNNL_ARG_BIAS], it[DNNL_ARG_DST_LAYER],
        it[DNNL_ARG_DST_ITER], it[DNNL_ARG_DIFF_SRC_LAYER], it[DNNL_ARG_DIFF_SRC_ITER], it[DNNL_ARG_DIFF_WEIGHTS_LAYER],
        it[DNNL_ARG_DIFF_WEIGHTS_ITER], it[DNNL_ARG_DIFF_BIAS], it[DNNL_ARG_DIFF_DST_LAYER], it[DNNL_ARG_DIFF_DST_ITER],
        0, 0, 0);
  }
};

const bool rnn_added = lockstep::add_operator<Rnn, float>("rnn", kStackDeclarations + "options: activation");

}  // namespace
}  // namespace onednn
