#include "gpu/opencl/layers/layers.h"

namespace lockstep::opencl {
namespace {

// A weight or its gradient as [inputs, outputs], however it is stored.
Grid inputs_by_outputs(const Pass& pass, const std::string& name) {
  const Grid stored = pass.tensor(name);
  return pass.is("weight_layout", "in-out") ? stored : stored.transposed();
}

// The ReLU's argument is an output of the model, and is otherwise only saved.
Grid highway_sums(const Highway& highway, const Grid& x) {
  const Grid shown = highway.pass.tensor(highway.prefix + "sums");
  return shown ? shown : highway.pass.saved(highway.prefix + "sums", x.shape);
}

int64_t padding_index(const Pass& pass) {
  return pass.call().has_option("padding_index") ? pass.integer("padding_index") : -1;
}

// Each window as one row, so that a convolution is one matrix product.
Grid unfolded(const TemporalConv& conv) {
  const Windows& windows = conv.windows;
  return conv.pass.saved(conv.prefix + "unfolded",
                         {windows.x.shape[0], windows.count(), windows.width * windows.x.width()});
}

// The kernel takes WINDOWS, and then the rest.
template <class... Rest>
void launch_windows(const Pass& pass, const char* kernel, int64_t count, const Windows& windows, Rest... rest) {
  pass.launch_elements(
      kernel, count, {windows.x.shape[1], windows.x.width(), windows.width, windows.stride, windows.count(), rest...});
}

_cl_mem* winners_of(const TemporalMaxPool& pool, const Grid& y) {
  return pool.pass.saved_ints(pool.prefix + "winners", 2 * y.count());
}

}  // namespace

void Linear::forward(const Grid& x, const Grid& y) const {
  multiply(pass, x, inputs_by_outputs(pass, prefix + "weight"), y, pass.tensor(prefix + "bias"));
}

void Linear::backward(const Grid& x, const Grid& dy, const Grid& dx, bool adds_to_dx) const {
  multiply(pass, dy, inputs_by_outputs(pass, prefix + "weight").transposed(), dx, adds_to_dx ? dx : Grid{});
  multiply(pass, x.transposed(), dy, inputs_by_outputs(pass, "d" + prefix + "weight"));
  sum_columns(pass, dy, pass.tensor("d" + prefix + "bias"));
}

void Highway::forward(const Grid& x, const Grid& y) const {
  const Grid sums = highway_sums(*this, x), gate_sums = pass.saved(prefix + "gate_sums", x.shape);
  Linear{pass, prefix}.forward(x, sums);
  Linear{pass, prefix + "gate_"}.forward(x, gate_sums);
  pass.launch_elements("highway_forward", x.count(), {x.memory, sums.memory, gate_sums.memory, gate_offset, y.memory});
}

void Highway::backward(const Grid& x, const Grid& dy, const Grid& dx) const {
  const Grid sums = highway_sums(*this, x), gate_sums = pass.saved(prefix + "gate_sums", x.shape);
  const Grid d_sums = pass.gradient("highway_sums", x.shape), d_gate_sums = pass.gradient("highway_gate_sums", x.shape);
  pass.launch_elements(
      "highway_backward", x.count(),
      {x.memory, sums.memory, gate_sums.memory, gate_offset, dy.memory, d_sums.memory, d_gate_sums.memory, dx.memory});
  Linear{pass, prefix}.backward(x, d_sums, dx, true);
  Linear{pass, prefix + "gate_"}.backward(x, d_gate_sums, dx, true);
}

void Embedding::forward(const Grid& y) const {
  const Grid rows = pass.tensor(table);
  const int64_t zero_row = pass.is("padding_row", "zero") ? padding_index(pass) : -1;
  pass.launch_rows(
      "embedding_forward", y.rows(),
      {pass.memory(ids), rows.memory, rows.rows(), rows.width(), zero_row, pass.real("max_norm"), y.memory});
}

void Embedding::backward(const Grid& dy) const {
  if (dy.rows() >= INT32_MAX) Call::unsupported("the lookups are numbered in 32 bits");
  const Grid d_table = pass.tensor("d" + table);
  _cl_mem *heads = pass.zeroed_ints("heads", d_table.rows()), *links = pass.zeroed_ints("links", dy.rows());
  pass.launch_elements("chain_lookups", dy.rows(),
                       {pass.memory(ids), d_table.rows(), padding_index(pass), heads, links});
  pass.launch_elements("embedding_backward", d_table.count(),
                       {d_table.width(), heads, links, pass.is("scale_by_frequency", "1"), dy.memory, d_table.memory});
}

void TemporalConv::forward(const Grid& y) const {
  const Grid rows = unfolded(*this), &x = windows.x;
  copy(pass, {x.memory, rows.shape, {x.strides[0], windows.stride * x.width(), 1}}, rows);
  Linear{pass, prefix}.forward(rows, y);
}

void TemporalConv::backward(const Grid& dy, const Grid& dx, bool adds_to_dx) const {
  const Grid rows = unfolded(*this), d_rows = pass.gradient(prefix + "unfolded", rows.shape);
  Linear{pass, prefix}.backward(rows, dy, d_rows);
  launch_windows(pass, "fold_windows", dx.count(), windows, d_rows.memory, adds_to_dx, dx.memory);
}

void TemporalMaxPool::forward(const Grid& y) const {
  launch_windows(pass, "max_pool_forward", y.count(), windows, windows.x.memory, pass.is("ties", "shared"),
                 winners_of(*this, y), pass.is("ties", "last"), pass.is("nan", "last"), pass.is("nan", "skipped"),
                 pass.is("index_from", "window"), pass.memory("indices"), y);
}

void TemporalMaxPool::backward(const Grid& dy, const Grid& dx) const {
  launch_windows(pass, "max_pool_backward", dx.count(), windows, windows.x.memory, pass.is("ties", "shared"),
                 winners_of(*this, dy), dy, dx.memory);
}

void log_softmax_forward(const Pass& pass, const Grid& x, const Grid& y) {
  pass.launch_rows("log_softmax_forward", x.rows(), {x.width(), x.memory, y.memory});
}

void log_softmax_backward(const Pass& pass, const Grid& y, const Grid& dy, const Grid& dx) {
  pass.launch_rows("log_softmax_backward", y.rows(), {y.width(), y.memory, dy.memory, dx.memory});
}

}  // namespace lockstep::opencl
