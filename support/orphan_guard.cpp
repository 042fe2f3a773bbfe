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

OrphanGuard::OrphanGuard()
    : name_("LOCKSTEP_STARTED_BY_" + std::to_string(getpid())),
      value_(std::to_string(std::chrono::system_clock::now().time_since_epoch().count())) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  watcher_ = fork();
  if (watcher_ == 0) {
    setsid();  // out of the reach of what is sent to our group
    close(ends[1]);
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
  if (watcher_ > 0 && waitpid(watcher_, nullptr, WNOHANG) == 0) {
    kill(watcher_, SIGKILL);
    waitpid(watcher_, nullptr, 0);
  }
  if (lifeline_ >= 0) close(lifeline_);
}

void OrphanGuard::kill_descendants() const {
  constexpr int kMostRounds = 100;  // they may be starting others
  for (int round = 0; round < kMostRounds && kill_marked(name_ + '=' + value_); ++round) usleep(1000);
}

}  // namespace lockstep
