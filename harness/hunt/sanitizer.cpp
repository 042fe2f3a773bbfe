#include "harness/hunt/sanitizer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "harness/session/threads.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/file.h"
#include "support/installation.h"
#include "support/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr int kObjectionExitCode = 99;  // none of Lockstep's own
constexpr std::string_view kPrefix = "=========";

pid_t start(std::vector<std::string> words, const fs::path& log) {
  const std::vector<char*> argv = pointers_to(words);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw could_not_check(fmt::format("cannot run {}: {}. It comes with the CUDA Toolkit; put it on the PATH.",
                                      words[0], std::strerror(failure)));
  }
  return child;
}

// The exit code, or -1 after a signal.
int wait_for(pid_t child) {
  int status = 0;
  try {
    while (waitpid(child, &status, WNOHANG) == 0) {
      throw_if_stopped();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  } catch (const Stopped&) {
    kill(child, SIGTERM);
    waitpid(child, &status, 0);
    throw;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

std::string first_objection(const std::string& log) {
  for (const std::string& line : split(log, '\n')) {
    if (!line.starts_with(kPrefix)) continue;
    const std::string_view text = trim(std::string_view(line).substr(kPrefix.size()));
    if (!text.empty() && text != "COMPUTE-SANITIZER") return std::string(text);
  }
  return "an error";
}

}  // namespace

void require_sanitizer_tool(const std::string& tool) {
  const std::vector<std::string> tools = {"memcheck", "racecheck", "initcheck", "synccheck"};
  if (std::count(tools.begin(), tools.end(), tool) > 0) return;
  throw bad_input(fmt::format("compute-sanitizer has no tool '{}'. {}", tool, spelling_advice(tool, tools)));
}

void check_under_sanitizer(const Setup& setup, const std::string& tool, const fs::path& folder, Record& record) {
  const fs::path log = folder / "sanitizer.log";
  std::vector<std::string> words = {"compute-sanitizer",
                                    "--tool",
                                    tool,
                                    "--target-processes",
                                    "all",
                                    "--error-exitcode",
                                    std::to_string(kObjectionExitCode)};
  const std::string wrapper = join(words, " ");
  words.insert(words.end(), {own_program().string(), "replay", record.line, "--backend", setup.target.backend.name,
                             "--device", setup.target.device, "--out", (folder / "sanitized").string()});
  if (!setup.inputs.empty()) words.insert(words.end(), {"--inputs", setup.inputs.string()});

  const int code = wait_for(start(words, log));
  const std::string text = read_file(log);
  if (code == kObjectionExitCode) {
    if (record.status != Status::fail) record.replay = wrapper + ' ' + record.replay;
    record.status = Status::fail;
    record.findings.push_back({.kind = "sanitizer",
                               .message = fmt::format("{} reports: {}", tool, first_objection(text)),
                               .advice = fmt::format("All that it said is in {}.", log.string())});
  } else if (code == 0 && text.find(" SUMMARY: ") != std::string::npos) {  // proof that it saw the run to its end
    record.notes.push_back(fmt::format("compute-sanitizer's {} found nothing.", tool));
  } else if (record.status != Status::fail) {
    record.status = Status::error;
    record.reason = fmt::format("the run under compute-sanitizer did not end well; see {}", log.string());
  }
}

}  // namespace lockstep
