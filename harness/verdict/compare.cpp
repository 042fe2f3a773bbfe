#include "harness/verdict/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "harness/verdict/budget.h"
#include "harness/verdict/position.h"
#include "reference/arrays/shapes.h"

namespace lockstep {
namespace {

constexpr double kMostWeak = 0.1;
// What is left of a value that is zero by its formula, relative to the numbers that it was computed from.
constexpr double kResidue = 0x1p-40;
// Such a value has no size of its own to hold its budget against, so the budget must be this small beside them.
constexpr double kZeroBudget = 0.25;
// Beside a few huge inputs, such as logits masked with -1e30, any ordinary value would be such a residue.
constexpr double kLargestScale = 0x1p16;

// The size of what outputs, or gradients, are computed from.
double source_scale(const Trial& trial, const std::vector<TensorSpec>& specs, Role source) {
  double scale = 0;
  for (const TensorSpec& spec : specs) {
    if (spec.role == source && !spec.integer)
      scale = std::max(scale, root_mean_square(trial.inputs.at(spec.name).values));
  }
  return std::min(scale, kLargestScale);
}

// Enough digits to show where the two differ.
std::string mismatch_text(double actual, double expected, double budget) {
  const double relative = std::abs(actual - expected) / std::max(std::abs(actual), std::abs(expected));
  const int digits = relative > 0 ? std::clamp(3 - static_cast<int>(std::floor(std::log10(relative))), 4, 17) : 4;
  const std::string text = fmt::format("is {:.{}g}, expected {:.{}g}", actual, digits, expected, digits);
  return budget > 0 ? fmt::format("{} ± {:.2g}", text, budget) : text;
}

void describe_failure(TensorVerdict& verdict, const std::vector<double>& actual) {
  const int64_t i = *verdict.first_bad;
  verdict.outcome = Outcome::fail;
  verdict.kind = verdict.spec.role == Role::gradient ? "gradient-mismatch" : "value-mismatch";
  verdict.first_bad_step = Timeline(verdict.spec).step(i);
  verdict.message =
      element_name(verdict.spec, i) + " " + mismatch_text(actual[i], verdict.expected[i], verdict.budget[i]);
  if (actual.size() == 1) return;
  verdict.message += fmt::format("; {} of {} elements {} wrong", verdict.bad_count, actual.size(),
                                 verdict.bad_count == 1 ? "is" : "are");
  if (verdict.first_bad_step) verdict.message += fmt::format(", first at step {}", *verdict.first_bad_step);
}

// Zero by its formula, and held to that closely enough beside `scale`.
bool is_firm_zero(double expected, double budget, double scale) {
  return std::abs(expected) <= kResidue * scale && (scale > 0 ? budget <= kZeroBudget * scale : std::isfinite(budget));
}

// Why agreement within the budget says too little, or "".
std::string reason_for_doubt(const TensorVerdict& verdict, int64_t unexplained_count, double scale) {
  const std::string& name = verdict.spec.name;
  if (unexplained_count > 0) return name + " holds NaN or infinity where the budget is too wide to call that a fault";
  bool all_zero = true, zeros_would_pass = true;
  for (size_t i = 0; i < verdict.expected.size() && (all_zero || zeros_would_pass); ++i) {
    all_zero = all_zero && is_firm_zero(verdict.expected[i], verdict.budget[i], scale);
    zeros_would_pass = zeros_would_pass && !is_mismatch(0, verdict.expected[i], verdict.budget[i]);
  }
  if (all_zero) return "";
  const double weak_share = static_cast<double>(verdict.weak_count) / static_cast<double>(verdict.expected.size());
  if (weak_share > kMostWeak) {
    const bool overflows =
        std::any_of(verdict.budget.begin(), verdict.budget.end(), [](double budget) { return std::isinf(budget); });
    return fmt::format("{} {:.0f}% of {}",
                       overflows ? "overflow or rounding could hide a fault in" : "rounding could hide a fault in",
                       100 * weak_share, name);
  }
  return zeros_would_pass ? name + " is so small for its type that zeros would pass" : "";
}

TensorVerdict compare(const TensorSpec& spec, Prediction prediction, const std::vector<double>& actual,
                      const FloatFormat& storage, double scale) {
  Budget budget = budget_of(spec, prediction, spec.integer ? kF64 : storage);
  TensorVerdict verdict{.spec = spec, .expected = std::move(prediction.values), .budget = std::move(budget.allowed)};
  const Timeline timeline(spec);
  const double own_scale = std::min(scale, root_mean_square(verdict.expected));
  std::pair<int64_t, double> first_bad_rank;
  int64_t unexplained_count = 0;
  for (int64_t i = 0; i < std::ssize(actual); ++i) {
    const double error = std::abs(actual[i] - verdict.expected[i]), allowed = verdict.budget[i];
    if (budget.weak[i] && !is_firm_zero(verdict.expected[i], allowed, own_scale)) ++verdict.weak_count;
    if (std::isfinite(error) && error > verdict.worst_ratio * allowed && allowed > 0)
      verdict.worst_ratio = error / allowed;
    if (!is_mismatch(actual[i], verdict.expected[i], allowed)) continue;
    if (budget.weak[i] && !std::isfinite(actual[i])) {
      ++unexplained_count;
      continue;
    }
    ++verdict.bad_count;
    const std::pair rank(timeline.turn(i), std::isnan(error) ? -HUGE_VAL : -error / allowed);
    if (!verdict.first_bad || rank < first_bad_rank) {
      verdict.first_bad = i;
      first_bad_rank = rank;
    }
  }
  if (verdict.first_bad) {
    describe_failure(verdict, actual);
  } else {
    verdict.message = reason_for_doubt(verdict, unexplained_count, scale);
    if (!verdict.message.empty()) verdict.outcome = Outcome::undecided;
  }
  return verdict;
}

}  // namespace

bool is_mismatch(double actual, double expected, double budget) {
  if (std::isinf(budget)) return false;
  if (std::isnan(expected)) return !std::isnan(actual);
  return actual != expected && !(std::abs(actual - expected) <= budget);
}

double root_mean_square(const std::vector<double>& values) {
  double squares = 0, count = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    squares += value * value;
    ++count;
  }
  return count > 0 ? std::sqrt(squares / count) : 0;
}

std::vector<TensorVerdict> compare_tensors(const Trial& trial, const Precision& precision) {
  const std::vector<TensorSpec> specs = all_tensors(trial.op, trial.options);
  Predictions predictions = predict(trial.op, trial.options, trial.inputs, trial.actual, precision);
  const double input_scale = source_scale(trial, specs, Role::input);
  const double upstream_scale = source_scale(trial, specs, Role::upstream);
  std::vector<TensorVerdict> verdicts;
  for (const TensorSpec& spec : specs) {
    const auto actual = trial.actual.find(spec.name);
    if ((spec.role != Role::output && spec.role != Role::gradient) || actual == trial.actual.end()) continue;
    require_shape(actual->second.shape, spec.shape(), spec.name);
    verdicts.push_back(compare(spec, std::move(predictions.at(spec.name)), actual->second.values, precision.storage,
                               spec.role == Role::gradient ? upstream_scale : input_scale));
  }
  return verdicts;
}

Outcome overall_outcome(const std::vector<TensorVerdict>& tensors) {
  Outcome outcome = tensors.empty() ? Outcome::undecided : Outcome::pass;
  for (const TensorVerdict& tensor : tensors) {
    if (tensor.outcome == Outcome::fail) return Outcome::fail;
    if (tensor.outcome == Outcome::undecided) outcome = Outcome::undecided;
  }
  return outcome;
}

}  // namespace lockstep
