#include "stack.h"

namespace onednn {
namespace {

using lockstep::Call;

// oneDNN's plain GRU is reset=before, and its "linear before reset" is reset=after.
template <class T>
class Gru : public Stack {
  std::vector<Argument> arguments(const Call& call, const Sizes& sizes) const override {
    const int64_t width = sizes.hidden;
    std::vector<Argument> all = usual_arguments(call, sizes, 3);
    if (call.is("reset", "before")) {
      all.push_back({DNNL_ARG_BIAS, DNNL_ARG_DIFF_BIAS, {3, width}, {{"bx"}, {"br"}}});
    } else {
      // The reset gate multiplies the candidate's recurrent bias, so that one has a fourth row.
      const Piece gates{"br", 0, 0, 2 * width}, candidate{"br", 3 * width, 2 * width, width};
      all.push_back({DNNL_ARG_BIAS, DNNL_ARG_DIFF_BIAS, {4, width}, {{"bx"}, gates, candidate}});
    }
    return all;
  }

  dnnl_status_t describe_forward(const Call& call, const Layer& it, dnnl_rnn_desc_t* to) const override {
    const auto describe = call.is("reset", "before") ? dnnl_gru_forward_desc_init : dnnl_lbr_gru_forward_desc_init;
    return describe(to, it.pass, it.direction, it[DNNL_ARG_SRC_LAYER], it[DNNL_ARG_SRC_ITER],
                    it[DNNL_ARG_WEIGHTS_LAYER], it[DNNL_ARG_WEIGHTS_ITER], it[DNNL_ARG_BIAS], it[DNNL_ARG_DST_LAYER],
                    it[DNNL_ARG_DST_ITER], 0);
  }

  dnnl_status_t describe_backward(const Call& call, const Layer& it, dnnl_rnn_desc_t* to) const override {
    const auto describe = call.is("reset", "before") ? dnnl_gru_backward_desc_init : dnnl_lbr_gru_backward_desc_init;
    return describe(to, it.pass, it.direction, it[DNNL_ARG_SRC_LAYER], it[DNNL_ARG_SRC_ITER],
                    it[DNNL_ARG_WEIGHTS_LAYER], it[DNNL_ARG_WEIGHTS_ITER], it[DNNL_ARG_BIAS], it[DNNL_ARG_DST_LAYER],
                    it[DNNL_ARG_DST_ITER], it[DNNL_ARG_DIFF_SRC_LAYER], it[DNNL_ARG_DIFF_SRC_ITER],
                    it[DNNL_ARG_DIFF_WEIGHTS_LAYER], it[DNNL_ARG_DIFF_WEIGHTS_ITER], it[DNNL_ARG_DIFF_BIAS],
                    it[DNNL_ARG_DIFF_DST_LAYER], it[DNNL_ARG_DIFF_DST_ITER], 0);
  }
};

const bool gru_added = lockstep::add_operator<Gru, float>("gru", kStackDeclarations + "options: reset; gates: z r n");

}  // namespace
}  // namespace onednn
