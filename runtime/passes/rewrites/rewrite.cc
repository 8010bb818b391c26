#include "runtime/passes/rewrites/rewrite.h"

#include <algorithm>
#include <utility>

#include "base/types.h"
#include "runtime/ir/index.h"
#include "runtime/ir/patch.h"
#include "runtime/ir/verify.h"
#include "runtime/passes/rewrites/cost.h"
#include "runtime/passes/rewrites/lowering.h"
#include "runtime/passes/tidy.h"

namespace assay::runtime::rewrites {
namespace {

// `graph` as a model of its own, which has the outputs of the site's node.
Model AsModel(Graph graph, const Site& site) {
  for (const auto& [name, tensor] : site.known) {
    if (tensor.is_constant) graph.initializers[name] = tensor.example;
  }
  graph.outputs.clear();
  for (const std::string& name : site.node.outputs) {
    if (!name.empty()) graph.outputs.push_back({name});
  }
  DropUnused(graph);
  SortNodes(graph);
  for (const std::string& name : std::exchange(graph.captures, {})) graph.inputs.push_back({name});
  return {std::move(graph)};
}

// A tensor of a type that is ruled out is held in the substitute type throughout the new model, so
// the Casts at the edges of each replacement become Identities. See Formula::BoundaryCast.
Graph WithoutBoundaryCasts(const Lowered& lowered) {
  Graph graph = lowered.graph;
  for (Node& node : graph.nodes) {
    if (!lowered.boundary_casts.contains(node.outputs[0])) continue;
    node.op_type = "Identity";
    node.attributes.clear();
  }
  return graph;
}

class Rewriter {
 public:
  Rewriter(const Model& model, const Knowledge& known, const Limits& limits, int opset,
           const ExcludedRules& excluded, const std::function<bool()>& cancelled)
      : model_(model),
        index_(model.graph),
        known_(known),
        limits_(limits),
        opset_(opset),
        excluded_(excluded),
        cancelled_(cancelled),
        lowering_(limits, opset),
        patch_(model) {}

  Rewritten Run() {
    Visit(model_.graph, "");
    std::ranges::reverse(result_.changes);
    std::ranges::reverse(result_.obstacles);
    if (!result_.obstacles.empty()) return std::move(result_);
    Model model = patch_.Apply();
    model.opsets[""] = opset_;
    result_.ends = EndChanges(model_.graph, known_, limits_);
    model = WithEnds(model, result_.ends);
    result_.model = Tidied(WithEndsCastBack(model, limits_.only_at_ends, result_.ends));
    std::set<std::string> domains = {""};
    ForEachNode(result_.model.graph, [&](const Node& node) {
      domains.insert(node.domain);
      CheckRemainingReshape(node);
    });
    std::erase_if(result_.model.opsets,
                  [&](const auto& entry) { return !domains.contains(entry.first); });
    return std::move(result_);
  }

 private:
  // Goes from the last node to the first, so that a node is skipped once its reader's replacement
  // has absorbed it. `outermost` is the key of the main graph's node that holds this subgraph, if
  // any.
  void Visit(const Graph& graph, const std::string& outermost) {
    std::set<const Node*> absorbed;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      if (cancelled_ && cancelled_()) throw Cancelled();
      if (absorbed.contains(&*node)) continue;
      const std::string& tensor = outermost.empty() ? KeyOf(*node) : outermost;
      for (const Graph* subgraph : node->Subgraphs()) Visit(*subgraph, tensor);
      const Node* producer = SoleProducer(*node, graph);
      try {
        if (Replace(*node, producer)) absorbed.insert(producer);
      } catch (Declined& declined) {
        // With fixed shapes the node may even be a constant.
        if ((declined.lacks & Declined::kOpset) == 0 && !Site(*node, known_).HasFixedShapes())
          declined.lacks |= Declined::kShapes;
        result_.obstacles.push_back({node->Label(), node->QualifiedType(), declined, tensor});
      }
    }
  }

  // The node that makes this one's first input, if it is in the same graph and has no other reader.
  const Node* SoleProducer(const Node& node, const Graph& graph) const {
    if (node.inputs.empty() || index_.OnlyReaderOf(node.inputs[0]) != &node ||
        std::ranges::count(graph.captures, node.inputs[0]) > 0)
      return nullptr;
    const Node* producer = index_.ProducerOf(node.inputs[0]);
    return producer != nullptr && producer->outputs.size() == 1 ? producer : nullptr;
  }

  // Replaces the node if it breaks a limit. Returns whether the replacement has absorbed the
  // producer, as when a BatchNormalization is folded into the Conv before it.
  bool Replace(const Node& node, const Node* producer) {
    const Site site(node, known_, producer);
    const auto excluded = excluded_.find(KeyOf(node));
    std::optional<Lowered> lowered = lowering_.Lower(
        site, excluded != excluded_.end() ? excluded->second : std::set<std::string>());
    if (!lowered) return false;
    result_.has_workarounds |= lowered->is_workaround;
    patch_.Splice(node, WithoutBoundaryCasts(*lowered));
    if (!node.Subgraphs().empty()) return false;
    const auto reads_first = [&](const Node& inner) {
      return std::ranges::count(inner.inputs, node.inputs[0]) > 0;
    };
    const bool absorbs = producer != nullptr && !Is(node, kReadsShapeOnly) &&
                         std::ranges::none_of(lowered->graph.nodes, reads_first) &&
                         std::ranges::any_of(lowered->graph.nodes, [&](const Node& inner) {
                           return !inner.inputs.empty() && !producer->inputs.empty() &&
                                  inner.inputs[0] == producer->inputs[0];
                         });
    Graph before{.nodes = {node}};
    if (absorbs) before.nodes.insert(before.nodes.begin(), *producer);
    const TensorMap examples = ExamplesOf(site.known);
    const int64_t operations =
        OperationsOf(node, examples) + (absorbs ? OperationsOf(*producer, examples) : 0);
    result_.changes.push_back({node, lowered->rules, lowered->fidelity, lowered->assumes_finite,
                               AsModel(before, site), AsModel(lowered->graph, site), operations,
                               lowered->operations});
    if (absorbs) patch_.Splice(*producer, {});
    return absorbs;
  }

  // Rules may use Reshapes of any rank, because most cancel against those of the next node, and
  // tidying makes new ones. Those that remain must keep the limits after all.
  void CheckRemainingReshape(const Node& node) {
    if (node.op_type != "Reshape" && node.op_type != "Identity") return;
    const Model& model = result_.model;
    Knowledge known;
    int rank = 0;
    for (const std::string& name : {node.inputs[0], node.inputs.back(), node.outputs[0]}) {
      if (model.values.contains(name)) {
        known[name] = Known::Constant(model.values.at(name));
        known[name].is_constant = model.graph.initializers.contains(name);
      } else if (known_.contains(name)) {
        known[name] = known_.at(name);
      }
      const bool is_end = model.graph.HasInput(name) || model.graph.HasOutput(name);
      if (known.contains(name) && !(limits_.spares_ends && is_end))
        rank = std::max(rank, known[name].example.rank());
    }
    Declined why = WhyForbidden(Site(node, known), {.bans = limits_.bans, .only = limits_.only},
                                /*heeds_soft_bans=*/false);
    if (rank > limits_.max_rank)
      why = {fmt::format("it has rank {}, and the limit is {}\nonly fixed shapes can be merged",
                         rank, limits_.max_rank),
             Declined::kShapes};
    if (!why.reason.empty())
      result_.obstacles.push_back({node.Label(), node.op_type, why, node.outputs[0]});
  }

  const Model& model_;
  GraphIndex index_;
  const Knowledge& known_;
  const Limits& limits_;
  int opset_;
  const ExcludedRules& excluded_;
  const std::function<bool()>& cancelled_;
  Lowering lowering_;
  Patch patch_;
  Rewritten result_;
};

}  // namespace

Rewritten Rewrite(const Model& model, const Knowledge& known, const Limits& limits, int opset,
                  const ExcludedRules& excluded, const std::function<bool()>& cancelled) {
  const kernels::DefaultFloatingPoint modes;
  return Rewriter(model, known, limits, opset, excluded, cancelled).Run();
}

std::optional<Model> WithShapesFolded(const Model& model, const Knowledge& known) {
  Patch patch(model);
  bool has_changed = false;
  ForEachNode(model.graph, [&](const Node& node) {
    const auto found = node.outputs.size() == 1 ? known.find(node.outputs[0]) : known.end();
    if (found == known.end() || !found->second.HasFixedValue() || node.op_type == "Identity" ||
        !node.Subgraphs().empty() || IsFloat(found->second.example.type()) || Is(node, kQuantizes))
      return;
    // Splice gives the constant its real name. The tab keeps this one apart from the model's names.
    patch.Splice(node, {.initializers = {{"\tvalue", found->second.example}},
                        .nodes = {{.op_type = "Identity",
                                   .opset = model.opsets.contains("") ? model.opsets.at("") : 1,
                                   .inputs = {"\tvalue"},
                                   .outputs = node.outputs}}});
    has_changed = true;
  });
  return has_changed ? std::optional(Tidied(patch.Apply())) : std::nullopt;
}

}  // namespace assay::runtime::rewrites
