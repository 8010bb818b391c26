// A factor does not pass through SiLU, GELU or a Relu6, so channels.cc cannot raise the small
// channels behind one. Here a cheap node does that in front of the layers that read them. With that
// node in more bits, their operand has in effect a scale for each channel.
//
// The node also takes away each channel's mean m. The error of a rounded weight is multiplied by
// it, and so shifts every position alike, which later layers do not average out. Unless a layer
// pads its operand with zeros, Conv(x, w, b) = Conv(x - m, w, b + w . m).

#include <algorithm>
#include <numeric>

#include "analysis/cures/affine.h"
#include "analysis/cures/balance.h"
#include "runtime/ir/patch.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Node;

struct Operand {
  int axis = 0;
  std::vector<const Node*> readers;
  bool may_shift = true;
  double weights_harm = 0;
};

// Whether the node's third input can make up for a shift of its operand.
bool CanCentre(const Node& node, const Patient& patient) {
  const bool has_bias = node.inputs.size() > 2 && !node.inputs[2].empty();
  if (node.op_type != "Conv" || (has_bias && patient.ConstantOf(node.inputs[2]) == nullptr))
    return false;
  const Tensor& weights = *patient.ConstantOf(node.inputs[1]);
  if (TextOf(node, "auto_pad").starts_with("SAME"))
    return ElementCount(weights.shape(), 2, weights.rank()) == 1;
  const auto pads = node.attributes.find("pads");
  return pads == node.attributes.end() ||
         std::ranges::all_of(std::get<Shape>(pads->second), [](int64_t pad) { return pad == 0; });
}

// A depthwise Conv costs no more to keep wide than the new node would.
std::map<std::string, Operand> AilingOperands(const Patient& patient) {
  std::map<std::string, Operand> operands;
  for (const Node& node : patient.model().graph.nodes) {
    const std::optional<Layer> layer = LayerOf(node, patient);
    if (!layer || node.opset < 7 || layer->read_view[2] == 1) continue;
    Operand& operand = operands.try_emplace(node.inputs[0], Operand{layer->axis}).first->second;
    if (operand.axis != layer->axis) continue;
    operand.readers.push_back(&node);
    operand.may_shift = operand.may_shift && CanCentre(node, patient);
    operand.weights_harm += patient.ailments.OfWeights(node);
  }
  std::erase_if(operands, [&](const auto& entry) {
    const auto& [name, operand] = entry;
    return patient.ailments.OfTensor(name) + (operand.may_shift ? operand.weights_harm : 0) <
           Ailments::kNotable;
  });
  return operands;
}

Tensor BiasWith(const std::vector<float>& means, const Node& conv, const Patient& patient) {
  const Tensor& weights = *patient.ConstantOf(conv.inputs[1]);
  const Tensor* bias = conv.inputs.size() > 2 ? patient.ConstantOf(conv.inputs[2]) : nullptr;
  const Shape view = LayerOf(conv, patient).value().read_view;
  const size_t length = view[2] * view[3];
  std::vector<float> sums;
  for (int64_t row = 0; row < weights.shape()[0]; ++row) {
    double sum = bias != nullptr ? bias->values<float>()[row] : 0;
    for (size_t i = 0; const double w : weights.values<float>().subspan(row * length, length))
      sum += w * means[row / view[1] * view[2] + i++ / view[3]];
    sums.push_back(static_cast<float>(sum));
  }
  return Tensor::From({weights.shape()[0]}, sums);
}

// False if nothing would change.
bool EvenOut(const std::string& name, const Operand& operand, const std::vector<Channel>& channels,
             const Patient& patient, runtime::Patch& patch) {
  std::vector<bool> centred;
  std::vector<float> means;
  for (const Channel& channel : channels) {
    // A factor can trade one error for the other, so their product is what counts.
    const auto product = [](const Errors& errors) { return errors.own * errors.weights; };
    centred.push_back(operand.may_shift &&
                      product(ErrorsOf(channel, true)) < product(ErrorsOf(channel, false)));
    means.push_back(centred.back() ? static_cast<float>(channel.mean) : 0);
  }
  const bool shifts = std::ranges::count(centred, true) > 0;
  ChannelFlow flow{.limits = std::vector<double>(channels.size(), INFINITY)};
  ChannelFlow::Numbers numbers(channels.size());
  std::iota(numbers.begin(), numbers.end(), size_t{0});
  for (const Node* reader : operand.readers) {
    const Layer layer = LayerOf(*reader, patient).value();
    flow.uses.push_back({reader, 1, layer.reading, layer.read_view, numbers});
  }
  const std::vector<double> factors = BalancedFactors(patient, flow, ExtentsOf(channels, centred));
  if (!shifts && std::ranges::max(factors) == 1) return false;
  std::vector<float> terms(factors.size());
  for (size_t c = 0; c < means.size(); ++c) terms[c] = static_cast<float>(-factors[c] * means[c]);
  const std::string evened =
      AddAffine(patch, name, operand.axis, {factors.begin(), factors.end()}, terms);
  for (const ChannelFlow::Use& use : flow.uses) {
    std::vector<std::string>& inputs = patch.Edit(*use.node).inputs;
    inputs[0] = evened;
    inputs[1] = patch.Constant(WithFactors(*patient.ConstantOf(inputs[1]), use, factors));
    if (shifts)
      inputs = {inputs[0], inputs[1], patch.Constant(BiasWith(means, *use.node, patient))};
  }
  return true;
}

}  // namespace

std::optional<Cured> EvenOutOperands(const Patient& patient) {
  const std::map<std::string, Operand> operands = AilingOperands(patient);
  std::map<std::string, int> axes;
  for (const auto& [name, operand] : operands) axes[name] = operand.axis;
  runtime::Patch patch(patient.model(), patient.prefix + "operand");
  int count = 0;
  for (const auto& [name, channels] : MeasureChannels(patient, axes))
    count += EvenOut(name, operands.at(name), channels, patient, patch) ? 1 : 0;
  if (count == 0) return std::nullopt;
  return Cured{
      patch.Apply(),
      fmt::format("Added a node that evens out the channels of each of {} operands.", count)};
}

}  // namespace assay::analysis
