// The inner loop of a tiled kernel: a whole warp reads words in a known pattern, from a shared array that is all
// defined and that nobody has written since the last barrier. Once unrolled, it does so many times through the same
// pointers, and only the first of those loads need look at them. The target of these loads is their view's number.
#include <algorithm>

#include "gpu/virtual/checks/avx2.h"
#include "gpu/virtual/machine/execution/gather.h"
#include "gpu/virtual/machine/execution/handlers.h"
#include "gpu/virtual/machine/execution/races.h"

namespace lockstep::vgpu {
namespace {

TileView view_through(Warp& warp, const Instruction& load) {
  if (warp.active != kAllLanes || warp.launch().program().has_compare_and_swap || warp.frame().context != kNoSite)
    return {};
  const uint32_t* pointers = input_cells<uint32_t, 0>(warp, load);
  const AccessPatterns::Pattern* pattern = warp.launch().machine().patterns.recognize(load, pointers, kAllLanes);
  if (pattern == nullptr) return {};
  const uint32_t lowest = pointers[0] - pattern->first_offset;
  SharedArray* array = warp.block().shared_near(lowest + static_cast<uint32_t>(load.access.offset));
  if (array == nullptr || !array->region.defined.all() || !can_defer_read(warp, *array)) return {};
  const AllocationInfo& info = array->region.info;
  if (pattern->extent > info.size) return {};
  return {.footprint = &pattern->footprint,
          .array = array,
          .origin = lowest - static_cast<uint32_t>(info.base),
          .last_origin = static_cast<uint32_t>(info.size - pattern->extent),
          .stamp = stamps::make(warp.order.now, kNoSite, AccessKind::read, warp.thread(0))};
}

[[gnu::noinline]] void load_in_full(Warp& warp, const Instruction& load) {
  load_handler(warp.launch().program().module().is_portable())(warp, load);
}

[[gnu::noinline]] void gather_words(uint32_t* cells, const std::byte* data, const Footprint& footprint) {
  constexpr auto kWithAvx2 = with_avx2<gather<uint32_t>, uint32_t*, const std::byte*, const Footprint&>;
  (has_avx2() ? kWithAvx2 : gather<uint32_t>)(cells, data, footprint);
}

void load_through_view(Registers& registers, const Instruction& load) {
  Warp& warp = warp_of(registers);
  const TileView& view = warp.tile_views[load.target];
  const uint32_t origin = view.origin + static_cast<uint32_t>(load.access.offset);
  if (view.footprint == nullptr || origin > view.last_origin || origin % sizeof(uint32_t) != 0 ||
      !view.array->deferred_reads.has_room()) {
    return load_in_full(warp, load);
  }
  const Footprint& footprint = *view.footprint;
  uint32_t* cells = warp.cells<uint32_t>(load.packed_output);
  const std::byte* data = view.array->region.data + origin;
  view.array->deferred_reads.add() = {&footprint, origin, view.stamp | Stamp{load.site} << stamps::kSiteShift,
                                      stamps::first_at(warp.order.synced)};
  if (!try_gather_by_groups<uint32_t>(cells, data, footprint)) gather_words(cells, data, footprint);
}

void load_with_new_view(Registers& registers, const Instruction& load) {
  Warp& warp = warp_of(registers);
  warp.tile_views[load.target] = view_through(warp, load);
  load_through_view(warp, load);
}

std::vector<bool> jump_targets(const Function& function) {
  std::vector<bool> is_target(function.code.size());
  for (const Instruction& instruction : function.code) {
    if (instruction.control == Control::branch) is_target[instruction.target] = true;
  }
  for (const std::vector<uint32_t>& table : function.jump_tables) {
    for (const uint32_t target : table) is_target[target] = true;
  }
  return is_target;
}

// The rows of pointers that have a view, as the code is walked.
class OpenViews {
 public:
  // Gives the view's number, and whether it was open already.
  std::pair<uint32_t, bool> open(Slot pointers) {
    const auto is_same = [&](Slot other) { return other.row == pointers.row && other.bank == pointers.bank; };
    const auto found = std::find_if(rows_.begin(), rows_.end(), is_same);
    if (found != rows_.end()) return {found - rows_.begin(), true};
    const uint32_t number = opened_++ % rows_.size();
    rows_[number] = pointers;
    return {number, false};
  }

  void close(Slot written) {
    for (Slot& row : rows_) {
      if (row.bank == Bank::frame && row.row - written.row < written.rows()) row = kClosed;
    }
  }
  void close_all() { rows_.fill(kClosed); }

 private:
  static constexpr Slot kClosed{.bank = Bank::undefined_bits};

  std::array<Slot, TileView::kAtOnce> rows_;
  uint32_t opened_ = 0;
};

}  // namespace

void link_accesses(Function& function, bool is_portable) {
  const std::vector<bool> is_target = jump_targets(function);
  const Handler load = load_handler(is_portable), store = store_handler(is_portable);
  OpenViews views;
  uint32_t accesses = 0;
  for (size_t at = 0; at < function.code.size(); ++at) {
    Instruction& instruction = function.code[at];
    const MemoryAccess& access = instruction.access;
    const bool is_access = instruction.flow == Flow::by_handler;
    const bool may_change_memory = instruction.outputs.empty() || (is_access && instruction.handler != load);
    if (at == 0 || is_target[at] || instruction.control != Control::none || may_change_memory) views.close_all();
    if (is_access) instruction.target = accesses++;

    const bool is_plain_word = (instruction.handler == load || instruction.handler == store) &&
                               instruction.control == Control::none && access.element_size == 4 && access.elements == 1;
    if (is_plain_word && instruction.handler == load && access.space == Space::shared &&
        instruction.inputs[0].size == 4 && instruction.site < stamps::kSites) {
      if (instruction.is_guarded) views.close_all();  // it has other lanes than its neighbours
      const auto [number, was_open] = views.open(instruction.inputs[0]);
      instruction.target = number;
      instruction.handler =
          was_open ? for_processor<load_through_view>(is_portable) : for_processor<load_with_new_view>(is_portable);
      if (instruction.is_guarded) views.close_all();
    } else if (is_plain_word) {
      instruction.handler = word_handler(instruction, is_portable);
    }
    for (const Slot output : instruction.outputs) views.close(output);
  }
}

}  // namespace lockstep::vgpu
