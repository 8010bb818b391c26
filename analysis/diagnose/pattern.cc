#include "analysis/diagnose/pattern.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/shape.h"
#include "base/text.h"
#include "kernels/rounding/element.h"

namespace assay::analysis {

std::string DescribePattern(const Tensor& vendor, const std::vector<int64_t>& wrong) {
  const Shape& shape = vendor.shape();
  std::set<int64_t> channels;
  int64_t on_border = 0;
  int64_t zeros = 0;
  int64_t not_finite = 0;
  for (const int64_t index : wrong) {
    const std::vector<int64_t> at = Unravel(index, shape);
    if (at.size() > 1) channels.insert(at[1]);
    bool is_on_border = false;
    for (size_t axis = 2; axis < at.size(); ++axis) {
      const int64_t margin = std::clamp<int64_t>(shape[axis] / 8, 1, 4);
      is_on_border |= shape[axis] > 3 && (at[axis] < margin || at[axis] >= shape[axis] - margin);
    }
    const double value = kernels::ReadDouble(vendor, index);
    on_border += is_on_border ? 1 : 0;
    zeros += value == 0 ? 1 : 0;
    not_finite += std::isfinite(value) ? 0 : 1;
  }
  const int64_t count = std::ssize(wrong);
  std::vector<std::string> facts = {fmt::format("{} of {} elements are wrong, the first at {}",
                                                count, vendor.size(),
                                                ListText(Unravel(wrong[0], shape)))};
  if (not_finite > 0) facts.push_back(fmt::format("{} are not finite", not_finite));
  if (10 * zeros >= 9 * count) facts.emplace_back("they are zero, as if unwritten");
  if (on_border == count && count > 3) facts.emplace_back("all lie on the border");
  if (shape.size() > 2 && 2 * std::ssize(channels) <= shape[1] &&
      count > 2 * std::ssize(channels)) {
    facts.push_back(channels.size() == 1
                        ? fmt::format("all lie in channel {}", *channels.begin())
                        : fmt::format("all lie in {} channels, from {} to {}", channels.size(),
                                      *channels.begin(), *channels.rbegin()));
  }
  return Join(facts, "; ");
}

}  // namespace assay::analysis
