#include "gpu/virtual/memory/address_space.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/findings/host_place.h"
#include "gpu/virtual/memory/storage.h"

namespace lockstep::vgpu {
namespace {

using namespace addresses;

bool is_mapped_in_host(MemoryKind kind) { return kind == MemoryKind::pinned || kind == MemoryKind::managed; }

uint64_t hash_of(std::string_view name) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash >> 16;
}

}  // namespace

AddressSpace::~AddressSpace() {
  for (Region* region : live()) release_storage(*region);
}

Region* AddressSpace::add(AllocationInfo info, std::byte* data) {
  const bool is_device = info.kind == MemoryKind::device;
  if (is_device || info.kind == MemoryKind::managed) allocated_[info.device] += info.size;
  const Address base = info.base;
  auto& owner = is_device ? slots_[slot_of(base) - kFirstAllocationSlot] : scattered_[base];
  owner = std::make_unique<Region>(std::move(info), data, !is_device);
  if (owner->is_host_visible()) owner->touches = &touches_;
  if (owner->info.kind == MemoryKind::managed) managed_.emplace(base, owner->info.size);
  return owner.get();
}

Region* AddressSpace::allocate(size_t size, MemoryKind kind, int device) {
  if (size > capacity - std::min(allocated_bytes(device), capacity) || size > kLargestAllocation) return nullptr;
  if (spare_slots_.empty() && kFirstAllocationSlot + slots_.size() == kFirstVariableSlot) return nullptr;
  std::byte* data = is_mapped_in_host(kind) ? host_.map(size) : allocate_storage(size);
  if (data == nullptr) return nullptr;
  auto base = reinterpret_cast<Address>(data);
  if (!is_mapped_in_host(kind)) {
    kind = MemoryKind::device;
    const size_t index = spare_slots_.empty() ? slots_.size() : spare_slots_.extract(spare_slots_.begin()).value();
    if (index == slots_.size()) slots_.emplace_back();
    base = middle_of(kFirstAllocationSlot + index);
  }
  Region* region = add({base, size, kind, device, fmt::format("allocation {}", ++serial_), current_host_place()}, data);
  poison.fill(*region);
  return region;
}

// Its place follows from its name, so that it does not matter which modules were loaded before.
Region* AddressSpace::add_variable(std::string name, size_t size, MemoryKind kind, int device) {
  if (size > capacity) return nullptr;
  uint64_t place = hash_of(name) + static_cast<uint64_t>(device);
  if (kind == MemoryKind::constant) place %= kShortConstantSlots / 2;
  std::byte* data = is_mapped_in_host(kind) ? host_.map_from(place, size) : allocate_storage(size);
  if (data == nullptr) return nullptr;
  auto base = reinterpret_cast<Address>(data);
  if (!is_mapped_in_host(kind)) {
    do {
      base = middle_of((kind == MemoryKind::constant ? kFirstConstantSlot : kFirstVariableSlot) +
                       place++ % kVariableSlots);
    } while (scattered_.contains(base));
  }
  variables_.insert(base);
  return add({base, size, kind, device, std::move(name)}, data);
}

Region* AddressSpace::register_host(void* memory, size_t size, int device) {
  const auto base = reinterpret_cast<Address>(memory);
  if (overlaps_scattered(base, std::max<size_t>(size, 1))) return nullptr;
  return add({base, size, MemoryKind::registered, device, fmt::format("registered host memory {}", ++serial_),
              current_host_place()},
             static_cast<std::byte*>(memory));
}

void AddressSpace::release_storage(Region& region) {
  const AllocationInfo& info = region.info;
  if (info.kind == MemoryKind::device || info.kind == MemoryKind::managed) allocated_[info.device] -= info.size;
  if (!region.is_host_visible()) {
    free_storage(region.data, info.size);
  } else if (is_mapped_in_host(info.kind)) {
    host_.unmap(region.data, info.size);
  }
  managed_.erase(info.base);
  region.mark_freed();
}

void AddressSpace::erase(Address base) {
  if (scattered_.erase(base) != 0) return;
  const size_t index = slot_of(base) - kFirstAllocationSlot;
  slots_[index].reset();
  spare_slots_.insert(index);
}

void AddressSpace::imitate(const AddressSpace& original, Copy copy) {
  original_ = &original;
  copy_ = std::move(copy);
  capacity = original.capacity;
  slots_.resize(original.slots_.size());
  allocated_ = original.allocated_;
  peers_ = original.peers_;
}

void AddressSpace::free(Region& region) {
  if (before_free) before_free(region);
  release_storage(region);
  if (region.info.kind == MemoryKind::registered) return erase(region.info.base);  // it is the host's again
  freed_.push_back(region.info.base);
  if (freed_.size() <= kQuarantine) return;
  erase(freed_.front());
  freed_.pop_front();
}

void AddressSpace::remove_variable(Region& region) {
  release_storage(region);
  variables_.erase(region.info.base);
  erase(region.info.base);
}

void AddressSpace::restart() {
  for (const Address base : freed_) erase(base);
  freed_.clear();
  serial_ = 0;
  host_.restart();
}

bool AddressSpace::overlaps_scattered(Address base, size_t size) const {
  const auto after = scattered_.lower_bound(base);
  if (after != scattered_.end() && after->first - base < size) return true;
  return after != scattered_.begin() && base - std::prev(after)->first < std::prev(after)->second->info.size;
}

Region* AddressSpace::near_otherwise(Address address) const {
  const uint64_t index = slot_of(address) - kFirstAllocationSlot;
  const Region* original = original_ != nullptr ? original_->near(address) : nullptr;
  if (original == nullptr) return index < slots_.size() ? nullptr : nearest_scattered(address);
  std::unique_ptr<Region>& copy = index < slots_.size() ? slots_[index] : scattered_[original->info.base];
  if (!copy) copy = copy_(*original);
  return copy.get();
}

Region* AddressSpace::nearest_scattered(Address address) const {
  Region* nearest = nullptr;
  Address least = ~Address{0};
  const auto consider = [&](Region& region, Address distance) {
    const MemoryKind kind = region.info.kind;
    const Address reach = kind == MemoryKind::registered ? 4096 : is_mapped_in_host(kind) ? kHostStride : middle_of(0);
    if (distance < std::min(least, reach)) nearest = &region, least = distance;
  };
  const auto after = scattered_.upper_bound(address);
  if (after != scattered_.begin()) {
    const auto& [base, region] = *std::prev(after);
    consider(*region, address - base - std::min(address - base, region->info.size));
  }
  if (after != scattered_.end()) consider(*after->second, after->first - address);
  return nearest;
}

Region* AddressSpace::holding(Address address) const {
  Region* region = near(address);
  const bool holds =
      region != nullptr && !region->is_freed() && address - region->info.base < std::max<size_t>(region->info.size, 1);
  return holds ? region : nullptr;
}

std::vector<Region*> AddressSpace::live() const {
  std::vector<Region*> regions;
  for (const auto& region : slots_) {
    if (region && !region->is_freed()) regions.push_back(region.get());
  }
  for (const auto& [base, region] : scattered_) {
    if (!region->is_freed()) regions.push_back(region.get());
  }
  return regions;
}

HostPlace AddressSpace::place_of(const std::string& name) const {
  const Region* found = nullptr;
  int namesakes = 0;
  const auto consider = [&](const Region* region) {
    if (region != nullptr && region->info.name == name) found = region, ++namesakes;
  };
  for (const auto& region : slots_) consider(region.get());
  for (const auto& [base, region] : scattered_) consider(region.get());
  return namesakes == 1 ? found->info.place : kNoHostPlace;
}

size_t AddressSpace::allocated_bytes(int device) const {
  const auto found = allocated_.find(device);
  return found == allocated_.end() ? 0 : found->second;
}

void AddressSpace::set_peer_access(int device, int peer, bool allowed) {
  if (allowed) {
    peers_.emplace(device, peer);
  } else {
    peers_.erase({device, peer});
  }
}

bool AddressSpace::is_reachable_from_afar(const Region& region, int device) const {
  const MemoryKind kind = region.info.kind;
  return is_mapped_in_host(kind) || kind == MemoryKind::registered || peers_.contains({device, region.info.device});
}

}  // namespace lockstep::vgpu
