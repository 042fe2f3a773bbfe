#include "gpu/cuda/cells/sweep.cuh"

namespace lockstep::cuda {
namespace {

template <class T>
__global__ void pack(Batch batch, int64_t width, Sequence<const T> x, Dropout<T> dropout, bool mask_per_step,
                     T* packed) {
  for (const int64_t i : thread_elements(batch.steps * batch.size * width)) {
    const Unit u = batch.unit_in_sequence(i, width);
    packed[i] = narrow<T>(batch.is_padding(u) ? 0 : dropout.apply(mask_per_step ? i : u.in_state(), widen(x[u])));
  }
}

template <class T>
__global__ void drop_weights(const T* weights, Dropout<T> dropconnect, int64_t count, T* dropped) {
  for (const int64_t i : thread_elements(count)) dropped[i] = narrow<T>(dropconnect.apply(i, widen(weights[i])));
}

template <class T>
__global__ void load_state(HiddenCarry<T> carry, const T* initial, int64_t first_step, int64_t count) {
  for (const int64_t i : thread_elements(count)) {
    const Wide<T> state = widen_or(initial, i, 0);
    const int64_t slot = first_step * count + i;
    carry.before[slot] = narrow<T>(state);
    if (carry.variational.mask != nullptr) carry.dropped_before[slot] = narrow<T>(carry.variational.apply(i, state));
  }
}

template <class T>
__global__ void load_state_gradient(HiddenGradient<T> gradient, const T* d_final, int64_t count) {
  for (const int64_t i : thread_elements(count)) {
    gradient.direct[i] = widen_or(d_final, i, 0);
    if (gradient.through_product != nullptr) gradient.through_product[i] = narrow<T>(0);
  }
}

template <class T>
__global__ void store_state_gradient(HiddenGradient<T> gradient, int64_t count, T* d_initial) {
  for (const int64_t i : thread_elements(count)) {
    d_initial[i] = narrow<T>(gradient.through_product != nullptr ? gradient.from_later(i) : gradient.direct[i]);
  }
}

struct MaskRate {
  const char* mask;
  const char* rate;
};

constexpr MaskRate kMasks[] = {{"zoneout_mask", "zoneout"},
                               {"zoneout_c_mask", "zoneout_c"},
                               {"dropconnect_mask", "dropconnect"},
                               {"variational_x_mask", "variational_x"},
                               {"variational_h_mask", "variational_h"},
                               {"candidate_mask", "candidate_dropout"}};

}  // namespace

template <class T>
void pack_sequence(cudaStream_t stream, const Batch& batch, int64_t width, Sequence<const T> x, Dropout<T> dropout,
                   bool mask_per_step, T* packed) {
  launch_elements(pack<T>, batch.steps * batch.size * width, stream, batch, width, x, dropout, mask_per_step, packed);
}

template <class T>
Sweep<T>::Sweep(const SweepPlace<T>& place, const CellTraits& traits) : SweepPlace<T>(place) {
  const Workspace<T>& space = place.workspace;
  const int64_t width = traits.gates * place.hidden;
  gates = space.saved("gates", rows() * width);
  d_gates = space.scratch(Pass::backward, "d_gates", rows() * width);
  d_recurrent = traits.has_recurrent_gradient ? space.scratch(Pass::backward, "d_recurrent", rows() * width) : d_gates;
  d_input = space.scratch(Pass::backward, "d_input", rows() * place.input_width);
  variational_x = space.dropout("variational_x_mask", real_or_zero(space.call, "variational_x"));
  candidate = space.dropout("candidate_mask", real_or_zero(space.call, "candidate_dropout"));

  const bool is_time_major = place.x.sample_pitch == place.input_width;
  if (!is_time_major || place.batch.lengths != nullptr || variational_x.mask != nullptr) {
    packed_x_ = space.saved("packed_x", rows() * place.input_width);
  }
  input_norm_ = add_norm("gamma_x", width, d_gates);
  add_input_product("W", width, input_norm_ ? input_norm_.d_values : d_gates);
  add_vector_gradient("bx", d_gates, width, width);
  add_vector_gradient("br", d_recurrent, width, width);

  h.variational = space.dropout("variational_h_mask", real_or_zero(space.call, "variational_h"));
  if (traits.carries_h) {
    const State state = make_state("h", "zoneout", place.output_width, h.variational);
    h = state.carry;
    dh = state.gradient;
    h.shown = place.y;
    dh.upstream = place.dy;
  }
  if (traits.carries_c) {
    const State state = make_state("c", "zoneout_c", place.hidden, {});
    c = state.carry;
    dc = state.gradient;
    c.shown = sequence_of(space.tensor("c_history"), place.batch, place.hidden);
    dc.upstream = sequence_of<const T>(space.gradient("c_history"), place.batch, place.hidden);
  }
  if (traits.recurrent_gates > 0) set_up_recurrence(traits);
}

template <class T>
typename Sweep<T>::State Sweep<T>::make_state(const std::string& name, const char* zoneout, int64_t width,
                                              const Dropout<T>& variational) const {
  const Workspace<T>& space = this->workspace;
  const int64_t count = this->batch.size * width, slots = this->batch.steps + 1;
  T* history = space.saved((name + "_states").c_str(), slots * count);
  T* dropped = variational.mask != nullptr ? space.saved((name + "_dropped").c_str(), slots * count) : history;
  // The initial state lies at whichever end the sweep starts from.
  const int64_t before = this->batch.reverse ? count : 0, after = count - before;
  const T* mask = space.tensor((std::string(zoneout) + "_mask").c_str());
  const auto rate = static_cast<Wide<T>>(real_or_zero(space.call, zoneout));
  auto* direct = space.template scratch<Wide<T>>(Pass::backward, ("d_" + name).c_str(), count);
  return {{{history + before, history + after, mask, rate, {}}, dropped + before, dropped + after, variational},
          {{direct, mask, {}}, nullptr, variational}};
}

template <class T>
void Sweep<T>::set_up_recurrence(const CellTraits& traits) {
  const Workspace<T>& space = this->workspace;
  const int64_t width = traits.gates * this->hidden, fan_in = this->output_width;
  recurrent = space.scratch(Pass::forward, "recurrent", this->batch.size * width);
  dh.through_product = space.scratch(Pass::backward, "d_h_product", this->batch.size * fan_in);
  dropconnect_ = space.dropout("dropconnect_mask", real_or_zero(space.call, "dropconnect"));
  if (dropconnect_.mask != nullptr) dropped_r_ = space.saved("dropped_R", fan_in * width);
  state_norm_ = add_norm("gamma_h", width, d_recurrent);

  state_product.operand = h.dropped_before;
  state_product.weights = dropped_r_ != nullptr ? dropped_r_ : space.tensor("R");
  state_product.fan_in = fan_in;
  state_product.fan_out = traits.recurrent_gates * this->hidden;
  state_product.pitch = width;
  state_product.d_result = state_norm_ ? state_norm_.d_values : d_recurrent;
  state_product.d_weights = space.gradient("R");
  add_weight_gradient(state_product);
}

template <class T>
void Sweep<T>::add_vector_gradient(const char* name, const T* terms, int64_t width, int64_t pitch, const T* factors) {
  T* gradient = this->workspace.gradient(name);
  if (gradient == nullptr) return;
  auto* totals =
      this->workspace.template scratch<Wide<T>>(Pass::backward, ("total_d" + std::string(name)).c_str(), width);
  vectors_.push_back({terms, width, pitch, factors, totals, gradient});
}

template <class T>
Linear<T> Sweep<T>::add_input_product(const char* weights, int64_t width, T* d_result) {
  const T* operand = packed_x_ != nullptr ? packed_x_ : this->x.data;
  input_products_.push_back({operand, this->workspace.tensor(weights), this->input_width, width, width, d_result,
                             this->workspace.gradient(weights)});
  add_weight_gradient(input_products_.back());
  return input_products_.back();
}

template <class T>
RowNorm<T> Sweep<T>::add_norm(const char* gamma, int64_t width, T* d_result) {
  const Workspace<T>& space = this->workspace;
  if (space.tensor(gamma) == nullptr) return {};
  const std::string name = gamma;
  const RowNorm<T> norm{space.tensor(gamma),
                        width,
                        space.saved((name + "_values").c_str(), rows() * width),
                        space.template saved<Wide<T>>((name + "_inverse_spread").c_str(), rows()),
                        d_result,
                        space.scratch(Pass::backward, (name + "_d_values").c_str(), rows() * width)};
  add_vector_gradient(gamma, d_result, width, width, norm.values);
  return norm;
}

template <class T>
void Sweep<T>::multiply_state(int64_t t) const {
  const Rows step = this->batch.rows_at(t);
  if (!state_norm_) return state_product.forward(this->queue, step, recurrent);
  state_product.forward(this->queue, step, state_norm_.values + step.first * state_norm_.width);
  state_norm_.forward(this->queue.stream, step, recurrent);
}

template <class T>
void Sweep<T>::multiply_state_backward(int64_t t) const {
  const Rows step = this->batch.rows_at(t);
  if (state_norm_) state_norm_.backward(this->queue.stream, step);
  state_product.backward(this->queue, step, dh.through_product);
}

template <class T>
void Sweep<T>::draw_masks(uint32_t& subsequence) const {
  const Workspace<T>& space = this->workspace;
  for (const auto& [mask, rate] : kMasks) {
    prepare_mask<T>(space.call, space.name(mask), real_or_zero(space.call, rate), subsequence);
  }
}

template <class T>
void Sweep<T>::prepare_recurrence(cudaStream_t stream) const {
  const Workspace<T>& space = this->workspace;
  const auto load = [&](const HiddenCarry<T>& carry, const char* initial, int64_t count) {
    if (carry.before == nullptr) return;
    launch_elements(load_state<T>, count, stream, carry, space.tensor(initial), this->batch.time_of(0), count);
  };
  load(h, "h0", this->batch.size * this->output_width);
  load({c}, "c0", this->batch.size * this->hidden);
  if (dropped_r_ != nullptr) {
    const int64_t count = state_product.fan_in * state_product.pitch;
    launch_elements(drop_weights<T>, count, stream, space.tensor("R"), dropconnect_, count, dropped_r_);
  }
}

template <class T>
void Sweep<T>::multiply_input() const {
  const Rows all = this->batch.all_rows();
  if (packed_x_ != nullptr) {
    pack_sequence(this->queue.stream, this->batch, this->input_width, this->x, variational_x, false, packed_x_);
  }
  input_products_.front().forward(this->queue, all, input_norm_ ? input_norm_.values : gates);
  if (input_norm_) input_norm_.forward(this->queue.stream, all, gates);
}

template <class T>
void Sweep<T>::finish_forward() const {
  const auto store = [&](const Carry<T>& carry, T* final_state, int64_t count) {
    if (final_state == nullptr) return;
    const T* last = carry.after + this->batch.time_of(this->batch.steps - 1) * count;
    check(cudaMemcpyAsync(final_state, last, count * sizeof(T), cudaMemcpyDeviceToDevice, this->queue.stream));
  };
  store(h, this->workspace.tensor("h_n"), this->batch.size * this->output_width);
  store(c, this->workspace.tensor("c_n"), this->batch.size * this->hidden);
}

template <class T>
void Sweep<T>::start_backward() const {
  const auto load = [&](const HiddenGradient<T>& gradient, const T* d_final, int64_t count) {
    if (gradient.direct == nullptr) return;
    launch_elements(load_state_gradient<T>, count, this->queue.stream, gradient, d_final, count);
  };
  load(dh, this->workspace.gradient("h_n"), this->batch.size * this->output_width);
  load({dc}, this->workspace.gradient("c_n"), this->batch.size * this->hidden);
}

template <class T>
void Sweep<T>::finish_backward() const {
  const auto store = [&](const HiddenGradient<T>& gradient, T* d_initial, int64_t count) {
    if (d_initial == nullptr) return;
    launch_elements(store_state_gradient<T>, count, this->queue.stream, gradient, count, d_initial);
  };
  store(dh, this->workspace.gradient("h0"), this->batch.size * this->output_width);
  store({dc}, this->workspace.gradient("c0"), this->batch.size * this->hidden);

  const Rows all = this->batch.all_rows();
  if (input_norm_) input_norm_.backward(this->queue.stream, all);
  for (const Linear<T>& product : input_products_) {
    product.backward(this->queue, all, d_input, /*accumulate=*/&product != &input_products_.front());
  }
}

template <class T>
void Sweep<T>::parameter_gradients(Queue queue) const {
  for (const Linear<T>& linear : linears_) linear.weight_gradient(queue, this->batch.all_rows());
  for (const VectorGradient<T>& vector : vectors_) vector.sum(queue.stream, rows());
  if (dropped_r_ != nullptr) {
    const int64_t count = state_product.fan_in * state_product.pitch;
    T* d_weights = state_product.d_weights;
    launch_elements(drop_weights<T>, count, queue.stream, d_weights, dropconnect_, count, d_weights);
  }
}

#define INSTANTIATE(T)     \
  template class Sweep<T>; \
  template void pack_sequence(cudaStream_t, const Batch&, int64_t, Sequence<const T>, Dropout<T>, bool, T*);
LOCKSTEP_FOR_EACH_TYPE(INSTANTIATE)

}  // namespace lockstep::cuda
