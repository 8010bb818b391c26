#pragma once

// Decides which arithmetic a dump was computed in, once, before any node is judged. If the user
// stated a mode, that is it. Otherwise float32 is assumed, because a coarse arithmetic would excuse
// many faults. A coarser one needs evidence that no fault gives: values on its grid, or errors in
// the very pattern that its rounding of the weights makes.

#include "analysis/diagnose/dump.h"

namespace assay::analysis {

// It also notes in the dump the step of each input that the results show.
Fit FitArithmetic(Dump& dump, const std::vector<StretchOutline>& outlines,
                  const DiagnosisRequest& request);

}  // namespace assay::analysis
