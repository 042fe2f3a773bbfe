#pragma once

// Between the reference's conventions and those that a backend declares.

#include <string>
#include <vector>

#include "harness/plugin/declaration.h"
#include "harness/plugin/problem.h"

namespace lockstep {

// A tensor as the backend knows it, but with its axes still in the reference's order.
struct Operand {
  std::string name;
  std::vector<Axis> axes;
  DType dtype = DType::f32;
  std::vector<double> values;  // of the leading elements: all of an input, none of most outputs
  bool written = false;
};

// Gives its tensors the types that the backend declares, and rounds the inputs to them.
void fit_types(const Declaration& declaration, Problem& problem);
// Does that, and all else that lets the backend pose it exactly. An input that it omits becomes zero, for example.
void fit_inputs(const Declaration& declaration, Problem& problem);

// What a pass adds: forward the inputs and outputs, backward the upstream gradients and the gradients.
std::vector<Operand> operands(const Declaration& declaration, const Problem& problem, Direction direction);

// The backend's axis i is the operand's axis `order[i]`.
std::vector<size_t> axis_order(const AxisLayout& layout, const std::string& name, const std::vector<Axis>& axes);

// The values of a tensor of the reference, in the order in which the backend's forward pass holds them.
std::vector<double> in_memory_order(const Declaration& declaration, const Problem& problem, const TensorSpec& spec,
                                    Tensor tensor);

// The outputs and gradients that the written operands stand for.
Tensors to_reference(const Declaration& declaration, const Problem& problem, Tensors written);

// What the backend calls the operand that holds this tensor.
std::string backend_name(const Declaration& declaration, const std::string& tensor);
bool is_handed_over(const Declaration& declaration, const Options& options, const std::string& tensor);

}  // namespace lockstep
