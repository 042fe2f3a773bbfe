#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "gpu/virtual/memory/host_mappings.h"
#include "gpu/virtual/memory/poison.h"
#include "gpu/virtual/memory/region.h"
#include "gpu/virtual/model/addresses.h"
#include "gpu/virtual/model/touched_bytes.h"

namespace lockstep::vgpu {

// The global memory of all devices. Addresses depend on the order of calls alone. A freed allocation keeps its address
// until kQuarantine more have been freed, so that a use after free can be named.
class AddressSpace {
 public:
  static constexpr size_t kQuarantine = 1 << 16;

  AddressSpace() = default;
  AddressSpace(const AddressSpace&) = delete;
  ~AddressSpace();

  size_t capacity = default_card().memory;  // of each device

  // These give null when there is no room. An allocation holds poison, and a variable zeros.
  Region* allocate(size_t size, MemoryKind kind, int device);
  Region* add_variable(std::string name, size_t size, MemoryKind kind, int device);
  Region* register_host(void* memory, size_t size, int device);

  // For a space that is still empty. It then has the other's regions, each of which is copied when it is first used.
  using Copy = std::function<std::unique_ptr<Region>(const Region&)>;
  void imitate(const AddressSpace& original, Copy copy);

  std::function<void(const Region&)> before_free;
  void free(Region& region);
  void remove_variable(Region& region);
  // Forgets what was freed, and numbers new allocations from the start.
  void restart();

  // The region that the address most likely came from, even if it is out of bounds or freed.
  Region* near(Address address) const {
    const uint64_t index = addresses::slot_of(address) - addresses::kFirstAllocationSlot;
    return index < slots_.size() && slots_[index] ? slots_[index].get() : near_otherwise(address);
  }
  // The same, among device allocations alone.
  Region* allocation_near(Address address) const {
    const uint64_t index = addresses::slot_of(address) - addresses::kFirstAllocationSlot;
    return index < slots_.size() ? slots_[index].get() : nullptr;
  }
  Region* holding(Address address) const;  // live
  bool is_variable(const Region& region) const { return variables_.contains(region.info.base); }
  std::vector<Region*> live() const;  // variables too
  size_t allocated_bytes(int device) const;
  HostPlace place_of(const std::string& name) const;  // of the one region that has this name
  const std::map<Address, size_t>& managed() const { return managed_; }
  DeviceTouches& touches() { return touches_; }

  void set_peer_access(int device, int peer, bool allowed);
  bool is_reachable(const Region& region, int device) const {
    return region.info.device == device || is_reachable_from_afar(region, device);
  }

  Poison poison;

 private:
  Region* near_otherwise(Address address) const;
  Region* nearest_scattered(Address address) const;
  bool is_reachable_from_afar(const Region& region, int device) const;
  bool overlaps_scattered(Address base, size_t size) const;
  Region* add(AllocationInfo info, std::byte* data);
  void release_storage(Region& region);
  void erase(Address base);

  mutable std::vector<std::unique_ptr<Region>> slots_;            // device allocations
  mutable std::map<Address, std::unique_ptr<Region>> scattered_;  // all others
  const AddressSpace* original_ = nullptr;                        // whose copies enter those two as they are asked for
  Copy copy_;
  std::set<size_t> spare_slots_;
  std::set<Address> variables_;
  std::deque<Address> freed_;
  uint64_t serial_ = 0;
  HostMappings host_{[this](Address base, size_t size) { return overlaps_scattered(base, size); }};
  std::map<Address, size_t> managed_;
  DeviceTouches touches_;
  std::map<int, size_t> allocated_;
  std::set<std::pair<int, int>> peers_;
};

}  // namespace lockstep::vgpu
