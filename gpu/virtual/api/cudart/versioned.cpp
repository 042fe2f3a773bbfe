// The entry points whose names or signatures differ between CUDA 12 and 13. Compiled once for each, with either's
// headers, so it does without cuda_runtime_api.h and takes types that the older one lacks as void.

#include "gpu/virtual/api/cudart/entry.h"
#include "gpu/virtual/api/twins/nodes.h"

using namespace lockstep::vgpu;

namespace {

constexpr int kVersion = LOCKSTEP_CUDA_MAJOR == 12 ? 12090 : 13000;

cudaError_t give_version(int* version, const char* call = __builtin_FUNCTION()) {
  return guarded(call, [&](Runtime&) { required(version) = kVersion; });
}

}  // namespace

#if LOCKSTEP_CUDA_MAJOR == 12
#define LOCKSTEP_NAME(name, suffix_in_12, suffix) name##suffix_in_12##suffix
#else
#define LOCKSTEP_NAME(name, suffix_in_12, suffix) name##suffix
#endif

extern "C" {

cudaError_t cudaRuntimeGetVersion(int* version) { return give_version(version); }
cudaError_t cudaDriverGetVersion(int* version) { return give_version(version); }

cudaError_t cudaGetDriverEntryPointByVersion(const char*, void**, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult*);

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* outcome) {
  return cudaGetDriverEntryPointByVersion(name, function, kVersion, flags, outcome);
}

cudaError_t cudaGetDriverEntryPoint_ptsz(const char* name, void** function, unsigned long long flags,
                                         cudaDriverEntryPointQueryResult* outcome) {
  return cudaGetDriverEntryPoint(name, function, flags ? flags : uint64_t{cudaEnablePerThreadDefaultStream}, outcome);
}

// CUDA 13 took over the later of CUDA 12's forms under the plain name.

cudaError_t LOCKSTEP_NAME(cudaGetDeviceProperties, _v2, )(void* properties, int device) {
  return describe_device(LOCKSTEP_CUDA_MAJOR, properties, device);
}

cudaError_t LOCKSTEP_NAME(cudaMemAdvise, _v2, )(const void*, size_t, cudaMemoryAdvise, cudaMemLocation) {
  return accept_hint();
}

cudaError_t LOCKSTEP_NAME(cudaMemPrefetchAsync, _v2, )(const void*, size_t, cudaMemLocation, unsigned,
                                                       cudaStream_t stream) {
  return prefetch(stream);
}

cudaError_t LOCKSTEP_NAME(cudaMemPrefetchAsync, _v2, _ptsz)(const void*, size_t, cudaMemLocation, unsigned,
                                                            cudaStream_t stream) {
  return prefetch(or_per_thread(stream));
}

cudaError_t LOCKSTEP_NAME(cudaGraphAddDependencies, _v2, )(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                           const cudaGraphNode_t* to, const void* edge_data,
                                                           size_t count) {
  return add_edges(graph, from, to, edge_data, count);
}

cudaError_t LOCKSTEP_NAME(cudaStreamGetCaptureInfo, _v3, )(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                                           unsigned long long* id, cudaGraph_t* graph,
                                                           const cudaGraphNode_t** after, const void** edge_data,
                                                           size_t* count) {
  return capture_info(stream, status, id, graph, after, edge_data, count);
}

cudaError_t LOCKSTEP_NAME(cudaStreamGetCaptureInfo, _v3, _ptsz)(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                                                unsigned long long* id, cudaGraph_t* graph,
                                                                const cudaGraphNode_t** after, const void** edge_data,
                                                                size_t* count) {
  return capture_info(or_per_thread(stream), status, id, graph, after, edge_data, count);
}

#if LOCKSTEP_CUDA_MAJOR == 12

cudaError_t cudaDeviceSynchronize();
cudaError_t cudaDeviceReset();
cudaError_t cudaEventElapsedTime(float*, cudaEvent_t, cudaEvent_t);

cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

cudaError_t cudaEventElapsedTime_v2(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}

cudaError_t cudaMemAdvise(const void*, size_t, cudaMemoryAdvise, int) { return accept_hint(); }
cudaError_t cudaMemPrefetchAsync(const void*, size_t, int, cudaStream_t stream) { return prefetch(stream); }
cudaError_t cudaMemPrefetchAsync_ptsz(const void*, size_t, int, cudaStream_t stream) {
  return prefetch(or_per_thread(stream));
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     size_t count) {
  return add_edges(graph, from, to, nullptr, count);
}

cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                        cudaGraph_t* graph, const cudaGraphNode_t** after, size_t* count) {
  return capture_info(stream, status, id, graph, after, nullptr, count);
}

cudaError_t cudaStreamGetCaptureInfo_v2_ptsz(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                             unsigned long long* id, cudaGraph_t* graph, const cudaGraphNode_t** after,
                                             size_t* count) {
  return capture_info(or_per_thread(stream), status, id, graph, after, nullptr, count);
}

#endif

}  // extern "C"
