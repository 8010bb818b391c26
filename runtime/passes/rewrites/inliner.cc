#include "runtime/passes/rewrites/inliner.h"

#include <utility>

#include "base/text.h"
#include "runtime/ir/index.h"
#include "runtime/ops/family.h"
#include "runtime/passes/tidy.h"

namespace assay::runtime::rewrites {

Inliner::Inliner(const Graph& whole) { CollectNames(whole, taken_); }

Graph Inliner::Take() { return std::exchange(written_, {}); }

void Inliner::Remember(const TensorMap& constants) {
  constants_.insert(constants.begin(), constants.end());
}

const Tensor* Inliner::ValueOf(const std::string& tensor) const {
  const auto found = constants_.find(tensor);
  return found != constants_.end() ? &found->second : nullptr;
}

std::string Inliner::Fresh(const std::string& name) {
  for (int& count = counts_[name]; !name.empty();) {
    std::string fresh = fmt::format("{}_{}", name, count++);
    if (taken_.insert(fresh).second) return fresh;
  }
  return name;
}

std::string Inliner::Constant(const std::string& label, const Tensor& value) {
  std::string name = Fresh(label + "_constant");
  constants_[name] = written_.initializers[name] = value;
  return name;
}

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
  std::string name = Fresh(fmt::format("{}_{}", label, op_type));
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

Node Inliner::Copy(Node node, Renaming& names) {
  node.name = Fresh(node.name);
  for (std::string& name : node.inputs) name = Renamed(name, names);
  for (auto& [key, value] : node.attributes) {
    auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&value);
    if (subgraph == nullptr) continue;
    Graph inner{.inputs = (*subgraph)->inputs, .outputs = (*subgraph)->outputs};
    for (ValueInfo& input : inner.inputs) input.name = names[input.name] = Fresh(input.name);
    for (const auto& [name, tensor] : (*subgraph)->initializers)
      inner.initializers[names[name] = Fresh(name)] = tensor;
    for (const Node& own : (*subgraph)->nodes) inner.nodes.push_back(Copy(own, names));
    for (ValueInfo& output : inner.outputs) output.name = Renamed(output.name, names);
    SortNodes(inner);
    *subgraph = std::make_shared<const Graph>(std::move(inner));
  }
  for (std::string& name : node.outputs) {
    const std::string old = name;
    name = names[old] = Fresh(old);
  }
  return node;
}

Names Inliner::Inline(const Graph& body, const Names& inputs, const std::string& guard,
                      const Knowledge& known) {
  Renaming names;
  for (size_t i = 0; i < inputs.size(); ++i) names[body.inputs.at(i).name] = inputs[i];
  // The copies share the weights.
  written_.initializers.insert(body.initializers.begin(), body.initializers.end());
  Remember(body.initializers);
  for (const Node& old : body.nodes) {
    Node node = Copy(old, names);
    const bool divides = IsAmong(node.op_type, "Div Mod");
    Need(guard.empty() || node.op_type != "Loop", "a Loop in it might then never end");
    if (!guard.empty() &&
        (divides || node.op_type.starts_with("Gather") || node.op_type.starts_with("Scatter")) &&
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
