// What the two fronts share in making a graph's nodes from structures that differ.
#pragma once

#include "gpu/virtual/api/twins/entry.h"

namespace lockstep::vgpu {

template <class MakeNode>
Result add_node(NodeHandle* handle, GraphHandle graph, const NodeHandle* after, size_t count, MakeNode make,
                const char* call = __builtin_FUNCTION()) {
  return on_device(call, [&](Runtime& runtime) {
    require(handle && (after || count == 0));
    GraphNode node = make(runtime);
    node.context = runtime.context_on(host_thread().device).number;
    node.after.assign(after, after + count);
    *handle = runtime.streams.add_node(graph, std::move(node));
  });
}

// In an instantiated graph if one is given. There NVIDIA supports no copy or memset of zero bytes.
template <class MakeNode>
Result change_node(std::optional<GraphExecHandle> exec, NodeHandle handle, MakeNode make,
                   const char* call = __builtin_FUNCTION()) {
  return on_device(call, [&](Runtime& runtime) {
    GraphNode changed = make(runtime);
    GraphNode& node = exec ? runtime.streams.executables.at(*exec).graph.at(handle) : runtime.streams.node(handle);
    require(node.type == changed.type);
    require(!exec || changed.type == NodeType::host || changed.task.work != protocol::Work::none);
    node.task = node.task.launch && changed.task.launch
                    ? kernel_task_with_attributes(runtime, *changed.task.launch, node.task.launch->shape)
                    : std::move(changed.task);
  });
}

template <class Parameters>
GraphNode fill_node(Runtime& runtime, const Parameters* parameters) {
  const Parameters& fill = required(parameters);
  require(fill.elementSize == 1 || fill.elementSize == 2 || fill.elementSize == 4);
  const Range range{address_of(fill.dst), fill.width * fill.elementSize, fill.height, fill.pitch};
  return {NodeType::fill, fill_task(runtime, "a memset node", range, fill.value, fill.elementSize)};
}

template <class Parameters>
GraphNode host_node(Runtime& runtime, const Parameters* parameters) {
  return {NodeType::host, host_task(runtime, required(parameters).fn, parameters->userData)};
}

GraphNode copy_node(Runtime& runtime, const Copy3D& copy);

// A kernel node's launch, with arguments that the program may point at.
KernelLaunch& lent_launch(Runtime& runtime, NodeHandle node);

Result add_edges(GraphHandle graph, const NodeHandle* from, const NodeHandle* to, const void* edge_data, size_t count,
                 const char* call = __builtin_FUNCTION());

using CaptureStatusCode = LOCKSTEP_TWIN(cudaStreamCaptureStatus, CUstreamCaptureStatus);
using CaptureId = LOCKSTEP_TWIN(unsigned long long, cuuint64_t);
Result capture_info(StreamHandle stream, CaptureStatusCode* status, CaptureId* id, GraphHandle* graph,
                    const NodeHandle** after, const void** edge_data, size_t* count,
                    const char* call = __builtin_FUNCTION());

}  // namespace lockstep::vgpu

// Adding a node of one kind, and changing it in a graph or in an instantiated one. Any further parameter is unused.
#define LOCKSTEP_NODE_KIND(prefix, Kind, suffix, Parameters, make, ...)                                                \
  Result prefix##GraphAdd##Kind##Node##suffix(NodeHandle* node, GraphHandle graph, const NodeHandle* after,            \
                                              size_t count, const Parameters* parameters __VA_OPT__(, ) __VA_ARGS__) { \
    return add_node(node, graph, after, count, [&](Runtime& runtime) { return make(runtime, parameters); });           \
  }                                                                                                                    \
  Result prefix##Graph##Kind##NodeSetParams##suffix(NodeHandle node, const Parameters* parameters) {                   \
    return change_node(std::nullopt, node, [&](Runtime& runtime) { return make(runtime, parameters); });               \
  }                                                                                                                    \
  Result prefix##GraphExec##Kind##NodeSetParams##suffix(GraphExecHandle exec, NodeHandle node,                         \
                                                        const Parameters* parameters __VA_OPT__(, ) __VA_ARGS__) {     \
    return change_node(exec, node, [&](Runtime& runtime) { return make(runtime, parameters); });                       \
  }
