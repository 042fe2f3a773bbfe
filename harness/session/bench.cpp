#include "harness/session/bench.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>

#include "harness/session/threads.h"
#include "support/interruption.h"
#include "support/text.h"

namespace lockstep {

std::string Setup::command(std::string_view verb, const std::string& line, std::span<const std::string> after) const {
  std::string text = fmt::format("lockstep {} {} --backend {} --device {}", verb, line, shell_word(target.backend.name),
                                 target.device);
  if (target.checks != "all") text += " --checks " + shell_word(target.checks);
  if (!inputs.empty()) text += " --inputs " + shell_word(inputs.string());
  for (const std::string& earlier : after) text += " --after " + earlier;
  return text;
}

Record Bench::run(const Case& tried, Detail detail, const std::filesystem::path& dump) {
  return *attempt({.subject = tried, .detail = detail, .dump = dump, .inputs = setup_.inputs}, Deadline());
}

std::optional<Record> Bench::run_until(const Case& tried, const Deadline& deadline) {
  return attempt({.subject = tried, .inputs = setup_.inputs}, deadline);
}

Record Bench::run_fresh(const Case& tried, std::span<const std::string> after, Detail detail,
                        const std::filesystem::path& dump) {
  worker_.restart();
  for (const std::string& line : after) attempt({.subject = parse_case(line)}, Deadline());
  Record record = run(tried, detail, dump);
  record.replay = setup_.command("replay", record.line, after);
  return record;
}

std::optional<Record> Bench::attempt(const Job& job, const Deadline& deadline) {
  throw_if_stopped();
  if (deadline.passed()) return std::nullopt;
  std::optional<Record> record = setup_.in_process ? run_in_process(job) : ask_worker(job, deadline);
  if (!record) return std::nullopt;
  record->replay = setup_.command("replay", record->line);
  mark_known_failures(setup_.known, job.subject, *record);
  return record;
}

Record Bench::run_in_process(const Job& job) const {
  const Stopwatch watch;
  Record record = setup_.in_process(job);
  label_record(record, job.subject, setup_.target);
  record.seconds = watch.seconds();
  return record;
}

std::optional<Record> Bench::ask_worker(const Job& job, const Deadline& deadline) {
  worker_.submit(job);
  std::optional<Record> record;
  while (!(record = worker_.collect())) {
    throw_if_stopped();
    check_interruption();
    if (deadline.passed()) {
      worker_.restart();
      return std::nullopt;
    }
    pollfd reply{.fd = worker_.descriptor(), .events = POLLIN};
    poll(&reply, 1, static_cast<int>(Worker::kLongestWait.count()));
  }
  return record;
}

bool is_new_failure(const Record& record) { return record.status == Status::fail && !is_known_failure(record); }

bool shows_fault(const Record& record, const Finding& finding) {
  return std::any_of(record.findings.begin(), record.findings.end(), [&](const Finding& other) {
    return other.severity == Severity::error && other.known == finding.known && cause_of(other) == cause_of(finding);
  });
}

}  // namespace lockstep
