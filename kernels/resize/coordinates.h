#pragma once

#include "kernels/resize/resize.h"

namespace assay::kernels {

// Steps through the coordinates of an axis as whole + fraction / denominator, without dividing.
class CoordinateCursor {
 public:
  explicit CoordinateCursor(const ResizeAxis& axis);
  void Next();

  mpz_class denominator;
  mpz_class whole;
  mpz_class fraction;

 private:
  mpz_class whole_step_;
  mpz_class fraction_step_;
};

}  // namespace assay::kernels
