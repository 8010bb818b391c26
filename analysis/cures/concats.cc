// A Concat puts its pieces on one scale. A product of the whole is the sum of the products of the
// pieces, and in that form each keeps a scale of its own, as do the weights that read it.

#include "analysis/cures/cures.h"
#include "base/text.h"
#include "runtime/exec/lone_node.h"
#include "runtime/ir/index.h"
#include "runtime/ir/patch.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Node;

// The smaller piece loses 3 of its 8 bits. For less, the added roundings take away the gain.
constexpr double kUnlikeRanges = 8;

// The axis of the reader's weights that goes with the Concat's axis.
std::optional<int64_t> AxisOfWeights(const Node& reader, const Node& concat,
                                     const Patient& patient) {
  const Shape* joined = patient.ShapeOf(concat.outputs[0]);
  const Tensor* weights = reader.inputs.size() > 1 ? patient.ConstantOf(reader.inputs[1]) : nullptr;
  if (joined == nullptr || weights == nullptr || reader.inputs[0] != concat.outputs[0] ||
      std::ranges::count(reader.inputs, concat.outputs[0]) > 1)
    return std::nullopt;
  const auto rank = static_cast<int>(joined->size());
  const int axis = runtime::NormalizedAxis(IntOf(concat, "axis", 1), rank);
  const std::string type = reader.QualifiedType();
  if (type == "Conv" && axis == 1 && TextOf(reader, "group") == "1") return 1;
  if (type == "MatMul" && axis == rank - 1 && weights->rank() == 2) return 0;
  // Before opset 11 each piece would need a bias.
  if (type == "Gemm" && axis == 1 && TextOf(reader, "transA") == "0" && reader.opset >= 11)
    return TextOf(reader, "transB") == "1" ? 1 : 0;
  return std::nullopt;
}

void Part(const Node& reader, const Node& concat, const Patient& patient, runtime::Patch& patch) {
  const int64_t axis = AxisOfWeights(reader, concat, patient).value();
  Node split = runtime::NodeOfType("Split");
  split.inputs = {"weights", "lengths"};
  split.outputs = concat.inputs;
  split.attributes["axis"] = axis;
  Shape lengths;
  for (const std::string& piece : concat.inputs) {
    const Shape& shape = *patient.ShapeOf(piece);
    lengths.push_back(reader.op_type == "MatMul" ? shape.back() : shape[1]);
  }
  const runtime::Tensors weights = runtime::RunNode(
      split, {*patient.ConstantOf(reader.inputs[1]), runtime::ListTensor(lengths)});
  std::string sum;
  for (size_t i = 0; i < weights.size(); ++i) {
    std::vector<std::string> inputs = {concat.inputs[i], patch.Constant(weights[i])};
    if (i == 0 && reader.inputs.size() > 2) inputs.push_back(reader.inputs[2]);
    const std::string product = patch.Add(reader.op_type, inputs, reader.attributes);
    sum = i == 0 ? product : patch.Add("Add", {sum, product});
  }
  patch.Replace(reader.outputs[0], sum);
}

}  // namespace

std::optional<Cured> PartConcats(const Patient& patient) {
  const runtime::Graph& graph = patient.model().graph;
  const runtime::GraphIndex index(graph);
  std::vector<const Node*> candidates;
  std::set<std::string> pieces;
  for (const Node& node : graph.nodes) {
    const auto can_part = [&](const Node* reader) {
      return AxisOfWeights(*reader, node, patient).has_value();
    };
    const auto is_data = [&](const std::string& name) {
      return patient.ShapeOf(name) != nullptr && patient.ConstantOf(name) == nullptr;
    };
    if (node.QualifiedType() != "Concat" || node.opset < 7 || index.IsOutput(node.outputs[0]) ||
        !std::ranges::all_of(node.inputs, is_data) ||
        !std::ranges::all_of(index.ReadersOf(node.outputs[0]), can_part))
      continue;
    candidates.push_back(&node);
    pieces.insert(node.inputs.begin(), node.inputs.end());
  }
  const std::map<std::string, double> all_peaks = patient.PeaksOf(pieces);
  runtime::Patch patch(patient.model(), patient.prefix + "parted");
  std::vector<std::string> parted;
  for (const Node* concat : candidates) {
    std::vector<double> peaks;
    for (const std::string& name : concat->inputs) peaks.push_back(all_peaks.at(name));
    const auto [least, most] = std::ranges::minmax(peaks);
    if (least == 0 || most < kUnlikeRanges * least) continue;
    for (const Node* reader : index.ReadersOf(concat->outputs[0]))
      Part(*reader, *concat, patient, patch);
    parted.push_back(concat->Label());
  }
  if (parted.empty()) return std::nullopt;
  return Cured{patch.Apply(), fmt::format("Parted the unlike ranges of {}, with a product for each "
                                          "piece.",
                                          QuotedList(parted))};
}

}  // namespace assay::analysis
