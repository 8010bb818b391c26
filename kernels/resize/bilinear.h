#pragma once

// Linear Resize of one or two axes in one pass, from the tensor to the rounded result. Where no
// input row serves several rows of the result, a pass for each axis saves nothing. Each result has
// its own bound and proof of exactness, so this also takes the boxes whose values lie far apart.

#include <vector>

#include "kernels/resize/bilinear_routines.h"
#include "kernels/resize/layout.h"

namespace assay::kernels {

class Bilinear {
 public:
  static bool Suits(DataType type, const ResizeLayout& layout);
  static bool BeatsPasses(const ResizeLayout& layout);

  // `per_unit` is that of the passes, for inputs of magnitude 1.
  Bilinear(const ResizeLayout& layout, const Finishing& per_unit);

  // Rows of all planes, counted through, and elements of a row.
  struct Part {
    int64_t first_row;
    int64_t last_row;
    int64_t first;
    int64_t last;
  };
  // Whether its vectors stay within these elements of a row.
  bool CanTake(int64_t first, int64_t last) const;
  void Round(const Tensor& x, const ResizeLayout& layout, const Part& part, Tensor& out,
             Context& context) const;

  bool has_ties() const { return has_ties_; }
  int64_t height() const { return std::ssize(rows_); }
  int64_t length() const { return length_; }

 private:
  void ListElements(int64_t channels);

  Finishing per_unit_;
  bool has_ties_;
  int64_t length_;
  std::vector<TapPair> rows_;
  std::vector<TapPair> pixels_;
  std::vector<TapPairs> elements_;  // None if the channels fill a vector.
  int64_t reach_ = 0;
};

}  // namespace assay::kernels
