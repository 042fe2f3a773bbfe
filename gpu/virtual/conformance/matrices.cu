// The tensor cores. Elements are small whole numbers, so every order of summation gives the same bits.
#include <mma.h>
#include <stdio.h>

#include "gpu/virtual/conformance/numbers.h"

namespace lockstep::conformance {
namespace {

namespace wmma = nvcuda::wmma;

constexpr int kSide = 32;

// b is indexed by depth first, as in a book.
struct Matrices {
  int a[kSide][kSide], b[kSide][kSide], c[kSide][kSide], d[kSide][kSide];
};

template <class Factor, class Stored, class Sum, int M, int N, int K, bool kIsColumnMajor>
__global__ void by_wmma(Matrices* m) {
  using Layout = std::conditional_t<kIsColumnMajor, wmma::col_major, wmma::row_major>;
  __shared__ __align__(32) Stored a[kSide * kSide], b[kSide * kSide];
  __shared__ __align__(32) Sum c[kSide * kSide];
  const auto at = [](int row, int column) { return kIsColumnMajor ? column * kSide + row : row * kSide + column; };
  const int column = threadIdx.x;
#pragma unroll 1
  for (int row = 0; row < kSide; ++row) {
    a[at(row, column)] = static_cast<float>(m->a[row][column]);
    b[at(row, column)] = static_cast<float>(m->b[row][column]);
    c[at(row, column)] = static_cast<float>(m->c[row][column]);
  }
  __syncwarp();
  wmma::fragment<wmma::matrix_a, M, N, K, Factor, Layout> left;
  wmma::fragment<wmma::matrix_b, M, N, K, Factor, Layout> right;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> sum;
  const auto order = kIsColumnMajor ? wmma::mem_col_major : wmma::mem_row_major;
  wmma::load_matrix_sync(left, a, kSide);
  wmma::load_matrix_sync(right, b, kSide);
  wmma::load_matrix_sync(sum, c, kSide, order);
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(c, sum, kSide, order);
  __syncwarp();
#pragma unroll 1
  for (int row = 0; row < kSide; ++row) m->d[row][column] = static_cast<int>(static_cast<float>(c[at(row, column)]));
}

__device__ uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// The usual pairing of ldmatrix with mma, and the manual's layout of the accumulator.
__global__ void by_ldmatrix(Matrices* m) {
  __shared__ __align__(16) __half a[16][16], b[16][16];
  const int lane = threadIdx.x, group = lane / 4, pair = lane % 4 * 2;
  for (int i = lane; i < 256; i += 32) {
    a[i / 16][i % 16] = m->a[i / 16][i % 16];
    b[i / 16][i % 16] = m->b[i / 16][i % 16];
  }
  __syncwarp();
  float sum[4];
  for (int i = 0; i < 4; ++i) sum[i] = m->c[group + (i >> 1) * 8][pair + i % 2];
  asm volatile(
      "{ .reg .b32 a<4>, b<2>;"
      "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {a0, a1, a2, a3}, [%4];"
      "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {b0, b1}, [%5];"
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {a0, a1, a2, a3}, {b0, b1}, {%0, %1, %2, "
      "%3}; }"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(shared_address(&a[lane % 16][lane / 16 * 8])), "r"(shared_address(b[lane % 16]))
      : "memory");
  for (int i = 0; i < 4; ++i) m->d[group + i / 2 * 8][pair + i % 2] = static_cast<int>(sum[i]);
}

__global__ void by_mma_of_nibbles(Matrices* m) {
  const int group = threadIdx.x / 4, quarter = threadIdx.x % 4;
  uint32_t a[2] = {}, b = 0;
  for (int i = 0; i < 16; ++i) a[i / 8] |= (m->a[group + i / 8 * 8][quarter * 8 + i % 8] & 15U) << i % 8 * 4;
  for (int i = 0; i < 8; ++i) b |= (m->b[quarter * 8 + i][group] & 15U) << i * 4;
  int sum[4];
  for (int i = 0; i < 4; ++i) sum[i] = m->c[group + i / 2 * 8][quarter * 2 + i % 2];
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s4.s4.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3])
               : "r"(a[0]), "r"(a[1]), "r"(b));
  for (int i = 0; i < 4; ++i) m->d[group + i / 2 * 8][quarter * 2 + i % 2] = sum[i];
}

__global__ void by_mma_of_tf32(Matrices* m) {
  const int group = threadIdx.x / 4, quarter = threadIdx.x % 4;
  uint32_t a[4], b[2];
  float sum[4];
  for (int i = 0; i < 4; ++i) {
    a[i] = __float_as_uint(m->a[group + i % 2 * 8][quarter + (i >> 1) * 4]);
    b[i / 2] = __float_as_uint(m->b[quarter + (i >> 1) * 4][group]);
    sum[i] = m->c[group + (i >> 1) * 8][quarter * 2 + i % 2];
  }
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  for (int i = 0; i < 4; ++i) m->d[group + i / 2 * 8][quarter * 2 + i % 2] = static_cast<int>(sum[i]);
}

// Its four products take the four quarters of a 16 x 16 result.
__global__ void by_fourfold_mma(Matrices* m) {
  const int lane = threadIdx.x, product = lane / 4 % 4, upper = lane / 16 * 4;
  const int top = product / 2 * 8, left = product % 2 * 8;
  const auto element = [&](auto& matrix, int i) -> int& {
    return matrix[top + upper + (lane & 1) + (i & 2)][left + (i & 4) + (lane & 2) + (i & 1)];
  };
  uint32_t a[2] = {}, b[2] = {};
  for (int i = 0; i < 4; ++i) {
    a[i / 2] |= uint32_t{__half_as_ushort(m->a[top + upper + i][lane % 4])} << i % 2 * 16;
    b[i / 2] |= uint32_t{__half_as_ushort(m->b[i][left + upper + lane % 4])} << i % 2 * 16;
  }
  float sum[8];
  for (int i = 0; i < 8; ++i) sum[i] = element(m->c, i);
  asm volatile(
      "mma.sync.aligned.m8n8k4.col.col.f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9}, {%10, %11},"
      "{%0, %1, %2, %3, %4, %5, %6, %7};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]), "+f"(sum[4]), "+f"(sum[5]), "+f"(sum[6]), "+f"(sum[7])
      : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]));
  for (int i = 0; i < 8; ++i) element(m->d, i) = static_cast<int>(sum[i]);
}

struct Product {
  const char* name;
  void (*kernel)(Matrices*);
  int m, n, k;
};

#define WMMA(type, Factor, Stored, Sum, M, N, K)                                                     \
  {"wmma.row.m" #M "n" #N "k" #K "." type, by_wmma<Factor, Stored, Sum, M, N, K, false>, M, N, K}, { \
    "wmma.col.m" #M "n" #N "k" #K "." type, by_wmma<Factor, Stored, Sum, M, N, K, true>, M, N, K     \
  }

const Product kProducts[] = {
    WMMA("f32.f16", __half, __half, float, 16, 16, 16),
    WMMA("f16.f16", __half, __half, __half, 8, 32, 16),
    WMMA("f32.bf16", __nv_bfloat16, __nv_bfloat16, float, 32, 8, 16),
    WMMA("f32.tf32", wmma::precision::tf32, float, float, 16, 16, 8),
    WMMA("s32.s8", signed char, signed char, int, 8, 32, 16),
    WMMA("f64.f64", double, double, double, 8, 8, 4),
    {"ldmatrix+mma.m16n8k16.f32.f16", by_ldmatrix, 16, 8, 16},
    {"mma.m16n8k32.s32.s4", by_mma_of_nibbles, 16, 8, 32},
    {"mma.m16n8k8.f32.tf32", by_mma_of_tf32, 16, 8, 8},
    {"mma.m8n8k4.f32.f16", by_fourfold_mma, 16, 16, 4},
};

bool check(const Product& product, Matrices* m) {
  uint64_t state = 0, digest = 0;
  for (auto* matrix : {m->a, m->b, m->c, m->d}) {
    for (int i = 0; i < kSide * kSide; ++i)
      matrix[i / kSide][i % kSide] = static_cast<int>(next_random(state) % 16) - 8;
  }
  product.kernel<<<1, 32>>>(m);
  if (!has_run(product.name)) return true;
  for (int i = 0; i < product.m * product.n; ++i) {
    const int row = i / product.n, column = i % product.n;
    int expected = m->c[row][column];
    for (int k = 0; k < product.k; ++k) expected += m->a[row][k] * m->b[k][column];
    add_to_digest(digest, m->d[row][column]);
    if (m->d[row][column] == expected) continue;
    printf("%s WRONG: d[%d][%d] is %d, expected %d\n", product.name, row, column, m->d[row][column], expected);
    return false;
  }
  printf("%s %016llx\n", product.name, static_cast<unsigned long long>(digest));
  return true;
}

}  // namespace

bool check_matrices() {
  Matrices* matrices = nullptr;
  cudaMallocManaged(&matrices, sizeof(Matrices));
  if (!has_run("allocation")) return false;
  bool are_right = true;
  for (const Product& product : kProducts) are_right &= check(product, matrices);
  cudaFree(matrices);
  return are_right;
}

}  // namespace lockstep::conformance
