#include "analysis/cures/extents.h"

#include <algorithm>
#include <cmath>

#include "analysis/measure/elements.h"
#include "runtime/ops/family.h"

namespace assay::analysis {

std::map<std::string, std::vector<ChannelRanges>> MeasureChannels(
    const Patient& patient, const std::map<std::string, int>& axes) {
  std::set<std::string> tensors;
  for (const auto& [name, axis] : axes) tensors.insert(name);
  std::map<std::string, std::vector<ChannelRanges>> all;
  kernels::Context context;
  patient.ForEachValue(tensors, [&](const std::string& name, const Tensor& x) {
    const Tensor rows = x.Reshaped(runtime::AroundAxis(x.shape(), axes.at(name)));
    const Tensor lows = Fold(kernels::Native::kMin, rows, {0, 2}, context);
    const Tensor highs = Fold(kernels::Native::kMax, rows, {0, 2}, context);
    std::vector<ChannelRanges>& channels = all.try_emplace(name, lows.size()).first->second;
    for (size_t c = 0; c < channels.size(); ++c)
      channels[c].push_back({lows.values<float>()[c], highs.values<float>()[c]});
  });
  return all;
}

runtime::Range HullOf(const ChannelRanges& ranges) {
  return {std::ranges::min(ranges, {}, &runtime::Range::low).low,
          std::ranges::max(ranges, {}, &runtime::Range::high).high};
}

// If the largest peak stands far above those of most samples, another input may exceed it by as
// much again. Few samples cannot show that, so they get up to a factor of 2 besides. A channel that
// is mostly dead gets infinite room.
double HeadroomFor(const std::vector<double>& peaks) {
  const double usual = Quantile(peaks, 0.75);
  const double doubt = 1 + 1 / std::sqrt(static_cast<double>(peaks.size()));
  return usual > 0 ? doubt * std::ranges::max(peaks) / usual : INFINITY;
}

}  // namespace assay::analysis
