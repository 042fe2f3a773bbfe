// Starting and awaiting the user's program. It shares our terminal and standard streams.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <span>
#include <string>
#include <vector>

#include "harness/exec/environment.h"
#include "support/orphan_guard.h"

namespace lockstep {

// As a shell would find it. Throws bad input.
std::filesystem::path find_program(const std::string& name);

struct Ending {
  pid_t process = 0;
  int code = 0;  // as a shell gives it: 128 and the signal's number after a signal
  int signal = 0;
};

// While one lives, a request to stop is passed on to the programs and does not end this process.
class Programs {
 public:
  Programs();
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs();

  pid_t start(const std::filesystem::path& program, std::span<const std::string> words, const Environment& environment);
  Ending await_any();
  bool interrupted() const { return interrupted_; }

 private:
  OrphanGuard orphans_;
  std::vector<pid_t> running_;
  sigset_t awaited_{}, earlier_mask_{};
  bool interrupted_ = false;
};

}  // namespace lockstep
