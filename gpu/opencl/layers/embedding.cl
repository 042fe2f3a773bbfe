// A work-group for each lookup. An id out of range, or equal to `zero_row`, gives zeros.
KERNEL embedding_forward(long lookups, INDICES(ids), IN(table), long rows, long width, long zero_row, real max_norm,
                         OUT(y)) {
  local Exchange exchange;
  for (long j = get_group_id(0); j < lookups; j += get_num_groups(0)) {
    const long id = INDEX(ids, j);
    const bool exists = in_range(id, rows) && id != zero_row;
    real squares = 0;
    for (long c = get_local_id(0); exists && max_norm > 0 && c < width; c += GROUP_SIZE) {
      squares += GET(table, id * width + c) * GET(table, id * width + c);
    }
    const real norm = sqrt(group_sum(&exchange, squares));
    const real scale = norm > max_norm ? max_norm / (norm + 1 / (real)10000000) : 1;
    for (long c = get_local_id(0); c < width; c += GROUP_SIZE) {
      PUT(y, j * width + c, exists ? scale * GET(table, id * width + c) : 0);
    }
  }
}

// OpenCL 1.2 cannot add floats atomically. So the lookups of each row are chained into a list, which the row's
// work-items then walk. A link is a lookup's number plus one, and 0 ends a list.
KERNEL chain_lookups(long lookups, INDICES(ids), long rows, long padding_index, global int* heads, global int* links) {
  for (long j = get_global_id(0); j < lookups; j += get_global_size(0)) {
    const long id = INDEX(ids, j);
    if (in_range(id, rows) && id != padding_index) links[j] = atomic_xchg(&heads[id], (int)j + 1);
  }
}

KERNEL embedding_backward(long count, long width, global const int* heads, global const int* links, long averages,
                          IN(dy), OUT(d_table)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    real total = 0;
    int frequency = 0;
    for (int link = heads[i / width]; link != 0; link = links[link - 1], ++frequency) {
      total += GET(dy, (link - 1) * width + i % width);
    }
    PUT(d_table, i, averages && frequency > 0 ? total / frequency : total);
  }
}
