#pragma once

#include "gpu/opencl/cells/sweep.h"

namespace lockstep::opencl {

// The layers and directions of a cell, with dropout between the layers. Its tensors' names start with `prefix`.
class Stack {
 public:
  Stack(const Pass& pass, MakeSweep make_sweep, std::string prefix = "")
      : pass_(pass), make_sweep_(make_sweep), prefix_(std::move(prefix)) {}

  // These are laid out as the option `batch_first` says, and so is the output `y`.
  void forward(const Grid& x) const;
  void backward(const Grid& dy, const Grid& dx) const;

 private:
  std::unique_ptr<Sweep> sweep(int64_t layer, int64_t direction) const;
  Grid time_major(const Grid& grid) const {
    return pass_.is("batch_first", "1") ? grid.with_first_axes_swapped() : grid;
  }
  Grid part(const Grid& both, int64_t direction) const;
  std::string lower_output(int64_t layer) const { return prefix_ + "y_l" + std::to_string(layer); }
  Mask input_mask(int64_t layer) const;

  const Pass& pass_;
  MakeSweep make_sweep_;
  std::string prefix_;
  int64_t layers_ = pass_.integer("layers"), directions_ = pass_.is("direction", "both") ? 2 : 1;
};

// A cell as an operator of its own.
template <MakeSweep kMakeSweep>
struct CellOperator {
  const Pass& pass;

  void forward() const { Stack(pass, kMakeSweep).forward(pass.tensor("x")); }
  void backward() const { Stack(pass, kMakeSweep).backward(pass.tensor("dy"), pass.tensor("dx")); }
};

inline constexpr const char* kCellDeclarations =
    "options: layers direction lengths batch_first history bias masks h0 h_n zoneout dropconnect variational_x "
    "variational_h candidate_dropout dropout; deterministic: yes; strided: x dy; "
    "malformed: index=survive empty=survive no-steps=survive; ";

}  // namespace lockstep::opencl
