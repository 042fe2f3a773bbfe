// Tells a spin loop from an honest one. A loop that comes round with memory and its steering registers as they were
// once before will do so for ever, unless another thread steps in.
#include <algorithm>
#include <cstring>
#include <utility>

#include "gpu/virtual/interpreter/block.h"
#include "gpu/virtual/interpreter/launch.h"
#include "gpu/virtual/interpreter/warp.h"
#include "gpu/virtual/model/interrupted_launch.h"

namespace lockstep::vgpu {
namespace {

// In rounds of a loop: how often it is looked at, and how often it gives way even though it is getting somewhere.
constexpr uint32_t kSampleEvery = 1024, kIdlePollsPerTurn = 64, kBusyPollsPerTurn = 16, kLongestTurn = 1 << 16;

uint64_t hashed(uint64_t hash, const std::byte* bytes, size_t size) {
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + at, std::min(sizeof word, size - at));
    hash = mixed(hash, word);
  }
  return hash;
}

}  // namespace

// At a backward branch: whether these lanes should let all others run before they go on.
bool Warp::should_rest(const Instruction& branch, LaneMask lanes) {
  Progress& progress = launch_->progress();
  progress.work += &branch - &frame_->function->code[branch.target] + 1;
  const bool has_polled = std::exchange(spin_.has_polled, false);
  const bool is_quiet = std::exchange(spin_.memory_version, progress.memory_version()) == progress.memory_version();
  const bool polls_in_vain = has_polled && is_quiet;
  const bool is_sampled = ++spin_.loops % kSampleEvery == 0;
  spin_.has_polled_lately |= has_polled;
  // In a rerun, a wait that changes memory or reads the clock may be waiting for a kernel that stands still.
  if (has_polled && !is_quiet && checks_->pauses != nullptr && ++spin_.idle_polls % kBusyPollsPerTurn == 0)
    return progress.has_counted_tries = true;
  if (!polls_in_vain && !is_sampled && !progress.is_in_doubt()) return false;

  if (is_sampled) {
    CodeLedger& ledger = launch_->machine().ledger;
    ledger.longest_loop = std::max(ledger.longest_loop, spin_.loops);
    if (spin_.loops > ledger.most_rounds) {
      launch_->stop(LaunchOutcome::deadlock, {.kind = FindingKind::deadlock, .message = "a mutant's loop does not end"},
                    {party(site(branch), first_lane(lanes), "loops")});
    }
    stop_if_interrupted(
        [&] { return launch_->findings().located({}, {party(site(branch), first_lane(lanes), "loops")}); });
  }
  if (is_quiet && progress.has_seen(fingerprint(branch, lanes))) return true;
  if (polls_in_vain && ++spin_.idle_polls % kIdlePollsPerTurn == 0) return progress.has_counted_tries = true;
  return is_sampled && (std::exchange(spin_.has_polled_lately, false) || spin_.loops % kLongestTurn == 0);
}

uint64_t Warp::fingerprint(const Instruction& branch, LaneMask lanes) const {
  uint64_t hash = mixed(mixed(block_->number(), index_), lanes);
  const Instruction* at = &branch;
  for (Frame* frame = frame_; frame != nullptr; at = frame->call, frame = frame->caller) {
    hash = mixed(mixed(hash, frame->function->number), at - frame->function->code.data());
    const Registers view = frame->view();
    for (const int lane : EachLane(lanes)) {
      uint64_t sum = 0;
      for (const Slot slot : frame->function->steering) sum += mixed(view.bits(slot, lane), slot.row);
      hash = hashed(mixed(hash, sum), frame->memory.data() + lane * frame->lane_bytes(), frame->lane_bytes());
    }
  }
  return hash;
}

}  // namespace lockstep::vgpu
