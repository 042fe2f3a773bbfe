#include "gpu/cuda/common/masks.cuh"
#include "gpu/cuda/layers/dropout.cuh"

namespace lockstep::cuda {
namespace {

template <class T>
__global__ void multiply_by_mask(const T* values, const T* mask, Wide<T> scale, int64_t count, T* result) {
  for (const int64_t i : thread_elements(count)) result[i] = narrow<T>(widen(values[i]) * widen_or(mask, i, 1) * scale);
}

template <class T>
struct DropoutAdapter {
  static double scale_of(const Call& call) {
    const double rate = call.real("dropout");
    if (call.is("scaling", "train")) return call.training() ? dropout_scale(rate) : 1;
    return call.training() ? 1 : 1 - rate;
  }

  void forward(Call& call) {
    uint32_t subsequence = 0;
    const T* mask = prepare_mask<T>(call, "mask", call.real("dropout"), subsequence);
    apply_mask(call.input<T>("x"), mask, scale_of(call), call.count("x"), call.output<T>("y"), call.stream());
  }

  void backward(Call& call) {
    apply_mask(dense_input<T>(call, "dy"), call.input<T>("mask"), scale_of(call), call.count("x"), call.output<T>("dx"),
               call.stream());
  }
};

const bool has_dropout = add_in_all_types<DropoutAdapter>(
    "dropout",
    "options: dropout scaling masks; deterministic: yes; in-place: y=x dx=dy; malformed: no-steps=survive" + kLayer);

}  // namespace

template <class T>
void apply_mask(const T* values, const T* mask, double scale, int64_t count, T* result, cudaStream_t stream) {
  launch_elements(multiply_by_mask<T>, count, stream, values, mask, static_cast<Wide<T>>(scale), count, result);
}

#define INSTANTIATE(T) template void apply_mask(const T*, const T*, double, int64_t, T*, cudaStream_t);
LOCKSTEP_FOR_EACH_TYPE(INSTANTIATE)

}  // namespace lockstep::cuda
