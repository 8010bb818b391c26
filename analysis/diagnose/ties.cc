#include "analysis/diagnose/ties.h"

#include <vector>

#include "analysis/measure/elements.h"
#include "base/shape.h"

namespace assay::analysis {

bool PickEqualValues(const Tensor& x, int64_t axis, const Tensor& own, const Tensor& theirs) {
  if (own.shape() != theirs.shape()) return false;
  const int along = static_cast<int>(axis < 0 ? axis + x.rank() : axis);
  const int64_t length = x.shape()[along];
  const int64_t inner = ElementCount(x.shape(), along + 1, x.rank());
  const Elements values(x);
  const Elements own_indices(own);
  const Elements their_indices(theirs);
  std::vector<bool> is_picked(x.size());
  for (int64_t i = 0; i < own.size(); ++i) {
    if (their_indices[i] < 0 || their_indices[i] >= static_cast<double>(length)) return false;
    const int64_t line = i / (own.shape()[along] * inner) * length * inner + i % inner;
    const int64_t mine = line + static_cast<int64_t>(own_indices[i]) * inner;
    const int64_t other = line + static_cast<int64_t>(their_indices[i]) * inner;
    if (values[mine] != values[other] || is_picked[other]) return false;
    is_picked[other] = true;
  }
  return true;
}

}  // namespace assay::analysis
