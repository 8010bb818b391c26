#include "analysis/cures/extents.h"

#include <Eigen/Core>

#include <algorithm>
#include <cmath>

#include "analysis/measure/elements.h"
#include "runtime/ops/family.h"

namespace assay::analysis {

namespace {

// The SDK's last calibration has the withheld samples too. A raised channel that is huge in one of
// them would stretch the range of its whole tensor, so it may exceed that only by this ratio.
constexpr double kMostStretch = 2;
constexpr double kLargestFactor = 0x1p16;

template <class Values>
void AddSample(const Values& values, bool is_withheld, Channel& channel) {
  const runtime::Range range{values.minCoeff(), values.maxCoeff()};
  (is_withheld ? channel.withheld : channel.ranges).push_back(range);
  if (is_withheld) return;
  const auto half_step = static_cast<float>(std::max(-range.low, range.high) / 510);
  const auto update = [&](double& mean, double own) {
    mean += (own - mean) / static_cast<double>(channel.ranges.size());
  };
  update(channel.mean, values.mean());
  update(channel.power, values.square().mean());
  update(channel.zeros, (values.abs() <= half_step).template cast<float>().mean());
}

}  // namespace

std::map<std::string, std::vector<Channel>> MeasureChannels(
    const Patient& patient, const std::map<std::string, int>& axes) {
  std::set<std::string> tensors;
  for (const auto& [name, axis] : axes) tensors.insert(name);
  std::map<std::string, std::vector<Channel>> all;
  patient.ForEachValue(tensors, [&](const std::string& name, const Tensor& x, bool is_withheld) {
    const Shape around = runtime::AroundAxis(x.shape(), axes.at(name));
    std::vector<Channel>& channels = all.try_emplace(name, around[1]).first->second;
    const auto columns =
        Eigen::ArrayXXf::Map(x.values<float>().data(), around[1] * around[2], around[0]);
    for (int64_t c = 0; c < around[1]; ++c)
      AddSample(columns.middleRows(c * around[2], around[2]), is_withheld, channels[c]);
  });
  return all;
}

runtime::Range HullOf(const std::vector<runtime::Range>& ranges) {
  return {std::ranges::min(ranges, {}, &runtime::Range::low).low,
          std::ranges::max(ranges, {}, &runtime::Range::high).high};
}

// If the largest peak stands far above those of most samples, another input may exceed it by as
// much again. Few samples cannot show that, so they get up to a factor of 2 besides. A channel that
// is mostly dead gets infinite room.
double MostFactor(const Channel& channel, const std::function<double(runtime::Range)>& share_of) {
  std::vector<double> peaks;
  for (const runtime::Range& range : channel.ranges) peaks.push_back(share_of(range));
  const double peak = std::ranges::max(peaks);
  const double usual = Quantile(peaks, 0.75);
  const double doubt = 1 + 1 / std::sqrt(static_cast<double>(peaks.size()));
  double most = usual > 0 ? std::min(usual / (doubt * peak * peak), kLargestFactor) : 1;
  for (const runtime::Range& range : channel.withheld)
    most = std::min(most, kMostStretch / share_of(range));
  return most > 1 ? most : 1;
}

}  // namespace assay::analysis
