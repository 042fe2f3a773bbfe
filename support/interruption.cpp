#include "support/interruption.h"

#include <utility>

namespace lockstep {
namespace {

Interruptible*& innermost_interruptible() {
  thread_local Interruptible* innermost = nullptr;
  return innermost;
}

}  // namespace

Interruptible::Interruptible(std::function<bool()> wanted)
    : wanted_(std::move(wanted)), outer_(std::exchange(innermost_interruptible(), this)) {}

Interruptible::~Interruptible() { innermost_interruptible() = outer_; }

void check_interruption() {
  const Interruptible* scope = innermost_interruptible();
  if (scope != nullptr && scope->wanted_()) throw Interrupted();
}

}  // namespace lockstep
