// The key `calls`: several calls on one object.

#include <fmt/core.h>

#include <algorithm>

#include "harness/verdict/position.h"
#include "harness/worker/checks/variations.h"

namespace lockstep {
namespace {

std::optional<Finding> broken_promise(const Declaration& declaration, const Attempt& ordinary, const Tensors& again) {
  if (declaration.determinism == Determinism::none) return std::nullopt;
  for (const TensorSpec& spec : ordinary.problem->specs) {
    const auto found = again.find(spec.name);
    if (found == again.end() || (spec.role == Role::gradient && declaration.determinism != Determinism::both)) continue;
    const std::optional<int64_t> index = first_difference(spec.name, found->second, ordinary.results.tensors);
    if (!index) continue;
    return Finding{
        .kind = "nondeterministic",
        .message = fmt::format("{} was {} and then {} for the same inputs, and the backend promises equal bits",
                               element_name(spec, *index), ordinary.results.tensors.at(spec.name).values[*index],
                               found->second.values[*index]),
        .tensor = spec.name};
  }
  return std::nullopt;
}

// The ordinary call once more: its values must be right, and where that is promised, the same.
std::optional<Attempt> check_again(const Examiner& examiner, const Attempt& ordinary, Results results, const char* kind,
                                   const std::string& circumstances) {
  Attempt attempt = examiner.judge_beside(ordinary, std::move(results));
  if (!attempt.is_sound()) return blame(std::move(attempt), kind, circumstances);
  std::optional<Finding> finding = broken_promise(examiner.rig.declaration, ordinary, attempt.results.tensors);
  if (!finding) return std::nullopt;
  attempt.lead_with(std::move(*finding));
  return attempt;
}

std::optional<Attempt> check_repeat(const Examiner& examiner, const Attempt& ordinary, bool backward_only) {
  const Problem& problem = *ordinary.problem;
  Instance instance(examiner.rig, examiner.ordinary());
  if (auto failed = check_again(examiner, ordinary, instance.call(problem), "repeat-mismatch", "on a second object")) {
    return failed;
  }
  if (backward_only) {
    return check_again(examiner, ordinary, instance.backward_again(problem), "second-backward",
                       "in a second backward pass");
  }
  return check_again(examiner, ordinary, instance.call(problem), "repeat-mismatch",
                     "in a second call on the same object");
}

// What a layer meets changing from call to call: T, or else N, or else its first size.
std::string changing_size(const Case& subject) {
  for (const char* name : {"T", "N"}) {
    if (subject.options.has(name)) return name;
  }
  return subject.op->options.front().name;
}

// Up from a smaller size to the case's, on to a larger one, and back down.
std::optional<Attempt> check_resize(const Examiner& examiner, const Attempt& ordinary) {
  const std::string key = changing_size(examiner.subject);
  const int64_t own = examiner.subject.options.integer(key);
  Instance instance(examiner.rig, examiner.ordinary());
  int64_t previous = own;
  for (const int64_t size : {own / 2, own, own + 1 + own / 8, own}) {
    const std::optional<Options> options = examiner.options_with({{key, std::to_string(size)}});
    if (!options) continue;
    const SharedProblem problem = size == own ? ordinary.problem : examiner.pose(*options);
    Results results = instance.call(*problem);
    if (size != own && results.ending == CallEnd::unsupported) continue;
    Attempt attempt =
        size == own ? examiner.judge_beside(ordinary, std::move(results)) : examiner.judge(problem, std::move(results));
    const std::string circumstances = fmt::format("in a call with {0}={1} after one with {0}={2}", key, size, previous);
    if (auto failed = blame(std::move(attempt), "stale-state", circumstances)) return failed;
    previous = size;
  }
  return std::nullopt;
}

// A cache stops growing, and what other processes take on a card comes and goes: a leak grows at every reading.
std::optional<Finding> steady_growth(const std::vector<Usage>& readings, int calls_between) {
  for (const auto& [unit, first] : readings.front().amounts) {
    int64_t least = INT64_MAX;
    for (size_t i = 1; i < readings.size(); ++i) {
      least = std::min(least, readings[i].amounts.at(unit) - readings[i - 1].amounts.at(unit));
    }
    if (least <= readings.front().noise) continue;
    return Finding{.kind = "memory-growth",
                   .message = fmt::format("the backend keeps allocating: at least {} more {} with every {} calls",
                                          least, unit, calls_between)};
  }
  return std::nullopt;
}

// Half of the calls are on one object, and half each on a new one.
std::optional<Attempt> check_many(const Examiner& examiner, const Attempt& ordinary) {
  constexpr size_t kReadings = 5;
  Device& device = examiner.rig.device;
  const Problem& problem = *ordinary.problem;
  const int rounds = device.usage().calls_per_reading;
  const auto went_wrong = [](const Results& results) {
    return results.ending != CallEnd::finished || results.has_error();
  };

  Instance lasting(examiner.rig, examiner.ordinary());
  Results last;
  std::vector<Usage> readings;
  readings.reserve(kReadings);
  while (readings.size() < kReadings && !went_wrong(last)) {
    for (int round = 0; round < rounds && !went_wrong(last); ++round) {
      last = Instance(examiner.rig, examiner.ordinary()).call(problem);
      if (!went_wrong(last)) last = lasting.call(problem);
    }
    if (!went_wrong(last)) readings.push_back(device.usage());
  }
  if (auto failed = check_again(examiner, ordinary, std::move(last), "repeat-mismatch", "after many calls"))
    return failed;
  std::optional<Finding> growth = steady_growth(readings, 2 * rounds);
  if (!growth) return std::nullopt;
  Attempt attempt = ordinary;
  attempt.lead_with(std::move(*growth));
  return attempt;
}

}  // namespace

std::optional<Attempt> check_sequence(const Examiner& examiner, const Attempt& ordinary) {
  const std::string& calls = examiner.subject.call.text("calls");
  if (calls == "resize") return check_resize(examiner, ordinary);
  if (calls == "many") return check_many(examiner, ordinary);
  return check_repeat(examiner, ordinary, calls == "second-backward");
}

}  // namespace lockstep
