// The product beside a plain loop, on a recurrent step's shape and on a large one.

#include <benchmark/benchmark.h>

#include <vector>

#include "gpu/virtual/blas/product.h"

namespace lockstep::vgpu {
namespace {

struct Problem {
  explicit Problem(const benchmark::State& state) : m(state.range(0)), n(state.range(1)), k(state.range(2)) {}

  int64_t m, n, k;
  std::vector<float> a = std::vector<float>(m * k, 0.5F), b = std::vector<float>(k * n, 0.25F),
                     c = std::vector<float>(m * n);
};

Matrix matrix_of(std::vector<float>& values, int64_t rows) {
  return {reinterpret_cast<std::byte*>(values.data()), DType::f32, rows, std::ssize(values) / rows, 1, rows};
}

void virtual_product(benchmark::State& state) {
  Problem p(state);
  for ([[maybe_unused]] auto round : state)
    multiply(1, matrix_of(p.a, p.m), matrix_of(p.b, p.k), 1, matrix_of(p.c, p.m), {});
}

void plain_product(benchmark::State& state) {
  Problem p(state);
  for ([[maybe_unused]] auto round : state) {
    for (int64_t j = 0; j < p.n; ++j) {
      for (int64_t l = 0; l < p.k; ++l) {
        for (int64_t i = 0; i < p.m; ++i) p.c[i + j * p.m] += p.a[i + l * p.m] * p.b[l + j * p.k];
      }
    }
    benchmark::DoNotOptimize(p.c.data());
  }
}

BENCHMARK(virtual_product)->Args({128, 4, 32})->Args({1024, 32, 256});
BENCHMARK(plain_product)->Args({128, 4, 32})->Args({1024, 32, 256});

}  // namespace
}  // namespace lockstep::vgpu
