#pragma once

// How a host program, such as Python, gets a long computation on its own thread to stop.

#include <functional>

namespace lockstep {

// No std::exception, so that nothing on the way turns it into a case's error.
struct Interrupted {};

// While it lives, `check_interruption` on this thread asks `wanted`, which must be cheap.
class Interruptible {
 public:
  explicit Interruptible(std::function<bool()> wanted);
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  friend void check_interruption();

  std::function<bool()> wanted_;
  Interruptible* outer_;
};

// Throws Interrupted if that is wanted.
void check_interruption();

}  // namespace lockstep
