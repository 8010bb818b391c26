#pragma once

// Prepares what the HTML page shows of one tensor: small pictures of the golden, the vendor's
// tensor and their difference, a histogram of the errors, and the worst channels.

#include "analysis/compare/compare.h"

namespace assay::analysis {

// The histogram has a bin for zero, one for each decade from this, and one for what is not finite.
constexpr int kLowestDecade = -12;

// For a tensor that was measured. A picture has about `side` times `side` pixels at most.
void AddPictures(const TensorReport& tensor, int64_t side, formats::Json& json);

}  // namespace assay::analysis
