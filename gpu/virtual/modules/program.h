#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gpu/virtual/findings/code_map.h"
#include "gpu/virtual/ir/function.h"
#include "gpu/virtual/model/addresses.h"
#include "gpu/virtual/modules/module.h"
#include "gpu/virtual/ptx/syntax.h"

namespace lockstep::vgpu {

// Where cooperative groups keep their scratch, in shared memory that counts against no limit.
inline constexpr std::string_view kReservedShared = "%reserved_smem_offset_1";

// One kernel and the functions that it reaches, decoded.
class Program {
 public:
  struct SharedArray {
    std::string name;
    size_t size;
    uint32_t address;
    bool is_dynamic;  // its size is the launch's, and every extern array is this one
  };

  Program(Module& module, size_t kernel);

  Kernel& kernel() { return kernel_; }
  Module& module() const { return *kernel_.module; }
  const std::shared_ptr<CodeMap>& code_map() const { return code_map_; }

  Function& entry() { return *entry_; }
  // By its number in the module. Those reached only through pointers are decoded at their first call.
  Function& function(size_t number);

  // Decodes the kernel and the functions that it calls by name, in the place of all that was decoded before.
  void decode();
  bool holds(uint64_t key) const;

  ptx::Body take_body(Module::Definition definition);

  // An array's address ends in the bits that it would have on a card.
  uint32_t shared_address(const ptx::Variable& variable, size_t offset_on_card = 0);
  const std::vector<SharedArray>& shared_arrays() const { return shared_arrays_; }
  // The index of the array whose slot holds the address, or -1.
  int shared_array_near(uint32_t address) const { return array_in_slot_[address >> addresses::kSharedShift] - 1; }
  // The address with these low bits, in the array that starts last at or before them.
  uint32_t shared_address_ending_in(uint32_t low_bits) const;

  bool has_async_work = false, has_trigger = false;
  bool has_compare_and_swap = false;
  bool orders_for_system = false;   // it has a fence, a release or an acquire that reaches other devices
  bool releases_to_device = false;  // so one block may come to read what another has written

 private:
  const size_t kernel_number_;
  Kernel kernel_;
  std::shared_ptr<CodeMap> code_map_;
  std::map<size_t, Function> functions_;
  Function* entry_ = nullptr;
  std::vector<SharedArray> shared_arrays_;
  std::map<ptx::Variable::Identity, uint32_t> shared_addresses_;
  size_t dynamic_offset_ = 0, shared_end_ = 0;
  std::map<const ptx::Function*, ptx::Body> bodies_;  // read, but not yet decoded
  std::array<int16_t, addresses::kSharedSlots> array_in_slot_{};
};

// Places variables one after another, from `end` on.
Parameter place_after(size_t& end, const ptx::Variable& variable);

}  // namespace lockstep::vgpu
