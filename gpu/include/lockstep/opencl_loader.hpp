// OpenCL 1.2 through the machine's ICD loader, which is opened at the first use. A library that calls OpenCL this way
// loads on a machine that has none.
#ifndef LOCKSTEP_OPENCL_LOADER_HPP
#define LOCKSTEP_OPENCL_LOADER_HPP

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifndef CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#endif

#include <CL/cl.h>
#include <dlfcn.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace lockstep::opencl {

struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A preloaded implementation, such as Oclgrind's, comes before the loader, as it would for a linked program.
inline void* find_function(const char* name) {
  if (void* function = dlsym(RTLD_DEFAULT, name)) return function;
  if (dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL) == nullptr) {
    throw Failure(std::string("the OpenCL loader cannot be opened (") + dlerror() + ")");
  }
  if (void* function = dlsym(RTLD_DEFAULT, name)) return function;
  throw Failure(std::string("the OpenCL loader lacks ") + name);
}

// LOCKSTEP_CL(clFinish)(queue) calls clFinish. Throws Failure if there is no loader.
#define LOCKSTEP_CL(NAME)                                                                                       \
  ([] {                                                                                                         \
    static const auto function = reinterpret_cast<decltype(&::NAME)>(::lockstep::opencl::find_function(#NAME)); \
    return function;                                                                                            \
  }())

inline std::string status_name(cl_int status) {
#define LOCKSTEP_CL_STATUS(NAME) \
  case NAME:                     \
    return #NAME
  switch (status) {
    LOCKSTEP_CL_STATUS(CL_DEVICE_NOT_AVAILABLE);
    LOCKSTEP_CL_STATUS(CL_COMPILER_NOT_AVAILABLE);
    LOCKSTEP_CL_STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    LOCKSTEP_CL_STATUS(CL_OUT_OF_RESOURCES);
    LOCKSTEP_CL_STATUS(CL_OUT_OF_HOST_MEMORY);
    LOCKSTEP_CL_STATUS(CL_BUILD_PROGRAM_FAILURE);
    LOCKSTEP_CL_STATUS(CL_MISALIGNED_SUB_BUFFER_OFFSET);
    LOCKSTEP_CL_STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    LOCKSTEP_CL_STATUS(CL_INVALID_VALUE);
    LOCKSTEP_CL_STATUS(CL_INVALID_CONTEXT);
    LOCKSTEP_CL_STATUS(CL_INVALID_COMMAND_QUEUE);
    LOCKSTEP_CL_STATUS(CL_INVALID_MEM_OBJECT);
    LOCKSTEP_CL_STATUS(CL_INVALID_BUILD_OPTIONS);
    LOCKSTEP_CL_STATUS(CL_INVALID_KERNEL_NAME);
    LOCKSTEP_CL_STATUS(CL_INVALID_ARG_INDEX);
    LOCKSTEP_CL_STATUS(CL_INVALID_ARG_VALUE);
    LOCKSTEP_CL_STATUS(CL_INVALID_ARG_SIZE);
    LOCKSTEP_CL_STATUS(CL_INVALID_KERNEL_ARGS);
    LOCKSTEP_CL_STATUS(CL_INVALID_WORK_GROUP_SIZE);
    LOCKSTEP_CL_STATUS(CL_INVALID_WORK_ITEM_SIZE);
    LOCKSTEP_CL_STATUS(CL_INVALID_BUFFER_SIZE);
    LOCKSTEP_CL_STATUS(CL_INVALID_GLOBAL_WORK_SIZE);
    default:
      return "OpenCL status " + std::to_string(status);
  }
#undef LOCKSTEP_CL_STATUS
}

inline void check(cl_int status, const std::string& doing) {
  if (status != CL_SUCCESS) throw Failure("OpenCL could not " + doing + ": " + status_name(status));
}

// One answer of a clGet…Info function, as in info<cl_ulong>(LOCKSTEP_CL(clGetDeviceInfo), device, CL_DEVICE_…).
template <class Value, class Query, class... Keys>
Value info(Query query, Keys... keys) {
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    size_t size = 0;
    check(query(keys..., 0, nullptr, &size), "answer a query");
    value.resize(size);
    check(query(keys..., size, value.data(), nullptr), "answer a query");
    value.erase(value.find_last_not_of(std::string(" \n\0", 3)) + 1);
  } else {
    check(query(keys..., sizeof value, &value, nullptr), "answer a query");
  }
  return value;
}

template <class Value>
Value device_info(cl_device_id device, cl_device_info key) {
  return info<Value>(LOCKSTEP_CL(clGetDeviceInfo), device, key);
}

inline bool has_f64(cl_device_id device) {
  return device_info<std::string>(device, CL_DEVICE_EXTENSIONS).find("cl_khr_fp64") != std::string::npos;
}

struct Release {
  void operator()(cl_context it) const { LOCKSTEP_CL(clReleaseContext)(it); }
  void operator()(cl_command_queue it) const { LOCKSTEP_CL(clReleaseCommandQueue)(it); }
  void operator()(cl_mem it) const { LOCKSTEP_CL(clReleaseMemObject)(it); }
  void operator()(cl_program it) const { LOCKSTEP_CL(clReleaseProgram)(it); }
  void operator()(cl_kernel it) const { LOCKSTEP_CL(clReleaseKernel)(it); }
  void operator()(cl_event it) const { LOCKSTEP_CL(clReleaseEvent)(it); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

}  // namespace lockstep::opencl

#endif
