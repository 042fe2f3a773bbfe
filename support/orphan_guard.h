#pragma once

#include <sys/types.h>

#include <string>

namespace lockstep {

// The kernel can end a child with its parent, but not the child's own children. While this object lives, every process
// that is started from here carries a mark in its environment, and a watcher kills all that carry it if this process
// dies. Make it while there is only one thread.
class OrphanGuard {
 public:
  OrphanGuard();
  OrphanGuard(const OrphanGuard&) = delete;
  OrphanGuard& operator=(const OrphanGuard&) = delete;
  ~OrphanGuard();

  void kill_descendants() const;

 private:
  std::string name_, value_;
  int lifeline_ = -1;  // the watcher waits for it to close
  pid_t watcher_ = -1;
};

}  // namespace lockstep
