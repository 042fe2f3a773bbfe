#pragma once

#include <filesystem>
#include <vector>

#include "reports/run.h"
#include "support/file.h"

namespace lockstep {

// The folder of --out, locked against a second run while this object lives. Whatever cannot be written throws
// could-not-check and leaves whole lines behind.
//
//   OutputFolder out(path);
//   out.start(run.manifest);            // or: run.records = out.resume(run.manifest);
//   out.append(record);                 // as each case ends
//   run.manifest.finished = true;       // unless interrupted
//   out.finish(run);
class OutputFolder {
 public:
  // Creates the folder. Throws bad input if it holds a file that a run would replace and that Lockstep did not write.
  explicit OutputFolder(std::filesystem::path path);

  // Moves an earlier run's records to earlier/N, and writes run.json.
  void start(Manifest& manifest);

  // The records of the run that the folder holds, or none after starting afresh if it holds no run. Throws bad input
  // if that run had another plan, shard, subject or version.
  std::vector<Record> resume(Manifest& manifest);

  // One thread at a time.
  void append(const Record& record);

  // Sorts the records into the plan's order and stores them again, with what they have gained since (shrunk lines).
  // Then writes run.json, report.html, junit.xml and summary.md.
  void finish(Run& run);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path report_path() const { return path_ / "report.html"; }

 private:
  void set_earlier_run_aside();
  void store(const Run& run);

  std::filesystem::path path_;
  File lock_, results_;
};

}  // namespace lockstep
