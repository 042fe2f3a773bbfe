#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gpu/virtual/checks/state.h"
#include "gpu/virtual/interpreter/machine_state.h"
#include "gpu/virtual/interpreter/progress.h"

namespace lockstep::vgpu {

// One kernel launch, from its first block to its last, and what its threads have in common.
class Launch {
 public:
  Launch(MachineState& machine, Program& program, const LaunchShape& shape, std::span<const std::byte> arguments,
         const Queue& queue, PastPages* past = nullptr);
  Launch(const Launch&) = delete;
  ~Launch();

  LaunchOutcome run();
  uint64_t work() const;  // so far; roughly, in instructions of a warp

  // For a rerun, in which launches take turns. It must not end while it is paused.
  bool run_turn();  // of one block. Gives false once the launch has ended
  void pause() { machine_.timeline.end(); }
  void resume(StreamId stream, StreamClock& clock);
  size_t stalled_blocks() const { return stalled_.size() - next_stalled_; }
  bool is_stalled() const { return stalled_blocks() != 0 && interrupted_.empty() && triggered_.empty() && !has_room(); }
  bool has_stopped() const { return has_stopped_; }  // at a fault
  bool has_triggered() const { return triggers_ == shape_.grid.count(); }

  MachineState& machine() const { return machine_; }
  Program& program() const { return program_; }
  CodeMap& code_map() const { return *program_.code_map(); }
  const LaunchShape& shape() const { return shape_; }
  int device() const { return device_; }
  Schedule& schedule() { return schedule_; }
  Progress& progress() { return progress_; }
  LaunchChecks& checks() { return checks_; }
  LaunchFindings& findings() { return checks_.findings; }

  Region* region_near(Address address) {
    return addresses::slot_of(address) == addresses::kArgumentSlot ? &argument_region() : machine_.memory.near(address);
  }
  // Of the threads of any block, by axis.
  const uint32_t* thread_indices(int axis, uint32_t warp) const {
    return machine_.thread_indices[warp * 3 + axis].cells.data();
  }
  Address grid_workspace();  // what a cooperative launch's grid barrier counts in

  // The launch goes on without the access, unless there have been so many that it may never end.
  void note_bad_access(LaunchOutcome outcome);
  [[noreturn]] void stop(LaunchOutcome outcome, Finding finding, const std::vector<Party>& parties);
  [[noreturn]] void stop_in_deadlock(const std::vector<Block*>& blocks);

  const Region* polled_in_host = nullptr;  // pinned memory that an atomic or volatile load has read

 private:
  struct Stopped {};

  Region& argument_region();
  void number_threads();
  void run_block(std::unique_ptr<Block> block);
  bool has_room() const;
  // sampled_launch.cpp
  void run_sample(Sample& sample);
  void run_alone(Sample& sample, uint64_t number);
  std::unique_ptr<Block> next_block();
  std::unique_ptr<Block> start_block(uint64_t number);
  void keep_spare(std::unique_ptr<Block> block);

  // cluster.cpp
  void start_cluster(uint64_t number);
  // Gives all of the cluster's blocks once this is the last.
  static std::vector<std::unique_ptr<Block>> retire_from_cluster(std::unique_ptr<Block> block);

  MachineState& machine_;
  Program& program_;
  const LaunchShape shape_;
  const std::span<const std::byte> arguments_;
  const int device_;
  const uint64_t capacity_;  // in resident blocks
  Schedule schedule_;
  Progress progress_;
  LaunchChecks checks_;
  LaunchOutcome outcome_ = LaunchOutcome::completed;
  bool has_stopped_ = false;
  uint64_t bad_accesses_ = 0, triggers_ = 0, nodes_ = 0;

  std::vector<std::unique_ptr<Block>> interrupted_, stalled_;
  std::vector<std::unique_ptr<Block>> triggered_;  // in a rerun they wait there, so that the dependents can begin early
  size_t next_stalled_ = 0;

  std::vector<std::byte> argument_bytes_;
  std::unique_ptr<Region> argument_region_;
  Region* grid_workspace_ = nullptr;
};

}  // namespace lockstep::vgpu
