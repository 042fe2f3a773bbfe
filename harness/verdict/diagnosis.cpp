#include "harness/verdict/diagnosis.h"

#include <fmt/core.h>

#include <cmath>
#include <tuple>

#include "harness/verdict/compare.h"
#include "harness/verdict/position.h"

namespace lockstep {
namespace {

// No declaration explains an error of this size beside the tensor's values, so none is tried.
constexpr double kGrossError = 0.25;

struct Relaxation {
  std::string declaration;  // as a plugin states it
  std::function<void(Precision&)> apply;
};

// What a kernel of that type might do without saying so, the mildest first.
std::vector<Relaxation> relaxations(DType dtype) {
  const std::string name(dtype_name(dtype));
  const FloatFormat own = float_format(dtype);
  if (dtype == DType::f64) {
    return {{"scalars: f32", [](Precision& p) { p.scalars = kF32; }},
            {"accumulator: f32", [](Precision& p) { p.accumulator = kF32; }},
            {"arithmetic: f32", [](Precision& p) { p.arithmetic = kF32; }}};
  }
  const Relaxation tanh{"tanh: approximate", [](Precision& p) { p.approximate_tanh = true; }};
  if (dtype == DType::f32) {
    return {{"sums: truncating", [](Precision& p) { p.truncating_sums = true; }},
            {"products: tf32", [](Precision& p) { p.product_inputs = kTf32; }},
            {"products: f16", [](Precision& p) { p.product_inputs = kF16; }},
            tanh,
            {"products: bf16", [](Precision& p) { p.product_inputs = kBf16; }}};
  }
  return {tanh,
          {"arithmetic: " + name, [own](Precision& p) { p.arithmetic = own; }},
          {"accumulator: " + name, [own](Precision& p) { p.accumulator = own; }}};
}

bool has_gross_error(const Trial& trial, const TensorVerdict& tensor) {
  if (tensor.outcome != Outcome::fail) return false;
  const std::vector<double>& actual = trial.actual.at(tensor.spec.name).values;
  const double gross = kGrossError * root_mean_square(tensor.expected);
  for (size_t i = 0; i < actual.size(); ++i) {
    const double allowed = std::max({tensor.budget[i], gross, kGrossError * std::abs(tensor.expected[i])});
    if (is_mismatch(actual[i], tensor.expected[i], allowed)) return true;
  }
  return false;
}

}  // namespace

std::string first_overflow_note(const Trial& trial, const std::vector<TensorVerdict>& tensors) {
  const TensorVerdict* first = nullptr;
  int64_t first_index = 0;
  std::tuple<bool, bool, int64_t> first_rank;  // forward before backward, and tensors with steps before their sums
  for (const TensorVerdict& tensor : tensors) {
    const std::vector<double>& actual = trial.actual.at(tensor.spec.name).values;
    const Timeline timeline(tensor.spec);
    for (int64_t i = 0; i < std::ssize(actual); ++i) {
      if (std::isfinite(actual[i]) || (!std::isfinite(tensor.expected[i]) && tensor.budget[i] == 0)) continue;
      const std::tuple rank(tensor.spec.role == Role::gradient, !timeline.step(i), timeline.turn(i));
      if (first != nullptr && !(rank < first_rank)) continue;
      first = &tensor;
      first_index = i;
      first_rank = rank;
    }
  }
  if (first == nullptr) return "";

  const TensorSpec& spec = first->spec;
  std::string place = element_name(spec, first_index);
  if (const auto step = Timeline(spec).step(first_index)) place += fmt::format(", at step {}", *step);
  if (spec.layer) place += fmt::format(" in layer {}", *spec.layer);
  const char* what = std::isnan(trial.actual.at(spec.name).values[first_index]) ? "NaN" : "overflow";
  const std::string_view type = dtype_name(trial.options.dtype());
  if (std::isinf(first->budget[first_index])) {
    return fmt::format("The first {} is {}. The reference leaves the range of {} there too, so it is the case's doing.",
                       what, place, type);
  }
  return fmt::format(
      "The first {} is {}. The reference stays within the range of {} there, at {:.4g}, so it is the kernel's doing.",
      what, place, type, first->expected[first_index]);
}

std::string lower_precision_note(const Trial& trial, const std::vector<TensorVerdict>& tensors) {
  for (const TensorVerdict& tensor : tensors) {
    if (has_gross_error(trial, tensor)) return "";
  }
  const auto explains = [&](const Precision& precision) {
    return precision != trial.precision && overall_outcome(compare_tensors(trial, precision)) != Outcome::fail;
  };
  const std::vector<Relaxation> candidates = relaxations(trial.options.dtype());
  Precision loosest = trial.precision;
  for (const Relaxation& candidate : candidates) candidate.apply(loosest);
  if (!explains(loosest)) return "";

  for (const Relaxation& candidate : candidates) {
    Precision precision = trial.precision;
    candidate.apply(precision);
    if (!explains(precision)) continue;
    return fmt::format(
        "The error is within budget for a backend that declares '{}'. Declare that only if the kernel does so: it "
        "hides small faults too.",
        candidate.declaration);
  }
  return "The error is within budget only for a backend that declares several kinds of lower precision at once.";
}

}  // namespace lockstep
