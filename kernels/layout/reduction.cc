#include "kernels/layout/reduction.h"

#include "base/fail.h"

namespace assay::kernels {

Reduction::Reduction(const Shape& shape, const Shape& axes) : result_shape(shape) {
  Shape kept;
  Shape reduced;
  Shape reduced_lengths;
  bool innermost_is_kept = true;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_reduced = std::find(axes.begin(), axes.end(), axis) != axes.end();
    auto& group = is_reduced ? reduced : kept;
    group.push_back(axis);
    if (shape[axis] > 1) innermost_is_kept = !is_reduced;
    if (is_reduced) {
      reduced_lengths.push_back(shape[axis]);
      result_shape[axis] = 1;
    }
  }
  ASSAY_ASSERT(reduced.size() == axes.size());
  groups = ElementCount(result_shape);
  terms = ElementCount(reduced_lengths);
  lanes_are_groups = terms < (groups < 64 ? 16 : 64) || (innermost_is_kept && groups >= 16);
  order = lanes_are_groups ? Joined(reduced, kept) : Joined(kept, reduced);
}

}  // namespace assay::kernels
