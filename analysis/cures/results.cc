// A factor does not pass through SiLU, HardSwish or a Sigmoid, so channels.cc cannot raise the
// small channels in front of one. Here each channel of a Conv's result is shifted and scaled to
// fill the tensor's range, and a depthwise Conv of one tap undoes that. With the new Conv and the
// activation in more bits, the costly Conv stays narrow, and its result has in effect a scale for
// each channel. A Mul and an Add would do the same, but converters fold them back into the Conv.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/cures/affine.h"
#include "analysis/cures/extents.h"
#include "base/text.h"
#include "runtime/ir/index.h"
#include "runtime/ir/patch.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Node;

// The share of the rounding's power that may remain, for the new node to be worth its time.
constexpr double kMostLeft = 0.7;

// Whether its second input, and any third, are constants with a row for each channel of its result.
bool ScalesByRows(const Node& node, const Patient& patient) {
  const Shape* shape = patient.ShapeOf(node.outputs.at(0));
  if (!IsAmong(node.QualifiedType(), "Conv BatchNormalization") || node.outputs.size() > 1 ||
      shape == nullptr || shape->size() < 3)
    return false;
  for (size_t i = 1; i < std::min<size_t>(node.inputs.size(), 3); ++i) {
    const Tensor* constant = patient.ConstantOf(node.inputs[i]);
    if (!node.inputs[i].empty() && constant == nullptr) return false;
    if (constant != nullptr && i == 2 && constant->size() != (*shape)[1]) return false;
  }
  return true;
}

// The channel's values x become factor * (x - middle).
struct Fitting {
  double factor;
  double middle;
};

// Nothing if that would take too little of the rounding's error away.
std::optional<std::vector<Fitting>> FittingsFor(const std::vector<Channel>& channels) {
  std::vector<runtime::Range> hulls = {{0, 0}};
  double widest = 0;
  for (const Channel& channel : channels) {
    const runtime::Range& hull = hulls.emplace_back(HullOf(channel.ranges));
    widest = std::max(widest, hull.high - hull.low);
  }
  const double width = HullOf(hulls).high - HullOf(hulls).low;
  if (!std::isfinite(width) || widest == 0) return std::nullopt;
  std::vector<Fitting> fittings;
  double left = 0;
  for (const Channel& channel : channels) {
    const double middle = std::midpoint(HullOf(channel.ranges).low, HullOf(channel.ranges).high);
    const double factor = MostFactor(channel, [&](runtime::Range range) {
      return std::max(range.high - middle, middle - range.low) / (widest / 2);
    });
    fittings.push_back({factor, middle});
    left += std::pow(widest / width / factor, 2) / static_cast<double>(channels.size());
  }
  return left <= kMostLeft ? std::optional(fittings) : std::nullopt;
}

void FitAndRestore(const Node& node, const std::vector<Fitting>& fittings, const Patient& patient,
                   runtime::Patch& patch) {
  const int64_t count = std::ssize(fittings);
  Tensor weights = patient.ConstantOf(node.inputs[1])->Clone();
  const int64_t length = weights.size() / count;
  for (int64_t i = 0; float& weight : weights.mutable_values<float>())
    weight = static_cast<float>(weight * fittings[i++ / length].factor);
  const Tensor* old_bias = node.inputs.size() > 2 ? patient.ConstantOf(node.inputs[2]) : nullptr;
  std::vector<float> bias;
  std::vector<float> inverses;
  std::vector<float> middles;
  for (const auto& [factor, middle] : fittings) {
    const double old = old_bias != nullptr ? old_bias->values<float>()[bias.size()] : 0;
    bias.push_back(static_cast<float>(factor * (old - middle)));
    inverses.push_back(static_cast<float>(1 / factor));
    middles.push_back(static_cast<float>(middle));
  }
  std::vector<std::string>& inputs = patch.Edit(node).inputs;
  inputs.resize(std::max<size_t>(inputs.size(), 3));
  inputs[1] = patch.Constant(weights);
  inputs[2] = patch.Constant(Tensor::From({count}, bias));

  const std::string& result = node.outputs[0];
  patch.Replace(result, AddAffine(patch, result, 1, inverses, middles));
}

}  // namespace

std::optional<Cured> EvenOutResults(const Patient& patient) {
  const runtime::GraphIndex index(patient.model().graph);
  const auto multiplies = [](const Node* node) { return Is(*node, runtime::kMultiplies); };
  std::map<std::string, int> axes;
  for (const auto& [name, harm] : patient.ailments.tensors) {
    const Node* maker = index.ProducerOf(name);
    if (harm < Ailments::kNotable || maker == nullptr || !ScalesByRows(*maker, patient)) continue;
    // A depthwise Conv costs no more to keep wide than the new one would, and a product that reads
    // the result would round the old channels.
    const bool is_depthwise = multiplies(maker) &&
                              patient.ConstantOf(maker->inputs[1])->shape()[1] == 1 &&
                              IntOf(*maker, "group") > 1;
    if (!is_depthwise && std::ranges::none_of(index.ReadersOf(name), multiplies)) axes[name] = 1;
  }
  runtime::Patch patch(patient.model(), patient.prefix + "fitted");
  int count = 0;
  for (const auto& [name, channels] : MeasureChannels(patient, axes)) {
    const std::optional<std::vector<Fitting>> fittings = FittingsFor(channels);
    if (!fittings) continue;
    FitAndRestore(*index.ProducerOf(name), *fittings, patient, patch);
    ++count;
  }
  if (count == 0) return std::nullopt;
  return Cured{patch.Apply(), fmt::format("Fitted each channel of {} results to the whole range, "
                                          "and added a depthwise Conv that restores it.",
                                          count)};
}

}  // namespace assay::analysis
