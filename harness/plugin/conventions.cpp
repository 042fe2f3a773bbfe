#include "harness/plugin/conventions.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "harness/plugin/sequences.h"
#include "reference/operator/declared.h"
#include "support/error.h"

namespace lockstep {
namespace {

constexpr std::string_view kDropConnectMask = "dropconnect_mask";

bool is_backward(const TensorSpec& spec) { return spec.role == Role::upstream || spec.role == Role::gradient; }

// A tensor that is omitted takes its gradient with it.
bool is_omitted(const Declaration& declaration, const TensorSpec& spec) {
  if (declaration.omits.has(spec.name)) return true;
  return is_backward(spec) && (!declaration.has_backward || declaration.omits.has(spec.name.substr(1)));
}

bool is_applied_by_caller(const Declaration& declaration, const TensorSpec& spec) {
  return declaration.caller_applies_dropconnect && spec.name.starts_with(kDropConnectMask);
}

// R_l1 and dR_l1 are multiplied by dropconnect_mask_l1, and so on.
void apply_dropconnect(const Problem& problem, const TensorSpec& spec, Tensor& tensor) {
  const std::string name = is_backward(spec) ? spec.name.substr(1) : spec.name;
  if (!name.starts_with('R')) return;
  const TensorSpec* mask = problem.spec(std::string(kDropConnectMask) + name.substr(1));
  if (mask == nullptr) return;
  const std::vector<double>& kept = problem.inputs.at(mask->name).values;
  for (size_t i = 0; i < kept.size(); ++i) {
    tensor.values[i] = round_to(tensor.dtype, tensor.values[i] * kept[i] / (1 - *mask->drop_rate));
  }
}

void reorder_gates(const TensorSpec& spec, const std::vector<std::string>& from, const std::vector<std::string>& to,
                   Tensor& tensor) {
  if (from.empty() || to.empty() || from == to) return;
  for (size_t axis = 0; axis < spec.axes.size(); ++axis) {
    if (!spec.axes[axis].gated) continue;
    const int64_t width = spec.axes[axis].size / static_cast<int64_t>(from.size());
    std::vector<int64_t> sources;
    for (const std::string& gate : to) {
      const int64_t block = std::find(from.begin(), from.end(), gate) - from.begin();
      for (int64_t i = 0; i < width; ++i) sources.push_back(block * width + i);
    }
    tensor = take_slices(tensor, axis, sources);
  }
}

void invert_mask(const Declaration& declaration, const TensorSpec& spec, Tensor& tensor) {
  if (!declaration.masks_drop || !spec.drop_rate) return;
  for (double& value : tensor.values) value = 1 - value;
}

Operand operand_of(const Declaration& declaration, const Problem& problem, const TensorSpec& spec) {
  const DType dtype = with_declared_type(spec, declaration.precision).dtype(problem.options.dtype());
  Operand operand{spec.name, spec.axes, dtype, {}, spec.written_by_backend()};
  if (problem.inputs.empty()) return operand;  // in a survey
  if (operand.written) {
    if (declaration.accumulates.has(spec.name)) operand.values.resize(element_count(spec.shape()));
    return operand;
  }
  Tensor tensor = problem.inputs.at(spec.name);
  if (declaration.caller_applies_dropconnect) apply_dropconnect(problem, spec, tensor);
  invert_mask(declaration, spec, tensor);
  reorder_gates(spec, problem.op->gates, declaration.gates, tensor);
  operand.values = std::move(tensor.values);
  return operand;
}

// The named axes keep the places that they have between them, and take those in the order of the names.
void order_by_names(const std::vector<std::string>& names, const std::vector<Axis>& axes, std::vector<size_t>& order) {
  const auto rank = [&](size_t axis) { return std::ranges::find(names, axes[axis].name) - names.begin(); };
  const auto is_named = [&](size_t axis) { return rank(axis) < std::ssize(names); };
  std::vector<size_t> named;
  std::ranges::copy_if(order, std::back_inserter(named), is_named);
  std::ranges::stable_sort(named, {}, rank);
  auto next = named.begin();
  for (size_t& axis : order) {
    if (is_named(axis)) axis = *next++;
  }
}

}  // namespace

std::string backend_name(const Declaration& declaration, const std::string& tensor) {
  for (const History& history : declaration.histories) {
    if (tensor == history.initial || tensor == history.steps || tensor == history.final) return history.name;
    if (tensor == "d" + history.steps || tensor == "d" + history.final) return "d" + history.name;
  }
  return tensor;
}

bool is_handed_over(const Declaration& declaration, const Options& options, const std::string& tensor) {
  const std::vector<TensorSpec> specs = all_tensors(*declaration.op, options);
  return std::any_of(specs.begin(), specs.end(), [&](const TensorSpec& spec) {
    return spec.name == tensor && !is_omitted(declaration, spec) && !is_applied_by_caller(declaration, spec);
  });
}

void fit_types(const Declaration& declaration, Problem& problem) {
  for (TensorSpec& spec : problem.specs) {
    spec = with_declared_type(std::move(spec), declaration.precision);
    const auto input = problem.inputs.find(spec.name);
    const DType dtype = spec.dtype(problem.options.dtype());
    if (input == problem.inputs.end() || input->second.dtype == dtype) continue;
    input->second.dtype = dtype;
    for (double& value : input->second.values) value = round_to(dtype, value);
  }
}

void fit_inputs(const Declaration& declaration, Problem& problem) {
  fit_types(declaration, problem);
  for (const TensorSpec& spec : problem.specs) {
    if (spec.written_by_backend()) continue;
    Tensor& tensor = problem.inputs.at(spec.name);
    if (is_omitted(declaration, spec)) std::fill(tensor.values.begin(), tensor.values.end(), 0);
    if (declaration.computes_padding) zero_padding(problem, spec, tensor);
  }
  for (const History& history : declaration.histories) merge_final_gradient(history, problem);
}

std::vector<Operand> operands(const Declaration& declaration, const Problem& problem, Direction direction) {
  std::vector<Operand> result;
  for (const TensorSpec& spec : problem.specs) {
    if (is_backward(spec) != (direction == Direction::backward)) continue;
    if (is_omitted(declaration, spec) || is_applied_by_caller(declaration, spec)) continue;
    if (backend_name(declaration, spec.name) == spec.name) result.push_back(operand_of(declaration, problem, spec));
  }
  for (const History& history : declaration.histories) {
    if (auto operand = history_operand(history, problem, direction)) result.push_back(std::move(*operand));
  }
  return result;
}

std::vector<size_t> axis_order(const AxisLayout& layout, const std::string& name, const std::vector<Axis>& axes) {
  if (const auto given = layout.axes.find(name); given != layout.axes.end()) {
    if (given->second.size() == axes.size()) return given->second;
    throw could_not_check(fmt::format("{} has {} axes, and the backend's 'axes' declaration orders {}.", name,
                                      axes.size(), given->second.size()));
  }
  std::vector<size_t> order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  if (layout.batch_major && axes.size() >= 2 && axes[0].name == "T" && axes[1].name == "N")
    std::swap(order[0], order[1]);
  for (const auto& [pattern, names] : layout.named_axes) {
    const bool is_its_gradient = name.starts_with('d') && name_fits(pattern, name.substr(1));
    if (name_fits(pattern, name) || is_its_gradient) order_by_names(names, axes, order);
  }
  if (layout.transposed.has(name) && !order.empty()) std::rotate(order.begin(), order.end() - 1, order.end());
  return order;
}

std::vector<double> in_memory_order(const Declaration& declaration, const Problem& problem, const TensorSpec& spec,
                                    Tensor tensor) {
  reorder_gates(spec, problem.op->gates, declaration.gates, tensor);
  std::vector<int64_t> sources{0};
  for (const size_t axis : axis_order(declaration.layout(Direction::forward), spec.name, spec.axes)) {
    const Slices slices(tensor.shape, axis);
    std::vector<int64_t> finer;
    for (const int64_t first : sources) {
      for (int64_t slice = 0; slice < slices.size; ++slice) finer.push_back(first + slices.index(0, slice));
    }
    sources = std::move(finer);
  }
  std::vector<double> values(sources.size());
  std::ranges::transform(sources, values.begin(), [&](int64_t source) { return tensor.values[source]; });
  return values;
}

Tensors to_reference(const Declaration& declaration, const Problem& problem, Tensors written) {
  for (const History& history : declaration.histories) split_history(history, problem, written);
  for (auto& [name, tensor] : written) {
    const TensorSpec& spec = *problem.spec(name);
    reorder_gates(spec, declaration.gates, problem.op->gates, tensor);
    invert_mask(declaration, spec, tensor);
    if (declaration.caller_applies_dropconnect) apply_dropconnect(problem, spec, tensor);
    if (declaration.computes_padding && spec.role == Role::output) zero_padding(problem, spec, tensor);
  }
  return written;
}

}  // namespace lockstep
