// One run of the program under one seed: what its processes reported, and what that comes to.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/exec/program.h"
#include "reports/record.h"

namespace lockstep {

struct SeedRun {
  uint64_t seed = 0;
  Ending ending;
  double seconds = 0;
  std::vector<Finding> findings, suppressed;
  std::string could_not_check;

  Status status() const;
  // Why it did not pass, where no finding says so.
  std::string reason() const;
};

// A private folder, for as long as the program runs, in which its processes leave their reports.
class ReportFolder {
 public:
  ReportFolder();
  ReportFolder(const ReportFolder&) = delete;
  ReportFolder& operator=(const ReportFolder&) = delete;
  ~ReportFolder();

  const std::filesystem::path& path() const { return path_; }
  // Adds the findings of all processes, merged by cause, and what could not be checked.
  void read_into(SeedRun& run) const;

 private:
  std::filesystem::path path_;
};

// The file of --json.
std::string exec_json(const std::vector<SeedRun>& runs, const std::vector<std::string>& unused_suppressions);

}  // namespace lockstep
