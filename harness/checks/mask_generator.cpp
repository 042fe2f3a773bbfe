#include "harness/checks/mask_generator.h"

#include <Random123/philox.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "harness/plugin/conventions.h"

namespace lockstep {
namespace {

constexpr size_t kStreams = 256;
// Kernels compare in f32 or as integers, with < or <=.
constexpr double kTie = 0x1p-22;

// One of the streams that a seed has.
class Numbers {
 public:
  Numbers(Generator generator, const std::vector<double>& seed, uint32_t stream)
      : generator_(generator), key_{{word_of(seed.at(0)), word_of(seed.at(1))}}, stream_(stream) {}

  // In [0, 1).
  double at(uint64_t index) const {
    if (generator_ == Generator::curand) {
      const philox4x32_ctr_t four = block(key_, index / 4, stream_);
      return four.v[index % 4] * 0x1p-32;
    }
    const uint64_t seed = (uint64_t{key_.v[1]} << 32 | key_.v[0]) + stream_;
    const uint32_t bits = block({{static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)}}, index, 0).v[0];
    return std::min(bits, ~bits) * 0x1p-31;
  }

 private:
  static uint32_t word_of(double value) { return static_cast<uint32_t>(static_cast<int32_t>(value)); }

  static philox4x32_ctr_t block(philox4x32_key_t key, uint64_t counter, uint32_t subsequence) {
    const philox4x32_ctr_t words{
        {static_cast<uint32_t>(counter), static_cast<uint32_t>(counter >> 32), subsequence, 0}};
    return philox4x32(words, key);
  }

  Generator generator_;
  philox4x32_key_t key_;
  uint32_t stream_;
};

size_t agreeing_elements(const std::vector<double>& kept, double rate, const Numbers& numbers) {
  for (size_t i = 0; i < kept.size(); ++i) {
    const double number = numbers.at(i);
    if ((kept[i] == 0) != (number < rate) && std::abs(number - rate) > kTie) return i;
  }
  return kept.size();
}

}  // namespace

std::optional<Finding> compare_with_generator(const Declaration& declaration, const Problem& problem,
                                              const std::vector<DrawnMask>& masks) {
  if (declaration.generator == Generator::any) return std::nullopt;
  const std::vector<double>& seed = problem.inputs.at("mask_seed").values;
  for (const DrawnMask& mask : masks) {
    const std::vector<double> kept = in_memory_order(declaration, problem, mask.spec, mask.drawn);
    size_t longest = 0;
    for (uint32_t stream = 0; stream < std::max(kStreams, masks.size() + 1) && longest < kept.size(); ++stream) {
      longest = std::max(longest, agreeing_elements(kept, *mask.spec.drop_rate, {declaration.generator, seed, stream}));
    }
    if (longest == kept.size()) continue;
    return Finding{
        .kind = "mask-generator"_kind,
        .message =
            fmt::format("{} does not come from the declared generator: no stream of its seed gives more than the "
                        "first {} of its {} elements",
                        mask.spec.name, longest, kept.size()),
        .tensor = mask.spec.name,
        .advice = fmt::format("Element i is meant to have the number {}. If the kernel draws in another way on "
                              "purpose, declare 'generator: any'.",
                              declaration.generator == Generator::curand ? "that follows curand_init(seed, stream, i)"
                                                                         : "tl.rand(seed + stream, i)")};
  }
  return std::nullopt;
}

}  // namespace lockstep
