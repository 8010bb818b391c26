#include "runtime/passes/rewrites/cost.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/ops/equation.h"

namespace assay::runtime::rewrites {

namespace {

Tensor At(const std::vector<std::string>& names, size_t index, const TensorMap& values) {
  return index < names.size() && values.contains(names[index]) ? values.at(names[index]) : Tensor();
}

// An Einsum has one term for each combination of its labels' indices.
int64_t EinsumTerms(const Node& node, const TensorMap& values) {
  Tensors inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) inputs.push_back(At(node.inputs, i, values));
  Environment environment;
  const Equation equation = ReadEquation(Call(*SchemaOf(node), node, inputs, environment, false));
  std::set<char> labels;
  for (const Labels& own : equation.inputs) labels.insert(own.begin(), own.end());
  return ElementCount(equation.ShapeOf(Labels(labels.begin(), labels.end())));
}

}  // namespace

int64_t MultiplyAddsOf(const Node& node, const TensorMap& values) {
  int64_t inner = 0;
  for (const Graph* subgraph : node.Subgraphs()) {
    for (const Node& own : subgraph->nodes) inner += MultiplyAddsOf(own, values);
  }
  const auto is = [&](std::string_view op_types) { return IsAmong(node.op_type, op_types); };
  const Tensor x = At(node.inputs, 0, values);
  const Tensor w = At(node.inputs, is("QLinearConv QLinearMatMul QGemm") ? 3 : 1, values);
  const Tensor y = At(node.outputs, 0, values);
  if (x.size() == 0 || w.size() == 0 || x.rank() == 0) return inner;
  if (is("GRU LSTM RNN"))
    return x.size() / x.shape().back() * (w.size() + At(node.inputs, 2, values).size());
  if (y.size() == 0) return inner;
  if (is("Conv ConvInteger ConvTranspose DeformConv FusedConv QLinearConv"))
    return (is("ConvTranspose") ? x : y).size() * (w.size() / w.shape()[0]);
  if (is("Gemm FusedGemm QGemm")) return x.size() * y.shape()[1];
  if (is("Einsum") && node.inputs.size() == 2) return EinsumTerms(node, values);
  if (node.QualifiedType() == "Attention") return 2 * x.size() * w.shape()[w.rank() - 2];
  const bool multiplies =
      Is(node, kMultiplies) ||
      is("DynamicQuantizeMatMul MatMulInteger MatMulIntegerToFloat QLinearMatMul");
  return multiplies ? y.size() * x.shape().back() : inner;
}

int64_t OperationsOf(const Node& node, const TensorMap& values) {
  const Tensor x = At(node.inputs, 0, values);
  const Tensor y = At(node.outputs, 0, values);
  if (const int64_t products = node.Subgraphs().empty() ? MultiplyAddsOf(node, values) : 0)
    return products;
  if (x.size() == 0 || y.size() == 0 || Is(node, kReadsShapeOnly) || Is(node, kReshapes) ||
      node.op_type == "Identity")
    return 0;
  if (Is(node, kSamples) || Is(node, kResizes)) {
    const std::string mode = TextOf(node, "mode");
    int64_t terms = y.size();
    for (int axis = 0; axis < x.rank() && mode != "nearest"; ++axis) {
      if (Is(node, kSamples) ? axis >= 2 : x.shape()[axis] != y.shape()[axis])
        terms *= mode.ends_with("cubic") ? 4 : 2;
    }
    return terms;
  }
  // A fast transform has at most 16 levels at the usual lengths, of a complex product each.
  if (IsAmong(node.op_type, "DFT STFT")) return y.size() * 32;
  // A bin usually has 2 x 2 samples, and each sample reads four pixels.
  if (node.op_type == "RoiAlign") return y.size() * 16;
  if (const auto kernel = node.attributes.find("kernel_shape"); kernel != node.attributes.end())
    return y.size() * ElementCount(std::get<IntList>(kernel->second));
  return Is(node, kCopies) && node.outputs.size() == 1 ? y.size() : std::max(x.size(), y.size());
}

}  // namespace assay::runtime::rewrites
