#include "support/orphan_guard.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

namespace lockstep {
namespace {

bool has_variable(const std::filesystem::path& process, const std::string& setting) {
  std::ifstream environment(process / "environ");
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry == setting) return true;
  }
  return false;
}

// False if there was none.
bool kill_marked(const std::string& setting) {
  bool any = false;
  std::error_code ignored;
  for (std::filesystem::directory_iterator entry("/proc", ignored), end; entry != end; entry.increment(ignored)) {
    const auto process = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (process > 0 && process != getpid() && has_variable(entry->path(), setting)) any |= kill(process, SIGKILL) == 0;
  }
  return any;
}

}  // namespace

OrphanGuard::OrphanGuard(Survivors survivors)
    : survivors_(survivors),
      name_("LOCKSTEP_STARTED_BY_" + std::to_string(getpid())),
      value_(std::to_string(std::chrono::system_clock::now().time_since_epoch().count())) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  watcher_ = fork();
  if (watcher_ == 0) {
    setsid();  // out of the reach of what is sent to our group
    for (const int awaited : {ends[1], STDOUT_FILENO, STDERR_FILENO}) close(awaited);
    char nothing = 0;
    while (read(ends[0], &nothing, 1) != 0 && errno == EINTR) {
    }
    kill_descendants();
    _exit(0);
  }
  close(ends[0]);
  lifeline_ = ends[1];
  setenv(name_.c_str(), value_.c_str(), 1);
}

OrphanGuard::~OrphanGuard() {
  unsetenv(name_.c_str());
  // Unless it has already ended and been waited for, when its number may be another's.
  const bool watched = watcher_ > 0 && waitpid(watcher_, nullptr, WNOHANG) == 0;
  if (watched && survivors_ == Survivors::spared) kill(watcher_, SIGKILL);
  if (lifeline_ >= 0) close(lifeline_);
  // The search is better left to the watcher, since looking at a process that is stuck in a driver can hang.
  if (watched) {
    await_end_of(watcher_);
  } else if (survivors_ == Survivors::killed) {
    kill_descendants();
  }
}

void OrphanGuard::kill_descendants() const {
  constexpr int kMostRounds = 100;  // they may be starting others
  for (int round = 0; round < kMostRounds && kill_marked(name_ + '=' + value_); ++round) usleep(1000);
}

std::vector<pid_t> descendants_of(pid_t process) {
  std::vector<pid_t> family{process};
  for (size_t i = 0; i < family.size(); ++i) {
    std::error_code gone;
    for (std::filesystem::directory_iterator thread("/proc/" + std::to_string(family[i]) + "/task", gone), end;
         thread != end; thread.increment(gone)) {
      std::ifstream children(thread->path() / "children");
      for (pid_t child = 0; children >> child;) family.push_back(child);
    }
  }
  return {family.begin() + 1, family.end()};
}

std::optional<int> await_end_of(pid_t child) {
  constexpr std::chrono::microseconds kLongestPause = std::chrono::seconds(2);
  for (std::chrono::microseconds pause(100); pause < kLongestPause; pause += pause / 4) {
    int status = 0;
    const pid_t ended = waitpid(child, &status, WNOHANG);
    if (ended != 0) return ended == child ? std::optional(status) : std::nullopt;
    std::this_thread::sleep_for(pause);
  }
  return std::nullopt;
}

}  // namespace lockstep
