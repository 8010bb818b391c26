#pragma once

// How far honest arithmetic can take each element of a result from its golden value.

#include "runtime/allowance/reals.h"
#include "runtime/allowance/subject.h"

namespace assay::runtime {

// A bound on the error of each element of a tensor.
struct Radius {
  Reals each;  // Empty for no error.
  // The share of it by which all elements may err in the same direction. Errors that fall
  // independently leave none in a mean.
  double common = 1;

  void Add(Radius other);
};

struct Allowance {
  // Nothing is allowed yet.
  explicit Allowance(const Tensor& exact);

  Tensor result;
  Reals golden;  // The elements of `result`, unless the kernel is taken to aim at others.
  // For the steps before the last rounding, which the judge adds.
  Radius radius;
  // Whole results with other picks. Each element may be that of any of them.
  std::vector<Reals> alternatives;
  // Where a tap without weight may be infinite or NaN. Kernels multiply it all the same. Empty for
  // nowhere.
  std::vector<bool> may_be_nan;
  // The result's elements are picked, not computed, so nothing rounds them.
  bool is_exact = false;
};

// The order of a sum matters only among floats, and integer inputs have no magnitudes to stand in.
bool IsSumOfProducts(const Subject& subject);
// Whether it is a BatchNormalization at inference, which treats each element by itself.
bool HasStoredStatistics(const Node& node);

Allowance ResizeAllowance(const Subject& subject);
Allowance GridSampleAllowance(const Subject& subject);
// For Conv, MatMul and whatever else is a sum of products of its inputs.
Allowance ProductsAllowance(const Subject& subject);
// With stored statistics.
Allowance BatchNormAllowance(const Subject& subject);
// For any operator, from how its result answers to small changes of its inputs.
Allowance SensitivityAllowance(const Subject& subject);

// What computing the weights of one axis of an interpolation, and summing its taps, can cost. It is
// relative to the largest element under the filter, times the sum of the weights' magnitudes.
double InterpolationError(const Subject& subject, bool cubic, int64_t taps);

// The most specific of the above.
Allowance AllowanceOf(const Subject& subject);

// How far the subject's result, `golden`, can move if each element of each input may be off by its
// doubt, independently of the others. A doubt is empty for an input that is certain.
Reals Spread(const Subject& subject, const std::vector<Reals>& doubts, const Reals& golden);
// The same for a sum of products, in two runs at most.
Reals SpreadOfProducts(const Subject& subject, const std::vector<Reals>& doubts);

}  // namespace assay::runtime
