#include "gpu/opencl/cells/stack.h"

namespace lockstep::opencl {

std::unique_ptr<Sweep> Stack::sweep(int64_t layer, int64_t direction) const {
  const std::string suffix = (layer > 0 ? "_l" + std::to_string(layer) : "") + (direction > 0 ? "_reverse" : "");
  return make_sweep_({pass_, prefix_, suffix, direction > 0 || pass_.is("direction", "reverse")});
}

Grid Stack::part(const Grid& both, int64_t direction) const {
  const int64_t width = both.width() / directions_;
  return both.columns(direction * width, width);
}

Mask Stack::input_mask(int64_t layer) const {
  return prepare_mask(pass_, prefix_ + "dropout_mask_l" + std::to_string(layer), "dropout");
}

void Stack::forward(const Grid& x) const {
  const Grid top = time_major(pass_.tensor(prefix_ + "y"));
  Grid input = time_major(x);
  for (int64_t layer = 0; layer < layers_; ++layer) {
    if (const Mask mask = input_mask(layer)) {
      const Grid dropped = pass_.scratch(prefix_ + "dropped_input", top.shape);
      copy(pass_, input, dropped, {.mask = mask});
      input = dropped;
    }
    Grid output = layer == layers_ - 1 ? top : pass_.tensor(lower_output(layer));
    if (!output) output = pass_.scratch(lower_output(layer), top.shape);
    for (int64_t direction = 0; direction < directions_; ++direction) {
      sweep(layer, direction)->forward(input, part(output, direction));
    }
    input = output;
  }
}

void Stack::backward(const Grid& dy, const Grid& dx) const {
  Grid d_output = time_major(dy);
  for (int64_t layer = layers_ - 1; layer >= 0; --layer) {
    const Grid d_input =
        layer == 0 ? time_major(dx) : pass_.gradient(lower_output(layer - 1) + "_total", d_output.shape);
    for (int64_t direction = 0; direction < directions_; ++direction) {
      sweep(layer, direction)->backward(part(d_output, direction), d_input, direction > 0);
    }
    if (layer == 0) return;
    if (const Mask mask = input_mask(layer)) copy(pass_, d_input, d_input, {.mask = mask});
    if (const Grid upstream = pass_.tensor("d" + lower_output(layer - 1)))
      copy(pass_, upstream, d_input, {.adds = true});
    d_output = d_input;
  }
}

}  // namespace lockstep::opencl
