// One warp takes 16 columns of one head's state through the chunks, in shared memory. With G the running sum of the log
// decays within a chunk, and L its last row:
//
//   A(x)[i, j] = Σ x[i]⊙k[j]⊙exp(G[i] − G[j]) for j ≤ i
//   U = V, or with beta   U[i] = beta[i]·(V[i] − (k⊙exp G)[i]·S − Σ A(k)[i, j]·U[j] for j < i)
//   Y = scale·((q⊙exp G)·S + A(q)·U)        S' = diag(exp L)·S + (k⊙exp(L − G))ᵀ·U
//
// Every exponent is a later sum less an earlier one, so none can overflow.

#include <mma.h>

#include "gpu/cuda/recurrences/chunks.cuh"

namespace lockstep::cuda {
namespace {

static_assert(kStepsPerCheckpoint % kChunk == 0);

// Tensor cores have bf16 from sm_80 on.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
constexpr bool kHasBfloatCores = true;
#else
constexpr bool kHasBfloatCores = false;
#endif

using Tile = float[kChunk][kChunk];

// Calls body(i, j) for this lane's share of `rows` rows of 16, and then waits for the other lanes.
template <class Body>
__device__ void over_rows(int rows, Body body) {
#pragma unroll 1
  for (int i = threadIdx.x / kChunk; i < rows; i += kWarpSize / kChunk) body(i, threadIdx.x % kChunk);
  __syncwarp();
}

// total[i, j] += Σ left(i, d)·right(d, j) for d < depth, where both are zero from there to the end of a tile.
template <class Half, class Left, class Right>
__device__ void add_product(int depth, Left left, Right right, float* total) {
  __shared__ __align__(32) Half a[kChunk][kChunk], b[kChunk][kChunk];
#pragma unroll 1
  for (int first = 0; first < depth; first += kChunk) {
    over_rows(kChunk, [&](int i, int j) {
      a[i][j] = narrow<Half>(left(i, first + j));
      b[i][j] = narrow<Half>(right(first + i, j));
    });
    if constexpr (kHasBfloatCores || std::is_same_v<Half, __half>) {
      using namespace nvcuda::wmma;
      fragment<matrix_a, kChunk, kChunk, kChunk, Half, row_major> rows;
      fragment<matrix_b, kChunk, kChunk, kChunk, Half, row_major> columns;
      fragment<accumulator, kChunk, kChunk, kChunk, float> sums;
      load_matrix_sync(rows, a[0], kChunk);
      load_matrix_sync(columns, b[0], kChunk);
      load_matrix_sync(sums, total, kChunk, mem_row_major);
      mma_sync(sums, rows, columns, sums);
      store_matrix_sync(total, sums, kChunk, mem_row_major);
      __syncwarp();
    } else {
      over_rows(kChunk, [&](int i, int j) {
#pragma unroll 1
        for (int d = 0; d < kChunk; ++d) total[i * kChunk + j] += widen(a[i][d]) * widen(b[d][j]);
      });
    }
  }
}

struct __align__(32) ChunkMemory {
  float state[kMostChunkedKeys][kChunk];
  Tile scores, written, outputs;
  float sums[kChunk][kMostChunkedKeys];  // G
  int32_t sequences[kChunk + 1];         // seq_idx of the step before the chunk, and of each of its steps
};

// Steps past the end of the sequence, and keys and columns past theirs, read as zero.
template <class Half>
struct Chunk {
  const MatrixState<float>& p;
  ChunkMemory& m;
  int64_t first_token, head, group, first_column;
  int length, keys, columns;

  __device__ int64_t row(int i) const { return (first_token + i) * p.heads + head; }
  __device__ float key_of(const float* x, int i, int key) const {
    return i < length && key < keys ? x[((first_token + i) * p.groups + group) * keys + key] : 0;
  }
  __device__ float sum(int i, int key) const { return m.sums[i][p.decays_by_key && key < keys ? key : 0]; }
  // From after step j to after step i. Step −1 stands for the state before the chunk.
  __device__ float decay(int i, int j, int key) const {
    return m.sequences[i + 1] != m.sequences[j + 1] ? 0 : exp(j < 0 ? sum(i, key) : sum(i, key) - sum(j, key));
  }

  __device__ void load(bool is_first) const {
    const int width = p.decay_width();
#pragma unroll 1
    for (int key = threadIdx.x; key < width; key += kWarpSize) {
      float total = 0;
#pragma unroll 1
      for (int i = 0; i < kChunk; ++i) {
        if (i < length) total += widen_or(p.log_decays, row(i) * width + key, 0);
        m.sums[i][key] = total;
      }
    }
    if (const int i = threadIdx.x; i <= kChunk) {
      const int step = max(min(i, length) - 1, is_first ? 0 : -1);
      m.sequences[i] = p.steps.seq_idx != nullptr ? p.steps.seq_idx[first_token + step] : 0;
    }
    over_rows(kChunk, [&](int i, int j) {
      m.written[i][j] = i < length && j < columns ? p.v[row(i) * p.values + first_column + j] : 0;
    });
  }

  // scores = A(x), and outputs = (x⊙exp G)·S.
  __device__ void read_with(const float* x) const {
    over_rows(kChunk, [&](int i, int j) { m.scores[i][j] = m.outputs[i][j] = 0; });
    if (!p.decays_by_key) {
      add_product<Half>(
          keys, [&](int i, int key) { return key_of(x, i, key); }, [&](int key, int j) { return key_of(p.k, j, key); },
          m.scores[0]);
    }
    over_rows(length, [&](int i, int j) {
      float score = j <= i && !p.decays_by_key ? m.scores[i][j] * decay(i, j, 0) : 0;
      // A decay for each key cannot be taken out of the product without an exponent that may overflow.
#pragma unroll 1
      for (int key = 0; j <= i && p.decays_by_key && key < keys; ++key)
        score += key_of(x, i, key) * key_of(p.k, j, key) * decay(i, j, key);
      m.scores[i][j] = score;
    });
    add_product<Half>(
        keys, [&](int i, int key) { return key_of(x, i, key) * decay(i, -1, key); },
        [&](int key, int j) { return m.state[key][j]; }, m.outputs[0]);
  }

  __device__ void substitute() const {
    if (const int column = threadIdx.x; column < kChunk) {
#pragma unroll 1
      for (int i = 0; i < length; ++i) {
        float rest = m.written[i][column] - m.outputs[i][column];
#pragma unroll 1
        for (int j = 0; j < i; ++j) rest -= m.scores[i][j] * m.written[j][column];
        m.written[i][column] = p.beta[row(i)] * rest;
      }
    }
    __syncwarp();
  }

  __device__ void run(float* y) const {
    // A loop, so that `read_with` is compiled once.
#pragma unroll 1
    for (int turn = p.beta != nullptr ? 0 : 1; turn < 2; ++turn) {
      read_with(turn == 0 ? p.k : p.q);
      if (turn == 0) substitute();
    }
    const auto written = [&](int i, int j) { return m.written[i][j]; };
    add_product<Half>(
        kChunk, [&](int i, int j) { return m.scores[i][j]; }, written, m.outputs[0]);
    over_rows(length, [&](int i, int j) {
      if (j < columns) y[row(i) * p.values + first_column + j] = p.scale * m.outputs[i][j];
    });

    constexpr int kLast = kChunk - 1;
    over_rows(keys, [&](int key, int j) { m.state[key][j] *= decay(kLast, -1, key); });
#pragma unroll 1
    for (int first = 0; first < keys; first += kChunk) {
      add_product<Half>(
          kChunk, [&](int key, int j) { return key_of(p.k, j, first + key) * decay(kLast, j, first + key); }, written,
          m.state[first]);
    }
  }
};

template <class Half>
__global__ void chunks_forward(MatrixState<float> p, float* checkpoints, float* y, float* h_n) {
  __shared__ ChunkMemory m;
  const int64_t tiles = divide_up(p.values, kChunk);
  const int keys = p.keys;
  for (const int64_t task : block_rows(p.steps.sequences * p.heads * tiles)) {
    const Division tile = divide(task, tiles), state = divide(tile.quotient, p.heads);
    const int64_t n = state.quotient, head = state.rest, first_column = tile.rest * kChunk;
    const int columns = at_most(p.values - first_column, kChunk);
    const Span span = p.steps.span(n);
    const auto store = [&](float* states, int64_t which) {
      over_rows(states != nullptr ? keys : 0, [&](int key, int j) {
        if (j < columns) states[p.in_state(which, head, key, first_column + j)] = m.state[key][j];
      });
    };

    over_rows(divide_up(keys, kChunk) * kChunk, [&](int key, int j) {
      m.state[key][j] = key < keys && j < columns ? widen_or(p.h0, p.in_state(n, head, key, first_column + j), 0) : 0;
    });
    for (int64_t t = 0; t < span.count; t += kChunk) {
      if (t % kStepsPerCheckpoint == 0) store(checkpoints, p.checkpoint_of(n, span, t));
      const int length = at_most(span.count - t, kChunk);
      const Chunk<Half> chunk{p, m, span.first + t, head, p.group_of(head), first_column, length, keys, columns};
      chunk.load(t == 0);
      chunk.run(y);
    }
    store(h_n, n);
  }
}

}  // namespace

void chunked_forward(const SweepCall<float>& c, const MatrixState<float>& p, float* y, float* h_n) {
  const auto kernel = c.call.is("dtype", "bf16") ? chunks_forward<__nv_bfloat16> : chunks_forward<__half>;
  launch_rows(kernel, p.steps.sequences * p.heads * divide_up(p.values, kChunk), kWarpSize, c.call.stream(), p,
              p.checkpoints(c.call, ""), y, h_n);
}

}  // namespace lockstep::cuda
