// Races with bulk copies, st.async and wgmma, which go on after the thread that issued them has.
//
// How it works. Such work has two ends. It begins after all that its thread came after, which is checked as for any
// access. It lasts until some thread has waited for it, and an access that conflicts with it must come after that wait:
// no barrier ends it, and neither does the order of its own thread. Its bytes move at once, since any access that could
// tell is a finding.
//
// In shared memory each chunk names its last asynchronous writer and the readers since, in an AsyncLedger. In global
// memory the work has a time to itself, by which the judge of races knows its stamps.
// A later read may displace such a stamp, so a copy's source is checked once more when the copy ends.
#pragma once

#include <span>

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

// The work's accesses come between these two. `access` describes each, and has Agent::proxy.
WorkId begin_issue(CheckedWarp& warp, Site site, int lane, AsyncWork::Kind kind);
void end_issue(CheckedWarp& warp);

// `chunks` are offsets in the array. `issuers` are one lane, or a whole warp whose lanes have just met.
void claim_shared(CheckedWarp& warp, const Instruction& access, WorkId id, LaneMask issuers, SharedArray& array,
                  std::span<const uint32_t> chunks);
// For an st.async, whose beginning has been checked as its thread's store.
void claim_stored_words(WorkId id, SharedArray& array, size_t offset, size_t length);
// Of one lane, before the bytes move.
void claim_global(CheckedWarp& warp, const Instruction& access, const Target& target, AccessKind kind, Proxy proxy);

// Reports the writes to these bytes of a copy's source that were made while it ran.
void check_source_at_end(LaunchChecks& checks, const AsyncWork& copy, const Region& region, size_t offset,
                         size_t length);

Moment present_moment(CheckedWarp& warp, int lane);

// For a thread's access to an array that has a ledger.
[[gnu::noinline]] void check_against_async_work(CheckedWarp& warp, const Instruction& instruction, const Target& target,
                                                AccessKind kind);

// The work whose access to global memory has this time, or null.
const AsyncWork* work_issued_at(const std::vector<AsyncWork>& works, Time time);
LaneMask lanes_not_after(CheckedWarp& warp, LaneMask lanes, Moment moment);

// A lane's access that does not come after the end of some work.
struct AsyncConflict {
  const AsyncWork& work;
  bool work_writes, lane_writes;
  int lane;
  const Target& target;
  size_t offset;
};
void report_conflict(CheckedWarp& warp, const Instruction& instruction, const AsyncConflict& conflict);

Party party_of(const LaunchChecks& checks, const AsyncWork& work, std::string action);
const char* name_of(AsyncWork::Kind kind);  // "a bulk copy"

}  // namespace lockstep::vgpu
