#pragma once

// `assay diagnose`: loads the model, the inputs and the vendor's dump, and hands them to the judge
// in analysis/diagnose.

#include "analysis/report/diagnosis_report.h"
#include "formats/outputs.h"
#include "workflows/workflow.h"

namespace assay::workflows {

analysis::Diagnosis Perform(const commands::Diagnose& request, const Monitor& monitor);

// The same, once all is loaded. It commits `outputs`.
analysis::Diagnosis DiagnoseSample(const runtime::Executor& executor, const TensorMap& inputs,
                                   const formats::Sample& vendor, const DiagnoseOptions& options,
                                   formats::Outputs& outputs);

// A vendor's results that the caller has in memory.
formats::Sample SampleInMemory(const TensorMap& vendor);

}  // namespace assay::workflows
