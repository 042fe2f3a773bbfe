#include <deque>

#include "gpu/cuda/cells/stack.cuh"
#include "gpu/cuda/common/tensors.cuh"

namespace lockstep::cuda {
namespace {

constexpr int kMostDirections = 2;

// The parts of the gradient of a layer's input.
template <class T>
struct InputGradient {
  struct Direction {
    const T* d_input;
    Dropout<T> variational;
    const T* d_bare_x;
  };

  Batch batch;
  int64_t width, hidden;
  int directions;
  Direction from[kMostDirections];
  Dropout<T> dropout;
  const T* upstream;  // where the input is a lower layer's y, and that is an output
  Sequence<T> dx;
};

template <class T>
__global__ void gather_input_gradient(InputGradient<T> p) {
  for (const int64_t i : thread_elements(p.batch.steps * p.batch.size * p.width)) {
    const Unit u = p.batch.unit_in_sequence(i, p.width);
    if (p.batch.is_padding(u)) {
      p.dx[u] = narrow<T>(0);
      continue;
    }
    Wide<T> total = 0;
    for (int d = 0; d < kMostDirections && d < p.directions; ++d) {
      total += p.from[d].variational.apply(u.in_state(), widen(p.from[d].d_input[i]));
      const int64_t column = u.j - d * p.hidden;
      if (in_range(column, p.hidden)) total += widen_or(p.from[d].d_bare_x, u.row * p.hidden + column, 0);
    }
    p.dx[u] = narrow<T>(p.dropout.apply(i, total) + widen_or(p.upstream, i, 0));
  }
}

template <class T>
struct Layer {
  std::string dropout_mask;
  Sequence<const T> x;
  T* dropped_x;  // null without dropout
  InputGradient<T> input_gradient;
  std::deque<Sweep<T>> sweeps;  // cells point into it
  std::vector<std::unique_ptr<Cell>> cells;
};

// A layer's input or output, and its gradient.
template <class T>
struct Link {
  int64_t width;
  Sequence<T> values, gradient;
  const T* upstream;
};

// Lays out one pass.
template <class T>
struct Planner {
  const Call& call;
  Pass pass;
  const StackShape& shape;
  CellType<T> type;
  Blas& blas;
  cudaStream_t second_direction;

  int directions() const { return has_choice(call, "direction", "both") ? 2 : 1; }

  int64_t output_width() const {
    const auto projection = static_cast<int64_t>(real_or_zero(call, "projection"));
    return projection > 0 ? projection : shape.hidden;
  }

  Batch batch(int direction = 0) const {
    const bool reverse = direction == 1 || has_choice(call, "direction", "reverse");
    return {shape.steps, shape.batch, call.optional_input<int32_t>(shape.prefix + "lengths"), reverse};
  }

  // x or y. A pass writes only one of each pair of values and gradient.
  Link<T> outer_link(int64_t width, const T* values, const T* gradient) const {
    const bool batch_first = has_choice(call, "batch_first", "1");
    return {width, sequence_of(const_cast<T*>(values), batch(), width, batch_first),
            sequence_of(const_cast<T*>(gradient), batch(), width, batch_first), nullptr};
  }

  Link<T> link_above(int64_t layer) const {
    const Workspace<T> space{call, pass, shape.prefix, "_l" + std::to_string(layer)};
    const int64_t width = directions() * output_width(), count = shape.steps * shape.batch * width;
    T* y = space.tensor("y") != nullptr ? space.tensor("y") : space.saved("hidden_y", count);
    T* dy = space.scratch(Pass::backward, "d_y", count);
    return {width, sequence_of(y, batch(), width), sequence_of(dy, batch(), width), space.gradient("y")};
  }

  void plan_layer(Layer<T>& layer, int64_t index, const Link<T>& below, const Link<T>& above) const {
    const Workspace<T> space{call, pass, shape.prefix, index > 0 ? "_l" + std::to_string(index) : ""};
    const Dropout<T> dropout = index > 0 ? space.dropout("dropout_mask", shape.dropout) : Dropout<T>{};
    layer.dropout_mask = space.name("dropout_mask");
    layer.x = below.values.read_only();
    layer.dropped_x = dropout.mask ? space.saved("dropped_x", shape.steps * shape.batch * below.width) : nullptr;
    layer.input_gradient = {batch(), below.width, shape.hidden,   directions(),
                            {},      dropout,     below.upstream, below.gradient};

    const Sequence<T> x = dropout.mask ? sequence_of(layer.dropped_x, batch(), below.width) : below.values;
    for (int d = 0; d < directions(); ++d) {
      const SweepPlace<T> place{{call, pass, shape.prefix, space.suffix + (d == 1 ? "_reverse" : "")},
                                {blas, d == 1 ? second_direction : call.stream()},
                                batch(d),
                                d,
                                below.width,
                                shape.hidden,
                                output_width(),
                                x.read_only(),
                                above.values.from_column(d * output_width()),
                                above.gradient.from_column(d * output_width()).read_only()};
      Sweep<T>& sweep = layer.sweeps.emplace_back(place, type.traits(call));
      layer.cells.push_back(type.make(sweep));
      layer.input_gradient.from[d] = {sweep.d_input, sweep.variational_x, sweep.d_bare_x};
    }
  }

  std::deque<Layer<T>> plan(const T* x, const T* dy, T* dx) const {
    if (shape.steps < 1 || shape.batch < 1) Call::refuse("there must be at least one step and one sample");
    const Link<T> top = outer_link(directions() * output_width(), call.input<T>(shape.prefix + "y"), dy);
    std::deque<Layer<T>> layers;
    Link<T> below = outer_link(shape.input_width, x, dx);
    for (int64_t index = 0; index < shape.layers; ++index) {
      const Link<T> above = index + 1 < shape.layers ? link_above(index) : top;
      plan_layer(layers.emplace_back(), index, below, above);
      below = above;
    }
    return layers;
  }
};

StackShape shape_of(const Call& call) {
  return {"",
          call.integer("T"),
          call.integer("N"),
          call.integer("C"),
          call.integer("H"),
          call.integer("layers"),
          call.real("dropout")};
}

}  // namespace

template <class T>
void Stack<T>::forward(Call& call) {
  forward_from(call, shape_of(call), dense_input<T>(call, "x"));
}

template <class T>
void Stack<T>::backward(Call& call) {
  const T* x = dense_input<T>(call, "x");
  backward_from(call, shape_of(call), x, dense_input<T>(call, "dy"), call.output<T>("dx"));
}

// Every product is on the caller's stream, because cuBLAS promises equal bits only while it works on one.
template <class T>
void Stack<T>::forward_from(const Call& call, const StackShape& shape, const T* x) {
  Blas blas(call);
  const cudaStream_t main = call.stream();
  uint32_t subsequence = 1;  // the first is left to a model around the stack
  for (const Layer<T>& layer : Planner<T>{call, Pass::forward, shape, type_, blas, main}.plan(x, nullptr, nullptr)) {
    for (const Sweep<T>& sweep : layer.sweeps) sweep.draw_masks(subsequence);
    event_.order(main, side_);
    for (const Sweep<T>& sweep : layer.sweeps) sweep.prepare_recurrence(side_);

    if (layer.dropped_x != nullptr) {
      const InputGradient<T>& input = layer.input_gradient;
      prepare_mask<T>(call, layer.dropout_mask, shape.dropout, subsequence);
      pack_sequence(main, input.batch, input.width, layer.x, input.dropout, /*mask_per_step=*/true, layer.dropped_x);
    }
    for (const Sweep<T>& sweep : layer.sweeps) sweep.multiply_input();
    event_.order(side_, main);

    for (size_t d = 0; d < layer.sweeps.size(); ++d) {
      layer.cells[d]->forward();
      layer.sweeps[d].finish_forward();
    }
  }
}

// The directions run side by side. A layer's parameter gradients then overlap with the layer below.
template <class T>
void Stack<T>::backward_from(const Call& call, const StackShape& shape, const T* x, const T* dy, T* dx) {
  Blas blas(call);
  const cudaStream_t main = call.stream();
  const std::deque<Layer<T>> layers = Planner<T>{call, Pass::backward, shape, type_, blas, side_}.plan(x, dy, dx);
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    const bool both_directions = layer->sweeps.size() == 2;
    if (both_directions) event_.order(main, side_);
    for (size_t d = 0; d < layer->sweeps.size(); ++d) {
      layer->sweeps[d].start_backward();
      layer->cells[d]->backward();
      layer->sweeps[d].finish_backward();
    }
    if (both_directions) event_.order(side_, main);

    event_.order(main, side_);
    for (const Sweep<T>& sweep : layer->sweeps) sweep.parameter_gradients({blas, side_});
    const InputGradient<T>& input = layer->input_gradient;
    launch_elements(gather_input_gradient<T>, shape.steps * shape.batch * input.width, main, input);
  }
  event_.order(side_, main);  // the caller waits for its own stream alone
}

std::string stack_declarations(const std::string& own_options) {
  return "options: layers direction lengths batch_first history bias masks variational_x variational_h dropout " +
         own_options +
         "; deterministic: forward; offset: all; strided: x dy; "
         "malformed: index=survive empty=refuse no-steps=refuse";
}

#define INSTANTIATE(T) template class Stack<T>;
LOCKSTEP_FOR_EACH_TYPE(INSTANTIATE)

}  // namespace lockstep::cuda
