// The other side of the calls in calls.cu that need -rdc.

namespace probes {

__device__ int linked_total = 100;

__device__ int linked_store(int* data, int index) { return data[index] = index; }

}  // namespace probes
