#include "workflows/sdk/fallbacks.h"

#include <algorithm>
#include <cctype>

#include "base/bisect.h"
#include "runtime/ir/index.h"

namespace assay::workflows {
namespace {

using runtime::Node;

struct Suspects {
  std::vector<const Node*> nodes;  // The likeliest first.
  std::string suffix;              // What the SDK has added to a name of the model's.
};

// SDKs name a layer after a node or a tensor, and add to either. One that they put in front of a
// node, such as a Pad, is often named after that node's input.
Suspects SuspectsOf(const std::string& layer, const runtime::Graph& graph,
                    const runtime::GraphIndex& index) {
  std::string source;
  const Node* named = nullptr;
  const auto consider = [&](const std::string& name, const Node* node) {
    if (name.size() > source.size() && layer.starts_with(name) &&
        (layer == name || std::isalnum(static_cast<unsigned char>(layer[name.size()])) == 0))
      std::tie(source, named) = std::pair{name, node};
  };
  for (const Node& node : graph.nodes) consider(node.Label(), &node);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) consider(name, &node);
    for (const std::string& name : node.inputs) consider(name, index.ProducerOf(name));
  }
  Suspects suspects{.suffix = layer.substr(source.size())};
  if (named != nullptr) suspects.nodes.push_back(named);
  if (!source.empty() && !suspects.suffix.empty())
    std::ranges::copy(index.ReadersOf(source), std::back_inserter(suspects.nodes));
  return suspects;
}

}  // namespace

Fallbacks PlaceFallbacks(const std::vector<std::string>& layers, const runtime::Executor& executor,
                         const TensorMap& inputs, vendors::Backend* backend) {
  const runtime::Graph& graph = executor.model().graph;
  const runtime::GraphIndex index(graph);
  // By operator and suffix, since a model repeats its blocks.
  std::map<std::pair<std::string, std::string>, bool> answers;
  const auto falls_alone = [&](const Node* node, const std::string& suffix) {
    const auto [answer, is_new] = answers.try_emplace({node->op_type, suffix}, false);
    if (!is_new) return answer->second;
    const Trial part = PartOf(executor, inputs, {node});
    if (!part.model.graph.nodes.empty()) answer->second = !RunOn(*backend, part).fallbacks.empty();
    return answer->second;
  };
  Fallbacks fallbacks;
  for (const std::string& layer : std::set(layers.begin(), layers.end())) {
    const Suspects suspects = SuspectsOf(layer, graph, index);
    const Node* node = suspects.nodes.empty() ? nullptr : suspects.nodes[0];
    if (suspects.nodes.size() > 1 && backend != nullptr) {
      const auto proved = std::ranges::find_if(
          suspects.nodes, [&](const Node* own) { return falls_alone(own, suspects.suffix); });
      if (proved != suspects.nodes.end()) node = *proved;
    }
    fallbacks.emplace(node != nullptr ? node->Label() : layer, node);
  }
  const auto is_placed = [](const auto& fallback) { return fallback.second != nullptr; };
  const std::vector<const Node*> nodes = NodesOf(executor, true);
  if (backend == nullptr || fallbacks.empty() || nodes.empty() ||
      std::ranges::any_of(fallbacks, is_placed))
    return fallbacks;
  // No name tells anything, so blame the last of the fewest first nodes that bring such a layer.
  const size_t count = Bisect(nodes.size(), [&](size_t first) {
    const Trial part =
        PartOf(executor, inputs, {nodes.begin(), nodes.begin() + static_cast<int64_t>(first)});
    return !RunOn(*backend, part).fallbacks.empty();
  });
  fallbacks.emplace(nodes[count - 1]->Label(), nodes[count - 1]);
  return fallbacks;
}

}  // namespace assay::workflows
