// Walks a model, and replaces the control flow and the sequences that the limits rule out.

#include <utility>

#include "base/text.h"
#include "runtime/ir/support.h"
#include "runtime/ops/family.h"
#include "runtime/passes/rewrites/control.h"
#include "runtime/passes/rewrites/restructure.h"
#include "runtime/passes/tidy.h"

namespace assay::runtime::rewrites {
namespace {

struct ControlRule {
  std::string_view name;
  std::string_view op_type;
  Names (*body)(const Node&, const Knowledge&, Inliner&);
};

constexpr ControlRule kControlRules[] = {{"if_as_where", "If", BothBranches},
                                         {"loop_unrolled", "Loop", UnrolledLoop},
                                         {"scan_unrolled", "Scan", UnrolledScan}};

class Flattener {
 public:
  Flattener(const Model& model, const Knowledge& known, const Limits& limits)
      : known_(known), limits_(limits), out_(model.graph) {
    ForEachNode(model.graph, [&](const Node& node) {
      sequences_must_go_ |= Is(node, kOnSequences) && IsForbidden(node);
    });
  }

  // The inner nodes go first, so that each is flattened once and not once for each iteration.
  Graph Visit(Graph graph, Restructured& result) {
    out_.AddKnownConstants(graph.initializers);
    for (Node& node : std::exchange(graph.nodes, {})) {
      ChangeSubgraphs(node, [&](const Graph& subgraph) { return Visit(subgraph, result); });
      const bool stays = !WhyUnsupported(node).empty() || !Replace(node, graph, result);
      if (stays) graph.nodes.push_back(std::move(node));
    }
    SortNodes(graph);
    return graph;
  }

 private:
  bool IsForbidden(const Node& node) const {
    const bool is_too_new = node.domain.empty() && SchemaOf(node)->first_opset > limits_.max_opset;
    return is_too_new ||
           !WhyForbidden(Site(node, known_), limits_, /*heeds_soft_bans=*/true).reason.empty();
  }

  // Sequences cannot be followed through a subgraph, so control flow that uses them goes with them.
  bool MustGo(const Node& node) const {
    bool hides_sequence = false;
    for (const Graph* subgraph : node.Subgraphs())
      ForEachNode(*subgraph, [&](const Node& own) { hides_sequence |= Is(own, kOnSequences); });
    return IsForbidden(node) || (sequences_must_go_ && hides_sequence);
  }

  // Appends the node's replacement to `graph`. Returns false if the node has to stay.
  bool Replace(const Node& node, Graph& graph, Restructured& result) {
    const auto* control =
        std::ranges::find(kControlRules, node.QualifiedType(), &ControlRule::op_type);
    const bool is_control = control != std::end(kControlRules);
    const bool must_go = is_control ? MustGo(node) : sequences_must_go_ && Is(node, kOnSequences);
    if (!must_go) return false;
    const std::string rule(is_control ? control->name : "sequence_as_tensors");
    std::optional<Names> values;
    try {
      values =
          is_control ? control->body(node, known_, out_) : sequences_.Replace(node, known_, out_);
    } catch (const Declined& declined) {
      result.declined[node.Label()] = {rule + ": " + declined.reason, declined.lacks};
      out_.Take();
      return false;
    }
    if (values) {
      out_.Finish(node, *values);
      result.steps.push_back({node.Label(), node.op_type, rule});
    }
    Graph written = out_.Take();
    std::ranges::move(written.nodes, std::back_inserter(graph.nodes));
    graph.initializers.merge(written.initializers);
    return values.has_value();
  }

  const Knowledge& known_;
  const Limits& limits_;
  Inliner out_;
  Sequences sequences_;
  bool sequences_must_go_ = false;
};

}  // namespace

Restructured WithoutControlFlow(const Model& model, const Knowledge& known, const Limits& limits) {
  Restructured result;
  Graph graph = Flattener(model, known, limits).Visit(model.graph, result);
  if (result.steps.empty()) return result;
  result.model = Tidied({std::move(graph), model.opsets, model.files, {}, model.description});
  return result;
}

}  // namespace assay::runtime::rewrites
