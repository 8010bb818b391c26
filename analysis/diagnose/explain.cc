#include "analysis/diagnose/explain.h"

#include <algorithm>

#include "analysis/diagnose/envelope.h"
#include "analysis/diagnose/pattern.h"
#include "analysis/diagnose/unit.h"
#include "base/text.h"
#include "kernels/rounding/element.h"
#include "runtime/ir/index.h"
#include "vendors/sdk.h"

namespace assay::analysis {
namespace {

using runtime::Node;
using runtime::Precision;

bool Holds(const Failure& failure, const runtime::Model& model, const Fit& fit) {
  return (failure.is_unit ? JudgeUnit : JudgeBySimulation)(failure.stretch, model, fit).Holds();
}

runtime::Explanation Search(const Failure& failure, unsigned places, runtime::Budget& budget) {
  const Stretch& stretch = failure.stretch;
  const Precision precision = failure.fit.arithmetic.precision;
  const auto run = [&](const runtime::Model& model) {
    RowCounts counts;
    runtime::RunRequest hooks = WithKnownWeights(stretch, failure.fit);
    hooks.on_node = [&](const runtime::NodeRun& node) { NoteRowCount(node, counts); };
    // A 16-bit grid moves nearest samples by whole pixels, which would hide the true cause.
    if (!hooks.before_node && SizeOf(StorageOf(precision)) < 4) {
      hooks.before_node = [&](const Node& node, Tensors& operands) {
        kernels::Context context;
        if (Is(node, runtime::kSamples)) operands[1] = Narrowed(operands[1], precision, context);
      };
    }
    const Tensors outputs = Replay(stretch, model, hooks);
    return AlignRows(stretch.vendor, outputs, counts).tensors;
  };
  // In a long stretch the fault itself may have misled the fit of the weights.
  Fit fit = failure.fit;
  fit.knows_weights &= failure.is_unit;
  const auto fits = [&](const runtime::Model& model) { return Holds(failure, model, fit); };
  return FindCauses({stretch.model, places, stretch.inputs, stretch.fed, stretch.vendor, run, fits},
                    budget);
}

// What is wrong with the output, in words.
std::string Symptoms(const Failure& failure) {
  const runtime::Judgement& judgement = failure.check.judgement;
  if (!judgement.problem.empty()) return judgement.problem;
  if (judgement.bias != 0) return judgement.BiasText();
  const Tensor& theirs = failure.stretch.vendor[failure.check.output];
  const std::string pattern = DescribePattern(theirs, judgement.wrong);
  if (!failure.is_unit) return pattern;
  return fmt::format("{}; the worst should be {:.6g} within {:.2g}, and is {:.6g}", pattern,
                     judgement.worst_golden, judgement.worst_allowance,
                     kernels::ReadDouble(theirs, judgement.worst));
}

// A sentence for a failure that another SDK's profile, or a coarser mode, would excuse. The dump
// does not show either, but the user may know.
std::string Hint(const Failure& failure) {
  for (const vendors::Sdk* sdk : vendors::AllBackends()) {
    Fit other = failure.fit;
    other.arithmetic.profile = &sdk->profile;
    const bool is_new =
        failure.fit.arithmetic.profile == nullptr && sdk->profile != runtime::Profile();
    if (is_new && failure.is_unit && Holds(failure, failure.stretch.model, other))
      return fmt::format(
          " {} is known to err so. If that is the SDK, say so with --sdk, or with `profile` in a "
          "backend's answer.",
          sdk->name);
  }
  if (failure.fit.basis.empty()) return "";
  for (const Precision precision : {Precision::kFloat16, Precision::kBfloat16, Precision::kInt8}) {
    Fit other = failure.fit;
    other.arithmetic.precision = precision;
    if (precision > failure.fit.arithmetic.precision &&
        Holds(failure, failure.stretch.model, other))
      return fmt::format(
          " That is no more than {0} rounding could do, but nothing shows that the SDK computes "
          "so; if it does, give --mode {0}.",
          NameOf(precision));
  }
  return "";
}

// The tensors that would narrow a failure down.
std::vector<std::string> InnerTensors(const Stretch& stretch) {
  const runtime::Graph& graph = stretch.model.graph;
  std::vector<std::string> inner;
  for (const Node& node : graph.nodes) {
    std::ranges::copy_if(node.outputs, std::back_inserter(inner), [&](const std::string& name) {
      return !name.empty() && stretch.data.contains(name) && !name.ends_with("~unused") &&
             std::ranges::count(graph.outputs, name, &runtime::ValueInfo::name) == 0;
    });
  }
  return inner;
}

// Groups the settings by the node or input that they change, and keeps their order.
std::vector<Settings> ByTarget(const Settings& settings) {
  std::vector<Settings> groups;
  for (const runtime::Setting& setting : settings) {
    const auto group = std::ranges::find_if(
        groups, [&](const Settings& other) { return other[0].target == setting.target; });
    if (group == groups.end()) {
      groups.push_back({setting});
    } else {
      group->push_back(setting);
    }
  }
  return groups;
}

Finding Unexplained(const Failure& failure, const runtime::Graph& graph,
                    const runtime::Explanation& explanation, size_t others, bool is_cut_short) {
  const std::string& tensor = failure.stretch.model.graph.outputs[failure.check.output].name;
  // An operator between quantizers is one kernel, which goes by the operator's name.
  const runtime::GraphIndex index(failure.stretch.model.graph);
  std::string own = tensor;
  for (const char* quantizer : {"DequantizeLinear", "QuantizeLinear"}) {
    const runtime::Node* node = index.ProducerOf(own);
    if (others == 0 || node == nullptr || node->op_type != quantizer) continue;
    own = node->inputs[0];
    --others;
  }
  Finding finding = FindingAt(Verdict::kUnexplained, graph, own, "");
  finding.description = fmt::format(
      "{} node {}{} differs by more than rounding. In {}, {}. {}", finding.op_type,
      Quoted(finding.node), others == 0 ? "" : fmt::format(", or one of the {} before it,", others),
      Quoted(tensor), Symptoms(failure),
      is_cut_short ? "The budget ran out before a cause was found." : "No known cause fits.");
  if (explanation.lead.empty()) {
    finding.description += Hint(failure);
    return finding;
  }
  const Finding lead = FindingOf(ByTarget(explanation.lead)[0], graph);
  finding.description +=
      fmt::format(" This guess removes {:.0f}% of the error, but leaves more than rounding: {}",
                  100 * (1 - explanation.error_after / explanation.error_before), lead.description);
  return finding;
}

}  // namespace

std::vector<Finding> Explain(const Failure& failure, const runtime::Graph& graph,
                             runtime::Budget& budget) {
  const int64_t skipped = budget.skipped;
  const runtime::Explanation explanation =
      Search(failure, runtime::kInAttributes | runtime::kInNodes | runtime::kInInputs, budget);
  const std::vector<std::string> inner = InnerTensors(failure.stretch);
  std::vector<Finding> findings;
  int faults = 0;
  for (const Settings& cause : explanation.causes) {
    const std::vector<Settings> groups = ByTarget(cause);
    const bool is_first = findings.empty();
    if (!is_first && (faults > 1 || groups.size() > 1)) continue;
    for (const Settings& settings : groups) {
      Finding& finding = findings.emplace_back(FindingOf(settings, graph));
      finding.fault = is_first ? ++faults : faults;
      finding.is_confirmed = failure.is_unit;
    }
  }
  if (findings.empty())
    findings = {Unexplained(failure, graph, explanation, inner.size(), budget.skipped > skipped)};
  for (Finding& finding : findings) {
    finding.tensor = failure.stretch.model.graph.outputs[failure.check.output].name;
    finding.error_before = explanation.error_before;
    finding.error_after =
        finding.settings.empty() ? explanation.error_before : explanation.error_after;
    finding.suspects = inner;
  }
  return findings;
}

Finding ExplainInput(const Failure& failure, runtime::Budget& budget) {
  const std::string& input = *failure.stretch.fed.begin();
  const runtime::Explanation explanation = Search(failure, runtime::kInInputs, budget);
  Finding finding{Verdict::kHarness, input, "", input, "Give assay the input that the SDK got."};
  finding.slip = Slip::kInputData;
  if (!explanation.causes.empty()) finding = FindingOf(explanation.causes[0], {});
  finding.tensor = input;
  finding.is_confirmed = true;
  finding.description = fmt::format("The input {} in the dump is not the one that was given. {}",
                                    Quoted(input), finding.description);
  return finding;
}

}  // namespace assay::analysis
