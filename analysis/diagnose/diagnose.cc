#include "analysis/diagnose/diagnose.h"

#include <algorithm>
#include <cmath>

#include "analysis/compare/bundles.h"
#include "analysis/diagnose/dump.h"
#include "analysis/diagnose/harness.h"
#include "analysis/diagnose/itemized.h"
#include "analysis/diagnose/pattern.h"
#include "analysis/diagnose/ruin.h"
#include "analysis/diagnose/search.h"
#include "base/attempt.h"
#include "base/types.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Node;

// Another input's results lie as far from the golden as any two do. A pass needs half of that.
constexpr double kLeadOverNonsense = 6;  // dB
// Float32's own rounding stays above this.
constexpr double kAsGoodAsExact = 100;  // dB

// Its float tensors backwards, which keeps their values and their smoothness.
TensorMap Reversed(TensorMap inputs) {
  for (auto& [name, x] : inputs) {
    kernels::Context context;
    if (x.is_array() && IsFloat(x.type()) && x.size() > 16)
      x = Dense(kernels::View(x.Reshaped({x.size()})).Sliced(0, x.size() - 1, x.size(), -1),
                context)
              .Reshaped(x.shape());
  }
  return inputs;
}

class Diagnoser {
 public:
  Diagnoser(const runtime::Executor& executor, const DiagnosisRequest& request)
      : executor_(executor),
        graph_(executor.model().graph),
        request_(request),
        dump_(executor, request),
        inputs_(request.inputs),
        diagnosis_{.sqnr = request.sqnr, .budget_seconds = request.budget_seconds} {}

  Diagnosis Run() {
    for (const TensorReport& tensor : dump_.comparison.tensors) {
      if (!tensor.comparison.identical) diagnosis_.verdict = Verdict::kRounding;
    }
    CheckInputs();
    MeasureOutputs();
    diagnosis_.goldens = dump_.goldens;
    diagnosis_.results = outputs_;
    if (request_.only_measures) return diagnosis_;
    if (diagnosis_.verdict != Verdict::kIdentical && !FindOutputSlips()) ExamineStretches();
    if (diagnosis_.Passed() && outputs_.size() == dump_.goldens.size() && !diagnosis_.IsUsable())
      ExplainRuin();
    if (diagnosis_.verdict == Verdict::kRounding) RequireEvidence();
    ReportMissingOutputs();
    diagnosis_.comparison = dump_.comparison;
    for (TensorReport& report : diagnosis_.comparison.tensors)
      report.comparison.passed =
          std::ranges::count(diagnosis_.findings, report.golden.stored.name, &Finding::tensor) == 0;
    return diagnosis_;
  }

 private:
  // The rest is judged on what the SDK really got.
  void CheckInputs() {
    for (const auto& [name, dumped] : dump_.inputs) {
      const std::optional<Finding> slip = FindInputSlip(name, inputs_.at(name), dumped);
      if (slip) diagnosis_.Add(*slip);
      if (slip && dumped.shape() == inputs_.at(name).shape()) inputs_[name] = dumped;
    }
  }

  std::vector<Quality> QualitiesOf(const TensorMap& others) const {
    Tensors own;
    Tensors theirs;
    for (const auto& [name, vendor] : outputs_) {
      own.push_back(dump_.goldens.at(name));
      theirs.push_back(others.at(name));
    }
    theirs = AlignRows(own, theirs, dump_.counts).tensors;
    std::vector<Quality> qualities;
    for (size_t k = 0; const auto& [name, vendor] : outputs_) {
      qualities.push_back(Gauge(executor_, name).Measure(own[k], theirs[k]));
      ++k;
    }
    return qualities;
  }

  void MeasureOutputs() {
    for (const auto& [name, golden] : dump_.goldens) {
      if (dump_.names.contains(name)) outputs_[name] = dump_.Load(name);
    }
    for (auto output = outputs_.begin(); const Quality& quality : QualitiesOf(outputs_))
      diagnosis_.outputs.emplace_back((output++)->first, quality);
  }

  // Whether they account for every output that is far off.
  bool FindOutputSlips() {
    std::vector<Finding> slips;
    for (const auto& [name, quality] : diagnosis_.outputs) {
      if (quality.Score(kPartSlack) >= kDefaultSqnr) continue;
      const std::optional<Finding> slip = FindOutputSlip(graph_, name, dump_.goldens, outputs_);
      if (!slip) return false;
      slips.push_back(*slip);
    }
    for (const Finding& slip : slips) diagnosis_.Add(slip);
    return !slips.empty();
  }

  void ExamineStretches() {
    std::set<runtime::Precision> known = dump_.precisions;
    if (request_.mode) known.insert(*request_.mode);
    Budget budget{
        std::chrono::steady_clock::now() +
        std::chrono::milliseconds(std::llround(1e3 * std::min(request_.budget_seconds, 1e6)))};
    const Diagnosis before = diagnosis_;
    while (!ExamineEach(known, budget)) {
      diagnosis_ = before;
      causes_.clear();
    }
    diagnosis_.guesses_tried = budget.tried;
    diagnosis_.guesses_skipped = budget.skipped;
    if (request_.mode && diagnosis_.arithmetic.tensors != runtime::Precision::kFloat32)
      diagnosis_.arithmetic.tensors = std::max(diagnosis_.arithmetic.tensors, *request_.mode);
  }

  // False if it has learnt of an arithmetic that the earlier stretches were not judged by.
  bool ExamineEach(std::set<runtime::Precision>& known, Budget& budget) {
    for (const std::vector<std::string>& names : SplitIntoStretches(executor_, dump_.names)) {
      Stretch stretch = MakeStretch(executor_.model(), names, inputs_, dump_.names,
                                    [&](const std::string& name) { return dump_.Load(name); });
      // SDKs owe nothing on a NaN. The node that made it has been judged.
      const auto is_spoilt = [&](const auto& input) {
        return dump_.not_finite.contains(input.first);
      };
      if (std::ranges::any_of(stretch.inputs, is_spoilt)) continue;
      for (const std::string& name : names) stretch.resolutions.push_back(dump_.ResolutionOf(name));
      for (const std::string& name : stretch.data) {
        if (dump_.steps.contains(name)) stretch.steps[name] = dump_.steps.at(name);
        if (dump_.ranges.contains(name)) stretch.ranges[name] = dump_.ranges.at(name);
      }
      const Examiner examiner(stretch, executor_.options(), request_.cancelled);
      const int64_t skipped = budget.skipped;
      const Explanation explanation = Explain(examiner, known, budget);
      // An SDK that quantizes a product's input, though it dumps floats, may quantize any node's.
      if (explanation.judgement.fits &&
          explanation.arithmetic.tensors == runtime::Precision::kInt8 &&
          known.insert(runtime::Precision::kInt8).second && diagnosis_.stretches > 0)
        return false;
      Record(examiner, explanation, budget.skipped > skipped);
      if (explanation.saturates) saturated_.push_back(names[0]);
      for (const std::string& name : names)
        diagnosis_.new_errors[name] =
            explanation.faults.empty() ? explanation.error : explanation.faults[0].error_before;
      ++diagnosis_.stretches;
    }
    return true;
  }

  void Record(const Examiner& examiner, const Explanation& explanation, bool is_cut_short) {
    const Stretch& stretch = examiner.stretch();
    Arithmetic& arithmetic = diagnosis_.arithmetic;
    arithmetic = {std::max(arithmetic.tensors, explanation.arithmetic.tensors),
                  std::max(arithmetic.weights, explanation.arithmetic.weights)};
    if (explanation.judgement.fits && explanation.faults.empty() && !is_cut_short) return;
    const Tensors outputs = examiner.Outputs({});
    size_t shown = explanation.judgement.fits ? examiner.Judge({}, {explanation.arithmetic}).output
                                              : explanation.judgement.output;
    for (size_t i = outputs.size(); i-- > 0;)
      shown = outputs[i].shape() != stretch.vendor[i].shape() ? i : shown;
    const std::string& tensor = stretch.model.graph.outputs[shown].name;
    std::vector<std::string> inner;
    for (const Node& node : stretch.model.graph.nodes) {
      std::ranges::copy_if(node.outputs, std::back_inserter(inner), [&](const std::string& name) {
        return !name.empty() && stretch.data.contains(name) && !dump_.names.contains(name) &&
               !name.ends_with("~unused");
      });
    }
    for (const Fault& fault : explanation.faults) RecordFault(stretch, fault, tensor, inner);
    if (!explanation.faults.empty()) return;

    const Tensor& theirs = stretch.vendor[shown];
    const std::string pattern =
        explanation.judgement.fits || explanation.resembles
            ? fmt::format(
                  "the error is the size of {0} rounding, but nothing shows that the SDK "
                  "computes so; if it does, give --mode {0}",
                  NameOf(explanation.resembles.value_or(explanation.arithmetic).tensors))
        : outputs.empty() ? "the vendor's own tensors do not fit together"
        : outputs[shown].shape() != theirs.shape()
            ? fmt::format("its shape is {} instead of {}", ShapeText(theirs.shape()),
                          ShapeText(outputs[shown].shape()))
            : DescribePattern(theirs, explanation.judgement.outliers);
    Finding finding = FindingAt(Verdict::kUnexplained, graph_, tensor, "");
    finding.description =
        fmt::format("{} {} node {}{}. In {}, {}.",
                    is_cut_short ? "The budget ran out before a guess fitted" : "No guess fits",
                    finding.op_type, Quoted(finding.node),
                    inner.empty() ? "" : fmt::format(" or the {} nodes before it", inner.size()),
                    Quoted(tensor), pattern);
    finding.error_before = finding.error_after = explanation.error;
    if (explanation.lead) {
      const Finding lead = FindingOf(explanation.lead->causes[0], graph_);
      finding.node = lead.node;
      finding.op_type = lead.op_type;
      finding.description += fmt::format(
          " One guess removes {:.0f}% of the error, but leaves more than rounding: {}",
          100 * (1 - explanation.lead->error_after / explanation.error), lead.description);
    }
    finding.suspects = inner;
    diagnosis_.Add(finding);
  }

  void RecordFault(const Stretch& stretch, const Fault& fault, const std::string& tensor,
                   const std::vector<std::string>& inner) {
    // A slip in an input shows in each stretch that reads it.
    const runtime::Setting& first = fault.causes[0][0];
    const bool is_input = stretch.model_inputs.contains(first.target);
    if (!causes_.insert(is_input ? first.target + '.' + first.name : first.Text()).second) return;
    for (const Settings& settings : fault.causes) {
      Finding finding = FindingOf(settings, graph_);
      finding.tensor = tensor;
      finding.error_before = fault.error_before;
      finding.error_after = fault.error_after;
      finding.suspects = inner;
      diagnosis_.Add(finding, &settings != fault.causes.data());
    }
  }

  void ExplainRuin() {
    const auto& [output, quality] = *std::ranges::min_element(
        diagnosis_.outputs, {}, [](const auto& entry) { return entry.second.Score(kPartSlack); });
    const std::string state = fmt::format("The output {} has {}.", Quoted(output), quality.Text());
    Arithmetic arithmetic = diagnosis_.arithmetic;
    std::optional<Finding> finding =
        FindRuin(executor_, inputs_, arithmetic, request_.sqnr, request_.cancelled);
    if (!finding && !saturated_.empty()) {
      finding = FindingAt(Verdict::kDegraded, graph_, saturated_[0],
                          fmt::format("Many values of {} are cut off at the end of its integer "
                                      "range. Calibrate on data like this input.",
                                      Quoted(saturated_[0])));
      finding->mechanism = Mechanism::kClipping;
    }
    if (!finding && arithmetic.weights == Arithmetic::Weights::kPerChannel) {
      arithmetic.weights = Arithmetic::Weights::kPerTensor;
      finding = FindRuin(executor_, inputs_, arithmetic, request_.sqnr, request_.cancelled);
    }
    if (!finding) finding = FindTies(executor_, inputs_, request_.sqnr, request_.cancelled);
    if (!finding) {
      const auto& tensors = dump_.comparison.tensors;
      const auto first = std::ranges::find_if(tensors, [&](const TensorReport& tensor) {
        const std::string& name = tensor.golden.stored.name;
        return dump_.names.contains(name) &&
               (tensor.comparison.sqnr < request_.sqnr || dump_.not_finite.contains(name));
      });
      const std::string tensor = first != tensors.end() ? first->golden.stored.name : output;
      finding = FindingAt(Verdict::kDegraded, graph_, tensor,
                          fmt::format("The first dumped tensor that falls short is {}. A "
                                      "simulation does better, so check the SDK's calibration.",
                                      Quoted(tensor)));
      finding->mechanism = Mechanism::kNoise;
    }
    finding->description = state + ' ' + finding->description;
    diagnosis_.Add(*finding);
  }

  // A wide allowance, or a model that barely heeds its input, would let any results pass. Where
  // most tensors were dumped, each node has been judged by itself.
  void RequireEvidence() {
    if (outputs_.empty() || diagnosis_.WorstScore() > kAsGoodAsExact ||
        (dump_.names.size() > outputs_.size() &&
         2 * dump_.names.size() > DataTensors(executor_).size()))
      return;
    runtime::RunRequest run{.inputs = Reversed(inputs_), .cancelled = request_.cancelled};
    for (const auto& [name, vendor] : outputs_) run.wanted.push_back(name);
    TensorMap zeros;
    for (const auto& [name, vendor] : outputs_) {
      const Tensor& golden = dump_.goldens.at(name);
      kernels::Context context;
      zeros[name] = Cast(Tensor::From(golden.shape(), std::vector<float>(golden.size())),
                         golden.type(), context);
    }
    const std::vector<Quality> blanks = QualitiesOf(zeros);
    std::vector<Quality> others = blanks;
    // If the model cannot take that input, zeros remain as the nonsense to beat.
    Succeeds([&] { others = QualitiesOf(executor_.Run(run)); });
    std::optional<Finding> doubt;
    for (size_t k = 0; const auto& [name, quality] : diagnosis_.outputs) {
      const double nonsense = std::max(others[k].whole, blanks[k].whole);
      ++k;
      if (nonsense > kAsGoodAsExact) continue;  // It is as good as a constant.
      if (quality.whole >= nonsense + kLeadOverNonsense) return;
      doubt = FindingAt(
          Verdict::kUnexplained, graph_, name,
          fmt::format(
              "The output {} has {}, but zeros or the results of another input reach {:.1f} dB, so "
              "this shows little. Try an input that matters more to the model, such as real data.",
              Quoted(name), quality.Text(), nonsense));
    }
    if (doubt) diagnosis_.Add(*doubt);
  }

  void ReportMissingOutputs() {
    for (const auto& [name, golden] : dump_.goldens) {
      if (dump_.names.contains(name)) continue;
      diagnosis_.Add(FindingAt(
          Verdict::kUnexplained, graph_, name,
          fmt::format("The output {} is missing from the dump, so it was not judged. --name-map "
                      "pairs other names, and `assay extract --to` cuts the model.",
                      Quoted(name))));
    }
  }

  const runtime::Executor& executor_;
  const runtime::Graph& graph_;
  const DiagnosisRequest& request_;
  const Dump dump_;
  TensorMap inputs_;
  TensorMap outputs_;
  std::set<std::string> causes_;
  std::vector<std::string> saturated_;
  Diagnosis diagnosis_;
};

}  // namespace

double Diagnosis::WorstScore() const {
  double worst = outputs.size() < goldens.size() ? -INFINITY : INFINITY;
  for (const auto& [name, quality] : outputs) worst = std::min(worst, quality.Score(kPartSlack));
  return worst;
}

void Diagnosis::Add(Finding finding, bool is_alternative) {
  finding.fault = (findings.empty() ? 0 : findings.back().fault) + (is_alternative ? 0 : 1);
  if (!is_alternative) verdict = std::max(verdict, finding.verdict);
  findings.push_back(std::move(finding));
}

std::vector<std::string> DataTensors(const runtime::Executor& executor) {
  std::vector<std::string> names;
  for (const runtime::Step& step : executor.program().StepsOf(executor.model().graph)) {
    std::ranges::copy_if(step.node->outputs, std::back_inserter(names),
                         [&](const std::string& name) { return step.reads_data && !name.empty(); });
  }
  return names;
}

Diagnosis Diagnose(const runtime::Executor& executor, const DiagnosisRequest& request) {
  const kernels::DefaultFloatingPoint modes;
  const BudgetScope scope(std::make_shared<MemoryBudget>(executor.options().max_memory));
  const std::vector<formats::Bundle> bundles = BundlesOf(executor, request);
  if (bundles.empty()) return Diagnoser(executor, request).Run();
  const runtime::Executor itemized(Itemized(executor.model(), bundles), executor.options());
  DiagnosisRequest whole = request;
  whole.vendor = Unstacked(request.vendor, bundles);
  DiagnosisRequest items = whole;
  std::erase_if(items.vendor.tensors, [&](const formats::StoredTensor& stored) {
    return std::ranges::count(bundles, stored.name, &formats::Bundle::name) > 0;
  });
  Diagnosis diagnosis = Diagnoser(itemized, items).Run();
  CheckLengths(itemized.model(), bundles, whole, diagnosis);
  return diagnosis;
}

}  // namespace assay::analysis
