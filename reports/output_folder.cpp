#include "reports/output_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "reports/narrowing.h"
#include "reports/renderings.h"
#include "reports/wording.h"
#include "support/error.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char *kManifest = "run.json", *kResults = "results.jsonl";
constexpr const char *kReport = "report.html", *kJunit = "junit.xml", *kSummary = "summary.md";

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool is_signed(const fs::path& path) {
  constexpr uint64_t kHead = 256;
  if (!is_present(path)) return false;
  const File file = File::for_reading(path);
  std::string head(std::min(kHead, file.size()), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(head)));
  return head.find(kSignature) != std::string::npos;
}

void require_success(const std::error_code& error, std::string_view action, const fs::path& path) {
  if (!error) return;
  throw could_not_check(
      fmt::format("cannot {} {}: {}. Choose another folder with --out.", action, path.string(), error.message()));
}

void refuse_foreign_files(const fs::path& folder) {
  for (const char* name : {kManifest, kResults, kReport, kJunit, kSummary}) {
    const fs::path path = folder / name;
    if (!is_present(path)) continue;
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) {
      throw could_not_check(
          fmt::format("cannot write {}: it is not a regular file. Choose another folder with --out.", path.string()));
    }
    // The records have no room for a signature, so the manifest beside them vouches for them.
    if (!is_signed(path.filename() == kResults ? folder / kManifest : path)) {
      throw bad_input(
          fmt::format("{} is not from a Lockstep run, and would be replaced. Move it, or choose another "
                      "folder with --out.",
                      path.string()));
    }
  }
}

void remove_if_present(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  require_success(error, "remove", path);
}

std::string now_in_utc() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
  return text.data();
}

// What keeps `now` from continuing `earlier`, or "".
std::string difference(const Manifest& earlier, const Manifest& now) {
  if (earlier.command != now.command) return "came from `lockstep " + earlier.command + "`";
  if (earlier.version != LOCKSTEP_VERSION) return "came from Lockstep " + earlier.version;
  if (earlier.plan != now.plan) return "had other cases";
  if (earlier.shard != now.shard) return fmt::format("was shard {}/{}", earlier.shard.index, earlier.shard.count);
  if (checks_of(earlier) != checks_of(now)) return "had --checks " + checks_of(earlier);
  return earlier.subjects != now.subjects ? "had another device, backend or build of the backend" : "";
}

}  // namespace

OutputFolder::OutputFolder(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  require_success(error, "create", path_);
  lock_ = File::for_appending(path_ / ".lockstep-lock");
  if (!lock_.try_lock()) {
    throw could_not_check(
        fmt::format("another run is writing to {}. Wait for it, or choose another folder with --out.", path_.string()));
  }
  refuse_foreign_files(path_);
}

void OutputFolder::set_earlier_run_aside() {
  // A CI system that collects every junit.xml under a folder must not find an old one.
  remove_if_present(path_ / kJunit);
  fs::path shelf;
  for (int number = 1; shelf.empty() || is_present(shelf); ++number) shelf = path_ / "earlier" / std::to_string(number);

  // The manifest goes last, so that records are never left without one.
  for (const char* name : {kReport, kSummary, kResults, kManifest}) {
    if (!is_present(path_ / name)) continue;
    std::error_code error;
    fs::create_directories(shelf, error);
    if (!error) fs::rename(path_ / name, shelf / name, error);
    require_success(error, "move the earlier run to", shelf);
  }
}

void OutputFolder::start(Manifest& manifest) {
  if (manifest.version.empty()) manifest.version = LOCKSTEP_VERSION;
  if (manifest.started.empty()) manifest.started = now_in_utc();
  set_earlier_run_aside();
  Manifest unfinished = manifest;
  unfinished.finished = false;
  replace_file(path_ / kManifest, to_json_text(unfinished));
  results_ = File::for_appending(path_ / kResults);
}

std::vector<Record> OutputFolder::resume(Manifest& manifest) {
  Run run = is_present(path_ / kManifest) ? read_run(path_) : Run();
  if (run.manifest.plan.id.empty() && run.records.empty()) {  // no run, or one that could not begin
    start(manifest);
    return {};
  }
  if (const std::string why = difference(run.manifest, manifest); !why.empty()) {
    throw bad_input(fmt::format("cannot resume: the run in {} {}. It began as\n  {}\nRepeat that, or drop --resume.",
                                path_.string(), why, run.manifest.command_line));
  }
  manifest.version = run.manifest.version;
  manifest.started = run.manifest.started;
  manifest.seconds = run.manifest.seconds;
  manifest.finished = false;
  run.manifest = manifest;
  for (const char* name : {kReport, kJunit, kSummary}) remove_if_present(path_ / name);
  store(run);  // without a torn last line
  return std::move(run.records);
}

void OutputFolder::append(const Record& record) { results_.append(to_json_text(record) + "\n"); }

void OutputFolder::store(const Run& run) {
  std::string lines;
  for (const Record& record : run.records) lines += to_json_text(record) + "\n";
  replace_file(path_ / kResults, lines);
  results_ = File::for_appending(path_ / kResults);
  replace_file(path_ / kManifest, to_json_text(run.manifest));
}

void OutputFolder::finish(Run& run) {
  std::stable_sort(run.records.begin(), run.records.end(),
                   [](const Record& a, const Record& b) { return a.index < b.index; });
  run.manifest.recorded = std::ssize(run.records);
  store(run);
  replace_file(path_ / kJunit, junit_report(run));
  replace_file(path_ / kSummary, markdown_summary(run));
  replace_file(path_ / kReport, html_report(run));
}

}  // namespace lockstep
