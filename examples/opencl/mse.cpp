// An OpenCL plugin of one's own: the squared error of each element.

#include <lockstep/opencl.hpp>

namespace {

using lockstep::opencl::buffer;

constexpr const char* kSource = R"(
kernel void forward(long count, global float* x, global float* target, global float* loss) {
  const long i = get_global_id(0);
  if (i < count) loss[i] = (x[i] - target[i]) * (x[i] - target[i]);
}

kernel void backward(long count, global float* x, global float* target, global float* dloss, global float* dx) {
  const long i = get_global_id(0);
  if (i < count) dx[i] = 2 * (x[i] - target[i]) * dloss[i];
}
)";

void launch(lockstep::Call& call, const char* kernel, std::initializer_list<const char*> tensors) {
  constexpr size_t kGroupSize = 64;
  static lockstep::opencl::Program program(kSource);
  const cl_long count = call.count("x");
  std::vector<lockstep::opencl::Argument> arguments{count};
  for (const char* name : tensors) arguments.emplace_back(buffer(call, name));
  program.launch(call, kernel, (count + kGroupSize - 1) / kGroupSize, kGroupSize, arguments);
}

template <class T>
struct Mse {
  void forward(lockstep::Call& call) { launch(call, "forward", {"x", "target", "loss"}); }
  void backward(lockstep::Call& call) { launch(call, "backward", {"x", "target", "dloss", "dx"}); }
};

const bool registered =
    lockstep::add_operator<Mse, float>("mse", "device: opencl; options: reduction=none; deterministic: yes");

}  // namespace
