#include "analysis/cures/balance.h"

#include <algorithm>
#include <cmath>

namespace assay::analysis {
namespace {

using Use = ChannelFlow::Use;

// Each round halves the distance from the balance in bits, so this many settle the largest factor.
constexpr int kRounds = 6;
// An error that is the same at every position passes a later window whole, while independent ones
// are averaged. This is the ratio of their powers behind a window of 4 x 4. The factors move only
// with its fourth root.
constexpr double kShift = 16;
// If each channel keeps this share of the mean error, their sum grows by at most 1.1 dB.
constexpr double kHidden = 0.3;

// Calls `visit` with the index of each element, its output's index, and its channel's number.
template <class Visit>
void ForEachWeight(const Use& use, const Visit& visit) {
  const Shape& view = use.view;
  for (int64_t row = 0, i = 0; row < view[0] * view[1]; ++row) {
    for (int64_t channel = 0; channel < view[2]; ++channel) {
      const size_t number = use.numbers[row / view[1] * view[2] + channel];
      for (int64_t column = 0; column < view[3]; ++column)
        visit(i++, use.kind == Use::Kind::kReadsInColumns ? column : row, number);
    }
  }
}

// By number: the mean square of the weights that read the channel, each in steps of its output.
// Infinite if no output shares its step between channels.
std::vector<double> PowersOfWeights(const Patient& patient, const ChannelFlow& flow,
                                    const std::vector<double>& factors) {
  std::vector<double> sums(factors.size());
  std::vector<double> counts(factors.size());
  for (const Use& use : flow.uses) {
    const auto is_free = [&](size_t number) { return flow.limits[number] >= kLeastFactor; };
    if (!use.SharesSteps() || std::ranges::none_of(use.numbers, is_free)) continue;
    const std::span<const float> w = patient.ConstantOf(use.node->inputs[1])->values<float>();
    std::vector<double> peaks(std::max(use.view[0] * use.view[1], use.view[3]), 0x1p-200);
    ForEachWeight(use, [&](int64_t i, int64_t output, size_t number) {
      peaks[output] = std::max(peaks[output], std::abs(w[i]) / factors[number]);
    });
    ForEachWeight(use, [&](int64_t i, int64_t output, size_t number) {
      const double steps = 127 * w[i] / peaks[output];
      sums[number] += steps * steps;
      ++counts[number];
    });
  }
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = counts[i] > 0 ? sums[i] / counts[i] : INFINITY;
  return sums;
}

}  // namespace

// A zero is rounded without error, unless a shift has moved it. All the zeros then err alike.
Errors ErrorsOf(const Channel& channel, bool is_centred) {
  const double others = 1 - channel.zeros;
  if (is_centred) return {others + kShift * channel.zeros * channel.zeros, channel.Variance()};
  return {others, channel.Variance() + kShift * channel.mean * channel.mean};
}

std::vector<Extent> ExtentsOf(const std::vector<Channel>& channels,
                              const std::vector<bool>& centred) {
  const auto is_centred = [&](size_t c) { return !centred.empty() && centred[c]; };
  const auto shifted = [&](size_t c, runtime::Range range) {
    const double shift = is_centred(c) ? channels[c].mean : 0;
    // A channel that was nearly constant may not be so on other inputs.
    const double room = std::abs(shift) / 2;
    return runtime::Range{std::min(range.low - shift, -room), std::max(range.high - shift, room)};
  };
  std::vector<runtime::Range> hulls;
  for (size_t c = 0; c < channels.size(); ++c)
    hulls.push_back(shifted(c, HullOf(channels[c].ranges)));
  const runtime::Range hull = HullOf(hulls);
  const double step = hull.Step(runtime::Precision::kInt8);
  // The shorter side may grow to a quarter of the longer, which costs at most a third of a bit.
  const double least = std::max(-hull.low, hull.high) / 4;
  std::vector<Extent> extents(channels.size(), Extent{.most = 1});
  for (size_t c = 0; c < extents.size() && std::isnormal(least); ++c) {
    const auto share_of = [&](runtime::Range range) {
      range = shifted(c, range);
      return std::max(range.high / std::max(hull.high, least),
                      -range.low / std::max(-hull.low, least));
    };
    const Errors errors = ErrorsOf(channels[c], is_centred(c));
    extents[c] = {MostFactor(channels[c], share_of), {errors.own * step * step, errors.weights}};
  }
  return extents;
}

// With a factor s, and weights of the power w, the errors are own * w / s^2 and weights * s^2.
// Their sum is least where they are equal. The weights' steps change with the factors, hence the
// rounds.
std::vector<double> BalancedFactors(const Patient& patient, const ChannelFlow& flow,
                                    const std::vector<Extent>& extents) {
  std::vector<double> factors(extents.size(), 1);
  std::vector<double> own;
  for (int round = 0; round < kRounds; ++round) {
    own = PowersOfWeights(patient, flow, factors);
    for (size_t i = 0; i < factors.size(); ++i) {
      own[i] *= extents[i].errors.own;
      const double balanced = std::pow(own[i] / extents[i].errors.weights, 0.25);
      const double most = std::min(flow.limits[i], extents[i].most);
      factors[i] = std::isfinite(extents[i].most) && balanced > 1 ? std::min(balanced, most) : 1;
    }
  }
  // Among thousands of channels, some are far larger on other inputs than any sample has shown. So
  // none is raised for a gain that the errors of its neighbours would hide.
  const std::vector<double> balanced = factors;
  for (const Use& use : flow.uses) {
    if (!use.SharesSteps()) continue;
    double mean = 0;
    for (const size_t i : use.numbers) {
      const double square = balanced[i] * balanced[i];
      mean += (own[i] / square + extents[i].errors.weights * square) /
              static_cast<double>(use.numbers.size());
    }
    for (const size_t i : use.numbers)
      factors[i] = std::min(factors[i], std::sqrt(own[i] / (kHidden * mean)));
  }
  for (double& factor : factors) {
    if (factor < kLeastFactor) factor = 1;
  }
  return factors;
}

Tensor WithFactors(const Tensor& constant, const Use& use, const std::vector<double>& factors) {
  Tensor scaled = constant.Clone();
  const std::span<float> values = scaled.mutable_values<float>();
  const bool makes = use.kind == Use::Kind::kMakes;
  ForEachWeight(use, [&](int64_t i, int64_t, size_t number) {
    values[i] *= static_cast<float>(makes ? factors[number] : 1 / factors[number]);
  });
  return scaled;
}

}  // namespace assay::analysis
