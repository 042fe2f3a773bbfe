// Philox 4×32 with ten rounds.
uint4 philox(uint4 counter, uint2 key) {
  const uint first = 0xd2511f53, second = 0xcd9e8d57;
  for (int round = 0; round < 10; ++round) {
    counter = (uint4)(mul_hi(second, counter.z) ^ counter.y ^ key.x, second * counter.z,
                      mul_hi(first, counter.x) ^ counter.w ^ key.y, first * counter.x);
    key += (uint2)(0x9e3779b9, 0xbb67ae85);
  }
  return counter;
}

// An element is dropped if its 32 random bits lie below `threshold`.
KERNEL draw_mask(long count, INDICES(seed), long sequence, long threshold, OUT(mask)) {
  const uint2 key = (uint2)((uint)INDEX(seed, 0), (uint)INDEX(seed, 1));
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    PUT(mask, i, philox((uint4)(as_uint2(i), as_uint2(sequence)), key).x < threshold ? 0 : 1);
  }
}
