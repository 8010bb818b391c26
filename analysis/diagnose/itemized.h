#pragma once

// Lets a diagnosis, which handles only tensors, judge sequences: each item of a sequence becomes an
// output of its own.

#include "analysis/diagnose/diagnose.h"

namespace assay::analysis {

// The sequences and empty optionals among the outputs, and among what the vendor has.
std::vector<formats::Bundle> BundlesOf(const runtime::Executor& executor,
                                       const DiagnosisRequest& request);

// The model with the items of these sequences as further outputs.
runtime::Model Itemized(runtime::Model model, const std::vector<formats::Bundle>& bundles);

// Adds a finding for each sequence of which the vendor has too many or too few items.
void CheckLengths(const runtime::Model& model, const std::vector<formats::Bundle>& bundles,
                  const DiagnosisRequest& request, Diagnosis& diagnosis);

}  // namespace assay::analysis
