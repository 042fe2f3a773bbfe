// Random123 marks its functions only in nvcc's device pass, and clang checks kernels in the host pass too. Its SSE
// types cannot take that mark.
#define R123_CUDA_DEVICE __host__ __device__
#define R123_USE_SSE 0
#include <Random123/philox.h>

#include "gpu/cuda/common/launch.cuh"
#include "gpu/cuda/common/masks.cuh"

namespace lockstep::cuda {
namespace {

constexpr int kWordsPerDraw = 4;

// An element is dropped if its 32 random bits lie below `threshold`. They are those of cuRAND's Philox.
template <class T>
__global__ void draw_mask(const int32_t* seed, uint32_t subsequence, uint64_t threshold, int64_t count, T* mask) {
  const philox4x32_key_t key = {{static_cast<uint32_t>(seed[0]), static_cast<uint32_t>(seed[1])}};
  for (const int64_t draw : thread_elements(divide_up(count, kWordsPerDraw))) {
    const philox4x32_ctr_t counter = {{static_cast<uint32_t>(draw), static_cast<uint32_t>(draw >> 32), subsequence, 0}};
    const philox4x32_ctr_t bits = philox4x32(counter, key);
    for (int word = 0; word < kWordsPerDraw; ++word) {
      const int64_t i = draw * kWordsPerDraw + word;
      if (i < count) mask[i] = narrow<T>(bits.v[word] < threshold ? 0 : 1);
    }
  }
}

}  // namespace

template <class T>
const T* prepare_mask(const Call& call, const std::string& name, double rate, uint32_t& subsequence) {
  T* mask = call.optional_output<T>(name);
  if (mask != nullptr && call.is("masks", "drawn")) {
    const int64_t count = call.count(name);
    launch_elements(draw_mask<T>, divide_up(count, kWordsPerDraw), call.stream(), call.input<int32_t>("mask_seed"),
                    subsequence++, static_cast<uint64_t>(rate * 0x1p32), count, mask);
  }
  return mask;
}

#define INSTANTIATE(T) template const T* prepare_mask<T>(const Call&, const std::string&, double, uint32_t&);
LOCKSTEP_FOR_EACH_TYPE(INSTANTIATE)

}  // namespace lockstep::cuda
