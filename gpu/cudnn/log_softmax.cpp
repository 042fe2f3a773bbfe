#include "gpu/cudnn/library.h"

namespace lockstep::cudnn {
namespace {

template <class T>
class LogSoftmax {
 public:
  void forward(Call& call) {
    handle_.use_stream_of(call);
    const TensorDescriptor rows = rows_of(call);
    LOCKSTEP_CUDNN(cudnnSoftmaxForward, handle_, CUDNN_SOFTMAX_LOG, CUDNN_SOFTMAX_MODE_INSTANCE, &kOne, rows,
                   call.input<T>("x"), &kZero, rows, call.output<T>("y"));
  }

  void backward(Call& call) {
    handle_.use_stream_of(call);
    const TensorDescriptor rows = rows_of(call);
    LOCKSTEP_CUDNN(cudnnSoftmaxBackward, handle_, CUDNN_SOFTMAX_LOG, CUDNN_SOFTMAX_MODE_INSTANCE, &kOne, rows,
                   call.input<T>("y"), rows, call.input<T>("dy"), &kZero, rows, call.output<T>("dx"));
  }

 private:
  using Factor = std::conditional_t<std::is_same_v<T, double>, double, float>;
  static constexpr Factor kOne = 1, kZero = 0;

  static TensorDescriptor rows_of(const Call& call) {
    return {data_type(call), {size_of(call, "N"), size_of(call, "K"), 1, 1}};
  }

  Handle handle_;
};

const bool log_softmax_added =
    add_operator<LogSoftmax, float, double, __half, __nv_bfloat16>("log-softmax", "deterministic: yes");

}  // namespace
}  // namespace lockstep::cudnn
