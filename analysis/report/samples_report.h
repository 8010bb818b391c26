#pragma once

// The part of a diagnosis's report that is about a whole data set or stream.

#include "analysis/diagnose/diagnose.h"

namespace assay::analysis {

// Plots SQNRs as one line of bar characters, with higher bars for more error, followed by the
// scale.
std::string ErrorPlot(const std::vector<double>& sqnrs);

// Lines of text; none for a single sample.
std::string SamplesText(const Diagnosis& diagnosis);
void AddSamples(const Diagnosis& diagnosis, formats::Json& json);

}  // namespace assay::analysis
