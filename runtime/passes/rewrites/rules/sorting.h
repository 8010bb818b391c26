#pragma once

// The parts of the sorting rules that masks.cc also uses.

#include "runtime/passes/rewrites/formula.h"

namespace assay::runtime::rewrites {

// Compares all pairs in each row of `x`, which is [rows, n]. The result is [rows, n, n] in float32,
// with 1 at [row, i, j] if element i sorts before element j. Equal elements keep their order.
Term Precedence(const Term& x, bool largest_first);

// For the formula's NonMaxSuppression, whether it keeps each box for each class.
Term KeptBoxes(Formula& f);

}  // namespace assay::runtime::rewrites
