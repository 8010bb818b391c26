#include "workflows/port.h"

#include <algorithm>

#include "analysis/report/diagnosis_report.h"
#include "formats/sha256.h"
#include "runtime/arithmetic/integer/integer_arithmetic.h"
#include "workflows/porting/delivery.h"
#include "workflows/porting/tuner.h"
#include "workflows/suggestions.h"

namespace assay::workflows {
namespace {

// In dB: how much each plan must gain on one that has missed the sign-off.
constexpr double kGainsAfterMisses[] = {1.5, 4.5};

// All that a try depends on, beside the recipe and the samples.
std::string ContextOf(const commands::Port& request, const vendors::Backend& backend) {
  const commands::TaskOptions& task = request.task;
  // A function cannot be told from another, so its runs never resume.
  const std::string metric =
      task.metric_function
          ? std::to_string(fs::file_time_type::clock::now().time_since_epoch().count())
          : "";
  return fmt::format("{} {} {} {} {}", FlagsOf(request.backend), backend.version(), FlagsOf(task),
                     request.sqnr, task.metric.empty() ? metric : formats::HashOfFile(task.metric));
}

std::vector<std::string> LabelsOf(const Samples& samples) {
  std::vector<std::string> labels;
  for (size_t i = 0; i < samples.size(); ++i) labels.push_back(samples.Label(i));
  return labels;
}

// Floats need no calibration, so the samples are used up only if they have chosen something. A
// rewrite holds for all inputs.
bool IsHeldOut(const DividedSamples& samples, runtime::Precision mode, const PortReport& report) {
  const auto is_tuning = [](const PortReport::Step& step) {
    return step.is_kept && !IsAmong(step.name, "as_given rewrite");
  };
  return samples.is_held_out || (!IsInteger(mode) && std::ranges::none_of(report.steps, is_tuning));
}

PortReport::Nodes SummaryOf(const std::vector<analysis::Diagnosis>& diagnoses) {
  PortReport::Nodes nodes;
  for (const analysis::Diagnosis& diagnosis : diagnoses) {
    nodes.count += diagnosis.checked.nodes;
    nodes.alone += std::ssize(diagnosis.checked.alone);
    nodes.in_stretches += std::ssize(diagnosis.checked.in_stretches);
    nodes.could_hide = std::max(nodes.could_hide, diagnosis.checked.could_hide);
    if (diagnosis.verdict <= analysis::Verdict::kDegraded) continue;
    nodes.faults.push_back(Headline(diagnosis) + "\n\n" + Join(Paragraphs(diagnosis), "\n\n"));
    const Json json = ToJson(diagnosis);
    for (const Json& finding : json.at("findings")) nodes.findings.push_back(finding);
  }
  return nodes;
}

// The nodes on the device that the findings name.
std::set<std::string> BlamedNodes(const Json& findings, const Recipe& recipe) {
  std::set<std::string> named;
  for (const Json& finding : findings) named.insert(finding.at("node").get<std::string>());
  std::set<std::string> blamed;
  for (const Part& part : recipe.parts) {
    for (const runtime::Node& node : part.model.graph.nodes) {
      if (!part.is_on_host && named.contains(node.Label())) blamed.insert(node.Label());
    }
  }
  return blamed;
}

// Converts the tuner's recipe with all the calibrating samples, and judges it on the others.
class SignOff {
 public:
  SignOff(const commands::Port& request, const runtime::Executor& executor,
          const DividedSamples& samples, vendors::Backend& backend, const Monitor& monitor)
      : executor_(executor),
        samples_(samples),
        backend_(backend),
        monitor_(monitor),
        scorer_(executor, samples.judging, request.task, request.sqnr, monitor) {}

  const Scorer& scorer() const { return scorer_; }

  // After a miss the tuner gives a wider plan. It learns nothing of the samples but that they
  // missed, so the next plan cannot fit them better than it fits others.
  Conversion Run(Tuner& tuner, PortReport& report) {
    for (size_t misses = 0;; ++misses) {
      const Recipe& recipe = tuner.recipe();
      const Converter& converter =
          converter_.emplace(backend_, recipe, samples_, executor_.options(), monitor_);
      ShowProgress(monitor_, 0, 0, "the conversion that is signed off");
      Conversion conversion = converter.Run(recipe, /*keeps_files=*/true);
      ++report.sign_offs;
      report.failure = conversion.failure;
      report.score.reset();
      report.nodes = {};
      if (!conversion.outputs) return conversion;
      const Score& score = report.score.emplace(scorer_.Of(conversion.outputs));
      const bool may_go_on = misses < std::size(kGainsAfterMisses);
      if (!score.passed && may_go_on && tuner.Widen(kGainsAfterMisses[misses])) continue;
      report.excess =
          score.passed ? "" : converter.ExcessIn(recipe, conversion, score.worst_sample);
      report.nodes = SummaryOf(converter.JudgeNodes(recipe, conversion, score.worst_sample));
      const std::set<std::string> blamed = BlamedNodes(report.nodes.findings, recipe);
      if (blamed.empty() || !may_go_on || !tuner.Avoid(blamed)) return conversion;
    }
  }

 private:
  const runtime::Executor& executor_;
  const DividedSamples& samples_;
  vendors::Backend& backend_;
  const Monitor& monitor_;
  Scorer scorer_;
  std::optional<Converter> converter_;  // The conversion's outputs need it.
};

}  // namespace

PortReport Perform(const commands::Port& given, const Monitor& monitor) {
  ASSAY_REQUIRE(!given.output.empty(), "the results need a folder; give one with -o DIR");
  ASSAY_REQUIRE(!std::isnan(given.sqnr), "expected --sqnr to be a number of dB");
  commands::Port request = given;
  request.backend = WithNarrowMode(given.backend);
  request.task = WithPythonOf(given.task, given.backend);
  WarnOfIdleFlags(monitor, given.task);
  WarnOfIdleFlags(monitor, given.backend);
  formats::Outputs outputs;
  const BudgetScope budget(std::make_shared<MemoryBudget>(request.machine.max_memory));
  const runtime::Executor executor(
      Load(request.model), runtime::OptionsOf(request.machine, request.max_loop_iterations));
  ASSAY_REQUIRE(!IsQuantized(executor.model()),
                "the model is already quantized; port the float model, or check and keep this one "
                "with `assay verify -o`");
  const Samples all(executor, request.inputs, request.dataset, monitor);
  const DividedSamples samples = Divide(all, request.calibrate, monitor);
  vendors::Backend backend(request.backend, monitor.cancelled);
  Delivery delivery(request.output, outputs);
  Journal journal(request.output, ContextOf(request, backend));
  PortReport report{.folder = request.output,
                    .sqnr = request.sqnr,
                    .calibrating = LabelsOf(samples.calibrating),
                    .judging = LabelsOf(samples.judging)};

  Tuner tuner(request, executor, samples.calibrating, backend, journal, report, monitor);
  tuner.Tune();
  report.failure = tuner.tried().failure;
  if (report.failure.empty() || tuner.tried().is_unchecked) {
    SignOff sign_off(request, executor, samples, backend, monitor);
    // The files that are kept come from the very conversion that was judged.
    const Conversion conversion = sign_off.Run(tuner, report);
    Recipe recipe = tuner.recipe();
    report.plan = recipe.plan = recipe.plan.Without(IgnoredBy(conversion, recipe));
    report.wide_share =
        WideShare(recipe, conversion.WideProducts(), executor, samples.judging.Inputs(0));
    delivery.AddConversion(recipe, conversion, IsInteger(backend.mode()), report);
    if (conversion.outputs)
      delivery.AddGoldens(request, samples.judging, sign_off.scorer(), conversion, monitor);
  }
  report.is_held_out = IsHeldOut(samples, backend.mode(), report);
  report.backend = {{"name", backend.name()},
                    {"version", backend.version()},
                    {"mode", NameOf(backend.mode())},
                    {"options", backend.settings()},
                    {"simulator", backend.is_simulator()}};
  report.conversions += backend.runs();
  report.resumed = journal.resumed();
  delivery.Prepare(report);
  outputs.Commit();
  journal.Clear();
  return report;
}

}  // namespace assay::workflows
