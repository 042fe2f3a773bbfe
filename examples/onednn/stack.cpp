#include "stack.h"

#include <algorithm>
#include <functional>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

namespace onednn {
namespace {

using dnnl::memory;
using lockstep::Call;
using Tag = memory::format_tag;

constexpr auto kFloat = memory::data_type::f32;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

bool is_result(const Argument& argument) {
  return argument.id == DNNL_ARG_DST_ITER || argument.id == DNNL_ARG_DST_ITER_C;
}

// oneDNN chooses the layout of matrices, and not the same one for both passes.
bool is_matrix(const Argument& argument) {
  return argument.id == DNNL_ARG_WEIGHTS_LAYER || argument.id == DNNL_ARG_WEIGHTS_ITER ||
         argument.id == DNNL_ARG_WEIGHTS_PROJECTION;
}

int64_t output_width(const Call& call) {
  const int64_t projection = call.has_option("projection") ? call.integer("projection") : 0;
  return projection > 0 ? projection : call.integer("H");
}

dnnl_rnn_direction_t direction_of(const Call& call) {
  if (call.is("direction", "both")) return dnnl_bidirectional_concat;
  return call.is("direction", "reverse") ? dnnl_unidirectional_right2left : dnnl_unidirectional_left2right;
}

}  // namespace

// One pass of one layer.
class Stack::Run {
 public:
  Run(const Stack& stack, Call& call, int64_t layer)
      : stack_(stack),
        call_(call),
        layer_(layer),
        directions_(call.is("direction", "both") ? 2 : 1),
        sizes_{call.integer("N"), layer == 0 ? call.integer("C") : directions_ * output_width(call), call.integer("H"),
               output_width(call)},
        arguments_(stack.arguments(call, sizes_)) {}

  void forward() {
    use(forward_description());
    bind_sequences();
    for (const Argument& argument : arguments_) bind_value(argument);
    execute();
    for (const Argument& argument : arguments_) {
      if (is_result(argument)) scatter(argument, argument.id, "");
    }
  }

  void backward() {
    dnnl_rnn_desc_t description;
    dnnl::error::wrap_c_api(stack_.describe_backward(call_, layer(dnnl_backward), &description), "backward descriptor");
    use(dnnl::primitive_desc(&description, &attributes(), engine(), forward_description().get()));
    bind_sequences();
    bind(DNNL_ARG_DIFF_SRC_LAYER, sequence_gradient(layer_, sizes_.input));
    bind(DNNL_ARG_DIFF_DST_LAYER, sequence_gradient(layer_ + 1, directions_ * sizes_.output));
    for (const Argument& argument : arguments_) {
      bind_value(argument);
      bind_packed(argument, argument.gradient_id, "d", is_result(argument));
    }
    execute();
    for (const Argument& argument : arguments_) {
      if (!is_result(argument)) scatter(argument, argument.gradient_id, "d");
    }
  }

 private:
  // With the scratchpad in Lockstep's hands, it is poisoned and guarded too.
  static const dnnl::primitive_attr& attributes() {
    static const dnnl::primitive_attr own_scratchpad = [] {
      dnnl::primitive_attr made;
      made.set_scratchpad_mode(dnnl::scratchpad_mode::user);
      return made;
    }();
    return own_scratchpad;
  }

  memory::desc sequence_layout(int64_t width) const {
    return {{call_.integer("T"), sizes_.batch, width}, kFloat, call_.flag("batch_first") ? Tag::ntc : Tag::tnc};
  }

  memory::desc plain_layout(const Argument& argument) const {
    memory::dims shape{1, directions_};
    shape.insert(shape.end(), argument.shape.begin(), argument.shape.end());
    return {shape, kFloat, shape.size() == 5 ? Tag::abcde : Tag::abcd};
  }

  Layer layer(dnnl_prop_kind_t pass) const {
    Layer made{pass, direction_of(call_), {}};
    const auto add = [&](int id, int gradient_id, const memory::desc& layout) {
      made.descriptors[id] = made.descriptors[gradient_id] = layout.data;
    };
    add(DNNL_ARG_SRC_LAYER, DNNL_ARG_DIFF_SRC_LAYER, sequence_layout(sizes_.input));
    add(DNNL_ARG_DST_LAYER, DNNL_ARG_DIFF_DST_LAYER, sequence_layout(directions_ * sizes_.output));
    for (const Argument& argument : arguments_) {
      const memory::desc plain = plain_layout(argument);
      add(argument.id, argument.gradient_id,
          is_matrix(argument) ? memory::desc(plain.dims(), kFloat, Tag::any) : plain);
    }
    return made;
  }

  dnnl::primitive_desc forward_description() const {
    const Layer described = layer(call_.training() ? dnnl_forward_training : dnnl_forward_inference);
    dnnl_rnn_desc_t description;
    dnnl::error::wrap_c_api(stack_.describe_forward(call_, described, &description), "forward descriptor");
    return {&description, &attributes(), engine(), nullptr};
  }

  std::string buffer_name(const std::string& what) const { return what + "_l" + std::to_string(layer_); }
  memory::desc chosen_layout(int id) const { return description_.query_md(dnnl::query::exec_arg_md, id); }
  void bind(int id, void* data) { bound_[id] = memory(chosen_layout(id), engine(), data); }

  void use(const dnnl::primitive_desc& description) {
    description_ = description;
    bind(DNNL_ARG_SCRATCHPAD, call_.scratch<char>(buffer_name("scratchpad"), description.scratchpad_desc().get_size()));
    if (!call_.training()) return;
    bind(DNNL_ARG_WORKSPACE, call_.saved<char>(buffer_name("workspace"), description.workspace_desc().get_size()));
  }

  // What enters the layer of that number.
  float* sequence(int64_t layer, int64_t width) const {
    if (layer == 0 || layer == call_.integer("layers")) return call_.output<float>(layer == 0 ? "x" : "y");
    return call_.saved<float>("x_l" + std::to_string(layer), call_.integer("T") * sizes_.batch * width);
  }

  float* sequence_gradient(int64_t layer, int64_t width) const {
    if (layer == 0 || layer == call_.integer("layers")) return call_.output<float>(layer == 0 ? "dx" : "dy");
    return call_.scratch<float>("dx_l" + std::to_string(layer), call_.integer("T") * sizes_.batch * width);
  }

  void bind_sequences() {
    bind(DNNL_ARG_SRC_LAYER, sequence(layer_, sizes_.input));
    bind(DNNL_ARG_DST_LAYER, sequence(layer_ + 1, directions_ * sizes_.output));
  }

  // Calls `move` with each value of the case that belongs to the argument, and its place in `packed`.
  void for_each_value(const Argument& argument, const std::string& prefix, const memory& packed,
                      const std::function<void(float& own, float& packed)>& move) const {
    const auto stride = static_cast<int64_t>(packed.get_desc().get_size() / sizeof(float)) / directions_;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      float* part = static_cast<float*>(packed.get_data_handle()) + direction * stride;
      const std::string suffix = (layer_ > 0 ? "_l" + std::to_string(layer_) : "") + (direction > 0 ? "_reverse" : "");
      for (const Piece& piece : argument.pieces) {
        const std::string name = prefix + piece.tensor + suffix;
        float* own = call_.optional_output<float>(name);
        if (own == nullptr) continue;
        const int64_t count = piece.count < 0 ? call_.count(name) : piece.count;
        for (int64_t i = 0; i < count; ++i) move(own[piece.from + i], part[piece.to + i]);
      }
    }
  }

  memory scratch(const memory::desc& layout, const std::string& name) const {
    return {layout, engine(), call_.scratch<char>(buffer_name(name), layout.get_size())};
  }

  // The argument as oneDNN wants it. One that is not `given` starts as zeros, since oneDNN adds into gradients.
  void bind_packed(const Argument& argument, int id, const std::string& prefix, bool given) {
    const std::string name = prefix + argument.pieces.front().tensor;
    memory plain = scratch(plain_layout(argument), name);
    std::fill_n(static_cast<char*>(plain.get_data_handle()), plain.get_desc().get_size(), 0);
    if (given) for_each_value(argument, prefix, plain, [](float& own, float& packed) { packed += own; });
    plain_[id] = bound_[id] = plain;
    if (chosen_layout(id) == plain.get_desc()) return;
    bound_[id] = scratch(chosen_layout(id), "reordered_" + name);
    dnnl::reorder(plain, bound_[id]).execute(stream_, plain, bound_[id]);
  }

  // Backward reads the final states, even one that the case does not ask for.
  void bind_value(const Argument& argument) {
    if (!is_result(argument)) return bind_packed(argument, argument.id, "", true);
    const std::string name = buffer_name(argument.pieces.front().tensor);
    bind(argument.id, call_.saved<char>(name, plain_layout(argument).get_size()));
    plain_[argument.id] = bound_[argument.id];
  }

  void scatter(const Argument& argument, int id, const std::string& prefix) {
    memory &plain = plain_.at(id), &bound = bound_.at(id);
    if (plain != bound) dnnl::reorder(bound, plain).execute(stream_, bound, plain);
    stream_.wait();
    for_each_value(argument, prefix, plain, [](float& own, float& packed) { own = packed; });
  }

  void execute() {
    dnnl::primitive(description_).execute(stream_, bound_);
    stream_.wait();
  }

  const Stack& stack_;
  Call& call_;
  int64_t layer_, directions_;
  Sizes sizes_;
  std::vector<Argument> arguments_;
  dnnl::stream stream_{engine()};
  dnnl::primitive_desc description_;
  std::unordered_map<int, memory> plain_, bound_;
};

void Stack::forward(Call& call) const {
  for (int64_t layer = 0; layer < call.integer("layers"); ++layer) Run(*this, call, layer).forward();
}

void Stack::backward(Call& call) const {
  for (int64_t layer = call.integer("layers") - 1; layer >= 0; --layer) Run(*this, call, layer).backward();
}

std::vector<Argument> Stack::usual_arguments(const Call& call, const Sizes& sizes, int64_t gates) {
  const auto [batch, input, hidden, output] = sizes;
  std::vector<Argument> usual{{DNNL_ARG_WEIGHTS_LAYER, DNNL_ARG_DIFF_WEIGHTS_LAYER, {input, gates, hidden}, {{"W"}}},
                              {DNNL_ARG_WEIGHTS_ITER, DNNL_ARG_DIFF_WEIGHTS_ITER, {output, gates, hidden}, {{"R"}}}};
  if (call.has("h0") || call.has("c0")) {
    usual.push_back({DNNL_ARG_SRC_ITER, DNNL_ARG_DIFF_SRC_ITER, {batch, output}, {{"h0"}}});
  }
  if (call.has("h_n") || call.has("c_n")) {
    usual.push_back({DNNL_ARG_DST_ITER, DNNL_ARG_DIFF_DST_ITER, {batch, output}, {{"h_n"}}});
  }
  return usual;
}

}  // namespace onednn
