#include "runtime/passes/slips.h"

#include <algorithm>
#include <numbers>

#include "base/text.h"
#include "base/types.h"
#include "runtime/ir/call.h"
#include "runtime/ir/patch.h"

namespace assay::runtime {
namespace {

constexpr std::string_view kActivations =
    "identity relu relu6 leaky_relu leaky_relu_0.1 leaky_relu_0.2 elu sigmoid hard_sigmoid "
    "hard_sigmoid_0.2 hard_sigmoid_0.25 tanh hard_tanh swish hard_swish gelu gelu_tanh "
    "gelu_sigmoid "
    "erf_of_gelu_tanh erf_of_gelu_sigmoid";

// Adds the nodes of one of kActivations, and returns their result.
std::string Activation(Builder& graph, const std::string& name, const std::string& x) {
  const auto number = [&](float value) {
    return graph.Add("CastLike", {graph.Constant(Tensor::From({}, std::vector{value})), x});
  };
  const auto times = [&](const std::string& y, float value) {
    return graph.Add("Mul", {y, number(value)});
  };
  if (name == "relu6") return graph.Add("Clip", {x, number(0), number(6)}, {}, 13);
  if (name == "hard_tanh") return graph.Add("Clip", {x, number(-1), number(1)}, {}, 13);
  if (name == "hard_sigmoid") return graph.Add("HardSigmoid", {x}, {{"alpha", 1.0F / 6}});
  if (name == "gelu_tanh") return graph.Add("Gelu", {x}, {{"approximate", "tanh"}});
  if (name == "gelu_sigmoid") return graph.Add("Swish", {x}, {{"alpha", 1.702F}});
  // Inside a Gelu, Erf gets x / sqrt(2), and 2 sigmoid(t) - 1 is tanh(t / 2).
  if (name == "erf_of_gelu_sigmoid")
    return graph.Add("Tanh", {times(x, 0.851F * std::numbers::sqrt2_v<float>)});
  if (name == "erf_of_gelu_tanh") {
    const std::string cubic = times(graph.Add("Mul", {graph.Add("Mul", {x, x}), x}), 2 * 0.044715F);
    return graph.Add("Tanh",
                     {times(graph.Add("Add", {x, cubic}), 2 * std::numbers::inv_sqrtpi_v<float>)});
  }
  const std::map<std::string, const char*> types = {{"identity", "Identity"},
                                                    {"relu", "Relu"},
                                                    {"leaky_relu", "LeakyRelu"},
                                                    {"sigmoid", "Sigmoid"},
                                                    {"hard_sigmoid", "HardSigmoid"},
                                                    {"elu", "Elu"},
                                                    {"tanh", "Tanh"},
                                                    {"swish", "Swish"},
                                                    {"hard_swish", "HardSwish"},
                                                    {"gelu", "Gelu"}};
  const size_t last = name.rfind('_');
  if (const std::optional<double> slope = ParseDouble(name.substr(last + 1)))
    return graph.Add(types.at(name.substr(0, last)), {x}, {{"alpha", static_cast<float>(*slope)}});
  return graph.Add(types.at(name), {x});
}

// Makes the node see only the low 32 bits of its int64 inputs. If no type is known, that is done to
// the first input.
void TruncateToInt32(const Node& node, Patch& patch) {
  for (std::string& name : patch.Edit(node).inputs) {
    const std::optional<TensorType> type = patch.TypeOf(name);
    if (name.empty() || (type ? type->type != DataType::kInt64 : name != node.inputs[0])) continue;
    name = patch.Add(
        "CastLike",
        {patch.Add("Cast", {name}, {{"to", static_cast<int64_t>(DataType::kInt32)}}), name});
  }
}

std::string WithSlipApplied(Builder& graph, const std::string& x, const Setting& slip) {
  const auto list = [&](const IntList& values) { return graph.Constant(ListTensor(values)); };
  const auto by_channel = [&] { return graph.Add("Reshape", {x, list({0, 0, -1})}); };
  const auto restored = [&](const std::string& y) {
    return graph.Add("Reshape", {y, graph.Add("Shape", {x})});
  };
  const auto swapped = [&](const std::string& y) {
    return restored(graph.Add("Transpose", {y}, {{"perm", IntList{0, 2, 1}}}));
  };
  if (slip.name == "shift") {
    const auto& moves = std::get<IntList>(slip.value);
    IntList pads = moves;
    IntList axes;
    for (const int64_t move : moves) {
      axes.push_back(std::ssize(axes) - std::ssize(moves));
      pads.push_back(-move);
    }
    return graph.Add("Pad", {x, list(pads), "", list(axes)});
  }
  if (const auto* order = std::get_if<IntList>(&slip.value)) {
    return graph.Add("Gather", {x, list(*order)},
                     {{"axis", int64_t{slip.name == "channel_order" ? 1 : -1}}});
  }
  if (const auto* factors = std::get_if<std::vector<float>>(&slip.value)) {
    const bool is_one = factors->size() == 1;
    std::string factor =
        graph.Constant(Tensor::From(is_one ? Shape() : Shape{std::ssize(*factors), 1}, *factors));
    if (const auto type = graph.TypeOf(x);
        type && IsFloat(type->type) && type->type != DataType::kFloat32)
      factor = graph.Add("Cast", {factor}, {{"to", static_cast<int64_t>(type->type)}});
    const char* type = slip.name == "factor" ? "Mul" : "Add";
    return is_one ? graph.Add(type, {x, factor})
                  : restored(graph.Add(type, {by_channel(), factor}));
  }
  if (AttributeText(slip.value) == "channels_last") return swapped(by_channel());
  if (AttributeText(slip.value) == "columns_first")
    return restored(graph.Add("Transpose", {x}, {{"perm", IntList{0, 1, 3, 2}}}));
  ASSAY_REQUIRE(AttributeText(slip.value) == "channels_first", "expected a layout");
  const std::string channels = graph.Add("Gather", {graph.Add("Shape", {x}), list({1})});
  const std::string shape = graph.Add("Concat", {list({0, -1}), channels}, {{"axis", int64_t{0}}});
  return swapped(graph.Add("Reshape", {x, shape}));
}

}  // namespace

const AttributeSpec* FindSlip(std::string_view name) {
  static const AttributeSpecs kSlips = {
      spec::Choice("layout", "channels_last channels_first columns_first"),
      spec::Ints("channel_order"),
      spec::Ints("last_axis_order"),
      spec::Ints("shift"),
      spec::Of(Kind::kFloats, "factor"),
      spec::Of(Kind::kFloats, "offset"),
      spec::Choice("computed_as", kActivations),
      spec::Choice("integers", "int32")};
  const auto found = std::ranges::find(kSlips, name, &AttributeSpec::name);
  return found != kSlips.end() ? &*found : nullptr;
}

std::vector<Substitute> SubstitutesFor(const Node& node) {
  struct Family {
    std::string_view types;
    std::string_view common;
    bool is_activation = true;
  };
  constexpr Family kFamilies[] = {
      {"Relu Clip LeakyRelu PRelu Elu Selu Celu Softplus", "identity relu relu6 leaky_relu"},
      {"Sigmoid HardSigmoid", "identity sigmoid hard_sigmoid hard_sigmoid_0.2 hard_sigmoid_0.25"},
      {"Tanh", "identity hard_tanh"},
      {"Gelu Swish HardSwish Mish FastGelu QuickGelu",
       "identity relu relu6 gelu_sigmoid gelu_tanh gelu swish hard_swish"},
      {"Erf", "identity tanh erf_of_gelu_sigmoid erf_of_gelu_tanh", false},
      {"Softmax BatchNormalization Add Mul Abs Exp", "identity", false},
  };
  std::vector<Substitute> substitutes;
  for (const auto& [types, common, is_activation] : kFamilies) {
    if (!IsAmong(node.op_type, types)) continue;
    for (const std::string& name : Split(kActivations, " ")) {
      const bool is_rare = !IsAmong(name, common);
      if (!is_rare || (is_activation && !name.starts_with("erf")))
        substitutes.push_back({name, is_rare});
    }
  }
  return substitutes;
}

Model WithSlip(const Model& model, const Setting& slip) {
  const Graph& graph = model.graph;
  Patch patch(model, fmt::format("{}~{}_", slip.target, slip.name));
  const bool is_of_node = slip.name == "computed_as" || slip.name == "integers";
  if (!is_of_node && graph.HasInput(slip.target)) {
    patch.Replace(slip.target, WithSlipApplied(patch, slip.target, slip));
    return patch.Apply();
  }
  Model result = model;
  bool is_found = false;
  // One at a time, since a patch's new nodes do not see each other's replacements.
  for (const Node& original : graph.nodes) {
    const bool is_target =
        original.Label() == slip.target || (is_of_node && original.op_type == slip.target);
    if (!is_target || original.outputs.empty() || original.outputs[0].empty() ||
        (is_of_node && original.inputs.empty()))
      continue;
    is_found = true;
    const Node& node = *std::ranges::find_if(result.graph.nodes, [&](const Node& other) {
      return other.Label() == original.Label() && other.op_type == original.op_type &&
             other.inputs == original.inputs;
    });
    Patch own(result, fmt::format("{}~{}_", node.Label(), slip.name));
    if (slip.name == "integers") {
      TruncateToInt32(node, own);
    } else {
      own.Replace(node.outputs[0], is_of_node
                                       ? Activation(own, AttributeText(slip.value), node.inputs[0])
                                       : WithSlipApplied(own, node.outputs[0], slip));
    }
    result = own.Apply();
  }
  ASSAY_REQUIRE(is_found, "the main graph has no input or node {}", Quoted(slip.target));
  return result;
}

}  // namespace assay::runtime
