#pragma once

// Finds the first node of a quantized model at which an SDK's bits differ from those of an integer
// arithmetic, by running the SDK on parts of the model.

#include "workflows/bit_judge.h"
#include "workflows/sdk/trial.h"

namespace assay::workflows {

// Forgets the tensors inside each DequantizeLinear, operator, QuantizeLinear group, so that none
// gets exposed: the SDK would then run that operator in floats.
Trial WithWholeGroups(Trial trial);

// All three must outlive the result.
BitJudge::Locate LocatorOn(vendors::Backend& backend, const runtime::Executor& executor,
                           const Monitor& monitor);

}  // namespace assay::workflows
