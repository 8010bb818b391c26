#include "workflows/rewriting/learning.h"

#include <algorithm>
#include <deque>

#include "runtime/ir/index.h"
#include "runtime/passes/settings.h"
#include "vendors/sdk.h"
#include "vendors/targets.h"
#include "workflows/rewriting/examiner.h"

namespace assay::workflows {
namespace {

using analysis::Finding;
using analysis::Verdict;
using runtime::Model;
using runtime::Node;
using runtime::rewrites::Ban;
using runtime::rewrites::KeyOf;
using runtime::rewrites::Limits;
using runtime::rewrites::Site;

constexpr int kMostRounds = 40;
constexpr size_t kMostChoices = 4;
// What converters most often stop at.
constexpr int kUsualOpsets[] = {19, 17, 13, 11};
constexpr int kUsualRank = 4;

// Then another input is needed, and not other nodes.
bool ProvesNothing(const analysis::Diagnosis& diagnosis) {
  return diagnosis.is_blank && diagnosis.verdict == Verdict::kUnexplained;
}

// A part on which the SDK has failed.
struct Failure {
  Failure(const Model& part, const Stage& start)
      : model(part),
        stage(start),
        index(part.graph),
        old_index(start.model.graph),
        known(runtime::rewrites::KnowledgeOf(part, ExamplesOf(start.known))) {}

  // The key of the old node that `node` is, or helps to replace.
  std::string OriginOf(const Node* node) const {
    while (!stage.known.contains(KeyOf(*node)) && !index.ReadersOf(KeyOf(*node)).empty())
      node = index.ReadersOf(KeyOf(*node))[0];
    const Node* old = old_index.ProducerOf(KeyOf(*node));
    return KeyOf(old != nullptr ? *old : *node);
  }

  const Model& model;
  const Stage& stage;
  runtime::GraphIndex index;
  runtime::GraphIndex old_index;
  runtime::rewrites::Knowledge known;
};

class Learner {
 public:
  Learner(Goal goal, std::string sdk) : goal_(std::move(goal)), sdk_(std::move(sdk)) {}

  Goal goal() const {
    Goal goal = goal_;
    for (const auto& [origin, guess] : guesses_) {
      if (!guess.choices.empty())
        std::ranges::copy(guess.choices.front(), std::back_inserter(goal.limits.bans));
    }
    return goal;
  }

  // What is known of the SDK counts as advice, since this release or mode may differ.
  void Adopt(const Limits& known) {
    Limits& limits = goal_.limits;
    for (Ban ban : known.bans) {
      ban.is_soft = !goal_.splits || ban.is_soft;
      limits.bans.push_back(std::move(ban));
    }
    if (std::max(limits.min_opset, known.min_opset) <=
        std::min(limits.max_opset, known.max_opset)) {
      limits.min_opset = std::max(limits.min_opset, known.min_opset);
      limits.max_opset = std::min(limits.max_opset, known.max_opset);
    }
    limits.static_shapes |= known.static_shapes;
    for (const DataType type : known.only_at_ends) {
      if (limits.without_types.insert(type).second) limits.only_at_ends.insert(type);
    }
  }

  // Whether the goal has changed.
  bool Learn(const Verification& report, const Failure& failure, bool can_fix_shapes) {
    if (Heed(report.objections, failure.model.opsets.at(""))) return true;
    if (ProvesNothing(report.diagnosis)) return false;
    // The nodes are judged on fixed shapes, so they may be innocent.
    if (can_fix_shapes && !std::exchange(goal_.limits.static_shapes, true)) return true;
    std::set<std::string> blamed;
    std::set<std::string> origins;
    const size_t earlier_bans = goal_.limits.bans.size();
    bool has_learned = false;
    int fault = -1;
    for (const Finding& finding : report.diagnosis.findings) {
      if (std::exchange(fault, finding.fault) == finding.fault ||
          finding.verdict < Verdict::kConvention || finding.op_type.empty())
        continue;
      const bool is_sure = finding.verdict >= Verdict::kRefused
                               ? finding.suspects.empty()
                               : finding.verdict != Verdict::kUnexplained;
      for (const Node* node : runtime::TargetsOf(finding.node, failure.model.graph)) {
        blamed.insert(node->QualifiedType());
        const std::string origin = failure.OriginOf(node);
        if (!is_sure && !origins.insert(origin).second) continue;
        has_learned |=
            (is_sure ? RuleOut(*node, failure, earlier_bans) : Guess(*node, finding, failure)) ||
            (goal_.splits && goal_.on_host.emplace(origin, finding.description).second);
      }
    }
    blamed_before_.merge(blamed);
    return has_learned;
  }

  // An SDK for 16-bit floats has no use for dynamic quantization. The integers' sums overflow
  // there, and it takes a tensor of bytes for a quantized one with a fixed scale. Whether that is
  // news.
  bool LeaveIntegers(const analysis::Diagnosis& failure, const runtime::Graph& graph) {
    const bool overflows = std::ranges::count(failure.findings, analysis::Mechanism::kOverflow,
                                              &Finding::mechanism) > 0;
    Limits& limits = goal_.limits;
    if (!limits.has_short_floats || (failure.verdict < Verdict::kRefused && !overflows) ||
        std::ranges::count(graph.nodes, "DynamicQuantizeLinear", &Node::op_type) == 0 ||
        std::exchange(has_left_integers_, true))
      return false;
    for (const char* op_type : {"ConvInteger", "MatMulInteger"})
      Add({op_type, {}, "float16's range", true});
    if (limits.without_types.insert(DataType::kUint8).second)
      limits.only_at_ends.insert(DataType::kUint8);
    return true;
  }

  // After a rewrite has met an obstacle: whether there is a wider limit to try.
  bool Widen() {
    Limits& limits = goal_.limits;
    if (!std::exchange(has_blamed_rank_, false) ||
        (limits.max_rank <= kUsualRank && !limits.spares_ends))
      return false;
    // The inputs and outputs change only if nothing less will do.
    limits.spares_ends = limits.max_rank > kUsualRank;
    limits.max_rank = kUsualRank;
    // They would also rule out the Reshapes between new nodes, which cancel.
    std::erase_if(limits.bans, [&](const Ban& ban) {
      return ban.origin == sdk_ && ParseInteger(ban.when.back().values[0]) > kUsualRank;
    });
    return true;
  }

  const std::set<std::string>& blamed() const { return blamed_before_; }

 private:
  // Ways to cure a failure whose node is not certain. The first is in force.
  struct Guesses {
    std::deque<std::vector<Ban>> choices;
    std::set<std::string> seen;
  };

  bool Heed(const std::set<Objection>& objections, int opset) {
    Limits& limits = goal_.limits;
    bool has_learned = false;
    if (objections.contains(Objection::kDynamicAxes) ||
        objections.contains(Objection::kVariableSettings))
      has_learned |= !std::exchange(limits.static_shapes, true);
    if (objections.contains(Objection::kUnusedInputs))
      has_learned |= !std::exchange(limits.drops_unused_inputs, true);
    if (!objections.contains(Objection::kOpset)) return has_learned;
    const auto* const lower =
        std::ranges::find_if(kUsualOpsets, [&](int usual) { return usual < opset; });
    const int higher = opset < 11 ? 11 : 13;
    const int next = lower != std::end(kUsualOpsets) ? *lower : higher;
    if (next < limits.min_opset || next > limits.max_opset) return has_learned;
    if (next < opset) {
      limits.max_opset = next;
    } else {
      limits.min_opset = next;
    }
    return true;
  }

  // Its last condition is the rank.
  Ban BanOf(const Node& node, const Failure& failure, bool is_soft) {
    const Site site(node, failure.known);
    Ban ban = ExactBan(site);
    ban.when.push_back({"rank", "=", {std::to_string(site.Rank())}});
    ban.origin = sdk_;
    ban.is_soft = is_soft;
    has_blamed_rank_ |= site.Rank() > kUsualRank;
    return ban;
  }

  // First just this form of a refused node goes. If its operator was blamed before, so do the
  // others, wherever a rule can replace them.
  bool RuleOut(const Node& node, const Failure& failure, size_t earlier_bans) {
    const Ban exact = BanOf(node, failure, /*is_soft=*/false);
    if (blamed_before_.contains(exact.op_type))
      Add({exact.op_type, {exact.when.back()}, sdk_, true});
    return Add(exact) >= earlier_bans;
  }

  // An SDK fuses nodes, so the one whose result is wrong may be innocent. Its readers and the nodes
  // before it get their turns, and so do its other forms. False once all have had theirs.
  bool Guess(const Node& node, const Finding& finding, const Failure& failure) {
    Guesses& guesses = guesses_[failure.OriginOf(&node)];
    auto& choices = guesses.choices;
    const Ban own = BanOf(node, failure, /*is_soft=*/true);
    const bool is_first = guesses.seen.empty();
    const bool is_new_form = guesses.seen.insert(own.Flag()).second;
    if (!is_first) {
      if (choices.empty()) return false;
      std::vector<Ban> further = choices.front();
      further.push_back(own);
      choices.pop_front();
      if (is_new_form) choices.insert(choices.begin() + (choices.empty() ? 0 : 1), further);
      return !choices.empty();
    }
    const auto add_maker = [&](const std::string& tensor) {
      const Node* maker = failure.index.ProducerOf(tensor);
      if (maker != nullptr && maker != &node && choices.size() < kMostChoices)
        choices.push_back({BanOf(*maker, failure, /*is_soft=*/true)});
    };
    if (finding.verdict >= Verdict::kRefused) std::ranges::for_each(finding.suspects, add_maker);
    choices.push_back({own});
    if (finding.verdict >= Verdict::kRefused) return true;
    std::vector<Ban> readers;
    for (const Node* reader : failure.index.ReadersOf(KeyOf(node)))
      readers.push_back(BanOf(*reader, failure, /*is_soft=*/true));
    if (!readers.empty()) choices.push_back(readers);
    std::ranges::for_each(node.inputs, add_maker);
    return true;
  }

  // Returns its place among the bans.
  size_t Add(const Ban& ban) {
    std::vector<Ban>& bans = goal_.limits.bans;
    const size_t place = std::ranges::find_if(bans,
                                              [&](const Ban& other) {
                                                return other.op_type == ban.op_type &&
                                                       other.when == ban.when &&
                                                       other.is_soft == ban.is_soft;
                                              }) -
                         bans.begin();
    if (place == bans.size()) bans.push_back(ban);
    return place;
  }

  Goal goal_;
  std::string sdk_;
  std::map<std::string, Guesses> guesses_;  // By the key of the old node that was blamed.
  std::set<std::string> blamed_before_;
  bool has_blamed_rank_ = false;
  bool has_left_integers_ = false;
};

void GiveUp(const std::set<std::string>& blamed, Learned& learned) {
  const analysis::Diagnosis& diagnosis = learned.verification.value().diagnosis;
  const Finding finding = diagnosis.findings.empty() ? Finding() : diagnosis.findings[0];
  const bool is_at_node = diagnosis.verdict >= Verdict::kConvention && !finding.op_type.empty() &&
                          !ProvesNothing(diagnosis);
  learned.attempt.obstacles.push_back(
      {finding.node,
       finding.op_type,
       {fmt::format("the verdict is {}, and no rule mends that\n{}", NameOf(diagnosis.verdict),
                    finding.description)},
       is_at_node ? finding.node : ""});
  learned.attempt.notes.clear();
  if (diagnosis.verdict != Verdict::kDegraded) return;
  learned.attempt.notes.push_back(fmt::format(
      "The SDK takes the model, but needs more bits for it: see `assay plan`, or choose another "
      "--mode.{}",
      blamed.empty()
          ? ""
          : " To write the model anyway, give --without " +
                Join({blamed.begin(), blamed.end()}, " ") + " in place of the backend."));
}

std::optional<Limits> KnownLimits(const vendors::Backend& backend) {
  const std::vector<vendors::Target>& targets = vendors::BuiltInTargets();
  const auto target = std::ranges::find(targets, backend.name(), &vendors::Target::name);
  if (backend.sdk() == nullptr || target == targets.end()) return std::nullopt;
  // Only a ban can be soft, so each operator that its list leaves out gets one.
  Limits limits = target->limits;
  for (const runtime::Operator* op : runtime::AllOperators()) {
    if (!limits.only.empty() && !limits.only.contains(op->name) && op->name != "Identity")
      limits.bans.push_back({.op_type = op->name, .origin = "the target " + target->name});
  }
  return limits;
}

}  // namespace

Learned LearnFrom(const commands::BackendOptions& sdk, Goal goal, const Subject& subject,
                  const Monitor& monitor) {
  vendors::Backend backend(sdk, monitor.cancelled);
  goal.limits.has_short_floats |= backend.mode() != runtime::Precision::kFloat32;
  Learner learner(std::move(goal), backend.name());
  PartExaminer examiner(backend, subject, monitor);
  std::optional<Limits> known = KnownLimits(backend);
  Learned learned;
  // Further inputs and samples take many runs, so they wait until the SDK has passed on a model.
  bool has_passed = false;
  while (true) {
    Goal next = learner.goal();
    next.tries_further_inputs = has_passed;
    const Attempt& attempt = learned.attempt = AttemptAt(next, subject, monitor);
    if (!attempt.Succeeded()) {
      if (learner.Widen()) continue;
      return learned;
    }
    ++learned.rounds;
    // The known limits spare a search for each node that they name.
    const auto failures = examiner.Examine(attempt, /*locates=*/!known, learned.verification);
    learned.conversions = backend.runs();
    if (!failures.empty() &&
        learner.LeaveIntegers(failures[0].second.diagnosis, attempt.stage->model.graph))
      continue;
    if (known && !failures.empty() && failures[0].second.diagnosis.verdict >= Verdict::kRefused) {
      learner.Adopt(std::exchange(known, std::nullopt).value());
      continue;
    }
    if (failures.empty() && !std::exchange(has_passed, true)) {
      examiner.TakeAllSamples();
      --learned.rounds;  // The same model comes again.
      continue;
    }
    if (failures.empty()) {
      if (examiner.unlike_samples() > 0)
        learned.attempt.notes.push_back(
            fmt::format("The SDK did not run {} of the samples, since their shapes or settings are "
                        "not the first's.",
                        examiner.unlike_samples()));
      return learned;
    }
    const bool can_fix_shapes = attempt.stage->freezing == Freezing::kNothing &&
                                subject.stages().size() > 1 &&
                                subject.stages()[1]->freezing == Freezing::kShapes;
    if (const auto& findings = learned.verification.value().diagnosis.findings; !findings.empty())
      learned.faults.push_back(findings[0].description);
    bool has_learned = false;
    for (const auto& [model, verdict] : failures)
      has_learned |= learner.Learn(verdict, {*model, *attempt.stage}, can_fix_shapes);
    if (learned.rounds == kMostRounds || !has_learned) break;
  }
  GiveUp(learner.blamed(), learned);
  return learned;
}

}  // namespace assay::workflows
