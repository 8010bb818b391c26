#pragma once

// Puts an operand on the integer levels that the SDK has reported for it, so that a replay reads
// what the SDK's kernel really read.

#include "runtime/allowance/allowance.h"
#include "runtime/arithmetic/node_recipe.h"

namespace assay::analysis {

// An operand as the kernel is taken to have got it, and how far it may really have been from that.
struct Operand {
  Tensor value;
  runtime::Radius doubt;
};

// Each element at its nearest level. Only one that lies near a tie stays in doubt.
Operand AtLevels(const Operand& operand, const runtime::Levels& levels);

}  // namespace assay::analysis
