#include "runtime/passes/cut.h"

#include <algorithm>

#include "runtime/ir/verify.h"

namespace assay::runtime {

Model Cut(const Model& model, const std::set<std::string>& from,
          const std::vector<std::string>& to) {
  return Cut(
      model, GraphIndex(model.graph), [&](const std::string& name) { return from.contains(name); },
      to);
}

Model Cut(const Model& model, const GraphIndex& index,
          const std::function<bool(const std::string&)>& is_from,
          const std::vector<std::string>& to) {
  const Graph& whole = model.graph;
  Model part{.opsets = model.opsets, .files = model.files};
  std::set<std::string> needed(to.begin(), to.end());
  std::set<const Node*> nodes;  // Their addresses are in the graph's order.
  for (std::vector<std::string> pending = to; !pending.empty();) {
    const Node* node = is_from(pending.back()) ? nullptr : index.ProducerOf(pending.back());
    pending.pop_back();
    const bool is_in_main_graph =
        node >= whole.nodes.data() && node < whole.nodes.data() + whole.nodes.size();
    if (!is_in_main_graph || !nodes.insert(node).second) continue;
    for (const std::string& name : node->Reads()) {
      if (needed.insert(name).second) pending.push_back(name);
    }
  }
  for (const Node* node : nodes) {
    Node& kept = part.graph.nodes.emplace_back(*node);
    // A node may also make a tensor at which the part starts. That one is an input now.
    for (std::string& output : kept.outputs) {
      if (!output.empty() && is_from(output)) output += "~unused";
    }
  }

  const auto declared = [](const std::vector<ValueInfo>& values, const std::string& name) {
    const auto found = std::ranges::find(values, name, &ValueInfo::name);
    return found != values.end() ? *found : ValueInfo{name};
  };
  for (const ValueInfo& input : whole.inputs) {
    if (!whole.initializers.contains(input.name) && needed.erase(input.name) > 0)
      part.graph.inputs.push_back(input);
  }
  for (const std::string& name : needed) {
    if (is_from(name)) {
      part.graph.inputs.push_back(declared(whole.inputs, name));
    } else if (const auto found = whole.initializers.find(name);
               found != whole.initializers.end()) {
      part.graph.initializers.insert(*found);
    }
  }
  for (const Node& node : part.graph.nodes) needed.insert(node.outputs.begin(), node.outputs.end());
  for (const std::string& name : needed) {
    if (const auto hint = whole.hints.find(name); hint != whole.hints.end())
      part.graph.hints.insert(*hint);
  }
  for (const std::string& name : to) part.graph.outputs.push_back(declared(whole.outputs, name));
  Verify(part);
  return part;
}

}  // namespace assay::runtime
