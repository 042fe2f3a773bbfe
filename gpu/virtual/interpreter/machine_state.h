#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gpu/virtual/checks/exposed_values.h"
#include "gpu/virtual/checks/state.h"
#include "gpu/virtual/coverage/ledger.h"
#include "gpu/virtual/interpreter/access_patterns.h"
#include "gpu/virtual/memory/address_space.h"
#include "gpu/virtual/model/card.h"
#include "gpu/virtual/modules/module.h"
#include "gpu/virtual/shadow/timeline.h"

namespace lockstep::vgpu {

class Block;
class Sample;

// All that lasts from one operation to the next.
struct MachineState {
  explicit MachineState(Settings settings);
  ~MachineState();

  bool can_overlap() const { return settings.card->capability >= 90; }

  Settings settings;
  FindingLog findings;
  AddressSpace memory;
  Timeline timeline;
  Origins origins;
  ExposedValues exposed;
  SharedFlags flags;
  PastPages past;
  Pauses* pauses = nullptr;        // in a rerun
  bool judges_copies = true;       // for what they give the host
  std::unique_ptr<Sample> sample;  // while only some blocks run
  AccessPatterns patterns;
  CodeLedger ledger;
  std::vector<std::unique_ptr<Module>> modules;
  std::map<std::string, std::shared_ptr<const CodeMap>, std::less<>> operation_names;
  std::vector<std::unique_ptr<Block>> spare_blocks;
  Dim3 numbered_block{0};           // the shape of the latest launch's blocks
  std::vector<Row> thread_indices;  // within those, for each warp by axis

  int device = 0;  // of the current operation
  uint64_t launches = 0, cycles = 0;
};

}  // namespace lockstep::vgpu
