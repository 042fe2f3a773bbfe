#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace lockstep {

// The kernel can end a child with its parent, but not the child's own children. While this object lives, every process
// that is started from here carries a mark in its environment, and a watcher kills all that carry it if this process
// dies. Make it while there is only one thread.
class OrphanGuard {
 public:
  // What becomes of those that are still running when this object ends.
  enum class Survivors { spared, killed };

  explicit OrphanGuard(Survivors survivors = Survivors::spared);
  OrphanGuard(const OrphanGuard&) = delete;
  OrphanGuard& operator=(const OrphanGuard&) = delete;
  ~OrphanGuard();

  void kill_descendants() const;

 private:
  Survivors survivors_;
  std::string name_, value_;
  int lifeline_ = -1;  // the watcher waits for it to close
  pid_t watcher_ = -1;
};

// The process's children, theirs and so on, whichever group or session they have moved to.
std::vector<pid_t> descendants_of(pid_t process);

// The wait status of a child that is about to end. Nothing after some seconds, as when it is stuck in a driver.
std::optional<int> await_end_of(pid_t child);

}  // namespace lockstep
