#include "harness/shrink/shrink.h"

#include <algorithm>

#include "harness/shrink/search.h"
#include "support/error.h"

namespace lockstep {
namespace {

constexpr int64_t kHitsForARate = 3, kMostTries = 3000;
constexpr uint64_t kSchedulesOfASteadyFault = 4;

class Prober {
 public:
  Prober(Bench& bench, const Finding& fault) : bench_(bench), fault_(fault) {}

  Answer ask(const Case& candidate, const Deadline& deadline) {
    try {
      const std::optional<Record> record = bench_.run_until(candidate, deadline);
      if (!record) return Answer::out_of_time;
      if (shows_fault(*record, fault_)) return Answer::same_failure;
      return record->status == Status::pass ? Answer::passes : Answer::something_else;
    } catch (const Error& error) {
      if (error.code() != ExitCode::bad_input) throw;
      bench_.restart();
      return Answer::something_else;  // the user's inputs do not fit this candidate
    }
  }

  // The runs that it takes to see the fault a few times: a candidate that survives as many most likely lacks it.
  int64_t runs_for_a_few_hits(Case failing, const Deadline& deadline) {
    int64_t runs = 0;
    for (int64_t hits = 0; hits < kHitsForARate && runs < kMostTries && !deadline.passed(); ++runs) {
      if (is_virtual()) failing.sched = runs + 1;
      hits += ask(failing, deadline) == Answer::same_failure ? 1 : 0;
    }
    return std::max(runs, kHitsForARate);
  }

  bool needs_its_schedule(Case failing, const Deadline& deadline) {
    for (uint64_t other = 1; other <= kSchedulesOfASteadyFault; ++other) {
      failing.sched = failing.seed + other;
      if (ask(failing, deadline) == Answer::passes) return true;
    }
    return false;
  }

  bool is_virtual() const { return bench_.setup().target.is_virtual(); }

 private:
  Bench& bench_;
  const Finding& fault_;
};

}  // namespace

std::optional<Shrinking> shrink_failure(Bench& bench, const Record& failed, const Deadline& deadline) {
  bench.follow(failed);
  const Finding& fault = *main_finding(failed);
  const Case failing = parse_case(failed.line);
  Prober prober(bench, fault);
  Oracle oracle{.ask = [&](const Case& candidate) { return prober.ask(candidate, deadline); }};
  bool flaky = false;
  // On the virtual GPU a line always ends in the same way, but one that a hunt found owes that to its schedule.
  if (!prober.is_virtual() || failing.sched) {
    const int64_t runs = prober.runs_for_a_few_hits(failing, Deadline(deadline.seconds_left() / 4));
    flaky = runs > kHitsForARate;
    oracle.tries = flaky || !prober.is_virtual() ? runs : 1;
    oracle.new_schedules = flaky && prober.is_virtual();
  }
  Smallest smallest = find_smallest(failing, oracle);
  if (prober.is_virtual() && !flaky) flaky = prober.needs_its_schedule(smallest.found, deadline);

  Record last = smallest.found.line() == failed.line ? failed : bench.run_fresh(smallest.found);
  for (int64_t tried = 1; !shows_fault(last, fault) && !prober.is_virtual() && tried < 2 * oracle.tries; ++tried) {
    last = bench.run(smallest.found);
  }
  if (!shows_fault(last, fault)) return std::nullopt;
  if (flaky)
    smallest.needs.emplace_back(prober.is_virtual() ? "It passes under some other schedules."
                                                    : "It fails in some runs only.");
  // The fault that was asked about leads, whatever else this line shows.
  std::stable_partition(last.findings.begin(), last.findings.end(),
                        [&](const Finding& finding) { return cause_of(finding) == cause_of(fault); });
  return Shrinking{{last.line, last.replay, std::move(last.findings), std::move(smallest.needs)}, flaky};
}

}  // namespace lockstep
