// Raises the small channels of a tensor through the weights that make it, and lowers the weights
// that read them.

#include <algorithm>

#include "analysis/cures/balance.h"
#include "analysis/simulation.h"
#include "runtime/ir/patch.h"

namespace assay::analysis {
namespace {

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
  std::set<std::string> operands;
  for (const ChannelFlow::Use& use : flow.uses) {
    if (use.SharesSteps()) operands.insert(use.node->inputs[0]);
  }
  std::vector<Extent> extents(flow.limits.size());
  for (const auto& [name, channels] : MeasureChannels(patient, axes)) {
    const std::vector<Extent> own = ExtentsOf(channels, {});
    for (size_t c = 0; c < own.size(); ++c) {
      Extent& all = extents[flow.tensors.at(name).numbers[c]];
      all.most = std::min(all.most, own[c].most);
      if (operands.contains(name)) all.errors = own[c].errors;
    }
  }
  return extents;
}

// Each cure costs a conversion to try. That is wasted if no channel gains a whole bit, and no
// tensor loses a tenth of its rounding's power.
bool IsWorthTrying(const ChannelFlow& flow, const std::vector<double>& factors) {
  return std::ranges::any_of(flow.tensors, [&](const auto& tensor) {
    const ChannelFlow::Numbers& numbers = tensor.second.numbers;
    double left = 0;
    for (const size_t number : numbers) {
      if (factors[number] >= 2) return true;
      left += 1 / (factors[number] * factors[number]);
    }
    return left < 0.9 * static_cast<double>(numbers.size());
  });
}

}  // namespace

std::optional<Cured> EvenOutChannels(const Patient& patient) {
  const ChannelFlow flow = TraceChannels(patient);
  const std::vector<double> factors =
      BalancedFactors(patient, flow, ExtentsByNumber(patient, flow));
  if (!IsWorthTrying(flow, factors)) return std::nullopt;
  const auto is_raised = [&](size_t number) { return factors[number] > 1; };
  std::map<std::pair<const runtime::Node*, size_t>, Tensor> constants;
  std::set<const runtime::Node*> makers;
  std::set<size_t> raised;
  for (const ChannelFlow::Use& use : flow.uses) {
    if (std::ranges::none_of(use.numbers, is_raised)) continue;
    Tensor& constant = constants[{use.node, use.input}];
    if (!constant) constant = *patient.ConstantOf(use.node->inputs[use.input]);
    constant = WithFactors(constant, use, factors);
    if (use.kind == ChannelFlow::Use::Kind::kMakes) makers.insert(use.node);
    std::ranges::copy_if(use.numbers, std::inserter(raised, raised.end()), is_raised);
  }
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
