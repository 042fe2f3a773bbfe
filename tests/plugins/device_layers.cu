// Three small layers, with a slip for each check that needs a device.

#include <cublas_v2.h>

#include <algorithm>
#include <lockstep/plugin.hpp>
#include <vector>

#include "slips.h"

namespace {

using lockstep::Call;

constexpr int kThreads = 64;
int blocks(int count) { return (count + kThreads - 1) / kThreads; }
int size(const Call& call, const char* name) { return static_cast<int>(call.integer(name)); }
__device__ int thread_index() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

struct Table {
  int rows, width, row_stride, column_stride;
};

__global__ void look_up(int count, int index_mask, const int* ids, const float* weight, Table table, float* y) {
  const int i = thread_index();
  if (i >= count) return;
  y[i & index_mask] = weight[int64_t{ids[i / table.width]} * table.row_stride + i % table.width * table.column_stride];
}

__global__ void add_rows(int count, int width, const int* ids, const float* dy, float* dweight) {
  const int i = thread_index();
  if (i < count) atomicAdd(&dweight[int64_t{ids[i / width]} * width + i % width], dy[i]);
}

__global__ void assert_below(int count, const int* ids, int limit) {
  if (thread_index() < count && static_cast<unsigned>(ids[thread_index()]) >= static_cast<unsigned>(limit)) __trap();
}

__global__ void poke(float* place) { *place = 7; }

template <class T>
class Embedding {
 public:
  Embedding() { cudaStreamCreateWithFlags(&own_stream_, cudaStreamNonBlocking); }
  ~Embedding() { cudaStreamDestroy(own_stream_); }

  void forward(Call& call) {
    if (!slip("cached-size") || lookups_ == 0) lookups_ = size(call, "T") * size(call, "N");
    if (slip("second-call") && calls_++ > 0) return;
    if (lookups_ == 0 && !slip("launches-nothing")) return;
    if (slip("device-zero")) cudaSetDevice(0);
    if (void* lost = nullptr; slip("leak")) cudaMalloc(&lost, 4);
    check_ids(call);

    const int* ids = call.input<int>("ids");
    cudaMemcpyAsync(call.saved<int>("ids seen", lookups_), ids, lookups_ * sizeof(int), cudaMemcpyDeviceToDevice,
                    call.stream());
    const int64_t* strides = call.tensor("weight").strides;
    Table table{size(call, "K"), size(call, "C"), static_cast<int>(strides[0]), static_cast<int>(strides[1])};
    if (slip("dense")) table = {table.rows, table.width, table.width, 1};
    const T* weight = call.input<T>("weight");
    if (slip("aligned")) weight -= reinterpret_cast<uintptr_t>(weight) % 16 / sizeof(T);
    const int count = lookups_ * table.width + (slip("short") ? -1 : 0);
    T* y = call.output<T>("y");
    look_up<<<blocks(count), kThreads, 0, stream(call)>>>(count, slip("narrow-index") ? 0xfff : -1, ids, weight, table,
                                                          y);
    if (slip("overrun")) poke<<<1, 1, 0, call.stream()>>>(y + count);
    if (slip("underrun")) poke<<<1, 1, 0, call.stream()>>>(call.scratch<T>("spare", 8) - 1);
    if (slip("clobber")) poke<<<1, 1, 0, call.stream()>>>(call.output<T>("weight"));
    if (slip("huge-block")) poke<<<1, 2048, 0, call.stream()>>>(y);
  }

  void backward(Call& call) {
    T* dweight = call.output<T>("dweight");
    if (slip("second-backward") && calls_++ > 0) return;
    if (!slip("no-clear")) cudaMemsetAsync(dweight, 0, call.count("dweight") * sizeof(T), call.stream());
    if (lookups_ == 0) return;
    int* ids = call.saved<int>("ids seen", lookups_);
    const int width = size(call, "C"), count = lookups_ * width;
    add_rows<<<blocks(count), kThreads, 0, call.stream()>>>(count, width, ids, call.input<T>("dy"), dweight);
    if (slip("clobber-saved")) cudaMemsetAsync(ids, 0, lookups_ * sizeof(int), call.stream());
  }

 private:
  cudaStream_t stream(const Call& call) const {
    if (slip("default-stream")) return nullptr;
    if (!slip("unjoined")) return call.stream();
    cudaStreamSynchronize(call.stream());
    return own_stream_;
  }

  void check_ids(const Call& call) const {
    if (slip("refuses-all")) Call::refuse("not today");
    if (slip("unchecked") || lookups_ == 0) return;
    const int rows = size(call, "K");
    if (slip("asserts")) {
      assert_below<<<blocks(lookups_), kThreads, 0, call.stream()>>>(lookups_, call.input<int>("ids"), rows);
      return;
    }
    if (slip("default-stream")) return;  // waiting for the ids would hide it
    std::vector<int> ids(call.count("ids"));
    cudaMemcpyAsync(ids.data(), call.input<int>("ids"), ids.size() * sizeof(int), cudaMemcpyDeviceToHost,
                    call.stream());
    cudaStreamSynchronize(call.stream());
    if (std::any_of(ids.begin(), ids.end(), [rows](int id) { return id < 0 || id >= rows; })) Call::refuse("a bad id");
  }

  cudaStream_t own_stream_ = nullptr;
  int lookups_ = 0, calls_ = 0;
};

struct Drawing {
  float rate;
  int group;  // of elements that share a draw
  int seed_mask;
  unsigned salt;
};

__device__ uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

__global__ void draw_mask(int count, const int* seed, Drawing drawing, float* mask) {
  const int i = thread_index();
  if (i >= count) return;
  const uint64_t key = mix(mix(seed[0] + drawing.salt) + (seed[1] & drawing.seed_mask));
  mask[i] = static_cast<float>(mix(key + i / drawing.group) >> 40) * 0x1p-24F >= drawing.rate ? 1 : 0;
}

__global__ void scale(int count, const float* in, const float* mask, float divisor, float* out) {
  const int i = thread_index();
  if (i < count) out[i] = in[i] * (mask == nullptr ? 1 : mask[i]) / divisor;
}

template <class T>
struct Dropout {
  void forward(Call& call) {
    if (call.has("mask_seed")) draw(call, 0, call.output<T>("mask"));
    apply(call, "x", call.optional_input<T>("mask"), "y");
  }

  void backward(Call& call) {
    const bool redraws = slip("redraws") && call.has("mask_seed");
    T* mask = redraws ? call.scratch<T>("mask again", call.count("x")) : call.output<T>("mask");
    if (redraws) draw(call, 1, mask);
    apply(call, "dy", mask, "dx");
  }

  static void draw(const Call& call, unsigned salt, T* mask) {
    const int count = static_cast<int>(call.count("x"));
    const auto rate = static_cast<float>(call.real("dropout"));
    const Drawing drawing{slip("wrong-rate") ? 1 - rate : rate, slip("shared-draw") ? 4 : 1, slip("half-seed") ? 0 : -1,
                          salt};
    draw_mask<<<blocks(count), kThreads, 0, call.stream()>>>(count, call.input<int>("mask_seed"), drawing, mask);
  }

  static void apply(const Call& call, const char* in, const T* mask, const char* out) {
    const int count = static_cast<int>(call.count(in));
    const float divisor = call.training() || slip("eval-as-train") ? 1 - static_cast<float>(call.real("dropout")) : 1;
    scale<<<blocks(count), kThreads, 0, call.stream()>>>(count, call.input<T>(in), mask, divisor, call.output<T>(out));
  }
};

// Forward only.
template <class T>
struct Linear {
  void forward(Call& call) {
    cublasHandle_t blas = call.blas();
    cublasPointerMode_t before{};
    cublasGetPointerMode(blas, &before);
    if (!slip("trusts-handle")) cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST);
    const float one = 1, zero = 0;
    const int inputs = size(call, "C"), outputs = size(call, "H");
    cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, outputs, size(call, "N"), inputs, &one, call.input<T>("weight"), inputs,
                call.input<T>("x"), inputs, &zero, call.output<T>("y"), outputs);
    if (!slip("keeps-handle")) cublasSetPointerMode(blas, before);
  }
};

const bool embedding = lockstep::add_operator<Embedding, float>(
    "embedding", declared("offset: all; strided: weight; deterministic: forward;"
                          "malformed: index=refuse empty=survive no-steps=survive"));
const bool dropout = lockstep::add_operator<Dropout, float>("dropout", "options: dropout=..0.9 masks");
const bool linear = lockstep::add_operator<Linear, float>("linear", declared("options: bias=0"));

}  // namespace
