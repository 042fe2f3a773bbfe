// to = from ⊙ mask · scale, or 0 past a sequence's length. The mask repeats. With no `from`, it writes zeros.
KERNEL copy_grid(long count, long rows, long columns, IN(from), STRIDES(from), IN(mask), long mask_period, real scale,
                 INDICES(lengths), long adds, OUT(to), STRIDES(to)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    const long t = i / columns / rows, n = i / columns % rows, j = i % columns;
    real value = 0;
    if (from && !is_padding(PASS(lengths), t, n)) {
      value = GET(from, PLACE(from, t, n, j)) * GET_OR(mask, i % mask_period, 1) * scale;
    }
    const long place = PLACE(to, t, n, j);
    PUT(to, place, adds ? GET(to, place) + value : value);
  }
}

// result = a·b + addend. A work-group makes one tile of the result, from tiles of a and b in local memory.
KERNEL multiply(long tiles, long rows, long columns, long depth, IN(a), STRIDES(a), IN(b), STRIDES(b), IN(addend),
                STRIDES(addend), OUT(result), STRIDES(result)) {
  local real a_tile[TILE][TILE], b_tile[TILE][TILE];
  const int y = get_local_id(0) / TILE, x = get_local_id(0) % TILE;
  const long tiles_across = (columns + TILE - 1) / TILE;
  for (long tile = get_group_id(0); tile < tiles; tile += get_num_groups(0)) {
    const long row = tile / tiles_across * TILE + y, column = tile % tiles_across * TILE + x;
    real total = 0;
    for (long first = 0; first < depth; first += TILE) {
      a_tile[y][x] = row < rows && first + x < depth ? GET(a, PLACE(a, 0, row, first + x)) : 0;
      b_tile[y][x] = first + y < depth && column < columns ? GET(b, PLACE(b, 0, first + y, column)) : 0;
      barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
      for (int k = 0; k < TILE; ++k) total += a_tile[y][k] * b_tile[k][x];
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < rows && column < columns) {
      PUT(result, PLACE(result, 0, row, column), total + GET_OR(addend, PLACE(addend, 0, row, column), 0));
    }
  }
}

// The sum down each column of values ⊙ factors.
KERNEL sum_columns(long columns, long rows, IN(values), STRIDES(values), IN(factors), STRIDES(factors), OUT(sums)) {
  local Exchange exchange;
  for (long column = get_group_id(0); column < columns; column += get_num_groups(0)) {
    real total = 0;
    for (long row = get_local_id(0); row < rows; row += GROUP_SIZE) {
      total += GET(values, PLACE(values, 0, row, column)) * GET_OR(factors, PLACE(factors, 0, row, column), 1);
    }
    total = group_sum(&exchange, total);
    if (get_local_id(0) == 0) PUT(sums, column, total);
  }
}
