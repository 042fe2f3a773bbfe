#pragma once

#include <cstdint>

// c[m, n] += a[m, depth] · b[depth, n], all row-major. One source is compiled into each namespace.
namespace lockstep::portable {
void add_product(int64_t m, int64_t n, int64_t depth, const double* a, const double* b, double* c);
}

namespace lockstep::avx2 {
void add_product(int64_t m, int64_t n, int64_t depth, const double* a, const double* b, double* c);
}
