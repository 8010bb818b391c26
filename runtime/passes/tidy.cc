#include "runtime/passes/tidy.h"

#include <algorithm>

#include "base/attempt.h"
#include "base/text.h"
#include "base/types.h"
#include "kernels/rounding/element.h"
#include "runtime/exec/lone_node.h"
#include "runtime/ir/call.h"
#include "runtime/ir/support.h"
#include "runtime/ir/verify.h"

namespace assay::runtime {
namespace {

// A folded result may have this many more elements than the node's inputs. That admits a detector's
// grid of anchors, but keeps a large Expand from bloating the file.
constexpr int64_t kLargestGrowth = 1 << 18;

Lookup In(const TensorMap& tensors) {
  return
      [&](const std::string& name) { return tensors.contains(name) ? &tensors.at(name) : nullptr; };
}

// The node before such an Identity takes over the output's name. That is not possible if its result
// is an output itself, or is read inside a subgraph.
void DropIdentitiesBeforeOutputs(Graph& graph) {
  std::set<std::string> renamable;
  for (const Node& node : graph.nodes) renamable.insert(node.outputs.begin(), node.outputs.end());
  for (const ValueInfo& output : graph.outputs) renamable.erase(output.name);
  for (const Node& node : graph.nodes) {
    for (const Graph* subgraph : node.Subgraphs()) {
      for (const std::string& name : subgraph->captures) renamable.erase(name);
    }
  }
  Renaming names;
  std::erase_if(graph.nodes, [&](const Node& node) {
    const bool goes = node.QualifiedType() == "Identity" && renamable.erase(node.inputs.at(0)) > 0;
    if (goes) names[node.inputs[0]] = node.outputs.at(0);
    return goes;
  });
  for (Node& node : graph.nodes) RenameTensors(node, names);
}

// One pass over a model. It copies each graph node by node, and leaves out what it can.
class Tidier {
 public:
  explicit Tidier(const Model& model) : model_(model) {}

  bool has_changed() const { return has_changed_; }

  Graph Visit(const Graph& graph) {
    Graph tidy{.inputs = graph.inputs, .outputs = graph.outputs, .hints = graph.hints};
    Inline(graph, tidy);
    for (ValueInfo& output : tidy.outputs) output.name = Source(output.name);
    DropUnused(tidy);
    DropIdentitiesBeforeOutputs(tidy);
    return tidy;
  }

 private:
  std::string Source(const std::string& name) const { return Renamed(name, aliases_); }

  void Inline(const Graph& graph, Graph& tidy) {
    for (const auto& [name, tensor] : graph.initializers)
      tidy.initializers[name] = constants_[name] = tensor;
    for (const Node& node : graph.nodes) Visit(node, tidy);
  }

  // Makes the readers of `name` read `source`. An output must keep its name, so it gets an
  // Identity.
  void Alias(const Node& node, const std::string& name, const std::string& source, Graph& tidy) {
    if (!tidy.HasOutput(name)) {
      aliases_[name] = source;
      return;
    }
    const int opset = model_.opsets.contains("") ? model_.opsets.at("") : node.opset;
    tidy.nodes.push_back({.name = node.outputs.size() == 1 ? node.name : "",
                          .op_type = "Identity",
                          .opset = opset,
                          .inputs = {source},
                          .outputs = {name}});
  }

  void Visit(Node node, Graph& tidy) {
    for (std::string& name : node.inputs) name = Source(name);
    const bool is_supported = WhyUnsupported(node).empty() && !node.outputs.empty();
    if (is_supported && (TakeBranch(node, tidy) || Bypass(node, tidy) || Fold(node, tidy))) return;
    if (is_supported && node.domain.empty()) {
      TrackOffsets(node);
      if (node.op_type == "Range") FixRangeLength(node, tidy);
    }
    ChangeSubgraphs(node, [&](const Graph& subgraph) { return Visit(subgraph); });
    tidy.nodes.push_back(std::move(node));
  }

  bool TakeBranch(const Node& node, Graph& tidy) {
    if (node.QualifiedType() != "If" || !constants_.contains(node.inputs.at(0))) return false;
    const Tensor& condition = constants_.at(node.inputs[0]);
    // Running the node reports any other condition, unless it lies in a branch that never runs.
    if (condition.size() != 1 || condition.type() != DataType::kBool) return false;
    const bool holds = condition.values<bool>()[0];
    const Graph& branch = *std::get<std::shared_ptr<const Graph>>(
        node.attributes.at(holds ? "then_branch" : "else_branch"));
    Inline(branch, tidy);
    for (size_t i = 0; i < node.outputs.size(); ++i)
      Alias(node, node.outputs[i], Source(branch.outputs.at(i).name), tidy);
    has_changed_ = true;
    return true;
  }

  // Says that a tensor of one integer equals the tensor `base` plus a constant.
  struct Offset {
    std::string base;
    int64_t amount = 0;
  };

  Offset OffsetOf(const std::string& name) const {
    return offsets_.contains(name) ? offsets_.at(name) : Offset{name};
  }

  std::optional<int64_t> SmallInteger(const std::string& name) const {
    const Tensor* value = In(constants_)(name);
    if (value == nullptr || value->size() != 1 || IsFloat(value->type())) return std::nullopt;
    const double number = kernels::ReadDouble(*value, 0);
    return std::abs(number) <= kLargestGrowth ? std::optional(static_cast<int64_t>(number))
                                              : std::nullopt;
  }

  // Follows the addition of constants through the graph, for FixRangeLength.
  void TrackOffsets(const Node& node) {
    if (Is(node, kReshapes)) offsets_[node.outputs[0]] = OffsetOf(node.inputs.at(0));
    for (size_t i = node.op_type == "Add" ? 0 : 1; IsAmong(node.op_type, "Add Sub") && i < 2; ++i) {
      const std::optional<int64_t> amount = SmallInteger(node.inputs.at(i));
      if (!amount) continue;
      const Offset other = OffsetOf(node.inputs[1 - i]);
      offsets_[node.outputs[0]] = {other.base,
                                   other.amount + (node.op_type == "Add" ? *amount : -*amount)};
    }
    // Exporters cast each operand of a Range to int64, which keeps the value of a wide integer.
    if (node.op_type == "Cast" && IntOf(node, "to") == static_cast<int64_t>(DataType::kInt64)) {
      const Tensor* input = In(model_.values)(node.inputs.at(0));
      if (input != nullptr && !IsFloat(input->type()) && SizeOf(input->type()) >= 4)
        offsets_[node.outputs[0]] = OffsetOf(node.inputs[0]);
    }
  }

  // Range(step, step + 5, 1) has five elements whatever the step is, so it becomes the sum
  // step + [0, ..., 4], whose shape is fixed.
  void FixRangeLength(Node& node, Graph& tidy) {
    const Offset start = OffsetOf(node.inputs.at(0));
    const Offset limit = OffsetOf(node.inputs.at(1));
    const int64_t step = SmallInteger(node.inputs.at(2)).value_or(0);
    if (start.base != limit.base || step == 0) return;
    const DataType type = constants_.at(node.inputs[2]).type();
    const Tensor steps =
        RunNode(node, {kernels::ScalarOf(type, 0),
                       kernels::ScalarOf(type, static_cast<double>(limit.amount - start.amount)),
                       constants_.at(node.inputs[2])})[0];
    node.op_type = "Add";
    node.attributes.clear();
    node.inputs = {node.inputs[0], AddConstant(node.outputs[0] + "_steps", steps, tidy)};
    has_changed_ = true;
  }

  // Whether the node gives its first input's elements unchanged, in a shape that is known.
  bool OnlyReshapes(const Node& node) const {
    if (!node.domain.empty() || node.inputs.empty()) return false;
    const Tensor* input = In(model_.values)(node.inputs[0]);
    const Tensor* result = In(model_.values)(node.outputs[0]);
    if (input == nullptr || result == nullptr || result->size() == 0) return false;
    return Is(node, kReshapes) ||
           (IsAmong(node.op_type, "Cast Expand") && TypeOf(*input) == TypeOf(*result));
  }

  // Returns true if the node does nothing, and has been left out. The last of a chain of Reshapes
  // stays, but is changed to read the start of the chain, so that the others become unused.
  bool Bypass(Node& node, Graph& tidy) {
    if (node.QualifiedType() == "Identity") {
      Alias(node, node.outputs[0], node.inputs[0], tidy);
      return true;
    }
    if (!OnlyReshapes(node) || constants_.contains(node.inputs[0])) return false;
    const std::string output = node.outputs[0];
    const Shape& shape = model_.values.at(output).shape();
    const std::string source = Renamed(node.inputs[0], chain_starts_);
    chain_starts_[output] = source;
    if (model_.values.contains(source) && model_.values.at(source).shape() == shape) {
      Alias(node, output, source, tidy);
      has_changed_ = true;
      return true;
    }
    // Before opset 5, Reshape took its shape as an attribute.
    if (source == node.inputs[0] || node.opset < 5) return false;
    node = {.name = node.name,
            .op_type = "Reshape",
            .opset = node.opset,
            .inputs = {source, AddConstant(output + "_shape", ListTensor(shape), tidy)},
            .outputs = {output}};
    has_changed_ = true;
    return false;
  }

  bool Fold(const Node& node, Graph& tidy) {
    std::optional<Tensors> results = Folded(node, In(constants_), In(model_.values));
    if (Is(node, kReadsShapeOnly) && !IsRandom(node) && model_.values.contains(node.inputs.at(0)))
      results = RunNode(node, {model_.values.at(node.inputs[0])});
    if (!results) return false;
    for (size_t i = 0; i < results->size(); ++i) {
      const std::string& name = node.outputs[i];
      if (tidy.HasOutput(name)) {
        Alias(node, name, AddConstant(name + "_value", (*results)[i], tidy), tidy);
      } else if (!name.empty()) {
        tidy.initializers[name] = constants_[name] = (*results)[i];
      }
    }
    has_changed_ = true;
    return true;
  }

  // Returns the constant's name, which is `name` unless that is taken.
  std::string AddConstant(std::string name, const Tensor& value, Graph& tidy) {
    if (names_.empty()) {
      ForEachNode(model_.graph, [&](const Node& node) {
        names_.insert(node.inputs.begin(), node.inputs.end());
        names_.insert(node.outputs.begin(), node.outputs.end());
      });
    }
    while (!names_.insert(name).second || model_.values.contains(name)) name += '_';
    tidy.initializers[name] = constants_[name] = value;
    return name;
  }

  const Model& model_;
  TensorMap constants_;
  Renaming aliases_;
  Renaming chain_starts_;  // For the result of a Reshape, the first tensor with the same elements.
  std::map<std::string, Offset> offsets_;
  std::set<std::string> names_;
  bool has_changed_ = false;
};

}  // namespace

std::optional<Tensors> Folded(const Node& node, const Lookup& constants, const Lookup& values) {
  // A DequantizeLinear of weights stays, since it tells an SDK how they are quantized.
  if (!node.Subgraphs().empty() || IsRandom(node) || node.op_type == "DequantizeLinear" ||
      Is(node, kUsersOwn) || Is(node, kBundles))
    return std::nullopt;
  Tensors inputs;
  int64_t max_size = node.inputs.empty() ? INT64_MAX : kLargestGrowth;
  for (const std::string& name : node.inputs) {
    if (!name.empty() && constants(name) == nullptr) return std::nullopt;
    max_size += inputs.emplace_back(name.empty() ? Tensor() : *constants(name)).size();
  }
  for (const std::string& name : node.outputs) {
    if (values(name) != nullptr && values(name)->size() > max_size) return std::nullopt;
  }
  std::optional<Tensors> outputs;
  // A failure is no error here, since the node may lie in a branch that never runs.
  SucceedsIfAffordable([&] { outputs = RunNode(node, std::move(inputs)); });
  return outputs;
}

void DropUnused(Graph& graph) {
  std::set<std::string> needed;
  for (const ValueInfo& output : graph.outputs) needed.insert(output.name);
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_needed = [&](const std::string& name) {
      return !name.empty() && needed.contains(name);
    };
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    // Converters refuse some optional outputs, such as MaxPool's indices, even if nothing reads
    // them.
    while (Is(*node, kOptionalOutputs) && !is_needed(node->outputs.back()))
      node->outputs.pop_back();
    for (const std::string& name : node->Reads()) needed.insert(name);
    kept.push_back(std::move(*node));
  }
  graph.nodes.assign(kept.rbegin(), kept.rend());
  std::erase_if(graph.initializers,
                [&](const auto& entry) { return !needed.contains(entry.first); });
}

Model Tidied(Model model) {
  std::erase_if(model.graph.inputs, [&](const ValueInfo& input) {
    return model.graph.initializers.contains(input.name);
  });
  Verify(model);
  // A folded constant can reveal further shapes.
  for (bool has_changed = true; has_changed;) {
    Tidier tidier(model);
    model.graph = tidier.Visit(model.graph);
    has_changed = tidier.has_changed();
    Verify(model);
  }
  return model;
}

}  // namespace assay::runtime
