// Where in the host's code something happened. Places belong to the process, as its code does. Only name_host_place is
// thread-safe.
#pragma once

#include "gpu/virtual/findings/backtrace.h"

namespace lockstep::vgpu {

// Until this is called no backtrace is taken: the machine's own tests have no program.
void trace_host_calls();
// For this thread, in place of its backtraces. A null file ends that.
void name_host_place(const char* file, int line, const char* function);

// Where the running operation was queued, or else where this thread's program is.
HostPlace current_host_place();
HostPlace host_place_of(const Backtrace& backtrace);
// What the host did at the current place: kLaunched or kCalled.
std::string_view current_host_action();

// While an operation runs.
class QueuedAt {
 public:
  QueuedAt(HostPlace place, std::string_view action);
  QueuedAt(const QueuedAt&) = delete;
  ~QueuedAt();

 private:
  HostPlace outer_place_;
  std::string_view outer_action_;
};

// Appends the place's line and its nearest callers, if they are known.
void locate_on_host(Finding& finding, HostPlace place, std::string_view action, const std::string& thread = "host",
                    const std::string& function = "");

}  // namespace lockstep::vgpu
