#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "gpu/virtual/probes/probe.h"

namespace probes {
namespace {

const Probe* first_probe = nullptr;

__global__ void set_kernel(int* to, int value) { to[threadIdx.x] = value; }
__global__ void add_kernel(int* to, const int* from) { to[threadIdx.x] += from[threadIdx.x]; }

}  // namespace

Probe::Probe(void (*body)(), const char* name, const char* expectation, Place place, int devices)
    : body(body), name(name), expectation(expectation), place(place), devices(devices), next(first_probe) {
  first_probe = this;
}

void fail(const char* condition, const char* file, int line) {
  std::printf("%s:%d: not true: %s (last error %s)\n", file, line, condition, cudaGetErrorName(cudaPeekAtLastError()));
  std::exit(1);
}

void set(int* to, int value, int size, cudaStream_t stream) { set_kernel<<<1, size, 0, stream>>>(to, value); }
void add(int* to, const int* from, int size, cudaStream_t stream) { add_kernel<<<1, size, 0, stream>>>(to, from); }

}  // namespace probes

int main(int argc, char** argv) {
  const bool list = argc == 2 && std::strcmp(argv[1], "--list") == 0;
  for (const probes::Probe* probe = probes::first_probe; probe && argc == 2; probe = probe->next) {
    if (list) {
      std::printf("%s %s %d %s\n", probe->name, probe->expectation, probe->devices,
                  probe->place == probes::kAnywhere ? "card" : "virtual");
    } else if (std::strcmp(argv[1], probe->name) == 0) {
      probe->body();
      std::puts("ok");
      return 0;
    }
  }
  if (!list) std::fprintf(stderr, "usage: %s --list | NAME\n", argv[0]);
  return list ? 0 : 2;
}
