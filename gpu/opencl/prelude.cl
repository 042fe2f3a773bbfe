// What every kernel shares. Tensors hold `stored` numbers, and all arithmetic is in `real`. The build defines
// GROUP_SIZE and one of TYPE_f32, TYPE_f64, TYPE_f16 and TYPE_bf16. The half types need no extension.

#ifdef TYPE_f64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double2 real2;
#else
typedef float real;
typedef float2 real2;
#endif

#if defined(TYPE_f16)
typedef half stored;
real load(global const stored* memory, long i) { return vload_half(i, memory); }
void store(global stored* memory, long i, real value) { vstore_half_rte(value, i, memory); }
#elif defined(TYPE_bf16)
typedef ushort stored;
real load(global const stored* memory, long i) { return as_float((uint)memory[i] << 16); }
void store(global stored* memory, long i, real value) {
  const uint bits = as_uint(value), to_even = 0x7fff + (bits >> 16 & 1);
  memory[i] = isnan(value) ? 0x7fc0 : (bits + to_even) >> 16;
}
#else
typedef real stored;
real load(global const stored* memory, long i) { return memory[i]; }
void store(global stored* memory, long i, real value) { memory[i] = value; }
#endif

// The host cannot add to a buffer as to a pointer, so a tensor is two parameters: a buffer, and where in it to start.
// The buffer is null if the case has no such tensor.
#define IN(x) global const stored *x, long x##_start
#define OUT(x) global stored *x, long x##_start
#define INDICES(x) global int *x, long x##_start
#define PASS(x) x, x##_start

#define GET(x, i) load(x, x##_start + (i))
#define GET_OR(x, i, absent) (x ? GET(x, i) : (real)(absent))
#define PUT(x, i, value) store(x, x##_start + (i), value)
#define ADD(x, i, value) PUT(x, i, GET(x, i) + (value))
#define INDEX(x, i) x[x##_start + (i)]

// A grid is a tensor with three axes and any strides.
#define STRIDES(x) long x##_stride0, long x##_stride1, long x##_stride2
#define PLACE(x, a, b, c) ((a)*x##_stride0 + (b)*x##_stride1 + (c)*x##_stride2)

// One size of work-group serves all, since some compilers build a kernel anew for each size. A kernel's first
// parameter counts its elements or its rows, and each work-item or work-group loops over its share of them.
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

real logistic(real x) { return 1 / (1 + exp(-x)); }

// PoCL 3.1's tanh of an infinite float is one rounding short of ±1, which would leave a slope where there is none.
real whole_tanh(real x) { return isinf(x) ? sign(x) : tanh(x); }

bool in_range(long index, long limit) { return index >= 0 && index < limit; }

bool is_padding(INDICES(lengths), long t, long n) { return lengths && t >= INDEX(lengths, n); }

// A work-group is TILE × TILE work-items, and reduces in two rounds of TILE values.
#define TILE 8

typedef struct {
  real of_item[GROUP_SIZE], of_row[TILE];
} Exchange;

// Every work-item must call it, and all get the same bits. A maximum skips NaN.
real group_reduce(local Exchange* exchange, real value, bool maximum) {
  const int item = get_local_id(0);
  exchange->of_item[item] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < TILE) {
    for (int i = item + TILE; i < GROUP_SIZE; i += TILE) {
      value = maximum ? fmax(value, exchange->of_item[i]) : value + exchange->of_item[i];
    }
    exchange->of_row[item] = value;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  value = exchange->of_row[0];
  for (int i = 1; i < TILE; ++i) value = maximum ? fmax(value, exchange->of_row[i]) : value + exchange->of_row[i];
  return value;
}

real group_sum(local Exchange* exchange, real value) { return group_reduce(exchange, value, false); }

// log Σ exp over a row, as its maximum and the rest, so that a large maximum costs no digits.
real2 group_log_sum(local Exchange* exchange, IN(row), long width) {
  real top = -INFINITY, total = 0;
  for (long k = get_local_id(0); k < width; k += GROUP_SIZE) top = fmax(top, GET(row, k));
  top = group_reduce(exchange, top, true);
  for (long k = get_local_id(0); k < width; k += GROUP_SIZE) total += exp(GET(row, k) - top);
  return (real2)(top, log(group_sum(exchange, total)));
}

real log_probability(real logit, real2 log_sum) { return (logit - log_sum.x) - log_sum.y; }
