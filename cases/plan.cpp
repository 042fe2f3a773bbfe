#include "cases/plan.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "cases/cost.h"
#include "cases/generator.h"
#include "reference/description/draw.h"
#include "support/error.h"
#include "support/text.h"

namespace lockstep {
namespace {

constexpr double kUsualCasesOfAnOperator = 150;

}  // namespace

std::string plan_id(const std::vector<std::string>& lines) {
  const std::string text = join(lines, "\n");
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

Planner::Planner(PlanRequest request) : request_(std::move(request)), shard_costs_(request_.shards) {
  const auto fixed = static_cast<int64_t>(request_.typed.size());
  if (request_.cases) size_ = fixed + *request_.cases;
  first_round_ = make_round();
  if (first_round_.empty()) {
    throw bad_input(fmt::format("the suite '{}' has no case for these operators.", request_.suite.name));
  }
  const auto generates = [&](const Group& group) {
    return std::any_of(request_.operators.begin(), request_.operators.end(),
                       [&](const Operator* op) { return group.pattern.includes(*op); });
  };
  const bool goes_on = request_.cases || request_.endless;
  if (!goes_on || std::none_of(request_.suite.groups.begin(), request_.suite.groups.end(), generates)) size_ = given_;

  // Later rounds follow from whatever the first does.
  std::vector<std::string> lines{std::to_string(size_.value_or(0))};
  for (const PlannedCase& entry : first_round_) lines.push_back(entry.planned.line());
  id_ = plan_id(lines);
}

std::vector<PlannedCase> Planner::next_round() {
  if (!first_round_.empty()) return std::exchange(first_round_, {});
  return size_ == given_ ? std::vector<PlannedCase>() : make_round();
}

std::vector<PlannedCase> Planner::cases_of(const Operator& op, size_t wanted) const {
  std::vector<PlannedCase> cases;
  for (const Case& listed : request_.suite.cases) {
    if (round_ == 0 && listed.op == &op) cases.push_back({.planned = listed});
  }
  // Making all of a round takes seconds, so a short run makes only a sample.
  CaseSource source(request_.suite, op);
  std::vector<Case> made;
  for (double share = static_cast<double>(wanted) / kUsualCasesOfAnOperator; made.size() < wanted; share *= 4) {
    made = source.generate(request_.seed, round_, share);
    if (share >= 1) break;
  }
  Draw draw(request_.seed, fmt::format("order of {} {}", op.name, round_));
  for (; !made.empty(); made.pop_back()) {
    std::swap(made[draw.below(std::ssize(made))], made.back());
    cases.push_back({.planned = std::move(made.back()), .generated = true});
  }
  return cases;
}

std::vector<PlannedCase> Planner::make_round() {
  std::vector<PlannedCase> round;
  const auto add = [&](PlannedCase entry) {
    if (size_ == given_) return;
    entry.index = given_++;
    entry.cost = estimate_cost(entry.planned);
    round.push_back(std::move(entry));
  };
  for (Case& typed : std::exchange(request_.typed, {})) add({.planned = std::move(typed)});

  const size_t present = std::max<size_t>(request_.operators.size(), 1);
  const size_t wanted = size_ ? (*size_ - given_ + present - 1) / present : SIZE_MAX;
  std::vector<std::vector<PlannedCase>> shares;
  size_t longest = 0;
  for (const Operator* op : request_.operators) {
    longest = std::max(longest, shares.emplace_back(cases_of(*op, wanted)).size());
  }
  for (size_t turn = 0; turn < longest; ++turn) {
    for (std::vector<PlannedCase>& share : shares) {
      if (turn < share.size()) add(std::move(share[turn]));
    }
  }
  ++round_;
  assign_shards(round);
  return round;
}

// The costliest case goes first, each to the shard that has least so far.
void Planner::assign_shards(std::vector<PlannedCase>& round) {
  std::vector<PlannedCase*> by_cost;
  for (PlannedCase& entry : round) by_cost.push_back(&entry);
  std::stable_sort(by_cost.begin(), by_cost.end(), [](const auto* a, const auto* b) { return a->cost > b->cost; });
  for (PlannedCase* entry : by_cost) {
    const auto lightest = std::min_element(shard_costs_.begin(), shard_costs_.end());
    *lightest += entry->cost;
    entry->shard = lightest - shard_costs_.begin() + 1;
  }
}

}  // namespace lockstep
