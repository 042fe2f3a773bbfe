// A stand-in for at::Tensor: a dense, row-major view of memory that Lockstep owns. It computes nothing.
#ifndef LOCKSTEP_TORCH_TENSOR_HPP
#define LOCKSTEP_TORCH_TENSOR_HPP

#include <algorithm>
#include <functional>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include "accessor.hpp"
#include "context.hpp"

namespace at {

// The half types have names only: no tensor holds them.
enum class ScalarType { Byte, Bool, Int, Long, Float, Double, Half, BFloat16 };
inline constexpr ScalarType kByte = ScalarType::Byte, kBool = ScalarType::Bool, kInt = ScalarType::Int,
                            kLong = ScalarType::Long, kFloat = ScalarType::Float, kDouble = ScalarType::Double,
                            kHalf = ScalarType::Half, kBFloat16 = ScalarType::BFloat16, kUInt8 = kByte, kInt32 = kInt,
                            kInt64 = kLong, kFloat32 = kFloat, kFloat64 = kDouble;

using IntArrayRef = std::vector<int64_t>;

inline size_t elementSize(ScalarType type) {
  if (type == kHalf || type == kBFloat16) lockstep::Call::unsupported("the stand-in for PyTorch has no half types");
  return type == kByte || type == kBool ? 1 : type == kInt || type == kFloat ? 4 : 8;
}

class TensorOptions {
 public:
  TensorOptions(ScalarType type = kFloat) : type_(type) {}

  ScalarType dtype() const { return type_; }
  TensorOptions dtype(ScalarType type) const { return type; }
  TensorOptions device(Device /*device*/) const { return *this; }
  TensorOptions requires_grad(bool /*wanted*/) const { return *this; }

 private:
  ScalarType type_;
};

class Tensor {
 public:
  Tensor() = default;
  Tensor(void* data, IntArrayRef sizes, ScalarType type)
      : data_(data), sizes_(std::move(sizes)), strides_(sizes_.size(), 1), type_(type), defined_(true) {
    for (int64_t axis = dim() - 1; axis > 0; --axis) strides_[axis - 1] = strides_[axis] * sizes_[axis];
  }

  bool defined() const { return defined_; }
  int64_t dim() const { return static_cast<int64_t>(sizes_.size()); }
  const IntArrayRef& sizes() const { return sizes_; }
  int64_t size(int64_t axis) const { return sizes_.at(axis < 0 ? axis + dim() : axis); }
  int64_t stride(int64_t axis) const { return strides_.at(axis < 0 ? axis + dim() : axis); }
  int64_t numel() const { return defined_ ? product(sizes_) : 0; }
  size_t nbytes() const { return numel() * elementSize(type_); }

  ScalarType scalar_type() const { return type_; }
  ScalarType dtype() const { return type_; }
  TensorOptions options() const { return type_; }
  Device device() const { return kCUDA; }
  bool is_cuda() const { return true; }
  bool is_contiguous() const { return true; }
  Tensor contiguous() const { return *this; }

  void* data_ptr() const { return data_; }
  template <class T>
  T* data_ptr() const {
    if (!holds<std::remove_const_t<T>>())
      lockstep::Call::fail("data_ptr<T> was asked for a type that the tensor lacks");
    return static_cast<T*>(data_);
  }
  template <class T>
  T* mutable_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T>
  const T* const_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T, size_t kAxes, template <class> class Traits = DefaultPtrTraits>
  PackedTensorAccessor32<T, kAxes, Traits> packed_accessor32() const {
    return {data_with_axes<T>(kAxes), sizes_.data(), strides_.data()};
  }
  template <class T, size_t kAxes, template <class> class Traits = DefaultPtrTraits>
  PackedTensorAccessor64<T, kAxes, Traits> packed_accessor64() const {
    return {data_with_axes<T>(kAxes), sizes_.data(), strides_.data()};
  }

  // One size may be -1.
  Tensor view(IntArrayRef sizes) const {
    const int64_t given = product(sizes);
    if (given < 0) std::replace(sizes.begin(), sizes.end(), int64_t{-1}, numel() / -given);
    if (product(sizes) != numel()) lockstep::Call::fail("a view must have as many elements as its tensor");
    return {data_, std::move(sizes), type_};
  }
  Tensor reshape(IntArrayRef sizes) const { return view(std::move(sizes)); }

  const Tensor& zero_() const {
    lockstep::torch_detail::check(cudaMemsetAsync(data_, 0, nbytes(), cuda::getCurrentCUDAStream()));
    return *this;
  }
  const Tensor& copy_(const Tensor& source) const {
    if (source.type_ != type_ || source.numel() != numel()) {
      lockstep::Call::fail("a tensor was copied to one of another type or size");
    }
    lockstep::torch_detail::check(
        cudaMemcpyAsync(data_, source.data_, nbytes(), cudaMemcpyDeviceToDevice, cuda::getCurrentCUDAStream()));
    return *this;
  }
  Tensor clone() const;

  static int64_t product(const IntArrayRef& sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
  }

 private:
  template <class T>
  bool holds() const {
    return (type_ == kFloat && std::is_same_v<T, float>) || (type_ == kDouble && std::is_same_v<T, double>) ||
           (type_ == kInt && std::is_same_v<T, int32_t>) || (type_ == kLong && std::is_same_v<T, int64_t>) ||
           (type_ == kByte && std::is_same_v<T, uint8_t>) || (type_ == kBool && std::is_same_v<T, bool>);
  }
  template <class T>
  T* data_with_axes(size_t axes) const {
    if (axes != sizes_.size()) lockstep::Call::fail("an accessor must have as many axes as its tensor");
    return data_ptr<T>();
  }

  void* data_ = nullptr;
  IntArrayRef sizes_, strides_;
  ScalarType type_ = kFloat;
  bool defined_ = false;
};

// Its contents are poison, so a kernel that reads them first is caught.
inline Tensor empty(const IntArrayRef& sizes, TensorOptions options) {
  const size_t bytes = Tensor::product(sizes) * elementSize(options.dtype());
  return {lockstep::torch_detail::Context::current().allocate(bytes), sizes, options.dtype()};
}
inline Tensor empty_like(const Tensor& model, TensorOptions options) { return empty(model.sizes(), options); }
inline Tensor empty_like(const Tensor& model) { return empty_like(model, model.options()); }
inline Tensor zeros(const IntArrayRef& sizes, TensorOptions options) { return empty(sizes, options).zero_(); }
inline Tensor zeros_like(const Tensor& model, TensorOptions options) { return zeros(model.sizes(), options); }
inline Tensor zeros_like(const Tensor& model) { return zeros_like(model, model.options()); }
inline Tensor Tensor::clone() const { return empty_like(*this).copy_(*this); }
inline Device device_of(const Tensor& tensor) { return tensor.device(); }

}  // namespace at

#endif
