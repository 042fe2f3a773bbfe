#include "harness/worker/checks/conventions_hint.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace lockstep {
namespace {

// Empty members mean "as declared".
struct Convention {
  std::string name, declaration;
};

// The case with small sizes that differ from each other, so that every axis matters, and with ordinary data.
std::optional<Options> small_options(const Examiner& examiner) {
  Options::Values changes;
  int64_t size = 2;
  for (const Option& option : examiner.subject.op->options) {
    if (option.kind == Option::Kind::size) changes[option.name] = std::to_string(size++);
    if (option.data_only) changes[option.name] = option.fallback;
  }
  return examiner.options_with(changes);
}

std::vector<Convention> gate_orders(const Declaration& declaration) {
  std::vector<Convention> orders{{}};
  const std::vector<std::string>& declared = declaration.gates.empty() ? declaration.op->gates : declaration.gates;
  std::vector<std::string> gates = declared;
  std::sort(gates.begin(), gates.end());
  do {
    if (gates != declared) orders.push_back({"gate order " + join(gates, ","), "gates: " + join(gates, " ")});
  } while (std::next_permutation(gates.begin(), gates.end()));
  return orders;
}

std::vector<Convention> layouts(const Declaration& declaration, const Problem& problem, bool forward_is_wrong) {
  std::vector<Convention> all{{}};
  std::string matrices, gradients;
  bool has_masks = false;
  for (const TensorSpec& spec : problem.specs) {
    has_masks = has_masks || spec.drop_rate;
    if (spec.role != Role::input || !spec.differentiable || spec.axes.size() != 2 || spec.axis_named("N")) continue;
    matrices += " " + spec.name;
    gradients += " d" + spec.name;
  }
  if (!matrices.empty() && forward_is_wrong)
    all.push_back({"transposed weights", "transposed:" + matrices + gradients});
  if (!matrices.empty() && !forward_is_wrong) {
    all.push_back({"transposed weight gradients", "transposed:" + gradients});
    all.push_back({"weights transposed for backward", "backward.transposed:" + matrices});
    all.push_back({"x and the weights transposed for backward", "backward.transposed: x" + matrices});
  }
  if (!forward_is_wrong) return all;
  if (problem.options.has("T")) {
    all.push_back(declaration.layout(Direction::forward).batch_major
                      ? Convention{"time-major tensors", "batch-major: no"}
                      : Convention{"batch-major tensors", "batch-major: yes"});
  }
  if (has_masks) {
    all.push_back(declaration.masks_drop ? Convention{"masks in which 1 keeps", "mask-one: keeps"}
                                         : Convention{"masks in which 1 drops", "mask-one: drops"});
  }
  return all;
}

bool passes(const Attempt& attempt) {
  return attempt.is_sound() && attempt.verdict && attempt.verdict->outcome == Outcome::pass;
}

bool is_forward_wrong(const Attempt& attempt) { return attempt.first_wrong()->spec.role != Role::gradient; }

std::string both(const std::string& first, const std::string& second, const char* between) {
  return first + (first.empty() || second.empty() ? "" : between) + second;
}

std::string matching_declaration(const Examiner& examiner, const Attempt& small) {
  const bool forward_is_wrong = is_forward_wrong(small);
  const std::vector<Convention> orders =
      forward_is_wrong ? gate_orders(examiner.rig.declaration) : std::vector<Convention>(1);
  Manner manner = examiner.ordinary();
  manner.forward_only = forward_is_wrong;
  for (const Convention& layout : layouts(examiner.rig.declaration, *small.problem, forward_is_wrong)) {
    for (const Convention& order : orders) {
      const std::string text = both(order.declaration, layout.declaration, "; ");
      if (text.empty() || examiner.rig.device.spoiled()) continue;
      Declaration declaration = examiner.rig.declaration;
      amend(declaration, text);
      const Examiner other{{examiner.rig.device, examiner.rig.functions, declaration, examiner.rig.activity},
                           examiner.subject};
      if (!passes(other.attempt(small.problem, manner))) continue;
      return fmt::format("{} matches with {}. If that is its convention, declare '{}'.",
                         forward_is_wrong ? "The forward pass" : "The backward pass",
                         both(order.name, layout.name, " and "), text);
    }
  }
  return "";
}

bool same_tensors(const std::vector<TensorSpec>& a, const std::vector<TensorSpec>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const TensorSpec& one, const TensorSpec& other) {
    return one.name == other.name && one.role == other.role && one.shape() == other.shape();
  });
}

// The same results, judged as if one choice of the operator had been another.
std::string matching_option(const Examiner& examiner, const Attempt& small) {
  Results results = small.results;
  if (is_forward_wrong(small)) {
    std::erase_if(results.tensors,
                  [&](const auto& named) { return small.problem->spec(named.first)->role == Role::gradient; });
  }
  for (const Option& option : examiner.subject.op->options) {
    if (option.kind != Option::Kind::choice || option.data_only) continue;
    const std::string& asked = small.problem->options.text(option.name);
    for (const std::string& value : option.values) {
      if (value == asked) continue;
      Problem other = *small.problem;
      other.options = with_value(other.options, option.name, value);
      if (other.op->conflict && !other.op->conflict(other.options).empty()) continue;
      if (!same_tensors(all_tensors(*other.op, other.options), other.specs)) continue;
      if (!passes(examiner.judge(std::make_shared<const Problem>(std::move(other)), results))) continue;
      return fmt::format(
          "The results match {0}={1}, not {0}={2}. If that is the backend's convention, declare 'options: {0}={1}'.",
          option.name, value, asked);
    }
  }
  return "";
}

}  // namespace

std::string conventions_hint(const Examiner& examiner) {
  const std::optional<Options> options = small_options(examiner);
  if (!options) return "";
  const Attempt small = examiner.attempt(examiner.pose(*options), examiner.ordinary());
  const TensorVerdict* wrong = small.first_wrong();
  // Another convention leaves few values right.
  if (wrong == nullptr || 4 * wrong->bad_count < element_count(wrong->spec.shape())) return "";
  const std::string hint = matching_option(examiner, small);
  return hint.empty() ? matching_declaration(examiner, small) : hint;
}

}  // namespace lockstep
