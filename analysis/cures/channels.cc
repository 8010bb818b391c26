// A tensor has one scale, so a channel with small values gets few of its levels. This raises such
// channels, and lowers the weights that read them.

#include <algorithm>
#include <cmath>

#include "analysis/cures/channel_flow.h"
#include "analysis/cures/extents.h"
#include "analysis/simulation.h"
#include "runtime/ir/patch.h"

namespace assay::analysis {
namespace {

using Use = ChannelFlow::Use;

// Each round halves the distance from the balance in bits, so this many settle the largest factor.
constexpr int kRounds = 6;
// A smaller one is not worth changing the weights.
constexpr double kLeastFactor = 1.1;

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

struct Extent {
  double share = 0;     // The most that a channel fills of its tensor's range.
  double headroom = 1;  // How many times larger it may become on other inputs.
};

std::vector<Extent> ExtentsOf(const std::vector<ChannelRanges>& channels) {
  ChannelRanges hulls = {{0, 0}};
  for (const ChannelRanges& ranges : channels) hulls.push_back(HullOf(ranges));
  const auto [low, high] = HullOf(hulls);
  // The shorter side may grow to a quarter of the longer, which costs at most a third of a bit.
  const double least = std::max(-low, high) / 4;
  std::vector<Extent> extents(channels.size());
  for (size_t c = 0; c < extents.size() && std::isnormal(least); ++c) {
    std::vector<double> peaks;
    for (const runtime::Range& range : channels[c])
      peaks.push_back(
          std::max(range.high / std::max(high, least), -range.low / std::max(-low, least)));
    extents[c] = {std::ranges::max(peaks), HeadroomFor(peaks)};
  }
  return extents;
}

// By number, over all the tensors that the channel passes through.
std::vector<Extent> ExtentsByNumber(const Patient& patient, const ChannelFlow& flow) {
  const runtime::Graph& graph = patient.model().graph;
  const runtime::GraphIndex index(graph);
  std::map<std::string, int> axes;
  for (const auto& [name, channels] : flow.tensors) {
    const auto is_free = [&](size_t number) { return flow.limits[number] >= kLeastFactor; };
    if (std::ranges::any_of(channels.numbers, is_free) && !IsInsideLayer(name, graph, index))
      axes[name] = channels.axis;
  }
  std::vector<Extent> extents(flow.limits.size());
  for (const auto& [name, channels] : MeasureChannels(patient, axes)) {
    const std::vector<Extent> own = ExtentsOf(channels);
    for (size_t c = 0; c < own.size(); ++c) {
      Extent& all = extents[flow.tensors.at(name).numbers[c]];
      all = {std::max(all.share, own[c].share), std::max(all.headroom, own[c].headroom)};
    }
  }
  return extents;
}

// By number: the most that the weights which read the channel fill of any output's range.
std::vector<double> SharesOfWeights(const Patient& patient, const ChannelFlow& flow,
                                    const std::vector<double>& factors) {
  std::vector<double> shares(factors.size());
  for (const Use& use : flow.uses) {
    const auto is_free = [&](size_t number) { return flow.limits[number] >= kLeastFactor; };
    if (use.kind == Use::Kind::kMakes || std::ranges::none_of(use.numbers, is_free)) continue;
    const std::span<const float> w = patient.ConstantOf(use.node->inputs[1])->values<float>();
    std::vector<double> peaks(std::max(use.view[0] * use.view[1], use.view[3]), 0x1p-200);
    ForEachWeight(use, [&](int64_t i, int64_t output, size_t number) {
      peaks[output] = std::max(peaks[output], std::abs(w[i]) / factors[number]);
    });
    ForEachWeight(use, [&](int64_t i, int64_t output, size_t number) {
      shares[number] = std::max(shares[number], std::abs(w[i]) / factors[number] / peaks[output]);
    });
  }
  return shares;
}

// A channel that fills the share r of its range, and is read by weights that fill w of theirs, adds
// an error of about w / s through its own rounding and of r s through theirs. The sum of the
// squares is least where the two are equal. No channel is raised beyond its tensor's range.
std::vector<double> ChooseFactors(const Patient& patient, const ChannelFlow& flow) {
  const std::vector<Extent> extents = ExtentsByNumber(patient, flow);
  std::vector<double> most(extents.size(), 1);
  for (size_t i = 0; i < most.size(); ++i) {
    const auto [share, headroom] = extents[i];
    if (share > 0)
      most[i] = std::max(std::min({flow.limits[i], 1 / share / headroom, kLargestFactor}), 1.0);
  }
  std::vector<double> factors(extents.size(), 1);
  for (int round = 0; round < kRounds; ++round) {
    const std::vector<double> weights = SharesOfWeights(patient, flow, factors);
    for (size_t i = 0; i < factors.size(); ++i) {
      const double balanced = std::sqrt(factors[i] * weights[i] / extents[i].share);
      factors[i] = std::isfinite(balanced) ? std::clamp(balanced, 1.0, most[i]) : 1;
    }
  }
  for (double& factor : factors) {
    if (factor < kLeastFactor) factor = 1;
  }
  return factors;
}

}  // namespace

std::optional<Cured> EvenOutChannels(const Patient& patient) {
  const ChannelFlow flow = TraceChannels(patient);
  const std::vector<double> factors = ChooseFactors(patient, flow);
  const auto is_raised = [&](size_t number) { return factors[number] > 1; };
  std::map<std::pair<const runtime::Node*, size_t>, Tensor> constants;
  std::set<const runtime::Node*> makers;
  std::set<size_t> raised;
  for (const Use& use : flow.uses) {
    if (std::ranges::none_of(use.numbers, is_raised)) continue;
    Tensor& constant = constants[{use.node, use.input}];
    if (!constant) constant = patient.ConstantOf(use.node->inputs[use.input])->Clone();
    const std::span<float> values = constant.mutable_values<float>();
    const bool makes = use.kind == Use::Kind::kMakes;
    ForEachWeight(use, [&](int64_t i, int64_t, size_t number) {
      values[i] *= static_cast<float>(makes ? factors[number] : 1 / factors[number]);
    });
    if (makes) makers.insert(use.node);
    std::ranges::copy_if(use.numbers, std::inserter(raised, raised.end()), is_raised);
  }
  if (raised.empty()) return std::nullopt;
  runtime::Patch patch(patient.model(), patient.prefix + "evened");
  for (const auto& [place, constant] : constants)
    patch.Edit(*place.first).inputs[place.second] = patch.Constant(constant);
  double largest = 1;
  for (const size_t number : raised) largest = std::max(largest, factors[number]);
  return Cured{
      patch.Apply(),
      fmt::format(
          "Evened out the ranges of {} channels behind {} nodes, by factors of up to {:.3g}.",
          raised.size(), makers.size(), largest)};
}

}  // namespace assay::analysis
