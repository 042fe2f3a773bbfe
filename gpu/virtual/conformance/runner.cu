// Runs every form on edge cases and random operands. Standard output is the same on every device that conforms.
#include <fenv.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <vector>

#include "gpu/virtual/conformance/numbers.h"

namespace lockstep::conformance {
namespace {

constexpr int kEdges = 16, kSamples = 1024;

std::vector<Form>& all_forms() {
  static std::vector<Form> forms;
  return forms;
}

uint64_t edge_case(Format format, int index) {
  const uint64_t sign = uint64_t{1} << (format.bits - 1);
  const uint64_t integers[] = {0, 1, 2, 127, 128, sign - 1, sign / 2, uint64_t{1} << format.bits / 2};
  if (!is_real(format)) return index < 8 ? integers[index] : ~integers[index - 8];
  const uint64_t normal = uint64_t{1} << format.fraction_bits, one = bias_of(format) * normal, infinity = sign - normal;
  const uint64_t reals[] = {0, 1, normal, one - normal, one + normal + normal / 4, infinity - 1, infinity, sign - 1};
  return reals[index % 8] | (index < 8 ? 0 : sign);
}

// Short significands make ties, and exponents near 1 make operands that interact.
uint64_t random_case(Format format, uint64_t& state) {
  uint64_t bits = next_random(state);
  const uint64_t choice = next_random(state);
  const int shift = static_cast<int>((choice >> 8) % (is_real(format) ? format.fraction_bits + 1 : format.bits));
  if (choice % 2 == 0) bits = bits >> shift << shift;
  if (!is_real(format)) return choice % 4 == 1 ? bits >> (63 - shift) : bits;
  if (choice % 16 < 4 || format.bits == 8) return bits;
  const int reach = choice % 16 < 12 || format.bits == 16 ? 4 : 40;
  const uint64_t exponent = bias_of(format) - reach + (choice >> 20) % (2 * reach + 1);
  return (bits >> 63 << (format.bits - 1)) | exponent << format.fraction_bits | low_bits(bits, format.fraction_bits);
}

// The first samples pair every edge case of one source with every one of the next.
uint64_t source_for(Format format, int sample, int source, uint64_t& state) {
  if (format.kind == Format::count) return next_random(state) % 72;
  const int edges[] = {sample % kEdges, sample / kEdges, static_cast<int>(next_random(state) % kEdges)};
  uint64_t bits = 0;
  for (int element = 0; element < format.elements; ++element) {
    const bool is_edge = sample < kEdges * kEdges && element == 0;
    bits |= low_bits(is_edge ? edge_case(format, edges[source]) : random_case(format, state), format.bits)
            << element * format.bits;
  }
  return bits;
}

bool has_modifier(const Form& form, const char* modifier) { return strstr(form.name, modifier) != nullptr; }

Real flushed(const Form& form, Format format, Real value) {
  const bool flushes = is_real(format) && has_modifier(form, ".ftz");
  return flushes && fabsl(value) < least_normal(format) ? copysignl(0, value) : value;
}

// An inexact result is rounded to odd, so that rounding it again is as good as rounding once.
Real unrounded(const Form& form, const Real* sources) {
  const auto under = [&](int mode) {
    fesetround(mode);
    const Real value = form.expected(sources[0], sources[1], sources[2]);
    fesetround(FE_TONEAREST);
    return value;
  };
  const Real below = under(FE_DOWNWARD), above = under(FE_UPWARD);
  if (!(below < above)) return has_modifier(form, ".rm.") ? below : above;
  return fmodl(ldexpl(below, LDBL_MANT_DIG - 1 - ilogbl(below)), 2) != 0 ? below : above;
}

Real expected_real(const Form& form, const Real* sources) {
  Real (*to_whole)(Real) = nearest_even;
  if (has_modifier(form, ".rz.")) to_whole = truncl;
  if (has_modifier(form, ".rm.")) to_whole = floorl;
  if (has_modifier(form, ".rp.")) to_whole = ceill;
  if (has_modifier(form, ".rna.")) to_whole = roundl;
  const Real value = flushed(form, form.result, rounded(form.result, unrounded(form, sources), to_whole));
  if (has_modifier(form, ".sat.")) return value > 0 ? fminl(value, 1) : 0;
  if (has_modifier(form, ".relu.") && value <= 0) return 0;
  const bool is_limited = has_modifier(form, ".satfinite.") && isinf(value);
  return is_limited ? copysignl(largest(form.result), value) : value;
}

struct Tally {
  uint64_t digest = 0;
  Real worst_share = 0;  // of the allowed error
};

bool is_within_bound(const Form& form, const Real* sources, Real truth, Real actual, Tally& tally) {
  const Real nearest = flushed(form, form.result, rounded(form.result, truth, nearest_even));
  const bool is_finite = isfinite(nearest);
  const Real allowed = form.allowed(sources[0], sources[1], truth, is_finite ? spacing_at(form.result, truth) : 0);
  if (actual == nearest || (isnan(actual) && isnan(truth)) || isinf(allowed)) return true;
  if (!is_finite) return false;
  tally.worst_share = fmaxl(tally.worst_share, fabsl(actual - truth) / allowed);
  return fabsl(actual - truth) <= allowed;
}

bool is_right(const Form& form, const Sample& sample, int element, Tally& tally) {
  const auto read = [&](Format format, uint64_t bits) {
    return value_of(format, bits >> element % format.elements * format.bits);
  };
  Real sources[3];
  for (int i = 0; i < 3; ++i) sources[i] = flushed(form, form.sources[i], read(form.sources[i], sample.sources[i]));
  const Real actual = read(form.result, sample.result);
  const bool is_rounded = is_real(form.result) && !form.allowed;
  const Real expected = is_rounded ? expected_real(form, sources) : form.expected(sources[0], sources[1], sources[2]);

  // The manual does not fix a NaN's bits.
  add_to_digest(tally.digest,
                isnan(actual) ? 1 : low_bits(sample.result >> element * form.result.bits, form.result.bits));
  const bool is_same = isnan(expected) ? isnan(actual) : actual == expected && signbit(actual) == signbit(expected);
  if (form.allowed ? is_within_bound(form, sources, expected, actual, tally) : is_same) return true;
  printf("%s WRONG: %.20Lg, %.20Lg, %.20Lg gives %.20Lg, expected %.20Lg\n", form.name, sources[0], sources[1],
         sources[2], actual, expected);
  return false;
}

bool check(const Form& form, Sample* samples) {
  uint64_t state = 0;
  for (int i = 0; i < kSamples; ++i) {
    for (int source = 0; source < 3; ++source)
      samples[i].sources[source] = source_for(form.sources[source], i, source, state);
  }
  form.kernel<<<kSamples / 256, 256>>>(samples);
  if (!has_run(form.name)) return true;
  Tally tally;
  for (int i = 0; i < kSamples; ++i) {
    for (int element = 0; element < form.result.elements; ++element) {
      if (!is_right(form, samples[i], element, tally)) return false;
    }
  }
  if (form.allowed) {
    printf("%s within-bound\n", form.name);
    fprintf(stderr, "%s errs by up to %.2Lf of its bound\n", form.name, tally.worst_share);
  } else {
    printf("%s %016llx\n", form.name, static_cast<unsigned long long>(tally.digest));
  }
  return true;
}

}  // namespace

bool add_form(const Form& form) {
  all_forms().push_back(form);
  return true;
}

bool has_run(const char* name) {
  cudaError_t error = cudaGetLastError();
  if (error == cudaErrorNoKernelImageForDevice) {
    printf("%s not-run\n", name);
    return false;
  }
  if (error == cudaSuccess) error = cudaDeviceSynchronize();
  if (error == cudaSuccess) return true;
  printf("%s FAILED: %s\n", name, cudaGetErrorString(error));
  exit(1);
}

bool check_forms() {
  Sample* samples = nullptr;
  cudaMallocManaged(&samples, kSamples * sizeof(Sample));
  if (!has_run("allocation")) return false;
  bool are_right = true;
  for (const Form& form : all_forms()) are_right &= check(form, samples);
  cudaFree(samples);
  return are_right;
}

}  // namespace lockstep::conformance

int main() {
  const bool are_forms_right = lockstep::conformance::check_forms();
  return lockstep::conformance::check_matrices() && are_forms_right ? 0 : 1;
}
