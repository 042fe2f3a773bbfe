// The pass within which an extension's code runs, and stand-ins for what PyTorch would tell it of the device.
#ifndef LOCKSTEP_TORCH_CONTEXT_HPP
#define LOCKSTEP_TORCH_CONTEXT_HPP

#include <cuda_runtime.h>

#include <lockstep/plugin.hpp>
#include <sstream>
#include <string>

namespace lockstep::torch_detail {

class Context {
 public:
  Context(const Call& call, LockstepLifetime lifetime) : call_(call), lifetime_(lifetime) { active() = this; }
  Context(const Context&) = delete;
  ~Context() { active() = nullptr; }

  static Context& current() {
    if (active() == nullptr)
      Call::fail("the extension was called with no lockstep::TorchForward or TorchBackward in scope");
    return *active();
  }

  const Call& call() const { return call_; }

  void* allocate(size_t bytes) {
    const std::string name = "tensor " + std::to_string(++allocations_);
    if (lifetime_ == LOCKSTEP_SAVED) return call_.saved<char>("forward's " + name, bytes);
    return call_.scratch<char>("backward's " + name, bytes);
  }

 private:
  static Context*& active() {
    static thread_local Context* context = nullptr;
    return context;
  }

  const Call& call_;
  LockstepLifetime lifetime_;
  int allocations_ = 0;
};

inline void check(cudaError_t status) {
  if (status != cudaSuccess) Call::fail(cudaGetErrorString(status));
}

template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts), ...);
  return text.str();
}

}  // namespace lockstep::torch_detail

namespace at {

// Lockstep has already chosen the device, so there is nothing to name or to guard.
struct Device {
  static bool is_cuda() { return true; }
  bool operator==(Device /*other*/) const { return true; }
};
inline constexpr Device kCUDA;

namespace cuda {

struct CUDAGuard {
  template <class Any>
  explicit CUDAGuard(const Any& /*device*/) {}
};
using OptionalCUDAGuard = CUDAGuard;

struct CUDAStream {
  static cudaStream_t stream() { return lockstep::torch_detail::Context::current().call().stream(); }
  operator cudaStream_t() const { return stream(); }
};

inline CUDAStream getCurrentCUDAStream(int /*device*/ = -1) { return {}; }
inline cublasContext* getCurrentCUDABlasHandle() { return lockstep::torch_detail::Context::current().call().blas(); }

}  // namespace cuda
}  // namespace at

#endif
