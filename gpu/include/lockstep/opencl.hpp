// For a plugin that declares `device: opencl`. docs/opencl.md is the manual.
//
//   void forward(lockstep::Call& call) {
//     static lockstep::opencl::Program program(kSource);
//     program.launch(call, "relu", groups, 64, {buffer(call, "x"), buffer(call, "y"), cl_long{call.count("x")}});
//   }
#ifndef LOCKSTEP_OPENCL_HPP
#define LOCKSTEP_OPENCL_HPP

#include <array>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "opencl_loader.hpp"
#include "plugin.hpp"

namespace lockstep::opencl {

// In order, and Lockstep's own.
inline cl_command_queue queue_of(const Call& call) {
  if (call.stream() == nullptr) Call::fail("there is no OpenCL queue. Declare 'device: opencl'");
  return reinterpret_cast<cl_command_queue>(call.stream());
}

inline cl_context context_of(const Call& call) {
  return info<cl_context>(LOCKSTEP_CL(clGetCommandQueueInfo), queue_of(call), CL_QUEUE_CONTEXT);
}

inline cl_device_id device_of(const Call& call) {
  return info<cl_device_id>(LOCKSTEP_CL(clGetCommandQueueInfo), queue_of(call), CL_QUEUE_DEVICE);
}

// A tensor starts where its buffer does, unless the plugin declares `offset`: then at its DLTensor's `byte_offset`.
inline cl_mem buffer(const Call& call, const std::string& name) { return static_cast<cl_mem>(call.tensor(name).data); }
inline cl_mem optional_buffer(const Call& call, const std::string& name) {
  return call.has(name) ? buffer(call, name) : nullptr;
}
inline cl_mem scratch(const Call& call, const std::string& name, size_t bytes) {
  return reinterpret_cast<cl_mem>(call.scratch<char>(name, bytes));
}
inline cl_mem saved(const Call& call, const std::string& name, size_t bytes) {
  return reinterpret_cast<cl_mem>(call.saved<char>(name, bytes));
}

// A buffer or a number, of exactly the type that the kernel takes.
class Argument {
 public:
  template <class Value, class = std::enable_if_t<std::is_arithmetic_v<Value> || std::is_same_v<Value, cl_mem>>>
  Argument(Value value) : size_(sizeof value) {
    static_assert(sizeof value <= sizeof bytes_);
    std::memcpy(bytes_.data(), &value, sizeof value);
  }

  cl_int set(cl_kernel kernel, cl_uint index) const {
    return LOCKSTEP_CL(clSetKernelArg)(kernel, index, size_, bytes_.data());
  }

 private:
  alignas(8) std::array<char, 8> bytes_{};
  size_t size_;
};

// OpenCL C source, built at its first launch. A worker has one device, so keep it in a static variable.
class Program {
 public:
  explicit Program(std::string source, std::string options = "")
      : source_(std::move(source)), options_(std::move(options)) {}

  // Fails the case, with the compiler's log, if the source does not build.
  cl_kernel kernel(const Call& call, const std::string& name) {
    if (!program_) build(call);
    if (!build_error_.empty()) Call::fail(build_error_);
    Owned<cl_kernel>& kernel = kernels_[name];
    if (!kernel) {
      cl_int status = CL_SUCCESS;
      kernel.reset(LOCKSTEP_CL(clCreateKernel)(program_.get(), name.c_str(), &status));
      check(status, "find the kernel " + name);
    }
    return kernel.get();
  }

  // One-dimensional, on the call's queue. With no groups it does nothing.
  void launch(const Call& call, const std::string& name, size_t groups, size_t group_size,
              const std::vector<Argument>& arguments) {
    if (groups == 0) return;
    cl_kernel launched = kernel(call, name);
    for (cl_uint i = 0; i < arguments.size(); ++i) {
      const cl_int status = arguments[i].set(launched, i);
      if (status != CL_SUCCESS) check(status, "set argument " + std::to_string(i) + " of " + name);
    }
    const size_t items = groups * group_size;
    check(LOCKSTEP_CL(clEnqueueNDRangeKernel)(queue_of(call), launched, 1, nullptr, &items, &group_size, 0, nullptr,
                                              nullptr),
          "launch " + name);
  }

 private:
  void build(const Call& call) {
    cl_device_id device = device_of(call);
    const char* text = source_.c_str();
    cl_int status = CL_SUCCESS;
    program_.reset(LOCKSTEP_CL(clCreateProgramWithSource)(context_of(call), 1, &text, nullptr, &status));
    check(status, "make a program");
    status = LOCKSTEP_CL(clBuildProgram)(program_.get(), 1, &device, options_.c_str(), nullptr, nullptr);
    if (status == CL_SUCCESS) return;
    build_error_ = "the OpenCL program does not build (" + status_name(status) + "). The compiler's log:\n";
    build_error_ += info<std::string>(LOCKSTEP_CL(clGetProgramBuildInfo), program_.get(), device, CL_PROGRAM_BUILD_LOG);
  }

  std::string source_, options_, build_error_;
  Owned<cl_program> program_;
  std::map<std::string, Owned<cl_kernel>> kernels_;
};

}  // namespace lockstep::opencl

#endif
