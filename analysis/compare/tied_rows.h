#pragma once

// A detector or a TopK sorts its rows by their scores, so rounding may swap rows whose scores are
// nearly equal. That is no error, but it makes an element-by-element comparison fail.

#include "analysis/compare/compare.h"

namespace assay::analysis {

// Measures one sample's outputs again with such rows put in the golden's order, and keeps that
// result if it is better. It does so only if the scores pass their tolerance in the vendor's order.
void AllowTiedRows(std::span<TensorReport> tensors, const CompareOptions& options);

}  // namespace assay::analysis
