#include "stack.h"

namespace onednn {
namespace {

using lockstep::Call;

template <class T>
class Lstm : public Stack {
  std::vector<Argument> arguments(const Call& call, const Sizes& sizes) const override {
    const int64_t width = sizes.hidden;
    std::vector<Argument> all = usual_arguments(call, sizes, 4);
    all.push_back({DNNL_ARG_BIAS, DNNL_ARG_DIFF_BIAS, {4, width}, {{"bx"}, {"br"}}});
    if (call.has("h0") || call.has("c0")) {
      all.push_back({DNNL_ARG_SRC_ITER_C, DNNL_ARG_DIFF_SRC_ITER_C, {sizes.batch, width}, {{"c0"}}});
    }
    if (call.has("h_n") || call.has("c_n")) {
      all.push_back({DNNL_ARG_DST_ITER_C, DNNL_ARG_DIFF_DST_ITER_C, {sizes.batch, width}, {{"c_n"}}});
    }
    if (call.flag("peepholes")) {
      const std::vector<Piece> rows{{"peephole_i"}, {"peephole_f", width}, {"peephole_o", 2 * width}};
      all.push_back({DNNL_ARG_WEIGHTS_PEEPHOLE, DNNL_ARG_DIFF_WEIGHTS_PEEPHOLE, {3, width}, rows});
    }
    if (call.has("Q")) {
      all.push_back({DNNL_ARG_WEIGHTS_PROJECTION, DNNL_ARG_DIFF_WEIGHTS_PROJECTION, {width, sizes.output}, {{"Q"}}});
    }
    return all;
  }

  dnnl_status_t describe_forward(const Call& /*call*/, const Layer& it, dnnl_rnn_desc_t* to) const override {
    return dnnl_lstm_forward_desc_init_v3(to, it.pass, it.direction, it[DNNL_ARG_SRC_LAYER], it[DNNL_ARG_SRC_ITER],
                                          it[DNNL_ARG_SRC_ITER_C], it[DNNL_ARG_WEIGHTS_LAYER],
                                          it[DNNL_ARG_WEIGHTS_ITER], it[DNNL_ARG_WEIGHTS_PEEPHOLE],
                                          it[DNNL_ARG_WEIGHTS_PROJECTION], it[DNNL_ARG_BIAS], it[DNNL_ARG_DST_LAYER],
                                          it[DNNL_ARG_DST_ITER], it[DNNL_ARG_DST_ITER_C], 0);
  }

  dnnl_status_t describe_backward(const Call& /*call*/, const Layer& it, dnnl_rnn_desc_t* to) const override {
    return dnnl_lstm_backward_desc_init_v3(
        to, it.pass, it.direction, it[DNNL_ARG_SRC_LAYER], it[DNNL_ARG_SRC_ITER], it[DNNL_ARG_SRC_ITER_C],
        it[DNNL_ARG_WEIGHTS_LAYER], it[DNNL_ARG_WEIGHTS_ITER], it[DNNL_ARG_WEIGHTS_PEEPHOLE],
        it[DNNL_ARG_WEIGHTS_PROJECTION], it[DNNL_ARG_BIAS], it[DNNL_ARG_DST_LAYER], it[DNNL_ARG_DST_ITER],
        it[DNNL_ARG_DST_ITER_C], it[DNNL_ARG_DIFF_SRC_LAYER], it[DNNL_ARG_DIFF_SRC_ITER], it[DNNL_ARG_DIFF_SRC_ITER_C],
        it[DNNL_ARG_DIFF_WEIGHTS_LAYER], it[DNNL_ARG_DIFF_WEIGHTS_ITER], it[DNNL_ARG_DIFF_WEIGHTS_PEEPHOLE],
        it[DNNL_ARG_DIFF_WEIGHTS_PROJECTION], it[DNNL_ARG_DIFF_BIAS], it[DNNL_ARG_DIFF_DST_LAYER],
        it[DNNL_ARG_DIFF_DST_ITER], it[DNNL_ARG_DIFF_DST_ITER_C], 0);
  }
};

const bool lstm_added =
    lockstep::add_operator<Lstm, float>("lstm", kStackDeclarations + "options: c0 c_n peepholes projection");

}  // namespace
}  // namespace onednn
