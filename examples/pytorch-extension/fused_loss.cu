// A PyTorch extension that knows nothing of Lockstep: cross-entropy, with a warp for each row.
// docs/pytorch-extension.md puts it under test as it stands.

#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

#include <vector>

namespace {

constexpr int kWarp = 32;
constexpr int kIgnored = -100;

template <class Number, size_t kAxes>
using View = torch::PackedTensorAccessor32<Number, kAxes, torch::RestrictPtrTraits>;

template <class Number, size_t kAxes>
View<Number, kAxes> view_of(const torch::Tensor& tensor) {
  return tensor.packed_accessor32<Number, kAxes, torch::RestrictPtrTraits>();
}

template <class Real>
__global__ void loss_forward(View<Real, 2> logits, const int64_t* target, View<Real, 2> log_probs, Real* loss) {
  const int row = blockIdx.x, classes = logits.size(1);
  Real top = -INFINITY, sum = 0;
  for (int k = threadIdx.x; k < classes; k += kWarp) top = fmax(top, logits[row][k]);
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) top = fmax(top, __shfl_xor_sync(~0U, top, lanes));
  for (int k = threadIdx.x; k < classes; k += kWarp) sum += exp(logits[row][k] - top);
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  for (int k = threadIdx.x; k < classes; k += kWarp) {
    log_probs[row][k] = logits[row][k] - top - log(sum);
    if (k == target[row]) loss[row] = -log_probs[row][k];
  }
  if (threadIdx.x == 0 && target[row] == kIgnored) loss[row] = 0;
}

template <class Real>
__global__ void loss_backward(View<Real, 2> log_probs, const int64_t* target, const Real* d_loss,
                              View<Real, 2> d_logits) {
  const int row = blockIdx.x;
  for (int k = threadIdx.x; k < log_probs.size(1); k += kWarp) {
    const Real slope = exp(log_probs[row][k]) - (k == target[row] ? 1 : 0);
    d_logits[row][k] = target[row] == kIgnored ? 0 : d_loss[row] * slope;
  }
}

}  // namespace

// Gives each row's loss, and the log-probabilities for backward.
std::vector<torch::Tensor> fused_loss_forward(const torch::Tensor& logits, const torch::Tensor& target) {
  TORCH_CHECK(logits.is_cuda() && logits.dim() == 2, "logits must be a matrix on the GPU");
  TORCH_CHECK(target.is_contiguous() && target.numel() == logits.size(0), "there must be one target for each row");
  const c10::cuda::CUDAGuard guard(logits.device());
  const torch::Tensor loss = torch::empty({logits.size(0)}, logits.options()), log_probs = torch::empty_like(logits);
  AT_DISPATCH_FLOATING_TYPES(logits.scalar_type(), "fused_loss_forward", [&] {
    loss_forward<scalar_t><<<logits.size(0), kWarp, 0, at::cuda::getCurrentCUDAStream()>>>(
        view_of<scalar_t, 2>(logits), target.data_ptr<int64_t>(), view_of<scalar_t, 2>(log_probs),
        loss.data_ptr<scalar_t>());
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return {loss, log_probs};
}

torch::Tensor fused_loss_backward(const torch::Tensor& d_loss, const torch::Tensor& log_probs,
                                  const torch::Tensor& target) {
  const c10::cuda::CUDAGuard guard(log_probs.device());
  const torch::Tensor d_logits = torch::empty_like(log_probs), dense = d_loss.contiguous();
  AT_DISPATCH_FLOATING_TYPES(log_probs.scalar_type(), "fused_loss_backward", [&] {
    loss_backward<scalar_t><<<log_probs.size(0), kWarp, 0, at::cuda::getCurrentCUDAStream()>>>(
        view_of<scalar_t, 2>(log_probs), target.data_ptr<int64_t>(), dense.data_ptr<scalar_t>(),
        view_of<scalar_t, 2>(d_logits));
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return d_logits;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("forward", &fused_loss_forward);
  module.def("backward", &fused_loss_backward);
}
