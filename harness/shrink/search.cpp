#include "harness/shrink/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cases/cost.h"
#include "cases/moves.h"
#include "support/text.h"

namespace lockstep {
namespace {

// A tiny case may miss the fault by luck, as when its few mask elements agree. So it gets other seeds, while cheap.
constexpr double kCostOfOtherSeeds = 100;
constexpr uint64_t kMostOtherSeeds = 16;
// Beyond this a number is no longer tiny, and a smaller one has to be searched for.
constexpr int64_t kTiny = 3;

// 1, 2, 3, 4, 5, 8, 9, 16, 17, ...: most faults start at one of these, and the cheap ones come first.
int64_t next_rung(int64_t value) {
  int64_t power = 1;
  while (power + 1 <= value) power *= 2;
  return power == value ? value + 1 : power;
}

class Search {
 public:
  Search(Case failing, const Oracle& oracle) : best_(std::move(failing)), oracle_(oracle) {}

  Smallest run() &&;

 private:
  bool adopt(const std::optional<Case>& candidate);
  Answer ask(Case& candidate);
  bool passes(std::optional<Case> candidate) { return candidate && ask(*candidate) == Answer::passes; }
  int64_t number(const std::string& key) const { return std::stoll(best_.value(key)); }

  void drop_options();
  void make_tiny(const std::string& key);
  void minimise(const std::string& key);
  std::vector<std::string> needs();

  Case best_;
  const Oracle& oracle_;
  bool other_seeds_ = false, out_of_time_ = false;
  std::map<std::string, Answer> refuted_;  // by line
};

Smallest Search::run() && {
  // All that is quickly made tiny comes first, which makes the search for a threshold cheap.
  for (const std::string& key : reducible_numbers(best_)) make_tiny(key);
  if (!adopt(without_options(best_))) drop_options();
  for (const bool other_seeds : {false, true}) {
    other_seeds_ = other_seeds;
    for (std::string before; before != best_.line() && !out_of_time_;) {
      before = best_.line();
      for (const std::string& key : reducible_numbers(best_)) make_tiny(key);
      for (const std::string& key : reducible_numbers(best_)) minimise(key);
      drop_options();
      adopt(with_even_rates(best_));
    }
  }
  if (best_.sched && oracle_.ask(with_seed(best_, best_.seed)) == Answer::same_failure && !oracle_.new_schedules) {
    best_.sched.reset();
  }
  std::vector<std::string> sentences = needs();
  return {std::move(best_), std::move(sentences)};
}

// Leaves in `candidate` the schedule under which it failed.
Answer Search::ask(Case& candidate) {
  if (out_of_time_) return Answer::out_of_time;
  const std::string line = candidate.line();
  if (const auto known = refuted_.find(line); known != refuted_.end()) return known->second;
  Answer answer = oracle_.ask(candidate);
  for (int64_t tried = 1; tried < oracle_.tries && answer == Answer::passes; ++tried) {
    if (oracle_.new_schedules) candidate.sched = tried;
    answer = oracle_.ask(candidate);
  }
  out_of_time_ = answer == Answer::out_of_time;
  if (answer != Answer::same_failure) refuted_[line] = answer;
  return answer;
}

bool Search::adopt(const std::optional<Case>& candidate) {
  if (!candidate) return false;
  const double cost = estimate_cost(*candidate) * static_cast<double>(oracle_.tries);
  const uint64_t seeds = other_seeds_ ? std::min(kMostOtherSeeds, static_cast<uint64_t>(kCostOfOtherSeeds / cost)) : 0;
  for (uint64_t seed = 0; seed <= seeds; ++seed) {
    Case tried = seed == 0 ? *candidate : with_seed(*candidate, seed);
    if (ask(tried) != Answer::same_failure) continue;
    best_ = std::move(tried);
    return true;
  }
  return false;
}

void Search::drop_options() {
  for (const Option& option : options_on(best_)) {
    if (best_.value(option.name) != option.fallback) adopt(without_option(best_, option));
  }
}

void Search::make_tiny(const std::string& key) {
  for (int64_t value = lowest_value(best_, key); value <= kTiny && value < number(key); ++value) {
    adopt(with_number(best_, key, value));
  }
}

void Search::minimise(const std::string& key) {
  int64_t spared = lowest_value(best_, key) - 1;  // the largest value seen not to fail
  for (int64_t rung = spared + 1; rung < number(key); rung = next_rung(rung)) {
    if (!adopt(with_number(best_, key, rung))) spared = rung;
  }
  // If the two values below do not fail, this is the threshold. One is not enough: the fault may need an odd size.
  const auto step_down = [&](int64_t by) {
    return number(key) - by > spared && adopt(with_number(best_, key, number(key) - by));
  };
  if (!step_down(1) && !step_down(2)) return;
  while (number(key) - spared > 1 && !out_of_time_) {
    const int64_t middle = spared + (number(key) - spared) / 2;
    if (!adopt(with_number(best_, key, middle))) spared = middle;
  }
}

std::vector<std::string> Search::needs() {
  std::vector<std::string> without, bounds, sentences;
  for (const Option& option : options_on(best_)) {
    if (passes(changed(best_, {{option.name, option.fallback}})))
      without.push_back(option.name + '=' + option.fallback);
  }
  for (const std::string& key : reducible_numbers(best_)) {
    if (passes(with_number(best_, key, number(key) - 1))) bounds.push_back(fmt::format("{} ≥ {}", key, number(key)));
  }
  if (out_of_time_) return {"Shrinking ran out of time, so a smaller case may fail too."};
  if (!without.empty()) sentences.push_back("The case passes with " + join(without, ", or with ") + '.');
  if (!bounds.empty()) sentences.push_back("It needs " + join(bounds, " and ") + '.');
  return sentences;
}

}  // namespace

Smallest find_smallest(const Case& failing, const Oracle& oracle) { return Search(failing, oracle).run(); }

}  // namespace lockstep
