#include "harness/hunt/hunt.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "harness/hunt/rate.h"
#include "harness/session/progress.h"
#include "harness/session/threads.h"
#include "support/numbers.h"

namespace lockstep {
namespace {

// After the first hit the hunt goes on a little, for a better rate.
constexpr int64_t kEnoughHits = 10;
constexpr double kSecondsAfterAHit = 3;

// The case as given, and each other way of calling it that the backend takes.
std::vector<Case> variations(const Target& target, const Case& given) {
  std::vector<Options::Values> changes;
  const Declaration* declaration = target.support(given).declaration;
  if (declaration->determinism != Determinism::none && given.call.is("calls", "once"))
    changes.push_back({{"calls", "repeat"}});
  if (!target.is_virtual())
    changes.insert(changes.end(), {{{"poison", "finite"}}, {{"offset", "all"}}, {{"stream", "late"}}});
  std::vector<Case> cases{given};
  for (const Options::Values& change : changes) {
    std::optional<Case> varied = changed(given, change);
    if (varied && target.support(*varied).declaration != nullptr) cases.push_back(std::move(*varied));
  }
  return cases;
}

class Hunt {
 public:
  Hunt(const Setup& setup, const Case& given, const HuntLimits& limits)
      : setup_(setup), limits_(limits), variations_(variations(setup.target, given)), deadline_(limits.seconds) {}

  Hunted run() &&;

 private:
  std::optional<int64_t> next_run();
  Case case_of(int64_t run) const;
  void take(int64_t run, Record record);
  void show();
  void report_changed_bits();

  const Setup& setup_;
  const HuntLimits& limits_;
  const std::vector<Case> variations_;

  std::mutex mutex_;  // over all that follows
  Deadline deadline_;
  int64_t started_ = 0;
  std::pair<int, int64_t> kept_rank_{INT32_MAX, 0};
  std::set<std::string> digests_;  // of the case as given
  Hunted result_;
  Progress progress_;
};

Hunted Hunt::run() && {
  const auto work = [&] {
    Bench bench(setup_);
    while (const std::optional<int64_t> run = next_run()) take(*run, bench.run(case_of(*run)));
  };
  try {
    run_on_threads(static_cast<int>(std::min<int64_t>(limits_.jobs, limits_.runs)), work, [&] { show(); });
  } catch (const Stopped&) {
    if (result_.runs == 0) throw;
    result_.interrupted = true;
  }
  result_.record.notes.push_back(describe_rate(result_.hits, result_.runs));
  if (result_.hits == 0 && digests_.size() > 1) report_changed_bits();
  return std::move(result_);
}

std::optional<int64_t> Hunt::next_run() {
  const std::lock_guard lock(mutex_);
  const bool over = started_ >= limits_.runs || result_.hits >= kEnoughHits || deadline_.passed() ||
                    (result_.runs > 0 && (result_.record.status == Status::error || takes_cards_down(result_.record)));
  return over && started_ > 0 ? std::nullopt : std::optional(started_++);
}

Case Hunt::case_of(int64_t run) const {
  Case tried = variations_[run % variations_.size()];
  if (run > 0 && setup_.target.is_virtual()) tried.sched = tried.schedule() + run;
  return tried;
}

void Hunt::take(int64_t run, Record record) {
  const std::lock_guard lock(mutex_);
  const bool hit = is_new_failure(record);
  ++result_.runs;
  if (hit && ++result_.hits == 1) deadline_ = Deadline(std::min(deadline_.seconds_left(), kSecondsAfterAHit));
  if (run % variations_.size() == 0 && !record.digest.empty()) digests_.insert(record.digest);
  // Runs end in any order. Keeping the earliest gives the same line whatever --jobs is.
  const std::pair rank(hit ? 0 : record.status == Status::error ? 1 : 2, run);
  if (rank > kept_rank_) return;
  kept_rank_ = rank;
  result_.record = std::move(record);
}

void Hunt::show() {
  const std::lock_guard lock(mutex_);
  const double by_runs = static_cast<double>(result_.runs) / static_cast<double>(limits_.runs);
  const double by_time = limits_.seconds < Deadline::kNever ? 1 - deadline_.seconds_left() / limits_.seconds : 0;
  progress_.show(fmt::format("Hunting: {} of {}, {} failed", result_.runs, counted(limits_.runs, "run"), result_.hits),
                 result_.hits > 0 ? 0 : std::max(by_runs, by_time));
}

void Hunt::report_changed_bits() {
  Record& record = result_.record;
  const std::string change =
      fmt::format("equal inputs gave {} different results in {}", digests_.size(), counted(result_.runs, "run"));
  if (setup_.target.support(variations_.front()).declaration->determinism != Determinism::both) {
    record.notes.push_back(
        fmt::format("All were within budget, though {}. The backend does not promise equal bits.", change));
    return;
  }
  record.status = Status::fail;
  record.findings.push_back(
      {.kind = "nondeterministic", .message = change + ", though the backend promises equal bits"});
  record.notes.pop_back();
  record.replay = fmt::format("{} --runs {}", setup_.command("hunt", record.line), result_.runs);
  mark_known_failures(setup_.known, variations_.front(), record);
}

}  // namespace

Hunted hunt_case(const Setup& setup, const Case& hunted, const HuntLimits& limits) {
  if (setup.target.support(hunted).declaration == nullptr) return {.record = Bench(setup).run(hunted)};
  return Hunt(setup, hunted, limits).run();
}

}  // namespace lockstep
