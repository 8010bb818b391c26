#pragma once

// A unit is one node, or one with the few light nodes that SDKs fuse around it. On the vendor's own
// inputs its exact result is known, and each element has a bound that follows from its terms.

#include "analysis/diagnose/stretch.h"

namespace assay::analysis {

bool IsUnit(const StretchOutline& outline);

// `model` is the stretch's own, or an edit of it.
StretchCheck JudgeUnit(const Stretch& stretch, const runtime::Model& model, const Fit& fit);

// The ways in which quantizers commonly round 8-bit weights.
std::span<const runtime::WeightRounding> CommonRoundings();

}  // namespace assay::analysis
