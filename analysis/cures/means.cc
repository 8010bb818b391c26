// The error of a rounded weight is multiplied by its channel's values. Where those are far from
// zero on average, as behind an activation, it shifts every position alike, which later layers do
// not average out. So the means are taken from the operand, and their product is added to the bias:
// Conv(x, w, b) = Conv(x - m, w, b + w . m), unless the Conv pads its operand with zeros.

#include <algorithm>

#include "analysis/cures/cures.h"
#include "base/text.h"
#include "runtime/exec/lone_node.h"
#include "runtime/ir/patch.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Node;

bool CanCentre(const Node& node, const Patient& patient) {
  if (node.QualifiedType() != "Conv" || node.opset < 7 || IntOf(node, "group") != 1) return false;
  const Tensor* weights = patient.ConstantOf(node.inputs[1]);
  const bool has_bias = node.inputs.size() > 2 && !node.inputs[2].empty();
  if (weights == nullptr || patient.ShapeOf(node.inputs[0]) == nullptr ||
      (has_bias && patient.ConstantOf(node.inputs[2]) == nullptr))
    return false;
  if (TextOf(node, "auto_pad").starts_with("SAME"))
    return ElementCount(weights->shape(), 2, weights->rank()) == 1;
  const auto pads = node.attributes.find("pads");
  return pads == node.attributes.end() ||
         std::ranges::all_of(std::get<Shape>(pads->second), [](int64_t pad) { return pad == 0; });
}

// Of each channel of each tensor, over all samples.
std::map<std::string, std::vector<float>> ChannelMeans(const std::set<std::string>& tensors,
                                                       const Patient& patient) {
  Node pool = runtime::NodeOfType("GlobalAveragePool");
  pool.inputs = {"x"};
  pool.outputs = {"y"};
  std::map<std::string, std::vector<float>> means;
  patient.ForEachValue(tensors, [&](const std::string& name, const Tensor& x) {
    std::vector<float>& own = means.try_emplace(name, x.shape()[1]).first->second;
    const auto count = static_cast<float>(x.shape()[0] * std::ssize(patient.samples));
    const Tensor pooled = runtime::RunNode(pool, {x}).at(0);
    for (size_t i = 0; const float mean : pooled.values<float>())
      own[i++ % own.size()] += mean / count;
  });
  return means;
}

Tensor BiasWith(const std::vector<float>& means, const Node& conv, const Patient& patient) {
  const Tensor& weights = *patient.ConstantOf(conv.inputs[1]);
  const Tensor* bias = conv.inputs.size() > 2 ? patient.ConstantOf(conv.inputs[2]) : nullptr;
  const size_t length = weights.size() / weights.shape()[0];
  const size_t taps = length / means.size();
  std::vector<float> sums;
  for (int64_t row = 0; row < weights.shape()[0]; ++row) {
    double sum = bias != nullptr ? bias->values<float>()[row] : 0;
    for (size_t i = 0; const double w : weights.values<float>().subspan(row * length, length))
      sum += w * means[i++ / taps];
    sums.push_back(static_cast<float>(sum));
  }
  return Tensor::From({weights.shape()[0]}, sums);
}

}  // namespace

std::optional<Cured> CentreOperands(const Patient& patient) {
  std::vector<const Node*> convs;
  std::set<std::string> operands;
  for (const Node& node : patient.model().graph.nodes) {
    const auto harm = patient.ailments.weights.find(node.Label());
    if (harm == patient.ailments.weights.end() || harm->second < Ailments::kNotable ||
        !CanCentre(node, patient))
      continue;
    convs.push_back(&node);
    operands.insert(node.inputs[0]);
  }
  if (convs.empty()) return std::nullopt;
  const std::map<std::string, std::vector<float>> means = ChannelMeans(operands, patient);
  runtime::Patch patch(patient.model(), patient.prefix + "centred");
  std::map<std::string, std::string> centred;
  for (const auto& [name, own] : means) {
    Shape shape(patient.ShapeOf(name)->size(), 1);
    shape[1] = std::ssize(own);
    centred[name] = patch.Add("Sub", {name, patch.Constant(Tensor::From(shape, own))});
  }
  for (const Node* conv : convs) {
    const std::string& operand = conv->inputs[0];
    patch.Edit(*conv).inputs = {centred.at(operand), conv->inputs[1],
                                patch.Constant(BiasWith(means.at(operand), *conv, patient))};
  }
  return Cured{
      patch.Apply(),
      fmt::format("Moved the means of the operands of {} Convs into their biases.", convs.size())};
}

}  // namespace assay::analysis
