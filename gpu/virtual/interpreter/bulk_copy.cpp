#include "gpu/virtual/interpreter/bulk_copy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "gpu/virtual/checks/async_work.h"
#include "gpu/virtual/checks/undefined_flow.h"
#include "gpu/virtual/checks/undefined_memory.h"
#include "gpu/virtual/interpreter/gather.h"
#include "gpu/virtual/interpreter/launch.h"
#include "gpu/virtual/interpreter/transactions.h"
#include "gpu/virtual/memory/poison.h"
#include "gpu/virtual/model/sample.h"
#include "gpu/virtual/model/tensor_map.h"
#include "support/error.h"
#include "support/kernel_names.h"

namespace lockstep::vgpu {
namespace {

constexpr uint32_t kChunk = AsyncLedger::kChunk;

// Bytes of one object, as one lane's target.
class Stretch {
 public:
  Stretch(Region& region, SharedArray* array, size_t offset, uint32_t size, int lane)
      : footprint_{.origin = offset, .size = size, .lanes = lane_bit(lane)},
        target{&footprint_, false, region.data + offset, &region, array} {}
  Stretch(const Stretch&) = delete;

 private:
  const Footprint footprint_;

 public:
  const Target target;
};

Type type_of(TensorMap::Element element) {
  constexpr Type kTypes[] = {Type::u8,  Type::u16, Type::u32, Type::s32,  Type::u64, Type::s64, Type::f16,
                             Type::f32, Type::f32, Type::f64, Type::bf16, Type::f32, Type::f32};
  return kTypes[static_cast<size_t>(element)];
}

// To the nearest, and ties to even.
void round_to_tf32(std::byte* chunk) {
  for (std::byte* at = chunk; at != chunk + kChunk; at += sizeof(uint32_t)) {
    auto bits = read_as<uint32_t>(at);
    if ((bits & 0x7f800000) != 0x7f800000) bits = (bits + 0xfff + (bits >> 13 & 1)) >> 13 << 13;
    std::memcpy(at, &bits, sizeof bits);
  }
}

// One lane's copy. In shared memory it is rows of equal length, one after another, whose chunks may be swizzled. A copy
// without a tensor map is one such row.
class BulkCopy : AsyncLane {
 public:
  BulkCopy(Warp& warp, const Instruction& instruction, int lane)
      : AsyncLane(warp, instruction, lane), form_(std::bit_cast<BulkForm>(instruction.mode)), type_(form_.type) {}

  void run() {
    if (!(form_.axes == 0 ? plan_plain_copy() : read_map() && plan_box())) return;
    const auto shared = static_cast<uint32_t>(input(BulkForm::kShared)),
               mbarrier = static_cast<uint32_t>(input(BulkForm::kMbarrier));
    if (form_.route == BulkForm::Route::to_global) return store(shared);
    if (form_.route == BulkForm::Route::between_blocks) return copy_between_blocks(shared, mbarrier);
    if (form_.route == BulkForm::Route::to_shared) return load(shared, mbarrier, true);
    // The source is read once. The copy to the issuer's own block, if there is one, stands for that.
    const uint32_t blocks = input(BulkForm::kBlocks) & 0xffff;
    const int own = static_cast<int>(warp.block().rank()), reader = has_lane(blocks, own) ? own : first_lane(blocks);
    if (blocks >> warp.launch().shape().cluster.count() != 0) {
      return report({.message = fmt::format("a multicast's mask, {:#x}, names a block outside its cluster", blocks)});
    }
    for (const int rank : EachLane(blocks)) {
      load(addresses::in_block(shared, rank, own), addresses::in_block(mbarrier, rank, own), rank == reader);
    }
  }

 private:
  // The bytes from `begin` to `end` of it lie within the tensor.
  struct BoxRow {
    Address address;
    uint32_t begin, end;
  };

  uint32_t size() const { return static_cast<uint32_t>(rows_.size()) * row_bytes_; }

  [[noreturn]] void refuse(std::string_view what) const {
    const Finding where = warp.launch().findings().located({}, {warp.party(site, lane, "")});
    const Location line = where.locations.empty() ? Location{} : where.locations[0];
    throw could_not_check(
        fmt::format("Not implemented by the virtual GPU: {}, at {}:{} in {}. Run this kernel on a card.", what,
                    line.file, line.line, short_kernel_name(where.kernel)));
  }

  bool require_aligned(uint64_t value, uint32_t alignment, std::string_view what) const {
    if (value % alignment == 0) return true;
    report(
        {.kind = FindingKind::misaligned, .message = fmt::format("{} is not a multiple of {} bytes", what, alignment)});
    return false;
  }

  // Null, after a finding, unless the bytes lie within the object that `base` points into.
  Region* find_global(Address base, Address address, size_t length, bool writes) const {
    Launch& launch = warp.launch();
    Region* region = launch.region_near(base);
    const auto text = [&] { return fmt::format("a bulk copy's {} of {} bytes", writes ? "write" : "read", length); };
    if (region == nullptr || region->first_closed(static_cast<int64_t>(address - region->info.base), length)) {
      report(bad_access(region, address, length, text()));
    } else if (writes && region->info.kind == MemoryKind::constant) {
      report({.message = fmt::format("{} to {}, which a kernel may only read", text(), region->description())});
    } else if (!launch.machine().memory.is_reachable(*region, launch.device())) {
      report(wrong_device(*region, launch.device(), text()));
    } else {
      if (!region->defined.all()) notice_host_writes(*region, address - region->info.base, length);
      return region;
    }
    return nullptr;
  }

  bool plan_plain_copy() {
    base_ = input(BulkForm::kFar);
    row_bytes_ = static_cast<uint32_t>(input(BulkForm::kSize));
    rows_.push_back({base_, 0, row_bytes_});
    return require_aligned(row_bytes_, kChunk, "the size of a bulk copy") &&
           require_aligned(base_, kChunk, "an address of a bulk copy") && row_bytes_ != 0;
  }

  bool read_map() {
    const Address address = input(BulkForm::kFar);
    Region* region = find_global(address, address, sizeof map_, false);
    if (region == nullptr || !require_aligned(address, TensorMap::kAlignment, "the address of a tensor map"))
      return false;
    const Stretch whole(*region, nullptr, address - region->info.base, sizeof map_, lane);
    const Instruction reading = access(Opcode::load, Space::global);
    claim_global(warp, reading, whole.target, AccessKind::read, Proxy::tensor_map);
    const auto undefined = region->defined.first_undefined(address - region->info.base, sizeof map_);
    if (undefined && warp.checks().finds_undefined) {
      const Origin origin = undefined_in_memory(warp, reading, whole.target, lane, *undefined, 1).origin;
      report_undefined(warp, site, lane, origin, "is used as a tensor map");
    }
    std::memcpy(&map_, whole.target.data, sizeof map_);
    const std::string_view fault = map_.last_axis + 1 != form_.axes ? "its rank is not the copy's" : map_.fault();
    if (!fault.empty()) report({.message = fmt::format("a tensor map is not valid: {}", fault)});
    return fault.empty();
  }

  bool plan_box() {
    base_ = map_.address;
    row_bytes_ = map_.row_bytes();
    type_ = type_of(map_.element);
    if (map_.interleave != 0) refuse("a tensor map that interleaves");
    if (map_.swizzle != 0 && row_bytes_ != kChunk << map_.swizzle)
      refuse("a box whose rows are narrower than its swizzle");
    const auto corner = [&](uint32_t axis) -> int64_t {
      return static_cast<int32_t>(input(BulkForm::kCoordinates + axis));
    };
    const auto count = [&](uint32_t axis) { return (map_.box[axis] + map_.steps[axis] - 1) / map_.steps[axis]; };
    uint64_t rows = 1;
    for (uint32_t axis = 0; axis < form_.axes; ++axis) {
      if (axis != 0) rows *= count(axis);
      if (corner(axis) >= 0 || form_.route != BulkForm::Route::to_global) continue;
      report({.message = "a tensor is stored at a negative coordinate, which only a load may have"});
      return false;
    }
    if (rows * row_bytes_ > warp.launch().machine().settings.card->shared_per_block_opt_in()) {
      report({.message = fmt::format("a box of {} bytes is larger than shared memory", rows * row_bytes_)});
      return false;
    }
    const int64_t start = corner(0) * map_.element_size(), length = int64_t{map_.extents[0]} * map_.element_size();
    const auto clamped = [&](int64_t bytes) {
      return static_cast<uint32_t>(std::clamp<int64_t>(bytes, 0, row_bytes_));
    };
    for (uint64_t number = 0; number < rows; ++number) {
      BoxRow row{base_ + start, clamped(-start), clamped(length - start)};
      for (uint64_t axis = 1, rest = number; axis < form_.axes; rest /= count(axis++)) {
        const int64_t index = corner(axis) + static_cast<int64_t>(rest % count(axis) * map_.steps[axis]);
        if (index < 0 || index >= map_.extents[axis]) row.end = row.begin;
        row.address += index * map_.strides[axis - 1];
      }
      rows_.push_back(row);
    }
    return require_aligned(start, kChunk, "the first coordinate of a tensor copy, times the size of an element,");
  }

  // The offsets of its chunks, in the order of the box.
  std::optional<SharedPlace> find_chunks(uint32_t address, std::string_view what, std::vector<uint32_t>& chunks) const {
    // A swizzle can carry a chunk to the end of its span, and rows fill whole spans.
    const auto place = find_shared(address, size(), form_.axes == 0 ? kChunk : 128, what);
    const uint32_t base = place ? place->address - static_cast<uint32_t>(place->offset()) : 0;
    for (uint32_t at = 0; place && at < size(); at += kChunk)
      chunks.push_back(swizzled(place->address + at, map_.swizzle) - base);
    return place;
  }

  // The history of accesses takes sizes that are powers of two. `stored` is null for a read.
  void claim_row(const Instruction& access, Region& region, const BoxRow& row, AccessKind kind,
                 const std::byte* stored) const {
    constexpr uint32_t kLongest = 128;
    for (uint32_t at = row.begin, length = 0; at < row.end; at += length) {
      length = std::bit_floor(std::min(row.end - at, kLongest));
      warp.checks().async.stored_bytes = stored != nullptr ? stored + at : nullptr;
      const Stretch piece(region, nullptr, row.address + at - region.info.base, length, lane);
      claim_global(warp, access, piece.target, kind, Proxy::async_global);
    }
    warp.checks().async.stored_bytes = nullptr;
  }

  void carry_definedness(const Stretch& from, const Stretch& to) const {
    const Instruction moving = access(Opcode::store, Space::generic);
    copy_definedness(warp, moving, from.target, to.target, size_of(type_),
                     form_.reduction != BulkForm::Reduction::none);
  }

  void load_row(const BoxRow& row, Region* source, SharedArray& array, const uint32_t* chunks) const {
    constexpr uint16_t kNanInEveryFormat = 0x7ff7;
    const uint32_t end = source != nullptr ? row.end : row.begin;
    const size_t start = source != nullptr ? row.address - source->info.base : 0;
    const bool is_defined = source == nullptr || !warp.checks().finds_undefined ||
                            source->defined.has_all(start + row.begin, end - row.begin);
    if (!is_defined && source->is_host_visible()) warp.checks().exposed.note_read(*source);
    for (uint32_t at = 0; at < row_bytes_; at += kChunk, ++chunks) {
      std::byte* bytes = array.region.data + *chunks;
      const uint32_t length = at < row.begin || at >= end ? 0 : std::min(end - at, kChunk);
      if (length < kChunk)
        std::fill_n(reinterpret_cast<uint16_t*>(bytes), kChunk / 2, map_.fills_with_nan * kNanInEveryFormat);
      array.region.defined.set(*chunks, kChunk, true);
      if (length == 0) continue;
      length == kChunk ? std::memcpy(bytes, source->data + (start + at), kChunk)
                       : std::memcpy(bytes, source->data + (start + at), length);
      if (map_.element >= TensorMap::Element::tf32) round_to_tf32(bytes);
      if (!is_defined)
        carry_definedness({*source, nullptr, start + at, length, lane}, {array.region, &array, *chunks, length, lane});
    }
  }

  void load(uint32_t address, uint32_t mbarrier, bool claims_source) const {
    const WorkId work = begin_issue(warp, site, lane, AsyncWork::Kind::signalling_copy);
    std::vector<uint32_t> chunks;
    const auto place = find_chunks(address, "a bulk copy's destination", chunks);
    if (place) claim_shared(warp, access(Opcode::store, Space::shared), work, lane_bit(lane), *place->array, chunks);
    const Instruction reading = access(Opcode::load, Space::global);
    std::vector<GlobalBytes> claimed;
    for (size_t index = 0; place && index < rows_.size(); ++index) {
      const BoxRow& row = rows_[index];
      Region* source =
          row.begin < row.end ? find_global(base_, row.address + row.begin, row.end - row.begin, false) : nullptr;
      if (source != nullptr && claims_source) {
        claim_row(reading, *source, row, AccessKind::read, nullptr);
        claimed.push_back({row.address + row.begin, row.end - row.begin});
      }
      load_row(row, source, *place->array, &chunks[index * row_bytes_ / kChunk]);
    }
    begin_transfer(work, mbarrier, size(), place ? place->owner : nullptr, nullptr, std::move(claimed));
    end_issue(warp);
  }

  void store_row(const BoxRow& row, Region& region, SharedArray& array, const uint32_t* chunks,
                 AtomicUpdate update) const {
    std::vector<std::byte> bytes(row_bytes_);
    bool is_defined = true;
    for (uint32_t at = 0; at < row.end; at += kChunk) {
      std::memcpy(&bytes[at], array.region.data + chunks[at / kChunk], kChunk);
      is_defined &= array.region.defined.has_all(chunks[at / kChunk], kChunk);
    }
    claim_row(access(Opcode::store, Space::global), region, row,
              update != nullptr ? AccessKind::atomic_write : AccessKind::write, bytes.data());
    const size_t start = row.address - region.info.base, element = size_of(type_);
    for (size_t at = 0; update != nullptr && at < row.end; at += element) {
      uint64_t old = 0, operand = 0;
      std::memcpy(&old, region.data + start + at, element);
      std::memcpy(&operand, &bytes[at], element);
      old = update(old, operand, 0);
      std::memcpy(&bytes[at], &old, element);
    }
    std::memcpy(region.data + start, bytes.data(), row.end);
    region.defined.stores.add({static_cast<uint8_t>(element), static_cast<uint8_t>(element)});
    if (update != nullptr) is_defined &= region.defined.has_all(start, row.end);
    if (is_defined || !warp.checks().finds_undefined) return region.defined.set(start, row.end, true);
    for (uint32_t at = 0; at < row.end; at += kChunk) {
      const uint32_t length = std::min(row.end - at, kChunk);
      carry_definedness({array.region, &array, chunks[at / kChunk], length, lane},
                        {region, nullptr, start + at, length, lane});
    }
  }

  void store(uint32_t address) const {
    const AtomicUpdate update = reduction_of(form_.reduction, type_);
    if (update == nullptr && form_.reduction != BulkForm::Reduction::none) refuse("this reduction of such elements");
    std::vector<uint32_t> chunks;
    const auto place = find_own_chunks(address, chunks);
    if (!place) return;
    const WorkId work = begin_issue(warp, site, lane, AsyncWork::Kind::grouped_copy);
    if (update != nullptr) warp.checks().timeline.note_bulk_reduction();
    claim_shared(warp, access(Opcode::load, Space::shared), work, lane_bit(lane), *place->array, chunks);
    for (size_t index = 0; index < rows_.size(); ++index) {
      const BoxRow& row = rows_[index];
      if (Region* region = row.end != 0 ? find_global(base_, row.address, row.end, true) : nullptr) {
        store_row(row, *region, *place->array, &chunks[index * row_bytes_ / kChunk], update);
      }
    }
    end_issue(warp);
    AsyncWarp& own = warp.block().async().warps[warp.index()];
    own.copies.push_back({work, lane, own.copy_groups.cells[lane]});
    note_work(warp.block(), warp.checks(), work);
    warp.launch().progress().note_change();
  }

  std::optional<SharedPlace> find_own_chunks(uint32_t address, std::vector<uint32_t>& chunks) const {
    const auto place = find_chunks(address, "a bulk copy's source", chunks);
    if (!place || place->owner == &warp.block()) return place;
    report({.message = "a bulk copy's source is in another block's shared memory"});
    return std::nullopt;
  }

  void copy_between_blocks(uint32_t address, uint32_t mbarrier) const {
    std::vector<uint32_t> from_chunks, to_chunks;
    const auto from = find_own_chunks(static_cast<uint32_t>(base_), from_chunks);
    const auto to = find_chunks(address, "a bulk copy's destination", to_chunks);
    const WorkId work = begin_issue(warp, site, lane, AsyncWork::Kind::signalling_copy);
    if (from && to) {
      claim_shared(warp, access(Opcode::load, Space::shared), work, lane_bit(lane), *from->array, from_chunks);
      claim_shared(warp, access(Opcode::store, Space::shared), work, lane_bit(lane), *to->array, to_chunks);
      std::memmove(to->bytes(), from->bytes(), size());
      carry_definedness({from->array->region, from->array, from->offset(), size(), lane},
                        {to->array->region, to->array, to->offset(), size(), lane});
      note_work(warp.block(), warp.checks(), work);
    }
    begin_transfer(work, mbarrier, size(), to ? to->owner : nullptr, &warp.block());
    end_issue(warp);
  }

  const BulkForm form_;
  Type type_;
  TensorMap map_{};
  Address base_ = 0;
  uint32_t row_bytes_ = 0;
  std::vector<BoxRow> rows_;
};

void await_groups(Warp& warp, uint32_t spared, bool awaits_writes) {
  AsyncWarp& own = warp.block().async().warps[warp.index()];
  AsyncOrder& async = warp.checks().async;
  // Those whose reads have been awaited come first, and stay for a wait that covers their writes.
  for (auto copy = own.copies.rbegin(); copy != own.copies.rend(); ++copy) {
    if (!has_lane(warp.active, copy->lane) || own.copy_groups.cells[copy->lane] - copy->group <= spared) continue;
    AsyncWork& work = async.work(copy->work);
    if (work.shared_done.stamp == 0) {
      work.shared_done = present_moment(warp, copy->lane);
    } else if (!awaits_writes && std::has_single_bit(warp.active)) {
      break;
    }
    if (awaits_writes) work.global_done = present_moment(warp, copy->lane);
  }
  if (awaits_writes)
    std::erase_if(own.copies,
                  [&](const AsyncWarp::Grouped& copy) { return async.work(copy.work).global_done.stamp != 0; });
}

}  // namespace

void copy_in_bulk(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  if (Sample* sample = warp.checks().sample) {  // which does not follow these bytes
    sample->cut_short();
    throw BlockCutShort{};
  }
  for (const Slot input : instruction.inputs)
    require_defined(warp, instruction, input, "decides what a bulk copy moves");
  const auto form = std::bit_cast<BulkForm>(instruction.mode);
  const bool only_stores = form.route == BulkForm::Route::to_global && form.reduction == BulkForm::Reduction::none;
  AsyncWarp& own = warp.block().async().warps[warp.index()];
  const size_t earlier = own.copies.size();
  for (const int lane : EachLane(warp.active)) {
    // CUTLASS has all lanes of a warp issue one store. That is one piece of work, which any of them can wait for.
    const auto is_repeated = [&](Slot input) {
      return warp.bits(input, lane) == warp.bits(input, own.copies.back().lane);
    };
    if (only_stores && own.copies.size() > earlier && std::ranges::all_of(instruction.inputs, is_repeated)) {
      own.copies.push_back({own.copies.back().work, lane, own.copy_groups.cells[lane]});
    } else {
      BulkCopy(warp, instruction, lane).run();
    }
  }
}

void commit_bulk_copies(Registers& registers, const Instruction&) {
  Warp& warp = warp_of(registers);
  Row& groups = warp.block().async().warps[warp.index()].copy_groups;
  for (const int lane : EachLane(warp.active)) ++groups.cells[lane];
}

void await_bulk_copies(Registers& registers, const Instruction& instruction) {
  await_groups(warp_of(registers), instruction.mode, true);
}

void await_reads_of_bulk_copies(Registers& registers, const Instruction& instruction) {
  await_groups(warp_of(registers), instruction.mode, false);
}

}  // namespace lockstep::vgpu
