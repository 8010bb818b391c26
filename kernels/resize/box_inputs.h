#pragma once

#include "base/memory.h"
#include "kernels/resize/boxes.h"
#include "kernels/resize/resize_routines.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {

// Values of a box at some stage, in rows that are padded to whole vectors.
struct Stage {
  Stage(Shape extents, int lanes, int spare = 0);  // `spare` is the least padding.

  // The distance between neighbours along an axis other than the last.
  int64_t StrideOf(int axis) const;

  Shape shape;
  int64_t rows;
  int64_t stride;
  Scratch<double> values;
};

// Reads the inputs of one box after another from the tensor.
class BoxInputs {
 public:
  BoxInputs(const Tensor& x, const ResizeLayout& layout, Isa isa);

  // `spans` has one for each axis, and outlives the box.
  void MoveTo(const std::vector<const Span*>& spans);

  // The axis whose pass FirstStage has already made, or -1.
  int mixed_axis() const { return mixed_axis_; }
  Stage FirstStage(bool of_magnitudes);

  // Every number is a multiple of the last place of a smaller one, which gives a quantum at little
  // cost. The true one is measured only if it is below `wanted` times the largest value.
  Spread Measure(double wanted);

 private:
  bool IsHopeless() const;
  Shape Extents(int mixed_axis) const;
  void ListRows(int mixed_axis, Shape& offsets) const;
  void Widen(bool of_magnitudes, Stage& stage) const;
  void MixPixels(bool of_magnitudes, Stage& stage);
  void MixAcrossRows(bool of_magnitudes, Stage& stage) const;

  const Tensor& x_;
  const ResizeLayout& layout_;
  const ResizeRoutines& routines_;
  const ResizeRoutines& pixel_routines_;
  const RowRoutines& rows_;
  int64_t size_;  // Of an element.
  int last_;
  const Span* const* spans_ = nullptr;
  int64_t length_ = 0;
  Shape offsets_;  // Where each row of inputs starts in the tensor.
  int mixed_axis_ = -1;
  bool has_extremes_ = false;  // From FirstStage.
  double largest_ = 0;
  double smallest_ = 0;
};

}  // namespace assay::kernels
