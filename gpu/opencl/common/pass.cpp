#include "gpu/opencl/common/pass.h"

#include <algorithm>
#include <lockstep/opencl.hpp>

namespace lockstep::opencl {

extern const char* const kKernelSource;

namespace {

constexpr int64_t kGroupSize = 64;
// Fewer than 65,535 work-items: past that, PoCL compiles a kernel a second time.
constexpr int64_t kMostGroups = 1023;

std::string build_options(cl_device_id device, const std::string& type) {
  if (type == "f64" && !has_f64(device)) Call::unsupported("this OpenCL device has no f64 (cl_khr_fp64)");
  const auto abilities = device_info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  return "-cl-std=CL1.2 -DGROUP_SIZE=" + std::to_string(kGroupSize) + " -DTYPE_" + type +
         ((abilities & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0 ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

Program& program_for(const Call& call) {
  static std::map<std::string, Program> by_type;
  const std::string type(call.text("dtype"));
  if (const auto found = by_type.find(type); found != by_type.end()) return found->second;
  return by_type.try_emplace(type, kKernelSource, build_options(device_of(call), type)).first->second;
}

size_t stored_bytes_of(const Call& call) { return call.is("dtype", "f64") ? 8 : call.is("dtype", "f32") ? 4 : 2; }

struct ArgumentList {
  bool in_f64;
  std::vector<Argument> all;

  void operator()(cl_mem buffer) { all.emplace_back(buffer); }
  void operator()(int64_t number) { all.emplace_back(cl_long{number}); }
  void operator()(double number) { all.push_back(in_f64 ? Argument(number) : Argument(static_cast<float>(number))); }
  void operator()(const Memory& memory) { all.insert(all.end(), {memory.buffer, cl_long{memory.start}}); }
  void operator()(const Grid& grid) {
    (*this)(grid.memory);
    for (const int64_t stride : grid.strides) (*this)(stride);
  }
};

}  // namespace

Pass::Pass(const Call& call, bool backward)
    : call_(call), backward_(backward), stored_bytes_(stored_bytes_of(call)), program_(program_for(call)) {}

Grid Pass::tensor(const std::string& name) const {
  if (!call_.has(name)) return {};
  const DLTensor& found = call_.tensor(name);
  const auto start = static_cast<int64_t>(8 * found.byte_offset / found.dtype.bits);
  Grid grid{.memory = {buffer(call_, name), start}, .shape = {1, 1, 1}};
  for (int axis = 0; axis < found.ndim; ++axis) {
    const int place = std::max(0, axis + 3 - found.ndim);
    grid.shape.at(place) *= found.shape[axis];
    grid.strides.at(place) = found.strides[axis];
  }
  return grid;
}

Grid Pass::scratch(const std::string& name, Extent shape) const {
  return Grid::dense({opencl::scratch(call_, name, Grid{.shape = shape}.count() * stored_bytes_)}, shape);
}

Grid Pass::saved(const std::string& name, Extent shape) const {
  return Grid::dense({opencl::saved(call_, name, Grid{.shape = shape}.count() * stored_bytes_)}, shape);
}

cl_mem Pass::scratch_reals(const std::string& name, int64_t count) const {
  return opencl::scratch(call_, name, count * real_bytes());
}

cl_mem Pass::saved_reals(const std::string& name, int64_t count) const {
  return opencl::saved(call_, name, count * real_bytes());
}

cl_mem Pass::zeroed_ints(const std::string& name, int64_t count) const {
  const cl_int zero = 0;
  const size_t bytes = count * sizeof zero;
  cl_mem ints = opencl::scratch(call_, name, bytes);
  if (count == 0) return ints;
  check(LOCKSTEP_CL(clEnqueueFillBuffer)(queue_of(call_), ints, &zero, sizeof zero, 0, bytes, 0, nullptr, nullptr),
        "clear " + name);
  return ints;
}

cl_mem Pass::saved_ints(const std::string& name, int64_t count) const {
  return opencl::saved(call_, name, count * sizeof(cl_int));
}

void Pass::launch_elements(const char* kernel, int64_t count, Parameters parameters) const {
  launch(kernel, (count + kGroupSize - 1) / kGroupSize, count, parameters);
}

void Pass::launch_rows(const char* kernel, int64_t count, Parameters parameters) const {
  launch(kernel, count, count, parameters);
}

void Pass::launch(const char* kernel, int64_t groups, int64_t count, Parameters parameters) const {
  ArgumentList arguments{.in_f64 = real_bytes() == 8};
  arguments(count);
  for (const Parameter& parameter : parameters) std::visit(arguments, parameter);
  program_.launch(call_, kernel, std::min(groups, kMostGroups), kGroupSize, arguments.all);
}

}  // namespace lockstep::opencl
