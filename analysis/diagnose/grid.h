#pragma once

// Recognises the number format that a tensor was stored in from its values. Dequantized integers
// are evenly spaced, and widened float16 values have their last bits zero.

#include "runtime/arithmetic/arithmetic.h"

namespace assay::analysis {

struct Grid {
  runtime::Precision precision;
  double step = 0;            // Of an integer precision.
  bool is_conclusive = true;  // False if the values would fit other grids too.
};

// Whether the values are whole steps apart.
bool LiesOnGrid(const Tensor& values, double step);
// The grid on which a vendor's values lie while the exact ones do not. `step` may be known.
std::optional<Grid> GridOf(const Tensor& vendor, const Tensor& exact, double step = 0);

}  // namespace assay::analysis
