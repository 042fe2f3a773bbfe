#pragma once

#include <vector>

#include "gpu/cuda/cells/carry.cuh"
#include "gpu/cuda/cells/linear.cuh"
#include "gpu/cuda/cells/row_norm.cuh"
#include "gpu/cuda/cells/vector_gradient.cuh"
#include "gpu/cuda/cells/workspace.cuh"

namespace lockstep::cuda {

// What a sweep must know of its cell.
struct CellTraits {
  int gates = 1;
  int recurrent_gates = 0;  // how many of them, from the first, take h's product with R
  bool carries_h = true;
  bool carries_c = false;
  bool has_recurrent_gradient = false;  // the gradient of hR differs from that of xW
};

// Where a sweep stands in its stack.
template <class T>
struct SweepPlace {
  Workspace<T> workspace;
  Queue queue;
  Batch batch;
  int64_t direction;  // its place among the layer's directions
  int64_t input_width, hidden, output_width;
  Sequence<const T> x;
  Sequence<T> y;
  Sequence<const T> dy;
};

// One direction of one layer, for one pass: its states and its products with W and R, each with its layer norm if it
// has one. The cell adds the steps. Constructors take all the memory, and issue no work.
template <class T>
class Sweep : public SweepPlace<T> {
 public:
  Sweep(const SweepPlace<T>& place, const CellTraits& traits);

  int64_t rows() const { return this->batch.steps * this->batch.size; }

  // For the cell's constructor: gradients to be summed after the last step.
  void add_vector_gradient(const char* name, const T* terms, int64_t width, int64_t pitch, const T* factors = nullptr);
  void add_weight_gradient(const Linear<T>& linear) { linears_.push_back(linear); }
  // A further product of the input, whose gradient joins that of xW.
  Linear<T> add_input_product(const char* weights, int64_t width, T* d_result);
  RowNorm<T> add_norm(const char* gamma, int64_t width, T* d_result);

  // For the cell's steps.
  void multiply_state(int64_t t) const;           // fills `recurrent`
  void multiply_state_backward(int64_t t) const;  // sends `d_recurrent` on to dh
  // Launches kernel(arguments…) with a thread for each unit of each sample.
  template <class Kernel, class... Arguments>
  void launch_units(Kernel kernel, int64_t width, const Arguments&... arguments) const {
    launch_elements(kernel, this->batch.size * width, this->queue.stream, arguments...);
  }

  // For the stack, in this order.
  void draw_masks(uint32_t& subsequence) const;
  void prepare_recurrence(cudaStream_t stream) const;
  void multiply_input() const;  // fills `gates`
  void finish_forward() const;
  void start_backward() const;
  void finish_backward() const;  // fills `d_input`
  void parameter_gradients(Queue queue) const;

  T* gates;        // [T, N, GH]: xW, which the cell may replace with what its backward pass needs
  T* recurrent{};  // [N, GH]: hR
  T* d_gates;      // [T, N, GH]: the gradients of those two, which the cell fills
  T* d_recurrent;
  Linear<T> state_product{};
  HiddenCarry<T> h{};
  Carry<T> c{};
  HiddenGradient<T> dh{};
  CarryGradient<T> dc{};
  Dropout<T> variational_x, candidate;
  T* d_input;     // [T, N, input_width]: the gradient of x after variational dropout
  T* d_bare_x{};  // [T, N, H], if the cell reads this direction's columns of x directly

 private:
  struct State {
    HiddenCarry<T> carry;
    HiddenGradient<T> gradient;
  };
  State make_state(const std::string& name, const char* zoneout, int64_t width, const Dropout<T>& variational) const;
  void set_up_recurrence(const CellTraits& traits);

  T* packed_x_{};  // null where x serves as it is
  T* dropped_r_{};
  Dropout<T> dropconnect_{};
  std::vector<Linear<T>> input_products_, linears_;
  RowNorm<T> input_norm_{}, state_norm_{};
  std::vector<VectorGradient<T>> vectors_;
};

// Copies x to a dense time-major tensor, with dropout and with zeros on the padding.
template <class T>
void pack_sequence(cudaStream_t stream, const Batch& batch, int64_t width, Sequence<const T> x, Dropout<T> dropout,
                   bool mask_per_step, T* packed);

}  // namespace lockstep::cuda
