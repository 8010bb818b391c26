#include "runtime/ir/patch.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "runtime/ir/verify.h"

namespace assay::runtime {

Node& Patch::Edit(const Node& node) { return edits_.try_emplace(&node, node).first->second; }

void Patch::Replace(const std::string& tensor, const std::string& replacement) {
  for (const Node& node : model().graph.nodes) {
    const auto output = std::ranges::find(node.outputs, tensor);
    if (output == node.outputs.end()) continue;
    Node& producer = Edit(node);
    producer.name = node.Label();
    renamed_[tensor] = producer.outputs[output - node.outputs.begin()] = NewName();
    renamed_[replacement] = tensor;
    return;
  }
  ASSAY_REQUIRE(std::ranges::count(model().graph.outputs, tensor, &ValueInfo::name) == 0,
                "{} is an output that no node computes, so it cannot be replaced", Quoted(tensor));
  redirected_[tensor] = replacement;
}

void Patch::Splice(const Node& node, Graph part) {
  Renaming names;
  Graph& spliced = splices_[&node] = {.nodes = std::move(part.nodes)};
  for (const auto& [name, tensor] : part.initializers)
    spliced.initializers[names[name] = NewName(node.Label() + "_constant")] = tensor;
  for (Node& inner : spliced.nodes) {
    const bool is_last = &inner == &spliced.nodes.back();
    inner.name = is_last ? node.name : NewName(node.Label() + '_' + inner.op_type);
    for (std::string& name : inner.inputs) name = Renamed(name, names);
    for (std::string& name : inner.outputs) {
      if (name.empty() || std::ranges::count(node.outputs, name) > 0) continue;
      const bool is_namesake = !is_last && inner.outputs.size() == 1;
      names[name] = is_namesake ? inner.name : NewName(node.Label() + "_part");
      name = Renamed(name, names);
    }
  }
}

Graph Patch::Edited(const Graph& graph) const {
  Graph copy = graph;
  for (ValueInfo& output : copy.outputs) output.name = Renamed(output.name, redirected_);
  copy.nodes.clear();
  for (const Node& node : graph.nodes) {
    if (const auto splice = splices_.find(&node); splice != splices_.end()) {
      std::ranges::copy(splice->second.nodes, std::back_inserter(copy.nodes));
      copy.initializers.merge(TensorMap(splice->second.initializers));
    } else {
      copy.nodes.push_back(edits_.contains(&node) ? edits_.at(&node) : node);
    }
  }
  for (Node& node : copy.nodes) {
    for (std::string& name : node.inputs) name = Renamed(name, redirected_);
    ChangeSubgraphs(node, [&](const Graph& subgraph) { return Edited(subgraph); });
  }
  return copy;
}

Model Patch::Apply() const {
  Model result{Edited(model().graph), model().opsets, model().files, {}, model().description};
  Graph& graph = result.graph;
  graph.initializers.insert(added().initializers.begin(), added().initializers.end());
  for (const auto& [name, value] : frozen_) graph.initializers[name] = value;
  std::erase_if(graph.inputs, [&](const ValueInfo& input) { return frozen_.contains(input.name); });
  for (std::vector<ValueInfo>* values : {&graph.inputs, &graph.outputs}) {
    for (ValueInfo& value : *values) {
      if (declarations_.contains(value.name)) value = declarations_.at(value.name);
    }
  }

  // The producer of a replaced tensor goes, unless a new node reads its result.
  std::vector<Node> nodes = added().nodes;
  std::set<std::string> unread;
  for (const auto& [name, new_name] : renamed_) unread.insert(new_name);
  for (const auto& [name, new_name] : renamed_) unread.erase(name);
  for (Node& node : nodes) {
    RenameTensors(node, renamed_);
    for (const std::string& name : node.inputs) unread.erase(name);
  }
  std::erase_if(graph.nodes, [&](const Node& node) {
    const auto is_unread = [&](const std::string& name) { return unread.contains(name); };
    return !node.outputs.empty() && std::ranges::all_of(node.outputs, is_unread);
  });
  // Sorting moves each of them behind what it reads, and no further.
  graph.nodes.insert(graph.nodes.begin(), nodes.begin(), nodes.end());
  Verify(result);
  return result;
}

}  // namespace assay::runtime
