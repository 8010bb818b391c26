// The hazards that follow from targets, which hold what each SDK was measured or documented to
// take. Nodes are tested as `assay rewrite` tests them.

#include <algorithm>

#include "analysis/inspect/example_shapes.h"
#include "analysis/inspect/hazards.h"
#include "base/text.h"
#include "runtime/ir/patch.h"
#include "runtime/ir/support.h"
#include "runtime/passes/tidy.h"

namespace assay::analysis {
namespace {

using runtime::Node;
using runtime::rewrites::Declined;
using runtime::rewrites::Knowledge;
using runtime::rewrites::Limits;
using runtime::rewrites::Site;

// The model as a converter sees it: with the lengths that the user gave, and its constants folded.
// Otherwise a Constant node, as PyTorch exports them, would count as a computed operand.
runtime::Model AsConverted(const runtime::Model& model, const DeclaredInputs& inputs) {
  runtime::Patch patch(model);
  for (const std::string& name : inputs.names()) patch.Redeclare(inputs[name]);
  return runtime::Tidied(patch.Apply());
}

// Lengths that are still dynamic are made up, which does no harm, since ranks and types do not
// depend on them.
Knowledge KnowledgeFor(const runtime::Model& model, const DeclaredInputs& inputs) {
  return runtime::rewrites::KnowledgeOf(model,
                                        WithExampleShapes(model.graph, inputs, model.values));
}

// Every converter folds a node whose results no input can change.
bool IsFolded(const Site& site) {
  return site.node.Subgraphs().empty() &&
         std::ranges::all_of(site.node.outputs, [&](const std::string& name) {
           return name.empty() || (site.Find(name) != nullptr && site.Find(name)->HasFixedValue());
         });
}

}  // namespace

void AddTargetHazards(const runtime::Model& original, const DeclaredInputs& inputs,
                      const vendors::Target& target, std::vector<Hazard>& hazards) {
  const runtime::Model model = AsConverted(original, inputs);
  const std::string advice =
      "`assay rewrite --target` replaces it, or with --split leaves it to the host.";
  Limits limits = target.limits;
  limits.static_shapes = false;  // Other hazards name the nodes and inputs from which they come.
  const int opset = model.opsets.contains("") ? model.opsets.at("") : limits.min_opset;
  if (opset < limits.min_opset || opset > limits.max_opset) {
    hazards.push_back({"target_limit",
                       "opset",
                       {},
                       fmt::format("The model has opset {}, and the target takes {} to {}.", opset,
                                   limits.min_opset, limits.max_opset),
                       "`assay rewrite --target` converts it."});
  }
  const Knowledge known = KnowledgeFor(model, inputs);
  ForEachNode(model.graph, [&](const Node& node) {
    if (!WhyUnsupported(node).empty()) return;
    const Site site(node, known);
    const auto is_spared = [&](const std::vector<runtime::ValueInfo>& ends,
                               const std::string& name) {
      return std::ranges::count(ends, name, &runtime::ValueInfo::name) > 0 &&
             known.contains(name) && limits.only_at_ends.contains(known.at(name).example.type());
    };
    const bool casts_end =
        node.op_type == "Cast" && (is_spared(model.graph.inputs, node.inputs[0]) ||
                                   is_spared(model.graph.outputs, node.outputs[0]));
    if (IsFolded(site) || casts_end) return;
    const Declined hard = WhyForbidden(site, limits, /*heeds_soft_bans=*/false);
    const Declined soft = WhyForbidden(site, limits, /*heeds_soft_bans=*/true);
    if (!hard.reason.empty()) {
      AddHazard({"target_limit",
                 node.op_type + hard.reason,
                 {node.Label()},
                 hard.reason.starts_with(node.op_type + ' ')
                     ? hard.reason + '.'
                     : fmt::format("{}: {}.", node.op_type, hard.reason),
                 advice},
                hazards);
    } else if (!soft.reason.empty()) {
      AddHazard({"target_avoids",
                 node.op_type + soft.reason,
                 {node.Label()},
                 fmt::format("{} converts, but runs on a CPU or loses precision: {}.", node.op_type,
                             soft.reason),
                 "`assay rewrite --target` replaces it where a rule can."},
                hazards);
    }
  });
}

std::map<std::string, std::set<std::string>> AddOperatorHazards(const runtime::Model& original,
                                                                const DeclaredInputs& inputs,
                                                                std::vector<Hazard>& hazards) {
  const runtime::Model model = AsConverted(original, inputs);
  std::map<std::string, std::set<std::string>> quirks;
  std::vector<vendors::Target> targets = vendors::BuiltInTargets();
  std::erase_if(targets, [](const vendors::Target& target) {
    return target.measured_on.empty() || target.is_only_by_name;
  });
  const Knowledge known = KnowledgeFor(model, inputs);
  ForEachNode(model.graph, [&](const Node& node) {
    // The other hazards cover these.
    if (!WhyUnsupported(node).empty() || !node.domain.empty()) return;
    const Site site(node, known);
    if (IsFolded(site)) return;
    std::map<std::string, std::vector<std::string>> refusers;  // By the form that they refuse.
    bool is_too_large = false;
    for (const auto& [name, limits, measured_on, is_only_by_name] : targets) {
      const auto ban = std::ranges::find_if(limits.bans, [&](const auto& one) {
        return !one.is_soft && one.Matches(site) == runtime::rewrites::Match::kYes;
      });
      if (!limits.only.contains(node.op_type)) {
        refusers[node.op_type].push_back(name);
      } else if (ban != limits.bans.end()) {
        refusers[ban->Text()].push_back(name);
        is_too_large |= std::ranges::any_of(
            ban->when, [](const auto& condition) { return condition.relation.starts_with('>'); });
      }
    }
    for (const auto& [what, names] : refusers) {
      // What only one SDK refuses is its quirk, and no general hazard. A limit of size is the
      // exception: other SDKs have one too, though at another size.
      if (refusers.size() == 1 && names.size() == 1 && !is_too_large) {
        quirks[names[0]].insert(what);
        continue;
      }
      AddHazard({"operator_limit",
                 what + Join(names, ","),
                 {node.Label()},
                 fmt::format("{} was refused, left to a CPU or computed wrongly by: {}.", what,
                             Join(names, ", ")),
                 "--target NAME shows all the limits of one SDK, and the command that meets them."},
                hazards);
    }
  });
  return quirks;
}

}  // namespace assay::analysis
