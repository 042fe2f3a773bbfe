#pragma once

// Layers of one cell, each run over time in one direction or both. To add a cell, write its file after the pattern of
// rnn.cu.

#include <memory>
#include <string>

#include "gpu/cuda/cells/sweep.cuh"
#include "gpu/cuda/common/stream.cuh"

namespace lockstep::cuda {

// The time loops of one sweep. `forward` starts from the sweep's `gates`, and `backward` fills its `d_gates`.
class Cell {
 public:
  virtual ~Cell() = default;
  virtual void forward() const = 0;
  virtual void backward() const = 0;
};

template <class T>
struct CellType {
  CellTraits (*traits)(const Call&);
  std::unique_ptr<Cell> (*make)(Sweep<T>&);
};

template <template <class> class Kind, class T>
CellType<T> cell_type() {
  return {Kind<T>::traits, [](Sweep<T>& sweep) { return std::unique_ptr<Cell>(new Kind<T>(sweep)); }};
}

// What a model chooses for a stack that is one of its stages. Any other key is read from the call, if it has it.
struct StackShape {
  std::string prefix;  // of every tensor's name
  int64_t steps, batch, input_width, hidden, layers;
  double dropout;
};

template <class T>
class Stack {
 public:
  explicit Stack(CellType<T> type) : type_(type) {}

  // As an operator.
  void forward(Call& call);
  void backward(Call& call);

  // As a stage. The tensors are dense, and the output is the call's tensor `prefix + "y"`.
  void forward_from(const Call& call, const StackShape& shape, const T* x);
  void backward_from(const Call& call, const StackShape& shape, const T* x, const T* dy, T* dx);

 private:
  CellType<T> type_;
  Stream side_;
  Event event_;
};

template <template <class> class Kind>
struct StackOf {
  template <class T>
  struct Adapter : Stack<T> {
    Adapter() : Stack<T>(cell_type<Kind, T>()) {}
  };
};

// What every stack declares, with the keys that only its cell has.
std::string stack_declarations(const std::string& own_options);

template <template <class> class Kind>
bool add_cell(const std::string& name, const std::string& own_options) {
  return add_in_all_types<StackOf<Kind>::template Adapter>(name, stack_declarations(own_options));
}

}  // namespace lockstep::cuda
