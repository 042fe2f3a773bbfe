// The adapter, which hands Lockstep's tensors to the kernels.

#include <cuda_fp16.h>

#include <lockstep/plugin.hpp>

#include "slstm_kernels.cuh"

namespace {

template <class T>
struct Slstm {
  using A = Wide<T>;

  static Layer<T> layer_of(lockstep::Call& call) {
    const int64_t steps = call.integer("T"), batch = call.integer("N"), hidden = call.integer("H");
    return {steps,
            batch,
            call.integer("C"),
            hidden,
            call.is("forget", "exp"),
            A(call.real("zoneout")),
            call.input<T>("x"),
            call.input<T>("W"),
            call.input<T>("R"),
            call.input<T>("b"),
            call.optional_input<T>("zoneout_mask"),
            call.optional_input<int32_t>("lengths"),
            call.saved<State<A>>("states", (steps + 1) * batch * hidden),
            call.saved<A>("gates", steps * batch * 4 * hidden)};
  }

  // Such as h0, c0, n0 and m0.
  template <class Element>
  static StateTensors<Element> states(lockstep::Call& call, const std::string& prefix, const char* suffix) {
    const auto tensor = [&](const char* state) { return call.output<T>(prefix + state + suffix); };
    return {tensor("h"), tensor("c"), tensor("n"), tensor("m")};
  }

  void forward(lockstep::Call& call) {
    const Layer<T> layer = layer_of(call);
    const int64_t units = layer.units();
    launch(pack_state<T, A>, units, call.stream(), units, states<const T>(call, "", "0"), layer.states);
    for (int64_t t = 0; t < layer.steps; ++t) {
      launch(slstm_products<T>, 4 * units, call.stream(), layer, t);
      launch(slstm_step<T>, units, call.stream(), layer, t, call.output<T>("y"));
    }
    launch(unpack_state<T, A>, units, call.stream(), units, layer.states + layer.steps * units,
           states<T>(call, "", "_n"));
  }

  void backward(lockstep::Call& call) {
    const Layer<T> layer = layer_of(call);
    const int64_t units = layer.units();
    auto* carried = call.scratch<State<A>>("carried", units);
    A* dgates = call.scratch<A>("dgates", layer.steps * 4 * units);
    launch(pack_state<T, A>, units, call.stream(), units, states<const T>(call, "d", "_n"), carried);
    for (int64_t t = layer.steps - 1; t >= 0; --t) {
      launch(slstm_step_backward<T>, units, call.stream(), layer, t, call.input<T>("dy"), carried, dgates);
      launch(slstm_recurrent_gradient<T>, units, call.stream(), layer, t, dgates, carried);
    }
    launch(unpack_state<T, A>, units, call.stream(), units, carried, states<T>(call, "d", "0"));
    launch(slstm_input_gradient<T>, call.count("x"), call.stream(), layer, dgates, call.output<T>("dx"));
    launch(slstm_parameter_gradients<T>, call.count("W") + call.count("R") + call.count("b"), call.stream(), layer,
           dgates, call.output<T>("dW"), call.output<T>("dR"), call.output<T>("db"));
  }
};

const bool registered = lockstep::add_operator<Slstm, float, double, __half>(
    "slstm", "options: forget lengths zoneout; deterministic: yes; offset: all");

}  // namespace
