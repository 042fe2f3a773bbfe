// Cards for the tests of --device cuda:all: enough of the runtime and of cuBLAS, on host memory. There are as many as
// there are files card-0, card-1 ... in the current folder, and what a card's file says is its fate:
//
//   lost: every call fails     hangs: no call returns     miscounts: its results are wrong     full: it has no memory

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

constexpr int kOutOfMemory = 2, kUnknownError = 999, kDeviceToHost = 2;

int& current() {
  static int ordinal = 0;
  return ordinal;
}

std::string file_of(int card) { return "card-" + std::to_string(card); }

std::string fate() {
  std::string word;
  std::ifstream(file_of(current())) >> word;
  while (word == "hangs") pause();
  return word;
}

int status() { return fate() == "lost" ? kUnknownError : 0; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

int cudaGetDeviceCount(int* count) {
  for (*count = 0; access(file_of(*count).c_str(), F_OK) == 0;) ++*count;
  return 0;
}

int cudaGetDeviceProperties(char* name, int /*card*/) {
  std::memcpy(name, "Stand-in", sizeof "Stand-in");
  return 0;
}

int cudaGetDevice(int* card) {
  *card = current();
  return 0;
}

int cudaSetDevice(int card) {
  current() = card;
  return 0;
}

int cudaMalloc(void** memory, size_t bytes) {
  if (fate() == "full") return kOutOfMemory;
  return posix_memalign(memory, 256, bytes + 1) == 0 ? status() : kOutOfMemory;
}

int cudaFree(void* memory) {
  std::free(memory);
  return 0;
}

int cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = size_t{1} << 30;
  return 0;
}

int cudaMemsetAsync(void* memory, int value, size_t bytes, void* /*stream*/) {
  std::memset(memory, value, bytes);
  return 0;
}

int cudaMemcpy(void* to, const void* from, size_t bytes, int direction) {
  std::memcpy(to, from, bytes);
  return direction == kDeviceToHost ? status() : 0;
}

int cudaMemcpyAsync(void* to, const void* from, size_t bytes, int direction, void* /*stream*/) {
  return cudaMemcpy(to, from, bytes, direction);
}

int cudaDeviceSynchronize() { return status(); }
int cudaGetLastError() { return 0; }
const char* cudaGetErrorName(int error) {
  return error == kOutOfMemory ? "cudaErrorMemoryAllocation" : "cudaErrorUnknown";
}
const char* cudaGetErrorString(int /*error*/) { return "as the test wishes"; }
int cudaStreamCreateWithFlags(void** /*stream*/, unsigned /*flags*/) { return 0; }
int cudaStreamSynchronize(void* /*stream*/) { return 0; }
int cudaLaunchHostFunc() { return 0; }

int cublasCreate_v2() { return 0; }
int cublasSetStream_v2() { return 0; }
int cublasGetStream_v2() { return 0; }
int cublasSetPointerMode_v2() { return 0; }
int cublasGetPointerMode_v2() { return 0; }
int cublasSetMathMode() { return 0; }
int cublasGetMathMode() { return 0; }

// Of square matrices.
int cublasSgemm_v2(void* /*handle*/, int /*a_turned*/, int /*b_turned*/, int side, int /*n*/, int /*k*/,
                   const float* /*alpha*/, const float* a, int /*lda*/, const float* b, int /*ldb*/,
                   const float* /*beta*/, float* c, int /*ldc*/) {
  const float start = fate() == "miscounts" ? 1 : 0;
  for (int i = 0; i < side * side; ++i) {
    c[i] = start;
    for (int k = 0; k < side; ++k) c[i] += a[k * side + i % side] * b[i / side * side + k];
  }
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
