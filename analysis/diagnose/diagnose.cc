// The order of a diagnosis: measure the outputs, settle the arithmetic, look for slips in the
// harness, judge each stretch, and then ask whether the results are usable and the input gave any
// evidence.

#include "analysis/diagnose/diagnose.h"

#include <algorithm>
#include <cmath>

#include "analysis/compare/bundles.h"
#include "analysis/diagnose/envelope.h"
#include "analysis/diagnose/explain.h"
#include "analysis/diagnose/fit.h"
#include "analysis/diagnose/harness.h"
#include "analysis/diagnose/itemized.h"
#include "analysis/diagnose/ruin.h"
#include "analysis/diagnose/unit.h"
#include "analysis/measure/elements.h"
#include "base/attempt.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

// Makes other plausible inputs: reversing a float tensor keeps its values and its smoothness.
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
        dump_(executor, request) {
    diagnosis_.sqnr = request.sqnr;
    diagnosis_.left_to_task = request.left_to_task;
    diagnosis_.comparison = dump_.comparison;
    diagnosis_.goldens = dump_.goldens;
    diagnosis_.budget_seconds = request.budget_seconds;
  }

  Diagnosis Run() {
    for (const TensorReport& tensor : dump_.comparison.tensors) {
      if (!tensor.comparison.identical) diagnosis_.verdict = Verdict::kRounding;
    }
    MeasureOutputs();
    diagnosis_.results = outputs_;
    // A single zero proves nothing either, since a buffer that was never written holds that too.
    diagnosis_.is_blank = std::ranges::all_of(dump_.goldens, [](const auto& entry) {
      return IsBlank(entry.second) || (entry.second.size() == 1 && Elements(entry.second)[0] == 0);
    });
    if (request_.only_measures) return diagnosis_;

    if (!AdoptExposedRun()) JudgeAll();
    if (request_.inside != nullptr) diagnosis_.checked.Merge(request_.inside->checked);
    if (!request_.only) {
      const bool has_all = outputs_.size() == dump_.goldens.size();
      if (diagnosis_.Passed() && has_all && (!diagnosis_.IsUsable() || HasHarmfulOverflow()))
        ExplainRuin();
      if (diagnosis_.Passed()) RequireEvidence();
      ReportMissingOutputs();
    }
    for (TensorReport& report : diagnosis_.comparison.tensors)
      report.comparison.passed =
          std::ranges::count(diagnosis_.findings, report.golden.stored.name, &Finding::tensor) == 0;
    return diagnosis_;
  }

 private:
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

  // Reports slips in reading the outputs, and returns true, if they explain every output that is
  // far off.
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

  // Takes over the findings of the run with exposed tensors, if there was one and they hold for
  // this run too. Its faults always hold. Its pass holds if it judged every node and its outputs
  // agree with these: each node of that run was honest, so it shows how large honest errors are.
  bool AdoptExposedRun() {
    const Diagnosis* inside = request_.inside;
    if (inside == nullptr) return false;
    const auto agrees = [&] {
      return request_.inside_is_unclipped_twin || AgreesWith(inside->results);
    };
    if (inside->Passed() && (inside->checked.Unchecked() > 0 || !agrees())) return false;
    diagnosis_.AddAll(inside->findings);
    diagnosis_.fit = inside->fit;
    diagnosis_.checked.nodes = inside->checked.nodes;
    diagnosis_.comparison = inside->comparison;
    diagnosis_.new_errors = inside->new_errors;
    diagnosis_.storage = inside->storage;
    diagnosis_.stretches = inside->stretches;
    diagnosis_.guesses_tried = inside->guesses_tried;
    diagnosis_.guesses_skipped = inside->guesses_skipped;
    return true;
  }

  bool AgreesWith(const TensorMap& others) {
    Tensors goldens;
    Tensors own;
    Tensors theirs;
    int64_t smallest_size = INT64_MAX;
    for (const auto& [name, golden] : dump_.goldens) {
      if (!outputs_.contains(name) || !others.contains(name)) return false;
      goldens.push_back(golden);
      own.push_back(outputs_.at(name));
      theirs.push_back(others.at(name));
      smallest_size = std::clamp<int64_t>(golden.size(), 1, smallest_size);
    }
    const auto are_same = [](const Tensor& a, const Tensor& b) { return Compare(a, b).identical; };
    if (std::ranges::equal(own, theirs, are_same)) return true;
    Envelope envelope(goldens, dump_.counts);
    // Two honest runs that fuse differently lie within a few dB of each other, and a factor of 4
    // allows 12 dB. A small output gets more, since a few errors say little about their usual size.
    envelope.Include(theirs, 4 * (1 + 2 / static_cast<double>(smallest_size)));
    const StretchCheck check = envelope.Judge(own);
    if (check.Holds()) diagnosis_.checked.could_hide = check.could_hide;
    return check.Holds();
  }

  void JudgeAll() {
    const std::vector<StretchOutline> outlines = SplitIntoStretches(executor_, dump_.names);
    for (const StretchOutline& outline : outlines)
      diagnosis_.checked.nodes += std::ssize(outline.steps);
    fit_ = diagnosis_.fit = request_.inside != nullptr ? request_.inside->fit
                                                       : FitArithmetic(dump_, outlines, request_);
    if (FindOutputSlips()) return;
    budget_.deadline =
        std::chrono::steady_clock::now() +
        std::chrono::milliseconds(std::llround(1e3 * std::min(request_.budget_seconds, 1e6)));
    for (const std::string& name : dump_.inputs) {
      const Stretch stretch = dump_.StretchOfInput(name);
      const Fit fit = FitFor({name});
      const StretchCheck check = JudgeUnit(stretch, stretch.model, fit);
      if (!check.Holds()) diagnosis_.Add(ExplainInput({stretch, fit, check, true}, budget_));
    }
    for (const StretchOutline& outline : outlines) {
      const auto is_wanted = [&](const std::string& name) { return request_.only->contains(name); };
      if (!request_.only || std::ranges::any_of(outline.outputs, is_wanted)) Judge(outline);
    }
    diagnosis_.guesses_tried = budget_.tried;
    diagnosis_.guesses_skipped = budget_.skipped;
  }

  // A layer has a coarser format than the rest only if its own results show one.
  Fit FitFor(const std::vector<std::string>& outputs) {
    Fit fit = fit_;
    for (const std::string& name : outputs) {
      if (dump_.precisions.contains(name))
        fit.arithmetic.precision = std::max(fit.arithmetic.precision, dump_.precisions.at(name));
    }
    runtime::Precision& coarsest = diagnosis_.fit.arithmetic.precision;
    if (fit.arithmetic.precision > coarsest)
      diagnosis_.fit.basis = "some layers' values lie on its grid";
    coarsest = std::max(coarsest, fit.arithmetic.precision);
    return fit;
  }

  // In 16-bit floats, a product's bound covers the worst rounding of every operand, and the nodes
  // behind it widen that. So such a unit must pass a simulation too, unless its mean error is
  // no more than the result's own rounding can make it.
  static bool IsLooselyBound(const StretchOutline& outline, const Fit& fit,
                             const StretchCheck& check) {
    const DataType storage = fit.StorageOf(DataType::kFloat32);
    const auto multiplies = [](const runtime::Step* step) {
      return Is(*step->node, runtime::kMultiplies);
    };
    return !fit.IsInteger() && SizeOf(storage) == 2 && outline.steps.size() > 1 &&
           std::ranges::any_of(outline.steps, multiplies) && check.error > runtime::UnitOf(storage);
  }

  void Judge(const StretchOutline& outline) {
    bool is_unit = IsUnit(outline);
    if (diagnosis_.verdict == Verdict::kIdentical) {
      RecordCoverage(outline, is_unit, {});
      return;
    }
    const Stretch stretch = dump_.StretchOf(outline);
    // No result is required of a node that reads a NaN, and the node that made it has been judged.
    const auto has_nan = [&](const auto& input) { return dump_.with_nan.contains(input.first); };
    if (std::ranges::any_of(stretch.inputs, has_nan)) return;
    const Fit fit = FitFor(outline.outputs);
    StretchCheck check = is_unit ? JudgeUnit(stretch, stretch.model, fit) : StretchCheck();
    // A bound on single elements cannot allow for near-ties that change places, as in TopK. Such a
    // unit gets a second chance, in a simulation.
    if (is_unit && !check.Holds()) {
      const runtime::Node& last = *outline.steps.back()->node;
      is_unit = !Is(last, runtime::kStepped) || Is(last, runtime::kElementwise);
    }
    if (!is_unit) check = JudgeBySimulation(stretch, stretch.model, fit);
    if (is_unit && check.Holds() && IsLooselyBound(outline, fit, check)) {
      StretchCheck replayed = JudgeBySimulation(stretch, stretch.model, fit);
      is_unit = replayed.Holds();
      if (!is_unit) check = std::move(replayed);
    }
    RecordCoverage(outline, is_unit, check);
    if (check.Holds() || IsRuinedByRange(outline, stretch, check)) return;

    std::vector<Finding> findings = Explain({stretch, fit, check, is_unit}, graph_, budget_);
    // A slip in an input shows in each stretch that reads it.
    const Settings& first = findings[0].settings;
    if (first.empty() || !stretch.fed.contains(first[0].target) ||
        slips_.insert(first[0].target + '.' + first[0].name).second)
      diagnosis_.AddAll(findings);
  }

  void RecordCoverage(const StretchOutline& outline, bool is_unit, const StretchCheck& check) {
    Coverage& checked = diagnosis_.checked;
    std::set<std::string>& labels = is_unit ? checked.alone : checked.in_stretches;
    for (const runtime::Step* step : outline.steps) labels.insert(step->node->Label());
    checked.could_hide = std::max(checked.could_hide, check.could_hide);
    checked.has_unknown_weights |= is_unit && check.could_hide > 0;
    for (const std::string& name : outline.outputs) diagnosis_.new_errors[name] = check.error;
    ++diagnosis_.stretches;
  }

  const std::optional<Finding>& SimulatedRuin() {
    if (!std::exchange(has_simulated_, true))
      ruin_ = FindRuin(executor_, request_, diagnosis_.fit.arithmetic);
    return ruin_;
  }

  // Whether the stretch fails only because float16 overflows or underflows, which is then reported
  // as the cause. SDKs differ in what they compute after that, so no bound on rounding applies.
  bool IsRuinedByRange(const StretchOutline& outline, const Stretch& stretch,
                       const StretchCheck& check) {
    if (fit_.arithmetic.precision != runtime::Precision::kFloat16 || diagnosis_.IsUsable())
      return false;
    const std::optional<Finding>& ruin = SimulatedRuin();
    if (!ruin ||
        (ruin->mechanism != Mechanism::kOverflow && ruin->mechanism != Mechanism::kUnderflow))
      return false;
    runtime::Range range{0, std::abs(check.judgement.worst_golden)};
    for (const auto& [name, input] : stretch.inputs) range.Include(input);
    const auto starts_it = [&](const runtime::Step* step) {
      return step->node->Label() == ruin->node;
    };
    if (std::max(range.high, -range.low) <= kLargestHalf &&
        std::ranges::none_of(outline.steps, starts_it))
      return false;
    if (std::ranges::count(diagnosis_.findings, Verdict::kDegraded, &Finding::verdict) == 0)
      ExplainRuin();
    return true;
  }

  // Whether the SDK saturated a value that overflows float16 and matters. The outputs may still be
  // usable, but only until an input is a little larger. A mask's -1e9 or lowest float does not
  // count: if the outputs survive the loss of all but 2^-13 of a value, they do not depend on its
  // size.
  bool HasHarmfulOverflow() {
    const auto is_saturated = [](const TensorReport& tensor) {
      const double golden = std::abs(tensor.comparison.worst_golden);
      return golden > kLargestHalf && golden < 0x1p13 * kLargestHalf &&
             tensor.comparison.max_abs_error > golden / 64;
    };
    return diagnosis_.fit.arithmetic.precision == runtime::Precision::kFloat16 &&
           std::ranges::any_of(diagnosis_.comparison.tensors, is_saturated) && SimulatedRuin() &&
           ruin_.value().mechanism == Mechanism::kOverflow;
  }

  void ExplainRuin() {
    runtime::Arithmetic arithmetic = diagnosis_.fit.arithmetic;
    std::optional<Finding> finding = SimulatedRuin();
    if (!finding && IsInteger(arithmetic.precision) && !diagnosis_.fit.knows_weights) {
      arithmetic.weights = runtime::WeightRounding{runtime::WeightRounding::kTensor};
      finding = FindRuin(executor_, request_, arithmetic);
    }
    if (!finding) finding = FindTies(executor_, request_.inputs, request_.sqnr, request_.cancelled);
    const auto* worst = diagnosis_.WorstOutput();
    if (!finding) finding = FirstShortfall(graph_, diagnosis_, IsInteger(arithmetic.precision));
    if (worst != nullptr) {
      finding->description = fmt::format("The output {} has {}. {}", Quoted(worst->first),
                                         worst->second.Text(), finding->description);
    }
    diagnosis_.Add(*finding);
  }

  // A pass needs outputs that a backend could not give without computing them.
  void RequireEvidence() {
    if (diagnosis_.is_blank && !request_.may_be_blank && !dump_.goldens.empty()) {
      ReportNoEvidence(dump_.goldens.begin()->first,
                       "Each output's golden is blank, constant or not finite, so a backend "
                       "that ignores its input would give the same.");
      return;
    }
    // A wide envelope, or a model that barely depends on its input, would let any results pass. So
    // the outputs must be nearer to the golden than those of another input are. That is not needed
    // if most nodes were judged alone.
    constexpr double kAsGoodAsExact = 100;
    const Coverage& checked = diagnosis_.checked;
    if (outputs_.empty() || diagnosis_.is_blank || diagnosis_.WorstScore() > kAsGoodAsExact ||
        2 * std::ssize(checked.alone) > checked.nodes)
      return;
    runtime::RunRequest run{.inputs = Reversed(request_.inputs), .cancelled = request_.cancelled};
    for (const auto& [name, vendor] : outputs_) run.wanted.push_back(name);
    std::vector<Quality> others;
    if (!Succeeds([&] { others = QualitiesOf(executor_.Run(run)); })) return;
    std::optional<size_t> doubt;
    for (size_t k = 0; k < others.size(); ++k) {
      if (others[k].whole > kAsGoodAsExact) continue;  // It is as good as a constant.
      // The vendor's error must be at most half (6 dB) of the distance to another input's results.
      if (diagnosis_.outputs[k].second.whole >= others[k].whole + 6) return;
      doubt = k;
    }
    if (!doubt) return;
    const auto& [name, quality] = diagnosis_.outputs[*doubt];
    ReportNoEvidence(name, fmt::format("The output {} has {}, but the results of another input "
                                       "reach {:.1f} dB.",
                                       Quoted(name), quality.Text(), others[*doubt].whole));
  }

  void ReportNoEvidence(const std::string& output, const std::string& reason) {
    diagnosis_.headline = "this input proves nothing.";
    diagnosis_.Add(
        FindingAt(Verdict::kUnexplained, graph_, output,
                  reason + " Try an input that matters more to the model, such as real data."));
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
  Dump dump_;
  TensorMap outputs_;
  Fit fit_;
  runtime::Budget budget_;
  std::set<std::string> slips_;  // Those in inputs that have been reported, as INPUT.SETTING.
  bool has_simulated_ = false;
  std::optional<Finding> ruin_;
  Diagnosis diagnosis_;
};

}  // namespace

void Coverage::Merge(const Coverage& other) {
  alone.insert(other.alone.begin(), other.alone.end());
  in_stretches.insert(other.in_stretches.begin(), other.in_stretches.end());
  std::erase_if(in_stretches, [&](const std::string& node) { return alone.contains(node); });
  could_hide = std::max(could_hide, other.could_hide);
  has_unknown_weights |= other.has_unknown_weights;
}

const std::pair<std::string, Quality>* Diagnosis::WorstOutput() const {
  const std::pair<std::string, Quality>* worst = nullptr;
  for (const auto& output : outputs) {
    const bool is_worse =
        worst == nullptr || output.second.Score(kPartSlack) < worst->second.Score(kPartSlack);
    if (is_worse && !left_to_task.contains(output.first)) worst = &output;
  }
  return worst;
}

double Diagnosis::WorstScore() const {
  if (outputs.size() < goldens.size()) return -INFINITY;
  const auto* worst = WorstOutput();
  return worst != nullptr ? worst->second.Score(kPartSlack) : INFINITY;
}

void Diagnosis::AddAll(const std::vector<Finding>& more) {
  for (size_t i = 0; i < more.size(); ++i)
    Add(more[i], i > 0 && more[i].fault == more[i - 1].fault);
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
  // A command's inputs and goldens are on its budget already.
  const uint64_t limit = executor.options().max_memory;
  const BudgetScope scope(BudgetScope::Current()->limit == limit
                              ? BudgetScope::Current()
                              : std::make_shared<MemoryBudget>(limit));
  const std::vector<formats::Bundle> bundles = BundlesOf(executor, request);
  // Single nodes run outside of any executor, on the same threads.
  const kernels::ThreadPool pool(executor.options().threads);
  const auto diagnosed = [&](const runtime::Executor& own, const DiagnosisRequest& its_request) {
    Diagnosis diagnosis;
    pool.Execute([&] { diagnosis = Diagnoser(own, its_request).Run(); });
    return diagnosis;
  };
  if (bundles.empty()) return diagnosed(executor, request);
  const runtime::Executor itemized(Itemized(executor.model(), bundles), executor.options());
  DiagnosisRequest whole = request;
  whole.vendor = Unstacked(request.vendor, bundles);
  DiagnosisRequest items = whole;
  std::erase_if(items.vendor.tensors, [&](const formats::StoredTensor& stored) {
    return std::ranges::count(bundles, stored.name, &formats::Bundle::name) > 0;
  });
  Diagnosis diagnosis = diagnosed(itemized, items);
  CheckLengths(itemized.model(), bundles, whole, diagnosis);
  return diagnosis;
}

}  // namespace assay::analysis
