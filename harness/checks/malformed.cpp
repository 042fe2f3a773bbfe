// The key `malformed`: bad input must meet the reaction that the backend declares, and never a wild access.

#include <fmt/core.h>

#include <algorithm>

#include "harness/checks/variations.h"
#include "harness/plugin/support.h"
#include "harness/verdict/position.h"
#include "reference/operator/evaluate.h"

namespace lockstep {
namespace {

struct Malformed {
  Problem problem;
  std::string circumstances;
  bool must_be_noticed = true;
};

Malformed emptied(Problem problem, const std::string& axis_name) {
  problem.options = problem.options.with(axis_name, "0");
  for (TensorSpec& spec : problem.specs) {
    for (Axis& axis : spec.axes) {
      if (axis.name == axis_name) axis.size = 0;
    }
    const auto input = problem.inputs.find(spec.name);
    if (input == problem.inputs.end()) continue;
    input->second.shape = spec.shape();
    input->second.values.resize(element_count(spec.shape()));
    if (spec.name == "lengths") std::fill(input->second.values.begin(), input->second.values.end(), 0);
  }
  return {std::move(problem), "with " + axis_name + "=0"};
}

// An index in padding, or after an end marker, is one that a kernel need never look at.
bool is_used(const Attempt& ordinary, const TensorSpec& spec, int64_t index) {
  const Problem& problem = *ordinary.problem;
  Tensors inputs = problem.inputs;
  inputs.insert(ordinary.results.tensors.begin(), ordinary.results.tensors.end());  // for drawn masks
  double& value = inputs.at(spec.name).values[index];
  if (value < 0 || value >= static_cast<double>(*spec.limit)) return false;
  const Tensors before = reference_outputs(*problem.op, problem.options, inputs);
  value = static_cast<double>((static_cast<int64_t>(value) + 1) % *spec.limit);
  const Tensors after = reference_outputs(*problem.op, problem.options, inputs);
  return std::any_of(after.begin(), after.end(),
                     [&](const auto& named) { return first_difference(named.first, named.second, before); });
}

// One element just past the range, far past it, and below it.
std::vector<Malformed> with_bad_index(const Attempt& ordinary, const std::string& name, uint64_t seed) {
  const Problem& problem = *ordinary.problem;
  const TensorSpec& spec = *problem.spec(name);
  const int64_t count = element_count(spec.shape());
  Draw draw(seed, "malformed");
  const int64_t index = draw.chance(0.5) ? count - 1 : draw.below(count);
  const bool used = is_used(ordinary, spec, index);

  std::vector<int64_t> values{*spec.limit, int64_t{1} << 30, -77777};
  // An assertion ends the process's use of the device, so only the first value may get its turn.
  std::rotate(values.begin(), values.begin() + draw.below(3), values.end());
  std::vector<Malformed> all;
  const auto add = [&](int64_t place, int64_t value, bool must_be_noticed) {
    if (is_named_by_an_option(*problem.op, problem.options, static_cast<double>(value))) return;
    all.push_back({problem,
                   fmt::format("with {} = {}, outside 0 to {}", element_name(spec, place), value, *spec.limit - 1),
                   must_be_noticed});
    all.back().problem.inputs.at(name).values[place] = static_cast<double>(value);
  };
  for (const int64_t value : values) add(index, value, used);
  // A guard that is off by one leaves its tensor only in the last row or the first. These look for that access alone.
  if (index != count - 1) add(count - 1, *spec.limit, false);
  add(0, -1, false);
  return all;
}

std::optional<Attempt> try_one(const Examiner& examiner, Malformed malformed, Reaction declared) {
  Attempt attempt{std::make_shared<const Problem>(std::move(malformed.problem))};
  Results& results = attempt.results = examiner.call(*attempt.problem, examiner.ordinary());
  // Without the virtual GPU's check, an assert or a trap shows only as its error code.
  const auto is_assertion = [&](const Finding& it) {
    return it.kind == "device-assert"_kind || (it.kind == "device-error"_kind && results.trapped);
  };
  const bool asserted = declared == Reaction::assertion && std::erase_if(results.findings, is_assertion) > 0;
  if (!results.has_error() && (asserted || results.ending == CallEnd::refused)) return std::nullopt;
  if (!attempt.is_sound()) return blame(std::move(attempt), "malformed-input"_kind, malformed.circumstances);
  if (declared == Reaction::survive || !malformed.must_be_noticed) return std::nullopt;
  attempt.lead_with(
      {.kind = "malformed-input"_kind,
       .message = fmt::format("{}, the call ended normally, and the backend declares that it {}",
                              malformed.circumstances, declared == Reaction::refuse ? "refuses" : "asserts")});
  return attempt;
}

}  // namespace

std::optional<Attempt> check_malformed(const Examiner& examiner, const Attempt& ordinary) {
  const std::string& value = examiner.subject.call.text("malformed");
  const std::string kind = malformed_kind(value);
  std::vector<Malformed> all = kind == "index" ? with_bad_index(ordinary, value, examiner.subject.seed)
                                               : std::vector{emptied(*ordinary.problem, kind == "empty" ? "N" : "T")};
  for (Malformed& malformed : all) {
    if (auto failed = try_one(examiner, std::move(malformed), examiner.bound.declaration.malformed.at(kind)))
      return failed;
    if (examiner.bound.device.spoiled()) break;
  }
  return std::nullopt;
}

}  // namespace lockstep
