#pragma once

// Sums up the comparison of a whole data set: each output's median and worst result, and the worst
// samples.

#include "analysis/compare/compare.h"

namespace assay::analysis {

formats::Json DatasetSummaryJson(const CompareReport& report);
std::string DatasetSummaryText(const CompareReport& report);

}  // namespace assay::analysis
