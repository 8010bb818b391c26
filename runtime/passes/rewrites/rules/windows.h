#pragma once

// Reads and writes the sliding window of a node, for the rules of convolutions and of pooling.

#include "runtime/ops/sliding.h"
#include "runtime/passes/rewrites/formula.h"

namespace assay::runtime::rewrites {

// For a ConvTranspose, the window's outputs are the node's, and each input has a window.
Sliding SlidingOf(Formula& f);

// The attributes for a node with only these spatial axes of the window. An axis of -1 gets a window
// of one tap, which leaves it unchanged.
Attributes SlidingAlong(Formula& f, const IntList& axes);

// The same node with exactly two spatial axes. That is possible if it leaves the others unchanged,
// or has only one.
Terms WindowInTwoAxes(Formula& f);

}  // namespace assay::runtime::rewrites
