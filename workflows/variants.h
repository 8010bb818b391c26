#pragma once

// Times a model with each other mode of its Resize and GridSample nodes, in assay or on an SDK, and
// measures how far each variant's results are from the model's own.

#include "analysis/report/tradeoff_page.h"
#include "analysis/sweep.h"
#include "base/table.h"
#include "runtime/exec/executor.h"
#include "vendors/backends/backend.h"
#include "workflows/workflow.h"

namespace assay::workflows {

using analysis::Choice;

// Fills in the time on the backend, and the distance of its own results.
void TimeOnBackend(vendors::Backend& backend, const runtime::Model& model, const TensorMap& inputs,
                   const TensorMap& reference, double seconds, Choice& choice);

// The model itself, and then each other mode and rule of its Resize and GridSample nodes.
std::vector<Choice> TimeVariants(const runtime::Executor& executor, const TensorMap& inputs,
                                 vendors::Backend* backend, double seconds, const Monitor& monitor);

// Whose times they are, and what they are good for.
std::string TimesNote(const vendors::Backend* backend);

Table TableOf(const std::vector<Choice>& choices);

}  // namespace assay::workflows
