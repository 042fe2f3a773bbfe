#include "harness/exec/seed_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "gpu/virtual/fatbin/fatbin.h"
#include "support/error.h"
#include "support/file.h"

namespace lockstep {
namespace {

void merge(std::vector<Finding>& all, Finding finding) {
  const auto same = std::find_if(all.begin(), all.end(), [&](const Finding& other) {
    return other.severity == finding.severity && other.kernel == finding.kernel &&
           cause_of(other) == cause_of(finding) && (!finding.locations.empty() || other.message == finding.message);
  });
  if (same == all.end()) return all.push_back(std::move(finding));
  same->count += finding.count;
}

std::string ending_text(const Ending& ending) {
  if (ending.signal != 0) return fmt::format("was ended by signal {} ({})", ending.signal, strsignal(ending.signal));
  return fmt::format("exited with code {}", ending.code);
}

}  // namespace

Status SeedRun::status() const {
  const auto is_error = [](const Finding& finding) { return finding.severity == Severity::error; };
  if (std::any_of(findings.begin(), findings.end(), is_error)) return Status::fail;
  if (!could_not_check.empty()) return Status::error;
  return ending.code == 0 ? Status::pass : Status::fail;
}

std::string SeedRun::reason() const {
  if (!could_not_check.empty()) return could_not_check + (could_not_check.ends_with('.') ? "" : ".");
  return ending.code == 0 ? "" : fmt::format("The program {}.", ending_text(ending));
}

ReportFolder::ReportFolder() {
  std::string name = std::filesystem::absolute(std::filesystem::temp_directory_path() / "lockstep-exec-XXXXXX");
  if (!mkdtemp(name.data())) {
    throw could_not_check(
        fmt::format("cannot create {}: {}. Set TMPDIR to a folder with room.", name, std::strerror(errno)));
  }
  path_ = name;
}

ReportFolder::~ReportFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void ReportFolder::read_into(SeedRun& run) const {
  const auto file = [&](int number, const char* extension) { return path_ / fmt::format("{}.{}", number, extension); };
  int processes = 0;
  bool left_work = false;
  for (; std::filesystem::exists(file(processes, "pending")); ++processes) {
    if (!std::filesystem::exists(file(processes, "json"))) {
      run.could_not_check = fmt::format("A process could not write its report in {}", path_.string());
      continue;
    }
    left_work |= read_file(file(processes, "pending")).starts_with('\1');
    const std::string report = read_file(file(processes, "json"));
    for (Finding& finding : parse_findings(report)) merge(run.findings, std::move(finding));
    if (run.could_not_check.empty()) run.could_not_check = nlohmann::json::parse(report).value("could_not_check", "");
  }
  quote_source_lines(run.findings);

  if (processes == 0) {
    run.could_not_check = fmt::format("The program {} and never reached the virtual GPU. If it uses CUDA: {}",
                                      ending_text(run.ending), vgpu::kSharedRuntimeAdvice);
  } else if (left_work && run.ending.code == 0 && run.could_not_check.empty()) {
    run.could_not_check =
        "A process was killed, called _exit or is still running, with device work that has not run. "
        "Call cudaDeviceSynchronize before it ends";
  }
}

std::string exec_json(const std::vector<SeedRun>& runs, const std::vector<std::string>& unused_suppressions) {
  using nlohmann::json;
  json report = {{"format", 1}, {"runs", json::array()}};
  for (const SeedRun& run : runs) {
    json& entry = report["runs"].emplace_back(json{{"seed", run.seed},
                                                   {"exit", run.ending.code},
                                                   {"status", status_name(run.status())},
                                                   {"findings", json::parse(to_json_text(run.findings))}});
    if (!run.suppressed.empty()) entry["suppressed"] = json::parse(to_json_text(run.suppressed));
    if (const std::string reason = run.reason(); !reason.empty()) entry["reason"] = reason;
  }
  if (!unused_suppressions.empty()) report["unused_suppressions"] = unused_suppressions;
  return report.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace lockstep
