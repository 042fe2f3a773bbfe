#include "gpu/virtual/modules/program.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/modules/shared_layout.h"
#include "gpu/virtual/ptx/reader.h"
#include "support/error.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kMostArgumentBytes = 32764;

// "tile", from what demangles to "gemm(float*, int)::tile".
std::string array_name(std::string_view mangled) {
  const std::string name = demangled(std::string(mangled));
  const size_t scope_end = name.rfind("::");
  return scope_end == std::string::npos ? name : name.substr(scope_end + 2);
}

}  // namespace

Parameter place_after(size_t& end, const ptx::Variable& variable) {
  const size_t offset = (end + variable.alignment - 1) / variable.alignment * variable.alignment;
  end = offset + variable.size;
  return {offset, variable.size};
}

Program::Program(Module& module, size_t kernel) : kernel_number_(kernel) {
  const auto [unit, source] = module.functions()[kernel];
  kernel_ = {.name = std::string(source->name), .target = module.unit(unit).target, .module = &module};
  code_map_ = std::make_shared<CodeMap>(demangled(kernel_.name));
  for (const ptx::Variable& parameter : source->parameters) {
    kernel_.parameters.push_back(place_after(kernel_.parameter_bytes, parameter));
  }
  if (kernel_.parameter_bytes > kMostArgumentBytes) {
    throw could_not_check(fmt::format("The parameters of {} take more than {} bytes, which no card allows.",
                                      short_kernel_name(code_map_->name()), kMostArgumentBytes));
  }
  if (source->max_threads != 0) kernel_.max_threads = std::min<uint64_t>(source->max_threads, kernel_.max_threads);
  const auto dim3 = [](const ptx::Extents& extents) { return Dim3{extents[0], extents[1], extents[2]}; };
  if (source->block) kernel_.block = dim3(*source->block);
  kernel_.cluster = dim3(source->cluster);
  kernel_.grid_counts_clusters = source->blocks_are_clusters;

  const SharedLayout layout = lay_out_shared_arrays(module, kernel, bodies_);
  for (const auto& [variable, offset] : layout.arrays) shared_address(*variable, offset);
  kernel_.static_shared_bytes = layout.static_bytes;
  dynamic_offset_ = layout.dynamic_offset;

  decode();
  kernel_.local_bytes = entry_->local_bytes;
  bodies_.clear();
  kernel_.max_dynamic_shared_bytes =
      limits::kSharedPerBlock - std::min(kernel_.static_shared_bytes, limits::kSharedPerBlock);
}

void Program::decode() {
  functions_.clear();
  has_compare_and_swap = releases_to_device = orders_for_system = false;
  for (std::vector<size_t> to_decode = {kernel_number_}; !to_decode.empty();) {
    const size_t number = to_decode.back();
    to_decode.pop_back();
    if (functions_.contains(number)) continue;
    const Function& decoded = function(number);
    for (const Instruction& instruction : decoded.code) {
      const bool calls_by_name = instruction.control == Control::call && instruction.inputs.empty();
      if (calls_by_name) to_decode.push_back(decoded.calls[instruction.target].callee);
    }
  }
  entry_ = &function(kernel_number_);
}

bool Program::holds(uint64_t key) const {
  return std::any_of(functions_.begin(), functions_.end(),
                     [&](const auto& numbered) { return numbered.second.key == key; });
}

Function& Program::function(size_t number) {
  if (const auto found = functions_.find(number); found != functions_.end()) return found->second;
  Function function = module().compile()(*this, module().functions()[number]);
  function.number = functions_.size();
  return functions_[number] = std::move(function);
}

ptx::Body Program::take_body(Module::Definition definition) {
  if (auto read = bodies_.extract(definition.function)) return std::move(read.mapped());
  return ptx::read_body(module().unit(definition.unit), *definition.function);
}

uint32_t Program::shared_address(const ptx::Variable& variable, size_t offset_on_card) {
  constexpr size_t kKnownAlignment = 1024;  // a card may keep that much for itself, ahead of the first array
  const bool is_dynamic = variable.is_extern;
  const auto key = is_dynamic ? ptx::Variable::Identity{} : variable.identity();
  if (const auto found = shared_addresses_.find(key); found != shared_addresses_.end()) return found->second;
  if (shared_arrays_.size() + 1 == addresses::kSharedSlots ||
      variable.size > oldest_card_for(90).shared_per_block_opt_in()) {
    throw could_not_check(fmt::format("{} has more shared memory, or more shared arrays, than the virtual GPU models.",
                                      short_kernel_name(code_map_->name())));
  }
  // An odd step visits every slot but the null pointer's, and this one leaves the first few far apart.
  const auto slot = static_cast<uint32_t>((shared_arrays_.size() + 1) * 197 % addresses::kSharedSlots);
  size_t low_bits = (is_dynamic ? dynamic_offset_ : offset_on_card) % kKnownAlignment;
  if (kernel_.target >= 90) {  // a wgmma names its matrices by such bits alone, so the arrays must differ in them
    shared_end_ = std::max(shared_end_, kKnownAlignment);
    low_bits = shared_end_ + (low_bits - shared_end_) % kKnownAlignment;
    if (variable.name == kReservedShared) low_bits = 0;
    shared_end_ = std::max(shared_end_, low_bits + variable.size);
  }
  const uint32_t address = (slot << addresses::kSharedShift) + (1U << (addresses::kSharedShift - 1)) + low_bits;
  shared_arrays_.push_back({"shared array " + array_name(variable.name), variable.size, address, is_dynamic});
  array_in_slot_[slot] = static_cast<int16_t>(shared_arrays_.size());
  return shared_addresses_[key] = address;
}

uint32_t Program::shared_address_ending_in(uint32_t low_bits) const {
  constexpr uint32_t kSpan = 1U << addresses::kRankShift;
  uint32_t nearest = addresses::in_own_block(0);
  for (const SharedArray& array : shared_arrays_) {
    if (array.address % kSpan <= low_bits && array.address % kSpan >= nearest % kSpan) nearest = array.address;
  }
  return nearest - nearest % kSpan + low_bits;
}

}  // namespace lockstep::vgpu
