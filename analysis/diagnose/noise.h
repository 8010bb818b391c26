#pragma once

// Replays a stretch with the rounding errors of the dump's arithmetic, each enlarged by a margin.
// The error of an honest SDK stays below the errors of these replays, which make up the envelope.

#include "analysis/diagnose/stretch.h"

namespace assay::analysis {

// `model` is an edit of the stretch's own. Each `number` gives other errors, and from 2 on
// near-ties are pushed harder.
Tensors NoisyReplay(const Stretch& stretch, const runtime::Model& model, const Fit& fit,
                    int number);

// With the coordinates of its Resize nodes moved to one side by what float32 could do to them.
runtime::Model WithMovedCoordinates(const runtime::Model& model, int side, bool moves_nearest);

}  // namespace assay::analysis
