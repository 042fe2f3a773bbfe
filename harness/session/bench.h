#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/session/clock.h"
#include "harness/session/known_failure.h"
#include "harness/worker/worker.h"

namespace lockstep {

// All but the case that a result depends on.
struct Setup {
  Target target;
  std::filesystem::path inputs;
  std::vector<KnownFailure> known;
  // If set, it examines cases on the calling thread, and no worker is started.
  std::function<Record(const Job&)> in_process;

  // "lockstep replay LINE --backend B --device D", and whatever else it takes to meet the same conditions.
  std::string command(std::string_view verb, const std::string& line, std::span<const std::string> after = {}) const;
};

// One thread's worker. Its records are complete but for their index, and its waits throw Stopped.
class Bench {
 public:
  explicit Bench(const Setup& setup) : setup_(setup), worker_(setup.target) {}

  Record run(const Case& tried, Detail detail = Detail::failures, const std::filesystem::path& dump = {});
  // Nothing if the deadline comes first.
  std::optional<Record> run_until(const Case& tried, const Deadline& deadline);
  // In a new process, which first runs the lines of `after`.
  Record run_fresh(const Case& tried, std::span<const std::string> after = {}, Detail detail = Detail::failures,
                   const std::filesystem::path& dump = {});

  const Setup& setup() const { return setup_; }
  // What the process had run before the last case.
  const std::vector<std::string>& earlier_lines() const { return worker_.earlier_lines(); }
  void restart() { worker_.restart(); }

 private:
  std::optional<Record> attempt(const Job& job, const Deadline& deadline);
  std::optional<Record> ask_worker(const Job& job, const Deadline& deadline);
  Record run_in_process(const Job& job) const;

  const Setup& setup_;
  Worker worker_;
};

// Whether the case failed in a way that the project does not already know of.
bool is_new_failure(const Record& record);

// Whether one of the record's errors is the same fault as `finding`.
bool shows_fault(const Record& record, const Finding& finding);

}  // namespace lockstep
