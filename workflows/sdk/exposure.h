#pragma once

// Looks inside a model on an SDK, by running it again with its inner tensors as outputs.

#include "analysis/diagnose/diagnose.h"
#include "workflows/sdk/trial.h"
#include "workflows/workflow.h"

namespace assay::workflows {

struct Exposure {
  vendors::Backend& backend;
  const runtime::Executor& executor;
  const Trial& trial;  // For the inputs that are judged.
  std::vector<fs::path> calibration;
  bool finds_hider;  // Whether to search for the tensor whose exposure cures a failure.
  std::vector<std::string>& remarks;
  const Monitor& monitor;
  bool clips_nothing = false;  // The ranges are to hold those inputs, whatever the user's method.
};

// Judges the SDK's run of the model as it is, which `request` holds, together with a run that
// shows its tensors. The second never clears the first.
analysis::Diagnosis DiagnoseInside(const Exposure& exposure,
                                   const analysis::DiagnosisRequest& request);

// Puts what the SDK has told of its arithmetic in the request.
void NoteArithmetic(const vendors::Backend& backend, const vendors::Outcome& outcome,
                    analysis::DiagnosisRequest& request);

}  // namespace assay::workflows
