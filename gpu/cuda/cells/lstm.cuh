#pragma once

#include "gpu/cuda/cells/stack.cuh"

namespace lockstep::cuda {

enum LstmGate { kInput, kForget, kCandidate, kOutput, kLstmGates };

inline CellTraits lstm_traits() {
  CellTraits traits;
  traits.gates = traits.recurrent_gates = kLstmGates;
  traits.carries_c = true;
  return traits;
}

// For a model with an LSTM as one stage: Stack<T> lstm{lstm_cell<T>()}.
template <class T>
CellType<T> lstm_cell();

}  // namespace lockstep::cuda
