#include "harness/checks/masks.h"

#include <fmt/core.h>

#include <algorithm>

#include "cases/moves.h"
#include "harness/checks/mask_generator.h"
#include "harness/checks/mask_statistics.h"
#include "reference/operator/evaluate.h"

namespace lockstep {
namespace {

bool draws_masks(const Problem& problem) { return problem.inputs.contains("mask_seed"); }

SharedProblem with_options(const Problem& problem, const Options& options) {
  return std::make_shared<const Problem>(
      Problem{problem.op, options, all_tensors(*problem.op, options), problem.inputs});
}

// The rate changes nothing in the reference, and yet the backend is right only without it.
bool acts_only_in_backend(const Examiner& examiner, const Problem& problem, const std::string& rate) {
  const std::optional<Options> without = examiner.options_with({{rate, "0"}});
  if (!without) return false;
  const Tensors expected = reference_outputs(*problem.op, problem.options, problem.inputs);
  for (const auto& [name, tensor] : reference_outputs(*problem.op, *without, problem.inputs)) {
    if (first_difference(name, tensor, expected)) return false;
  }
  return examiner.attempt(with_options(problem, *without), examiner.ordinary()).is_sound();
}

void explain_by_dropout_in_eval(const Examiner& examiner, Attempt& attempt) {
  const Problem& problem = *attempt.problem;
  for (const Option& option : problem.op->options) {
    if (!is_rate(option) || problem.options.real(option.name) == 0) continue;
    if (!acts_only_in_backend(examiner, problem, option.name)) continue;
    return attempt.lead_with({.kind = "dropout-in-eval"_kind,
                              .message = fmt::format("{}={} should change nothing in eval, but with it {}", option.name,
                                                     problem.options.text(option.name), attempt.complaint()),
                              .tensor = attempt.first_wrong()->spec.name});
  }
}

void explain_by_backward_masks(const Examiner& examiner, Attempt& attempt) {
  const std::optional<Options> given = examiner.options_with({{"masks", "given"}});
  if (!given || attempt.first_wrong()->spec.role != Role::gradient) return;
  Problem problem = *with_options(*attempt.problem, *given);
  problem.inputs.erase("mask_seed");
  for (const TensorSpec& spec : problem.specs) {
    if (spec.drop_rate) problem.inputs[spec.name] = attempt.results.tensors.at(spec.name);
  }
  if (!examiner.attempt(std::make_shared<const Problem>(std::move(problem)), examiner.ordinary()).is_sound()) return;
  attempt.lead_with({.kind = "mask-backward"_kind,
                     .message = "the backward pass does not use the masks that forward drew: " + attempt.complaint(),
                     .tensor = attempt.first_wrong()->spec.name,
                     .advice = "With the same masks as inputs, the gradients are right."});
}

}  // namespace

void check_drawn_masks(const Examiner& examiner, Attempt& attempt) {
  const Problem& problem = *attempt.problem;
  if (!draws_masks(problem)) return;

  CallVariant variant = examiner.ordinary();
  variant.forward_only = true;
  std::vector<Results> reseeded;
  for (size_t word = 0; word < problem.inputs.at("mask_seed").values.size(); ++word) {
    Problem other = problem;
    double& seed = other.inputs.at("mask_seed").values[word];
    seed = static_cast<double>(static_cast<int32_t>(seed) ^ 1);
    Results results = examiner.call(other, variant);
    if (results.ending != CallEnd::finished || results.has_error()) {
      attempt = examiner.judge(std::make_shared<const Problem>(std::move(other)), std::move(results));
      return;
    }
    reseeded.push_back(std::move(results));
  }

  std::vector<DrawnMask> masks;
  for (const TensorSpec& spec : problem.specs) {
    if (spec.role != Role::drawn_mask) continue;
    masks.push_back({spec, attempt.results.tensors.at(spec.name)});
    for (const Results& results : reseeded) masks.back().with_other_seeds.push_back(&results.tensors.at(spec.name));
  }
  std::optional<Finding> finding = test_masks(masks);
  if (!finding) finding = compare_with_generator(examiner.bound.declaration, problem, masks);
  if (finding) attempt.lead_with(std::move(*finding));
}

void explain_by_masks(const Examiner& examiner, Attempt& attempt) {
  if (attempt.first_wrong() == nullptr) return;
  if (!attempt.problem->options.training()) return explain_by_dropout_in_eval(examiner, attempt);
  if (draws_masks(*attempt.problem)) explain_by_backward_masks(examiner, attempt);
}

}  // namespace lockstep
