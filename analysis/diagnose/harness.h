#pragma once

// Recognises mistakes in how the outputs of a correct run were read: in the wrong order, not
// dequantized, in a padded or blocked layout, or for only a part of the batch.

#include "analysis/diagnose/finding.h"

namespace assay::analysis {

// How the vendor's `output` was misread, if undoing that gives its golden.
std::optional<Finding> FindOutputSlip(const runtime::Graph& graph, const std::string& output,
                                      const TensorMap& goldens, const TensorMap& vendor);

}  // namespace assay::analysis
