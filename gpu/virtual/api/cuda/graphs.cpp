// The calls for graphs whose structures or versions differ from the runtime's.

#include "gpu/virtual/api/cuda/entry.h"
#include "gpu/virtual/api/twins/libraries.h"
#include "gpu/virtual/api/twins/nodes.h"

using namespace lockstep::vgpu;

namespace {

const void* function_of(const CUDA_KERNEL_NODE_PARAMS_v1& launch) { return launch.func; }
const void* function_of(const CUDA_KERNEL_NODE_PARAMS_v2& launch) {
  return launch.func ? static_cast<const void*>(launch.func) : launch.kern;
}

template <class Parameters>
GraphNode kernel_node(Runtime& runtime, const Parameters* parameters) {
  const Parameters& launch = required(parameters);
  const LaunchShape shape{{launch.gridDimX, launch.gridDimY, launch.gridDimZ},
                          {launch.blockDimX, launch.blockDimY, launch.blockDimZ},
                          launch.sharedMemBytes};
  const void* function = function_of(launch);
  return {NodeType::kernel, kernel_task(runtime, Modules::instance().kernel(function), function, shape,
                                        {launch.kernelParams, launch.extra})};
}

template <class Parameters>
CUresult describe_kernel_node(CUgraphNode node, Parameters* parameters, const char* call = __builtin_FUNCTION()) {
  return on_device(call, [&](Runtime& runtime) {
    KernelLaunch& launch = lent_launch(runtime, node);
    const auto [grid, block, shared_bytes, cooperative, may_start_early, cluster] = launch.shape;
    required(parameters) = {handle_from<CUfunction>(launch.function),
                            grid.x,
                            grid.y,
                            grid.z,
                            block.x,
                            block.y,
                            block.z,
                            static_cast<unsigned>(shared_bytes),
                            launch.argument_pointers.data()};
  });
}

GraphNode copy_3d_node(Runtime& runtime, const CUDA_MEMCPY3D* parameters) {
  return copy_node(runtime, copy_of(required(parameters)));
}

}  // namespace

extern "C" {

LOCKSTEP_NODE_KIND(cu, Kernel, , CUDA_KERNEL_NODE_PARAMS_v1, kernel_node)
LOCKSTEP_NODE_KIND(cu, Kernel, _v2, CUDA_KERNEL_NODE_PARAMS_v2, kernel_node)
LOCKSTEP_NODE_KIND(cu, Memset, , CUDA_MEMSET_NODE_PARAMS, fill_node, CUcontext)
LOCKSTEP_NODE_KIND(cu, Memcpy, , CUDA_MEMCPY3D, copy_3d_node, CUcontext)
LOCKSTEP_NODE_KIND(cu, Host, , CUDA_HOST_NODE_PARAMS, host_node)

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
  return describe_kernel_node(node, parameters);
}
CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2* parameters) {
  return describe_kernel_node(node, parameters);
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
  return add_edges(graph, from, to, nullptr, count);
}
CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                   const CUgraphEdgeData* edge_data, size_t count) {
  return add_edges(graph, from, to, edge_data, count);
}

CUresult cuGraphInstantiate_v2(CUgraphExec* exec, CUgraph graph, CUgraphNode* failed, char* log, size_t room) {
  if (failed) *failed = nullptr;
  if (log && room > 0) *log = '\0';
  return cuGraphInstantiateWithFlags(exec, graph, 0);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
  return capture_info(stream, status, id, nullptr, nullptr, nullptr, nullptr);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** after, size_t* count) {
  return capture_info(stream, status, id, graph, after, nullptr, count);
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** after, const CUgraphEdgeData** edge_data, size_t* count) {
  return capture_info(stream, status, id, graph, after, reinterpret_cast<const void**>(edge_data), count);
}

}  // extern "C"
