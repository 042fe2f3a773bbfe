#pragma once

#include <initializer_list>
#include <lockstep/plugin.hpp>
#include <string>
#include <variant>

#include "gpu/opencl/common/grid.h"

namespace lockstep::opencl {

class Program;

// A kernel takes an int64_t or a bool as `long`, a double as `real`, and a bare buffer as one pointer.
using Parameter = std::variant<Memory, Grid, _cl_mem*, int64_t, double>;
using Parameters = std::initializer_list<Parameter>;

// A call, with the kernels built for its type. That is all that a type changes, so the host code has no templates.
class Pass {
 public:
  Pass(const Call& call, bool backward);

  const Call& call() const { return call_; }
  bool is_backward() const { return backward_; }

  int64_t integer(const std::string& key) const { return call_.integer(key); }
  // A key that the operator lacks is 0, and equals nothing.
  double real(const std::string& key) const { return call_.has_option(key) ? call_.real(key) : 0; }
  bool is(const std::string& key, std::string_view value) const {
    return call_.has_option(key) && call_.is(key, value);
  }

  // Empty if the case has no such tensor. Axes before the last three are merged, and missing ones have stride 0.
  Grid tensor(const std::string& name) const;
  Memory memory(const std::string& name) const { return tensor(name).memory; }

  // Dense, and of the case's type.
  Grid scratch(const std::string& name, Extent shape) const;
  Grid saved(const std::string& name, Extent shape) const;
  // Scratch in backward, and empty in forward.
  Grid gradient(const std::string& name, Extent shape) const { return backward_ ? scratch("d" + name, shape) : Grid{}; }

  // Bare buffers.
  _cl_mem* scratch_reals(const std::string& name, int64_t count) const;
  _cl_mem* saved_reals(const std::string& name, int64_t count) const;
  _cl_mem* zeroed_ints(const std::string& name, int64_t count) const;
  _cl_mem* saved_ints(const std::string& name, int64_t count) const;

  // A work-item for each element, or a work-group for each row. The count becomes the kernel's first parameter.
  void launch_elements(const char* kernel, int64_t count, Parameters parameters) const;
  void launch_rows(const char* kernel, int64_t count, Parameters parameters) const;

 private:
  void launch(const char* kernel, int64_t groups, int64_t count, Parameters parameters) const;
  size_t real_bytes() const { return stored_bytes_ == 8 ? 8 : 4; }

  const Call& call_;
  bool backward_;
  size_t stored_bytes_;
  Program& program_;
};

// Makes an adapter of a class that is constructed from a Pass, and has `forward()` and `backward()`.
template <class Operator>
struct Adapt {
  template <class>
  struct InType {
    void forward(Call& call) { Operator{Pass(call, false)}.forward(); }
    void backward(Call& call) { Operator{Pass(call, true)}.backward(); }
  };
};

template <class Operator>
bool add_in_all_types(const std::string& name, const std::string& declarations) {
  return add_operator<Adapt<Operator>::template InType, float, double, __half, __nv_bfloat16>(
      name, "device: opencl; offset: all; " + declarations);
}

}  // namespace lockstep::opencl
