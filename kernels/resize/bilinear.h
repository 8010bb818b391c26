#pragma once

// Linear Resize of two axes in one pass, from the tensor to the rounded result. Where no input row
// serves several rows of the result, a pass for each axis saves nothing.

#include <vector>

#include "kernels/resize/bilinear_routines.h"
#include "kernels/resize/layout.h"

namespace assay::kernels {

class Bilinear {
 public:
  static bool Suits(DataType type, const ResizeLayout& layout);

  // `per_unit` is that of the two passes, for inputs of magnitude 1.
  Bilinear(const ResizeLayout& layout, const Finishing& per_unit);

  void Run(const Tensor& x, const ResizeLayout& layout, Tensor& out, Context& context) const;

 private:
  void ListElements(int64_t channels);

  Finishing per_unit_;
  bool has_ties_;
  std::vector<TapPair> rows_;
  std::vector<TapPair> pixels_;
  std::vector<TapPairs> elements_;  // None if the channels fill a vector.
  int64_t reach_ = 0;
};

}  // namespace assay::kernels
