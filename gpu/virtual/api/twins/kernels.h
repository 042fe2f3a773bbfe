// What the two fronts share in launching kernels and describing them.
#pragma once

#include "gpu/virtual/api/twins/entry.h"
#include "support/error.h"

namespace lockstep::vgpu {

constexpr int kRegistersPerThread = 32;  // registers are allotted after PTX; with this many they never limit occupancy

inline Kernel& kernel_of(const void* function) { return Modules::instance().kernel(function); }

inline Result launch(const void* function, const LaunchShape& shape, const Arguments& arguments, cudaStream_t handle) {
  return launching("a kernel launch", [&](Runtime& runtime) {
    // The driver launches in the stream's context, and the runtime in the current one.
    const int context = LOCKSTEP_TWIN(runtime.context().number, runtime.stream(handle).context);
    launch(runtime, Modules::instance().kernel(function, context), function, shape, arguments, handle);
  });
}

// The two number a launch's attributes alike. The others are hints.
template <class Value>
void read_attribute(int id, const Value& value, LaunchShape& shape) {
  if (id == cudaLaunchAttributeCooperative) shape.cooperative = value.cooperative != 0;
  if (id == cudaLaunchAttributeClusterDimension)
    shape.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
  constexpr int kLaunchCompletionEvent = 12;  // older toolkits lack its name
  if (id == cudaLaunchAttributeProgrammaticEvent || id == kLaunchCompletionEvent) {
    throw could_not_check("a launch that records an event before it ends is not implemented");
  }
  if (id == cudaLaunchAttributeProgrammaticStreamSerialization) {
    shape.may_start_early = value.programmaticStreamSerializationAllowed != 0;
  }
}

// Completes the shape from a cudaLaunchConfig_t or a CUlaunchConfig.
template <class Configuration>
Result read_attributes(const Configuration& configuration, LaunchShape& shape,
                       const char* call = __builtin_FUNCTION()) {
  return launching(call, [&](Runtime&) {
    require(configuration.attrs || configuration.numAttrs == 0);
    for (const auto& attribute : std::span(configuration.attrs, configuration.numAttrs)) {
      read_attribute(attribute.id, attribute.LOCKSTEP_TWIN(val, value), shape);
    }
  });
}

// The two number a function's attributes alike. Only these change anything.
inline void set_attribute(Runtime& runtime, Kernel& kernel, int attribute, int value) {
  if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) {
    kernel.max_cluster = value != 0 ? limits::kLargestCluster : limits::kPortableCluster;
  }
  if (attribute >= cudaFuncAttributeRequiredClusterWidth && attribute <= cudaFuncAttributeRequiredClusterDepth) {
    require(value >= 0);
    uint32_t* const sides[] = {&kernel.cluster.x, &kernel.cluster.y, &kernel.cluster.z};
    *sides[attribute - cudaFuncAttributeRequiredClusterWidth] = std::max(value, 1);
  }
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return;
  require(value >= 0 && value + kernel.static_shared_bytes <= runtime.card().shared_per_block_opt_in());
  kernel.max_dynamic_shared_bytes = value;
}

}  // namespace lockstep::vgpu
