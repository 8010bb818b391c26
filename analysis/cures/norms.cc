// Float16 ends at 65504, so the squares in a norm overflow from 256 on, and lose bits below 2^-7.
// sqrt(sum(x^2) + e) = sqrt(sum((s x)^2) + s^2 e) / s, and a power of two as s changes no bit.

#include "analysis/cures/cures.h"
#include "base/text.h"
#include "runtime/ir/index.h"
#include "runtime/ir/patch.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Node;

// The largest square or sum is brought below this, which leaves room for inputs 4 times as large.
constexpr double kLargestSquare = 0x1p12;
// If it is below this, most of the others are subnormal.
constexpr double kLeastSquare = 0x1p-8;

struct Norm {
  const Node* first;  // It squares its first input.
  const Node* sum;    // Null if the first node does it all.
  const Node* guard;  // An Add, Max or Clip that keeps the sum from zero. It may be null.
  const Node* last;
  double degree;  // The result takes this power of the factor.
};

std::optional<double> ScalarOf(const Patient& patient, const Node& node, size_t input) {
  const Tensor* value =
      input < node.inputs.size() ? patient.ConstantOf(node.inputs[input]) : nullptr;
  if (value == nullptr || value->size() != 1) return std::nullopt;
  return value->values<float>()[0];
}

std::optional<Norm> NormAt(const Node& node, const Patient& patient,
                           const runtime::GraphIndex& index) {
  const auto is = [](const Node* own, std::string_view types) {
    return own != nullptr && IsAmong(own->QualifiedType(), types);
  };
  const auto next = [&](const Node* own) { return index.OnlyReaderOf(own->outputs[0]); };
  if (node.opset < 7 || node.inputs.empty() || patient.ShapeOf(node.inputs[0]) == nullptr ||
      patient.ConstantOf(node.inputs[0]) != nullptr || node.outputs.size() != 1)
    return std::nullopt;
  if (is(&node, "ReduceL2")) return Norm{&node, nullptr, nullptr, &node, 1};
  if (is(&node,
         "GroupNormalization InstanceNormalization LayerNormalization LpNormalization "
         "RMSNormalization SimplifiedLayerNormalization"))
    return Norm{&node, nullptr, nullptr, &node, 0};
  const bool squares = (is(&node, "Mul") && node.inputs[0] == node.inputs[1]) ||
                       (is(&node, "Pow") && ScalarOf(patient, node, 1) == 2);
  Norm norm{&node, squares ? next(&node) : &node};
  if (!is(norm.sum, squares ? "ReduceMean ReduceSum" : "ReduceSumSquare")) return std::nullopt;
  norm.last = next(norm.sum);
  if (is(norm.last, "Add Max Clip") && norm.last->inputs.size() == 2 &&
      (ScalarOf(patient, *norm.last, 0) || ScalarOf(patient, *norm.last, 1))) {
    norm.guard = norm.last;
    norm.last = next(norm.guard);
  }
  norm.degree = is(norm.last, "Pow") ? 2 * ScalarOf(patient, *norm.last, 1).value_or(0) : 1;
  if (!is(norm.last, "Pow Sqrt") || std::abs(norm.degree) != 1) return std::nullopt;
  return norm;
}

void Scale(const Norm& norm, double factor, const Patient& patient, runtime::Patch& patch) {
  const auto number = [&](double value, const Shape& shape = {}) {
    return patch.Constant(Tensor::From<float>(shape, {static_cast<float>(value)}));
  };
  const auto copy = [&](const Node& node, const std::string& from, const std::string& to) {
    std::vector<std::string> inputs = node.inputs;
    runtime::Attributes attributes = node.attributes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == from) {
        inputs[i] = to;
      } else if (&node == norm.guard) {
        inputs[i] =
            number(*ScalarOf(patient, node, i) * factor * factor, *patient.ShapeOf(inputs[i]));
      }
    }
    if (const std::optional<runtime::Attribute> epsilon = ValueOf(node, "epsilon"))
      attributes["epsilon"] = static_cast<float>(std::get<float>(*epsilon) * factor * factor);
    return patch.Add(node.QualifiedType(), inputs, attributes);
  };
  std::string from = norm.first->inputs[0];
  std::string to = patch.Add("Mul", {from, number(factor)});
  for (const Node* node : {norm.first, norm.sum, norm.guard, norm.last}) {
    if (node == nullptr || node->outputs[0] == from) continue;
    to = copy(*node, from, to);
    from = node->outputs[0];
  }
  if (norm.degree != 0) to = patch.Add("Mul", {to, number(std::pow(factor, -norm.degree))});
  patch.Replace(from, to);
}

}  // namespace

std::optional<Cured> ScaleNorms(const Patient& patient) {
  const runtime::GraphIndex index(patient.model().graph);
  std::vector<Norm> norms;
  std::set<std::string> tensors;
  for (const Node& node : patient.model().graph.nodes) {
    const std::optional<Norm> norm = NormAt(node, patient, index);
    if (!norm) continue;
    norms.push_back(*norm);
    tensors.insert({node.inputs[0], norm->last->outputs[0]});
    if (norm->sum != nullptr) tensors.insert(norm->sum->outputs[0]);
  }
  const std::map<std::string, double> peaks = patient.PeaksOf(tensors);
  const auto peak = [&](const std::string& name) { return peaks.at(name); };
  runtime::Patch patch(patient.model(), patient.prefix + "scaled");
  std::vector<std::string> scaled;
  for (const Norm& norm : norms) {
    double largest = std::pow(peak(norm.first->inputs[0]), 2);
    if (norm.sum != nullptr) largest = std::max(largest, peak(norm.sum->outputs[0]));
    // A root's square includes the guard.
    if (norm.degree == 1) largest = std::max(largest, std::pow(peak(norm.last->outputs[0]), 2));
    if (largest == 0 || (largest >= kLeastSquare && largest <= kLargestSquare)) continue;
    // Small values are raised only to 1, since a sum inside the node may be far larger.
    const double goal = largest > kLargestSquare ? kLargestSquare : 1;
    const int exponent = std::ilogb(std::sqrt(goal / largest));
    // The factor and its inverse must be normal in float16.
    Scale(norm, std::ldexp(1, std::clamp(exponent, -14, 14)), patient, patch);
    scaled.push_back(norm.last->Label());
  }
  if (scaled.empty()) return std::nullopt;
  return Cured{patch.Apply(),
               fmt::format("Scaled the squares in the norm at {} into float16's range.",
                           QuotedList(scaled))};
}

}  // namespace assay::analysis
