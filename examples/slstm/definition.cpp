// What is right: the scalar cell of xLSTM, with one head. Its input gate is exponential, so it carries a normaliser n
// and a stabiliser m beside c.

#include <lockstep/formula.hpp>

namespace {

using namespace lockstep::formula;

constexpr const char* kDescription = R"(
  family: cell
  summary: The scalar cell of xLSTM, with exponential gates
  choice: forget=sigmoid|exp   # the forget gate's activation
  gates: i f z o
  state: h
  state: c
  state: n uniform(1,2)
  state: m
  input: W[C,GH] weights
  input: R[H,GH] recurrent
  input: b[GH] bias
)";

void step(Pass& pass) {
  const auto [i, f, z, o] =
      split<4>(matmul(pass.input("x"), pass.input("W")) + matmul(pass.input("h"), pass.input("R")) + pass.input("b"));
  const Array kept = pass.input("m") + (pass.is("forget", "exp") ? f : -softplus(-f));
  const Array m = maximum(kept, i), keep = exp(kept - m), write = exp(i - m);
  const Array c = keep * pass.input("c") + write * tanh(z), n = keep * pass.input("n") + write;
  pass.output("c", c);
  pass.output("n", n);
  pass.output("m", m);
  pass.output("h", sigmoid(o) * (c / n));
}

const bool defined = define("slstm", kDescription, step);

}  // namespace
