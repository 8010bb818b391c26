#pragma once

// Small helpers for reading and comparing the elements of tensors.

#include <algorithm>
#include <cmath>

#include "base/types.h"
#include "kernels/rounding/element.h"

namespace assay::analysis {

// Reads a tensor of any type as float64, without a copy.
class Elements {
 public:
  explicit Elements(Tensor tensor)
      : tensor_(std::move(tensor)),
        floats_(tensor_.type() == DataType::kFloat32 ? tensor_.values<float>().data() : nullptr) {}

  int64_t size() const { return tensor_.size(); }
  const float* floats() const { return floats_; }  // Null for any other type.
  double operator[](int64_t index) const {
    return floats_ != nullptr ? floats_[index] : kernels::ReadDouble(tensor_, index);
  }

 private:
  Tensor tensor_;
  const float* floats_;
};

// |a - b|: zero if both are NaN or the same infinity, and infinite if only one is.
inline double Distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? INFINITY : std::abs(a - b);
}

// Whether a backend that ignores its input could return it: it has no finite element, or it has
// several elements and the finite ones are all the same.
inline bool IsBlank(const Tensor& tensor) {
  const Elements values(tensor);
  double seen = NAN;
  for (int64_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    if (values.size() == 1 || (!std::isnan(seen) && values[i] != seen)) return false;
    seen = values[i];
  }
  return true;
}

// Bools and wide integers are labels or indices, which are either equal or not. Narrow integers are
// taken for quantized reals.
inline bool HoldsLabels(DataType type) {
  return type == DataType::kBool || (!IsFloat(type) && SizeOf(type) > 2);
}

// The value below which that share of them lie. There must be one.
inline double Quantile(std::vector<double> values, double share) {
  const auto at =
      values.begin() + static_cast<int64_t>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

// A step that visits about `most` of `count` elements. It is odd, because a power of two could hit
// the same few channels every time.
inline int64_t SamplingStep(int64_t count, int64_t most) { return (count / most) | 1; }

}  // namespace assay::analysis
