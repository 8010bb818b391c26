#include "runtime/passes/rewrites/inliner.h"

#include <utility>

#include "base/text.h"
#include "runtime/ir/index.h"
#include "runtime/ops/family.h"
#include "runtime/passes/tidy.h"

namespace assay::runtime::rewrites {

Inliner::Inliner(const Graph& whole) { CollectNames(whole, taken_); }

Graph Inliner::Take() { return std::exchange(written_, {}); }

void Inliner::AddKnownConstants(const TensorMap& constants) {
  constants_.insert(constants.begin(), constants.end());
}

const Tensor* Inliner::ValueOf(const std::string& tensor) const {
  const auto found = constants_.find(tensor);
  return found != constants_.end() ? &found->second : nullptr;
}

std::string Inliner::UniqueName(const std::string& name) {
  for (int& count = counts_[name]; !name.empty();) {
    std::string fresh = fmt::format("{}_{}", name, count++);
    if (taken_.insert(fresh).second) return fresh;
  }
  return name;
}

std::string Inliner::Constant(const std::string& label, const Tensor& value) {
  std::string name = UniqueName(label + "_constant");
  constants_[name] = written_.initializers[name] = value;
  return name;
}

// Only short results are folded. Weights would otherwise be copied once for each iteration.
void Inliner::Append(Node node) {
  const std::optional<Tensors> results = Folded(
      node, [&](const std::string& name) { return ValueOf(name); },
      [](const std::string&) { return nullptr; });
  const auto is_short = [](const Tensor& x) { return x.is_array() && x.size() <= kLongestList; };
  if (!results || !std::ranges::all_of(*results, is_short)) {
    written_.nodes.push_back(std::move(node));
    return;
  }
  for (size_t i = 0; i < results->size(); ++i)
    constants_[node.outputs[i]] = written_.initializers[node.outputs[i]] = (*results)[i];
}

std::string Inliner::Add(const std::string& label, std::string_view op_type, Names inputs,
                         Attributes attributes) {
  std::string name = UniqueName(fmt::format("{}_{}", label, op_type));
  Append({.name = name,
          .op_type = std::string(op_type),
          .inputs = std::move(inputs),
          .outputs = {name},
          .attributes = std::move(attributes)});
  return name;
}

std::string Inliner::Stack(const std::string& label, Names items, int64_t axis) {
  const std::string axes = Constant(label, ListTensor({axis}));
  for (std::string& item : items) item = Add(label, "Unsqueeze", {item, axes});
  return items.size() == 1 ? items[0] : Add(label, "Concat", items, {{"axis", axis}});
}

// Gives new names to the node, its outputs and all that its subgraphs define, and adds them to
// `names`.
Node Inliner::Copy(Node node, Renaming& names) {
  node.name = UniqueName(node.name);
  for (std::string& name : node.inputs) name = Renamed(name, names);
  ChangeSubgraphs(node, [&](const Graph& subgraph) {
    Graph copy{.inputs = subgraph.inputs, .outputs = subgraph.outputs};
    for (ValueInfo& input : copy.inputs) input.name = names[input.name] = UniqueName(input.name);
    for (const auto& [name, tensor] : subgraph.initializers)
      copy.initializers[names[name] = UniqueName(name)] = tensor;
    for (const Node& inner : subgraph.nodes) copy.nodes.push_back(Copy(inner, names));
    for (ValueInfo& output : copy.outputs) output.name = Renamed(output.name, names);
    return copy;
  });
  for (std::string& name : node.outputs) {
    const std::string old = name;
    name = names[old] = UniqueName(old);
  }
  return node;
}

Names Inliner::Inline(const Graph& body, const Names& inputs, const std::string& guard,
                      const Knowledge& known) {
  Renaming names;
  for (size_t i = 0; i < inputs.size(); ++i) names[body.inputs.at(i).name] = inputs[i];
  // The copies share the weights.
  written_.initializers.insert(body.initializers.begin(), body.initializers.end());
  AddKnownConstants(body.initializers);
  for (const Node& old : body.nodes) {
    Node node = Copy(old, names);
    const bool divides = IsAmong(node.op_type, "Div Mod");
    Need(guard.empty() || node.op_type != "Loop", "a Loop in it might then never end");
    if (!guard.empty() && (divides || Is(node, kIndexes)) &&
        ValueOf(node.inputs.at(1)) == nullptr) {
      Need(known.contains(old.inputs[1]), "the type of a tensor is not known");
      const DataType type = known.at(old.inputs[1]).example.type();
      const std::string harmless = Constant(old.Label(), ScalarOf(type, divides ? 1 : 0));
      if (!IsFloat(type))
        node.inputs[1] = Add(old.Label(), "Where", {guard, node.inputs[1], harmless});
    }
    Append(std::move(node));
  }
  Names outputs;
  for (const ValueInfo& output : body.outputs) outputs.push_back(Renamed(output.name, names));
  return outputs;
}

void Inliner::Finish(const Node& node, const Names& values) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    written_.nodes.push_back(
        {.op_type = "Identity", .inputs = {values.at(i)}, .outputs = {node.outputs[i]}});
  }
}

}  // namespace assay::runtime::rewrites
