#pragma once

// Every kind of finding. Code names one as "data-race"_kind, which compiles only if the table has it.

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace lockstep {

// A race is read first, since it makes reads undefined and values wrong. Of several mismatches, only the first leads.
enum class Rank { race, mismatch, other };

struct ListedKind {
  std::string_view name;
  Rank rank = Rank::other;
  std::string_view meaning;
};

inline constexpr auto kListedKinds = std::to_array<ListedKind>({
    {"data-race", Rank::race, "Two threads touch the same byte, one writes, and nothing orders them."},
    {"stream-race", Rank::race, "Two launches, copies or library calls race, or one does with the host."},
    {"value-mismatch", Rank::mismatch, "An output is outside its budget."},
    {"gradient-mismatch", Rank::mismatch, "A gradient is outside its budget."},
    {"shape-mismatch", Rank::mismatch, "A result has the wrong shape."},
    {"type-mismatch", Rank::mismatch, "A result has the wrong type."},
    {"repeat-mismatch", Rank::mismatch, "A repeated call goes wrong."},
    {"out-of-bounds", Rank::other, "An access leaves its allocation, variable or array."},
    {"use-after-free", Rank::other, "An access goes to memory that was freed."},
    {"invalid-free", Rank::other, "What is freed is not a live allocation."},
    {"misaligned", Rank::other, "An address is not a multiple of the access's size."},
    {"uninitialized-read", Rank::other, "An undefined value decides a branch, an address or a result."},
    {"barrier-divergence", Rank::other, "Threads meet at different barriers, or a mask does not match who comes."},
    {"deadlock", Rank::other, "No thread can go on."},
    {"invalid-launch", Rank::other, "A grid, block or shared size is past the limits."},
    {"device-assert", Rank::other, "An assert failed, or the kernel trapped."},
    {"wrong-device", Rank::other, "Memory or a stream of another device is used without peer access."},
    {"invalid-call", Rank::other, "A runtime or cuBLAS call was refused."},
    {"leak", Rank::other, "Something was never released."},
    {"unwritten-output", Rank::other, "An element of a result still holds its poison."},
    {"poison-dependence", Rank::other, "The kernel reads, or adds into, memory that it never wrote."},
    {"guard-overwritten", Rank::other, "A write went just outside a tensor or buffer."},
    {"input-modified", Rank::other, "A pass changed a tensor that it should only read."},
    {"saved-state-modified", Rank::other, "Backward changed what forward saved."},
    {"dropout-in-eval", Rank::other, "A rate that should do nothing in eval changes the values."},
    {"valid-input-refused", Rank::other, "The backend refused a well-formed case."},
    {"backend-error", Rank::other, "The backend reported a failure."},
    {"device-error", Rank::other, "The device's runtime reported a failure."},
    {"device-switched", Rank::other, "A pass left another device current."},
    {"handle-not-restored", Rank::other, "A pass left the cuBLAS handle in another mode or stream."},
    {"card-lost", Rank::other, "Two cards stopped working under this case."},
    {"crash", Rank::other, "The backend ended its process."},
    {"hang", Rank::other, "The backend did not end in time."},
    {"out-of-memory", Rank::other, "The backend took too much of the host's memory."},
    {"offset-dependence", Rank::other, "It goes wrong with a tensor that starts past an aligned address."},
    {"stride-dependence", Rank::other, "It goes wrong with a strided tensor."},
    {"nondeterministic", Rank::other, "Equal calls give different bits, though equal ones are promised."},
    {"second-backward", Rank::other, "A second backward pass goes wrong."},
    {"stale-state", Rank::other, "It goes wrong after a call of another size on the same object."},
    {"continuation", Rank::other, "A sequence goes wrong when one call hands its state to the next."},
    {"memory-growth", Rank::other, "What is allocated grows with every call."},
    {"stream-order", Rank::other, "Work is not ordered with the caller's stream."},
    {"shared-state", Rank::other, "It goes wrong while another call is in flight on another stream."},
    {"graph-replay", Rank::other, "It cannot be captured in a graph, or goes wrong when that is replayed."},
    {"in-place-dependence", Rank::other, "It goes wrong with a result in the memory of an input."},
    {"handle-state", Rank::other, "It goes wrong with the cuBLAS handle in device pointer mode."},
    {"device-dependence", Rank::other, "It goes wrong on a second device."},
    {"malformed-input", Rank::other, "Bad input does not meet the declared reaction."},
    {"size-dependence", Rank::other, "It goes wrong with many copies of the batch."},
    {"mask-values", Rank::other, "An element of a mask is neither 0 nor 1."},
    {"mask-rate", Rank::other, "Too many or too few elements of a mask drop."},
    {"mask-correlation", Rank::other, "Elements of masks agree too often or too seldom."},
    {"mask-seed", Rank::other, "A mask ignores a word of its seed."},
    {"mask-generator", Rank::other, "A mask is not what the declared generator gives."},
    {"mask-backward", Rank::other, "The gradients are wrong only with masks that the kernel drew."},
    {"exception", Rank::other, "Python code raised an exception."},
    {"missing-tensor", Rank::other, "A result is missing."},
    {"extra-tensor", Rank::other, "There are more results than the operator has."},
    {"sanitizer", Rank::other, "NVIDIA's compute-sanitizer reported an error."},
});

constexpr ListedKind listed_kind(std::string_view name) {
  for (const ListedKind& kind : kListedKinds) {
    if (kind.name == name) return kind;
  }
  throw defect("no finding has the kind " + std::string(name));
}

consteval ListedKind operator""_kind(const char* name, size_t size) { return listed_kind({name, size}); }

// A listed kind, or in a stored run, one of a later release.
class FindingKind {
 public:
  FindingKind() = default;
  FindingKind(const ListedKind& kind) : name_(kind.name) {}
  static FindingKind stored(std::string_view name) { return ListedKind{name}; }

  const std::string& name() const { return name_; }
  Rank rank() const { return row().rank; }
  std::string_view meaning() const { return row().meaning; }
  bool operator==(const FindingKind&) const = default;

 private:
  ListedKind row() const {
    const auto* found = std::ranges::find(kListedKinds, name_, &ListedKind::name);
    return found == kListedKinds.end() ? ListedKind{} : *found;
  }

  std::string name_;
};

inline std::vector<std::string> finding_kind_names() {
  std::vector<std::string> names;
  for (const ListedKind& kind : kListedKinds) names.emplace_back(kind.name);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace lockstep
