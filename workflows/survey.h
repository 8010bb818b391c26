#pragma once

// Diagnoses a data set or a stream. Every sample is measured and given to the task, but only the
// worst are judged node by node.

#include "analysis/diagnose/diagnose.h"
#include "workflows/samples.h"

namespace assay::workflows {

// Diagnoses one sample more thoroughly than its own results allow.
using Examine = std::function<analysis::Diagnosis(const analysis::DiagnosisRequest&)>;

// `request` lacks only the inputs and the vendor's tensors. With `examine`, the worst sample gets
// that. Otherwise the three worst are diagnosed.
analysis::Diagnosis SurveySamples(const runtime::Executor& executor, const Samples& samples,
                                  const std::function<formats::Sample(size_t)>& vendor,
                                  analysis::DiagnosisRequest request,
                                  const commands::TaskOptions& task, const Monitor& monitor,
                                  const Examine& examine = {});

}  // namespace assay::workflows
