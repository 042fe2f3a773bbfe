#include "reference/models/models.h"

#include "reference/operators.h"

namespace lockstep {

std::vector<Operator> model_operators() { return {models::char_cnn_lm_operator()}; }

}  // namespace lockstep
