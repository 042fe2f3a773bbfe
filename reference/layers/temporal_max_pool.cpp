#include "reference/layers/layers.h"

namespace lockstep::layers {

Maximum temporal_max_pool(const Array& x, Window window, MaxRule rule) {
  const Maximum best = max(unfold(x, window), 2, rule);
  const Shape shape{x.size(0), window.count(x.size(1)), x.size(2)};
  return {.value = reshape(best.value, shape), .index = reshape(best.index, shape)};
}

namespace {

Window window_of(const Options& options) {
  const int64_t width = options.integer("width");
  return {width == 0 ? options.integer("T") : width, options.integer("stride")};
}

MaxRule rule_of(const Options& options) {
  MaxRule rule;
  if (options.is("ties", "last")) rule.ties = MaxRule::Ties::last;
  if (options.is("ties", "shared")) rule.ties = MaxRule::Ties::shared;
  if (options.is("nan", "last")) rule.nans = MaxRule::Nans::last;
  if (options.is("nan", "skipped")) rule.nans = MaxRule::Nans::skipped;
  return rule;
}

std::vector<TensorSpec> tensors(const Options& options) {
  const std::vector<Axis> frames = sized_axes(options, {"N", "T", "C"});
  const std::vector<Axis> pooled{frames[0], {"T", window_of(options).count(frames[1].size)}, frames[2]};
  std::vector specs{input("x", frames, values_fill(options)), output("y", pooled)};
  if (!options.is("ties", "shared")) specs.push_back(index_output("indices", pooled));
  return specs;
}

// Indices counted from frame 0.
Array absolute(const Array& index, int64_t stride) {
  const int64_t windows = index.size(1), channels = index.size(2);
  std::vector<double> frames(index.values().begin(), index.values().end());
  for (int64_t i = 0; i < std::ssize(frames); ++i) {
    const int64_t start = i / channels % windows * stride;
    frames[i] += static_cast<double>(start);
  }
  return constant(index, index.shape(), std::move(frames));
}

void forward(Pass& pass) {
  const Options& options = pass.options();
  const Window window = window_of(options);
  const Maximum best = temporal_max_pool(pass.input("x"), window, rule_of(options));
  pass.output("y", best.value);
  if (options.is("ties", "shared")) return;
  pass.output("indices", options.is("index_from", "window") ? best.index : absolute(best.index, window.stride));
}

double work(const Options& options) {
  const Window window = window_of(options);
  return options.real("N") * options.real("C") * static_cast<double>(window.count(options.integer("T")) * window.width);
}

}  // namespace

Operator temporal_max_pool_operator() {
  return {.name = "temporal-max-pool",
          .family = "layer",
          .summary = "The maximum over windows of frames, or over all time",
          .equations = {"y[n, t, c] = max of x[n, t·stride + j, c] over j < width"},
          .options = {size_option("T", 9, "frames"), size_option("N", 3, "batch"), size_option("C", 5, "channels"),
                      integer_option("width", 3, 0, 1 << 20, {0, 1, 2, 3, 7}, "frames in a window; 0 for all of them"),
                      integer_option("stride", 2, 1, 1 << 20, {1, 2, 4}, "frames from one window to the next"),
                      choice_option("ties", {"first", "last", "shared"},
                                    "which of equal maxima gets the gradient; PyTorch's amax shares it"),
                      choice_option("nan", {"last", "first", "skipped"},
                                    "the NaN that wins: last (max_pool1d), first (torch.max) or none (cunn)"),
                      choice_option("index_from", {"sequence", "window"},
                                    "indices count from frame 0 (PyTorch) or from the window's start (cunn)"),
                      values_option({"negative", "ties", "neginf", "special"})},
          .tensors = tensors,
          .forward = forward,
          .conflict = [](const Options& options) { return window_of(options).conflict(options.integer("T")); },
          .work = work};
}

}  // namespace lockstep::layers
