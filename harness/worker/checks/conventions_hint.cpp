#include "harness/worker/checks/conventions_hint.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace lockstep {
namespace {

// The search makes up to some hundreds of calls, so a backend that takes no small case gets no hint.
constexpr double kMostHintWork = 1e6;
// A user's own operator may have far too many gates and choices to try every order and every pair.
constexpr size_t kMostGatesInAnyOrder = 5, kMostReadingsForPairs = 300;

// How a backend may differ from what it declares. With no parts, it does not.
struct Convention {
  std::vector<std::string> names, declarations;
};
using Conventions = std::vector<Convention>;

Convention convention(std::string name, std::string declaration) {
  return {{std::move(name)}, {std::move(declaration)}};
}

Convention operator+(Convention sum, const Convention& more) {
  sum.names.insert(sum.names.end(), more.names.begin(), more.names.end());
  sum.declarations.insert(sum.declarations.end(), more.declarations.begin(), more.declarations.end());
  return sum;
}

// Every selection from the parts, the shortest first.
Conventions combinations(const Conventions& parts) {
  Conventions all(1);
  for (const Convention& part : parts) {
    for (const Convention& without : Conventions(all)) all.push_back(without + part);
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Convention& a, const Convention& b) { return a.names.size() < b.names.size(); });
  return all;
}

// The case with ordinary data, and with small sizes that differ from each other, so that every axis matters.
std::optional<Options> small_options(const Examiner& examiner) {
  Options::Values changes;
  int64_t next = 2;
  for (const Option& option : examiner.subject.op->options) {
    if (option.data_only) changes[option.name] = option.fallback;
    if (option.kind != Option::Kind::size) continue;
    const int64_t own = examiner.subject.options.integer(option.name);
    int64_t size = next++;
    while (size < own && !examiner.rig.declaration.accepts(option, std::to_string(size))) ++size;
    if (examiner.rig.declaration.accepts(option, std::to_string(size))) changes[option.name] = std::to_string(size);
  }
  return examiner.options_with(changes);
}

// The case with one sample, one unit and no masks: no layout matters to it, so it tells the gate order alone.
std::optional<Options> scalar_options(const Examiner& examiner) {
  Options::Values changes;
  for (const Option& option : examiner.subject.op->options) {
    if (option.kind == Option::Kind::size) {
      changes[option.name] = option.name == "T" ? "3" : "1";
    } else if (option.data_only || option.kind != Option::Kind::choice) {
      changes[option.name] = option.fallback;
    }
  }
  return examiner.options_with(changes);
}

Conventions gate_orders(const Declaration& declaration) {
  Conventions orders(1);
  const std::vector<std::string>& declared = declaration.gates.empty() ? declaration.op->gates : declaration.gates;
  std::vector<std::string> gates = declared;
  const auto add_order = [&] {
    if (gates != declared) orders.push_back(convention("gate order " + join(gates, ","), "gates: " + join(gates, " ")));
  };
  if (gates.size() <= kMostGatesInAnyOrder) {
    std::sort(gates.begin(), gates.end());
    do {
      add_order();
    } while (std::next_permutation(gates.begin(), gates.end()));
    return orders;
  }
  for (size_t first = 0; first < gates.size(); ++first) {
    for (size_t second = first + 1; second < gates.size(); ++second) {
      gates = declared;
      std::swap(gates[first], gates[second]);
      add_order();
    }
  }
  return orders;
}

std::vector<std::string> weight_names(const Problem& problem) {
  std::vector<std::string> names;
  for (const TensorSpec& spec : problem.specs) {
    if (spec.role == Role::input && spec.differentiable && spec.axes.size() == 2 && !spec.axis_named("N")) {
      names.push_back(spec.name);
    }
  }
  return names;
}

Convention one_bias() { return convention("one bias", "omits: br*"); }

// Each weight, or with the prefix "d" its gradient, in the other layout while the rest stay as declared.
Conventions one_weight_turned(const AxisLayout& layout, const Problem& problem, const std::string& prefix) {
  const std::vector<std::string> weights = weight_names(problem);
  Conventions turned;
  for (const std::string& weight : weights.size() > 1 ? weights : std::vector<std::string>()) {
    const std::string name = prefix + weight;
    if (!layout.transposed.has(name)) {
      turned.push_back(convention(name + " transposed", "transposed: " + name + (prefix.empty() ? " d" + name : "")));
      continue;
    }
    std::string others;  // a list can only be emptied and filled again
    for (const TensorSpec& spec : problem.specs) {
      const bool stays = layout.transposed.has(spec.name) && spec.name != name && spec.name != "d" + weight;
      if (stays) others += " " + spec.name;
    }
    turned.push_back(
        convention(name + " not transposed", "transposed: none" + (others.empty() ? "" : "; transposed:" + others)));
  }
  return turned;
}

Conventions forward_layouts(const Declaration& declaration, const Problem& problem) {
  const AxisLayout& layout = declaration.layout(Direction::forward);
  Conventions parts;
  if (const std::vector<std::string> weights = weight_names(problem); !weights.empty()) {
    parts.push_back(
        layout.transposed.has(weights.front())
            ? convention("weights that are not transposed", "transposed: none")
            : convention("transposed weights", "transposed: " + join(weights, " ") + " d" + join(weights, " d")));
  }
  if (problem.options.has("T")) {
    parts.push_back(layout.batch_major ? convention("time-major tensors", "batch-major: no")
                                       : convention("batch-major tensors", "batch-major: yes"));
  }
  if (std::any_of(problem.specs.begin(), problem.specs.end(), [](const TensorSpec& it) { return it.drop_rate; })) {
    parts.push_back(declaration.masks_drop ? convention("masks in which 1 keeps", "mask-one: keeps")
                                           : convention("masks in which 1 drops", "mask-one: drops"));
  }
  if (problem.spec("br") != nullptr && !declaration.omits.has("br")) parts.push_back(one_bias());
  return combinations(parts);
}

Conventions backward_layouts(const Problem& problem) {
  const std::vector<std::string> weights = weight_names(problem);
  if (weights.empty()) return Conventions(1);
  const std::string names = join(weights, " ");
  return {{},
          convention("transposed weight gradients", "transposed: d" + join(weights, " d")),
          convention("weights transposed for backward", "backward.transposed: " + names),
          convention("x and the weights transposed for backward", "backward.transposed: x " + names),
          convention("nothing transposed for backward", "backward.transposed: none")};
}

bool same_tensors(const std::vector<TensorSpec>& a, const std::vector<TensorSpec>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const TensorSpec& one, const TensorSpec& other) {
    return one.name == other.name && one.role == other.role && one.shape() == other.shape();
  });
}

// The same inputs, read as a case with other choices.
struct Reading {
  Convention choices;
  SharedProblem problem;
};

// The case itself, and those with the same tensors that differ from it in one choice of the operator or in two.
std::vector<Reading> readings(const SharedProblem& problem) {
  std::vector<Reading> all{{{}, problem}};
  const Operator& op = *problem->op;
  for (const Option& option : op.options) {
    if (option.kind != Option::Kind::choice || option.data_only) continue;
    for (const Reading& earlier : std::vector(all)) {
      for (const std::string& value : option.values) {
        const size_t most_choices = all.size() < kMostReadingsForPairs ? 2 : 1;
        if (earlier.choices.names.size() >= most_choices || problem->options.is(option.name, value)) continue;
        Problem other = *earlier.problem;
        other.options = with_value(other.options, option.name, value);
        if (op.conflict && !op.conflict(other.options).empty()) continue;
        if (!same_tensors(all_tensors(op, other.options), other.specs)) continue;
        const std::string choice = option.name + '=' + value;
        all.push_back({earlier.choices + convention(choice, "options: " + choice),
                       std::make_shared<const Problem>(std::move(other))});
      }
    }
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Reading& a, const Reading& b) { return a.choices.names.size() < b.choices.names.size(); });
  return all;
}

// Calls the backend as if it had also declared `storage`. Gives the choices under which it is then right, if any.
std::optional<Convention> matching_choices(const Examiner& examiner, const Options& options, const Convention& storage,
                                           bool forward_only) {
  if (examiner.rig.device.spoiled()) return std::nullopt;
  Declaration declaration = examiner.rig.declaration;
  amend(declaration, join(storage.declarations, ";"));
  const Examiner other{{examiner.rig.device, examiner.rig.functions, declaration, examiner.rig.activity},
                       examiner.subject};
  const SharedProblem problem = other.pose(options);
  // What is omitted on trial is zero by now, and the adapter may still ask for it.
  declaration.omits = examiner.rig.declaration.omits;
  Manner manner = examiner.ordinary();
  manner.forward_only = forward_only;
  const Results results = other.call(*problem, manner);
  if (results.has_error()) return std::nullopt;
  for (const Reading& reading : readings(problem)) {
    const Attempt attempt = other.judge(reading.problem, results);
    if (attempt.is_sound() && attempt.verdict && attempt.verdict->outcome == Outcome::pass) return reading.choices;
  }
  return std::nullopt;
}

// The declared order, and any other that the scalar case leaves possible.
Conventions possible_gate_orders(const Examiner& examiner) {
  Conventions orders = gate_orders(examiner.rig.declaration);
  if (const std::optional<Options> scalar = scalar_options(examiner)) {
    std::erase_if(orders, [&](const Convention& order) {
      return !order.names.empty() && !matching_choices(examiner, *scalar, order + one_bias(), true);
    });
  }
  return orders;
}

std::string hint_text(const Convention& storage, const Convention& choices, bool forward) {
  Convention all = storage + choices;
  const std::string last = all.names.back();
  all.names.pop_back();
  const std::string subject = storage.names.empty() ? "The results match"
                              : forward             ? "The forward pass matches with"
                                                    : "The backward pass matches with";
  return fmt::format("{} {}{}{}. If that is its convention, declare '{}'.", subject, join(all.names, ", "),
                     all.names.empty() ? "" : " and ", last, join(all.declarations, "; "));
}

}  // namespace

std::string conventions_hint(const Examiner& examiner) {
  const std::optional<Options> options = small_options(examiner);
  if (!options || estimate_work(*examiner.subject.op, *options) > kMostHintWork) return "";
  const Attempt small = examiner.attempt(examiner.pose(*options), examiner.ordinary());
  const TensorVerdict* wrong = small.first_wrong();
  // Another convention leaves few values right.
  if (wrong == nullptr || 4 * wrong->bad_count < element_count(wrong->spec.shape())) return "";

  const bool forward = wrong->spec.role != Role::gradient;
  const Conventions orders = forward ? possible_gate_orders(examiner) : Conventions(1);
  const Declaration& declared = examiner.rig.declaration;
  Conventions layouts = forward ? forward_layouts(declared, *small.problem) : backward_layouts(*small.problem);
  const AxisLayout& axes = declared.layout(forward ? Direction::forward : Direction::backward);
  for (const Convention& one : one_weight_turned(axes, *small.problem, forward ? "" : "d")) layouts.push_back(one);
  for (const Convention& layout : layouts) {
    for (const Convention& order : orders) {
      const Convention storage = order + layout;
      const std::optional<Convention> choices = matching_choices(examiner, *options, storage, forward);
      if (!choices) continue;
      // With no change at all, the fault is one that comes and goes.
      return storage.names.empty() && choices->names.empty() ? "" : hint_text(storage, *choices, forward);
    }
  }
  return "";
}

}  // namespace lockstep
