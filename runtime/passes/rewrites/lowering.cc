#include "runtime/passes/rewrites/lowering.h"

#include "base/attempt.h"
#include "runtime/passes/rewrites/cost.h"
#include "runtime/passes/rewrites/opsets.h"
#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/settings.h"

namespace assay::runtime::rewrites {
namespace {

// The longest chain that is needed, from a plugin in float16 down to Slices, has about eight rules.
constexpr size_t kMaxChainLength = 12;
// Last resorts lead to each other in circles, so a deeper search takes long and finds little.
constexpr int64_t kMaxLastResorts = 3;
// Launching a node takes about as long as this many operations, so fewer nodes win a near tie.
constexpr int64_t kCostOfNode = 256;

// The rules for the site's operator, by priority; lower numbers go first. If the rank is too high,
// the rules that merge axes go before the usual ones, which would only pass that rank on to more
// nodes.
std::multimap<int, const Rule*> RulesFor(const Site& site, const Limits& limits) {
  std::multimap<int, const Rule*> rules;
  for (const Rule& rule : AllRules()) {
    if (!rule.op_types.empty() && !IsAmong(site.node.op_type, rule.op_types)) continue;
    const bool merges = site.Rank() > limits.max_rank && rule.name.ends_with("_in_fewer_axes");
    rules.emplace(merges ? 1 : 2 * static_cast<int>(rule.preference), &rule);
  }
  return rules;
}

// Orders the replacements of one node, best first: by fidelity, then by cost. Models use nodes that
// only pick elements, such as Where, to get rid of infinities and NaN. For those, a replacement
// that is right for all values goes before any other.
auto SortKey(const Lowered& lowered, const Node& node) {
  return std::tuple(lowered.assumes_finite && Is(node, kCopies), lowered.fidelity,
                    lowered.operations + kCostOfNode * std::ssize(lowered.graph.nodes),
                    lowered.rules.size());
}

// In a 16-bit float, a formula of several steps can cancel or overflow where the node, which rounds
// once, does not. Such a rule must wait until in_wider_type has moved the node to float32. Rules
// with the preference kFirst are exempt, since they give a single node again.
bool NeedsWiderType(const Rule& rule, Fidelity fidelity, const Site& site) {
  const auto is_short = [](const Known* tensor) {
    return tensor->example.type() == kFloat16 || tensor->example.type() == kBfloat16;
  };
  return fidelity != kSameBits && rule.name != "in_wider_type" &&
         rule.preference != Preference::kFirst && std::ranges::any_of(site.Tensors(), is_short);
}

}  // namespace

void Lowered::Append(Lowered more) {
  std::ranges::move(more.graph.nodes, std::back_inserter(graph.nodes));
  graph.initializers.merge(more.graph.initializers);
  fidelity = std::max(fidelity, more.fidelity);
  operations += more.operations;
  is_workaround |= more.is_workaround;
  assumes_finite |= more.assumes_finite;
  boundary_casts.merge(more.boundary_casts);
  for (std::string& rule : more.rules) {
    if (std::ranges::count(rules, rule) == 0) rules.push_back(std::move(rule));
  }
}

template <class Body>
Expansion Lowering::Expand(const Site& site, const Body& body) {
  // These names are temporary, and the tab keeps them apart from the model's. Patch::Splice gives
  // the final ones.
  Formula formula(site, limits_, opset_, fmt::format("\t{}:", formulas_++));
  Expansion expansion;
  try {
    if (const auto error = ErrorOf([&] { expansion = formula.Finish(body(formula)); }))
      throw Declined{*error};
  } catch (const UnknownValue&) {
    throw Declined{"an input is not a constant", Declined::kShapes};
  }
  return expansion;
}

// Lowers each node of an expansion. With `is_same_node`, the expansion is just the outer site's
// node in the latest opset.
Lowered Lowering::LowerAll(Expansion expansion, const Site& outer, bool is_same_node) {
  Lowered all{.graph = {.initializers = std::move(expansion.graph.initializers)},
              .fidelity = expansion.fidelity,
              .assumes_finite = expansion.assumes_finite};
  const Node* producer = is_same_node && outer.producer ? &*outer.producer : nullptr;
  for (const Node& node : expansion.graph.nodes) {
    if (expansion.boundary_casts.contains(node.outputs[0])) {
      all.graph.nodes.emplace_back(node).opset = opset_;
      all.boundary_casts.insert(node.outputs[0]);
      continue;
    }
    try {
      all.Append(LowerLatest(Site(node, expansion.known, producer)));
    } catch (Declined& declined) {
      if (!is_same_node && !declined.reason.empty())
        declined.reason = fmt::format("it needs {}, and {}", node.op_type,
                                      declined.reason.substr(0, declined.reason.find('\n')));
      throw;
    }
  }
  return all;
}

void Lowering::NeedAllowed(const Site& site) const {
  if (Declined why = WhyForbidden(site, limits_, heeds_soft_bans_); !why.reason.empty())
    throw Declined(std::move(why));
}

// The site's node, spelled in the target's opset. Declines if it breaks a limit.
Lowered Lowering::InTargetOpset(const Site& site) {
  NeedAllowed(site);
  Expansion spelled = Expand(site, Downgraded);
  const TensorMap examples = ExamplesOf(spelled.known);
  Lowered lowered;
  for (const Node& node : spelled.graph.nodes) {
    std::string reason = WhyNotInOpset(node, examples);
    if (reason.empty() && needs_kernels_) reason = WhyNoKernel(node, examples);
    if (!reason.empty()) throw Declined{std::move(reason), Declined::kOpset};
    // A limit that was learned from an SDK describes the node in this spelling, so check it too.
    NeedAllowed(Site(node, spelled.known));
    lowered.operations += OperationsOf(node, examples);
  }
  lowered.graph = std::move(spelled.graph);
  for (Node& node : lowered.graph.nodes) node.opset = node.domain.empty() ? opset_ : node.opset;
  return lowered;
}

bool Lowering::MayTry(const Step& step) const {
  const auto is_last_resort = [](const Step& one) {
    return one.rule->preference == Preference::kLastResort;
  };
  if (std::ranges::count(path_, step) > 0 || excluded_.contains(std::string(step.rule->name)))
    return false;
  return !is_last_resort(step) || std::ranges::count_if(path_, is_last_resort) < kMaxLastResorts;
}

// For a node of the latest opset: the node itself if it keeps the limits, or else the best
// replacement.
Lowered Lowering::LowerLatest(const Site& site) {
  Declined failure;
  try {
    return InTargetOpset(site);
  } catch (const Declined& declined) {
    failure = declined;
  }
  const bool is_too_new = (failure.lacks & Declined::kOpset) != 0;
  if (!site.is_typed)
    throw Declined{failure.reason + "\nthe types of its tensors are not known", Declined::kShapes};
  if (limits_.static_shapes && !site.HasFixedShapes()) throw Declined(failure);
  std::optional<Lowered> best;
  int best_priority = INT_MAX;
  for (const auto& [priority, own] : RulesFor(site, limits_)) {
    const Rule& rule = *own;
    const Step step = {&rule, site.node.op_type, site.Rank()};

    if (priority > best_priority || path_.size() >= kMaxChainLength) break;
    if (!MayTry(step)) continue;
    path_.push_back(step);
    try {
      Lowered choice{.fidelity = rule.fidelity, .rules = {std::string(rule.name)}};
      Expansion expansion = Expand(site, rule.body);
      Need(!NeedsWiderType(rule, std::max(rule.fidelity, expansion.fidelity), site));
      choice.Append(LowerAll(std::move(expansion), site, /*is_same_node=*/false));
      choice.is_workaround |= is_too_new && rule.preference == Preference::kLastResort;
      if (!best || SortKey(choice, site.node) < SortKey(*best, site.node)) best = std::move(choice);
      best_priority = priority;
    } catch (const Declined& declined) {
      if (!declined.reason.empty())
        failure.reason += fmt::format("\n{}: {}", rule.name, declined.reason);
      failure.lacks |= declined.lacks;
    }
    path_.pop_back();
  }
  if (!best) throw Declined(failure);
  return std::move(*best);
}

std::optional<Lowered> Lowering::Lower(const Site& site, const std::set<std::string>& excluded) {
  const Node& node = site.node;
  const auto may_stay = [&](bool heeds_soft_bans) {
    return (node.opset == opset_ || !node.domain.empty()) &&
           WhyForbidden(site, limits_, heeds_soft_bans).reason.empty();
  };
  const TensorMap examples = ExamplesOf(site.known);
  if (may_stay(true) && WhyNotInOpset(node, examples).empty() && !HasSurplusWindow(site, opset_))
    return std::nullopt;
  needs_kernels_ = WhyNoKernel(node, examples).empty();
  excluded_ = excluded;
  // The first attempt also avoids the soft bans. If that fails, a second one ignores them.
  for (heeds_soft_bans_ = true;; heeds_soft_bans_ = false) {
    try {
      return LowerAll(Expand(site, Upgraded), site, /*is_same_node=*/true);
    } catch (const Declined& declined) {
      // The node breaks no hard limit. It may be invalid in its opset, but then it was before too.
      if (may_stay(false) && !LeavesOnnx(node) && (declined.lacks & Declined::kShapes) == 0)
        return std::nullopt;
      if (!heeds_soft_bans_ || std::ranges::none_of(limits_.bans, &Ban::is_soft)) throw;
    }
  }
}

}  // namespace assay::runtime::rewrites
