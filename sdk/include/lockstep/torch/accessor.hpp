// Stand-ins for ATen's accessors, by which a kernel indexes a tensor as a[i][j].
#ifndef LOCKSTEP_TORCH_ACCESSOR_HPP
#define LOCKSTEP_TORCH_ACCESSOR_HPP

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

namespace at {

template <class T>
struct DefaultPtrTraits {
  using PtrType = T*;
};
template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};

template <class T, size_t kAxes, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
class TensorAccessor {
 public:
  __host__ __device__ TensorAccessor(T* data, const Index* sizes, const Index* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  __host__ __device__ Index size(Index axis) const { return sizes_[axis]; }
  __host__ __device__ Index stride(Index axis) const { return strides_[axis]; }
  __host__ __device__ T* data() const { return data_; }

  // An element, or an accessor with one axis fewer.
  __host__ __device__ decltype(auto) operator[](Index i) const {
    if constexpr (kAxes == 1) {
      return data_[strides_[0] * i];
    } else {
      return TensorAccessor<T, kAxes - 1, Traits, Index>(data_ + strides_[0] * i, sizes_ + 1, strides_ + 1);
    }
  }

 private:
  T* data_;
  const Index *sizes_, *strides_;
};

// Holds its sizes and strides itself, so that it can be a kernel's parameter.
template <class T, size_t kAxes, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
class GenericPackedTensorAccessor {
 public:
  GenericPackedTensorAccessor(T* data, const int64_t* sizes, const int64_t* strides) : data_(data) {
    for (size_t axis = 0; axis < kAxes; ++axis) {
      sizes_[axis] = static_cast<Index>(sizes[axis]);
      strides_[axis] = static_cast<Index>(strides[axis]);
    }
  }

  __host__ __device__ Index size(Index axis) const { return sizes_[axis]; }
  __host__ __device__ Index stride(Index axis) const { return strides_[axis]; }
  __host__ __device__ T* data() const { return data_; }
  __host__ __device__ decltype(auto) operator[](Index i) const {
    return TensorAccessor<T, kAxes, Traits, Index>(data_, sizes_, strides_)[i];
  }

 private:
  typename Traits<T>::PtrType data_;
  Index sizes_[kAxes], strides_[kAxes];
};

template <class T, size_t kAxes, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, kAxes, Traits, int32_t>;
template <class T, size_t kAxes, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, kAxes, Traits, int64_t>;

}  // namespace at

#endif
