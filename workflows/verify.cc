#include "workflows/verify.h"

#include "formats/outputs.h"
#include "formats/tensor_file.h"
#include "runtime/arithmetic/integer/integer_arithmetic.h"
#include "runtime/passes/settings.h"
#include "workflows/score.h"
#include "workflows/sdk/exposure.h"
#include "workflows/sdk/fallbacks.h"
#include "workflows/sdk/first_difference.h"
#include "workflows/suggestions.h"
#include "workflows/survey.h"

namespace assay::workflows {
namespace {

using analysis::Finding;
using analysis::Verdict;
using runtime::Node;

// How far a verification goes.
struct Scope {
  bool locates = true;           // It searches for the nodes behind wrong numbers,
  bool locates_refusals = true;  // and for those behind a refusal or a fallback.
  bool stops_early = false;      // As VerifyUpToFirstFault does.
  bool is_as_saved = false;      // The SDK gets a copy of the model's own files.
};

void NoteFallbacks(const Fallbacks& fallbacks, const runtime::Executor& executor, bool are_allowed,
                   Verification& report, std::vector<Finding>& findings) {
  std::vector<std::pair<std::string, const Node*>> in_order(fallbacks.begin(), fallbacks.end());
  std::ranges::stable_sort(in_order, std::less(), [](const auto& entry) { return entry.second; });
  for (const auto& [name, node] : in_order) {
    report.fallbacks.push_back(name);
    if (are_allowed || std::ranges::count(findings, name, &Finding::node) > 0) continue;
    findings.push_back({.verdict = Verdict::kRefused,
                        .node = name,
                        .op_type = node != nullptr ? node->op_type : "",
                        .tensor = node != nullptr ? node->outputs[0] : "",
                        .description = fmt::format(
                            "The SDK leaves {} to a CPU.",
                            node != nullptr ? node->Description() : "its own node " + Quoted(name)),
                        .message = "it fell back to the CPU; --allow-fallback accepts that"});
  }
  // The model's own nodes come first. A node that the SDK has added most often belongs to one of
  // them.
  std::stable_partition(findings.begin(), findings.end(), [](const Finding& finding) {
    return !finding.op_type.empty() || !finding.tensor.empty();
  });
  for (const Node* node : NodesOf(executor, true)) {
    if (report.tells_fallbacks && !fallbacks.contains(node->Label()))
      report.ran.push_back(node->Label());
  }
}

void NotePlan(const vendors::Backend& backend, const vendors::Outcome& outcome,
              Verification& report) {
  if (backend.plan().size() == 0) return;
  report.plan = {{"confirmed", outcome.wide.has_value()}, {"settings", outcome.plan_settings}};
  report.remarks.push_back(
      outcome.wide ? fmt::format("The SDK's own model shows that the plan's {} nodes stayed wide.",
                                 outcome.wide->size())
                   : "The backend does not tell whether it followed the plan.");
}

void PutFirst(const std::vector<Finding>& findings, analysis::Diagnosis& diagnosis) {
  const std::vector<Finding> others = std::exchange(diagnosis.findings, {});
  for (const Finding& finding : findings) diagnosis.Add(finding);
  diagnosis.AddAll(others);
}

// Whether the SDK makes its ranges from samples.
bool Calibrates(const vendors::Backend& backend, const runtime::Model& model) {
  return IsInteger(backend.mode()) && !IsQuantized(model);
}

std::string CalibrationText(const Calibration& calibration) {
  const auto samples = [](size_t count) {
    return fmt::format("{} sample{}", count, count == 1 ? "" : "s");
  };
  if (calibration.is_held_out) {
    return fmt::format("It was calibrated on {}, and judged on {} that it had not seen.",
                       samples(calibration.calibrating), samples(calibration.judging));
  }
  return "It was judged on what it was calibrated on, so the ranges fit perfectly, and other "
         "inputs may clip. To sign a port off, give --dataset, or --calibrate with other samples.";
}

std::vector<std::string> Remarks(const Verification& report) {
  std::vector<std::string> remarks = {fmt::format(
      "Ran {} time{} on {}.", report.runs, report.runs == 1 ? "" : "s", BackendText(report))};
  if (report.tells_fallbacks) {
    remarks.push_back(report.fallbacks.empty()
                          ? fmt::format("It ran all {} nodes itself.", report.ran.size())
                          : fmt::format("It ran {} nodes itself, and left {} to a CPU: {}",
                                        report.ran.size(), report.fallbacks.size(),
                                        QuotedList(report.fallbacks)));
  }
  if (report.calibration) remarks.push_back(CalibrationText(*report.calibration));
  remarks.insert(remarks.end(), report.remarks.begin(), report.remarks.end());
  return remarks;
}

void WriteKept(const commands::Verify& request, const runtime::Model& model, Verification& report,
               formats::FolderWriter& folder) {
  const KeptFiles& kept = report.kept.value();
  report.folder = request.output;
  if (kept.has_sdk_files) {
    report.remarks.push_back(fmt::format(
        "{} is what the SDK {}.{}",
        PathText(request.output / (kept.artifact.empty() ? "sdk" : kept.artifact)),
        report.is_only_converted ? "built" : "ran", report.Passed() ? "" : " It has not passed."));
  } else {
    report.remarks.push_back(
        fmt::format("{} has only the results, since the backend left no file in ASSAY_FILES.",
                    PathText(request.output)));
  }
  WriteVerified(kept, model, request.model, ToJson(report), folder);
}

// One verification: converts the model once, and then follows up on whatever the SDK did.
class Verifier {
 public:
  Verifier(vendors::Backend& backend, const runtime::Executor& executor,
           const DividedSamples& divided, const commands::Verify& request, Scope scope,
           const Monitor& monitor)
      : backend_(backend),
        executor_(executor),
        divided_(divided),
        samples_(divided.judging),
        request_(request),
        scope_(scope),
        monitor_(monitor),
        stated_(StatedArithmetic(request.arithmetic, executor.model())),
        runs_before_(backend.runs()),
        trial_(TrialOf(executor.model(), samples_.Inputs(0), executor.options())),
        judged_(backend, executor, samples_, monitor),
        report_{.backend = backend.name(),
                .mode = backend.mode(),
                .is_simulator = backend.is_simulator()} {
    if (divided.is_held_out || divided.calibrating.size() != samples_.size() ||
        !request.calibrate.empty())
      others_.emplace(backend, executor, divided.calibrating, monitor);
  }

  Verification Run() {
    const vendors::Outcome outcome = ConvertAndKeep();
    fallbacks_ = outcome.fallbacks;
    if (outcome.HasFailed()) {
      ExplainFailure(outcome);
    } else if (scope_.stops_early && !fallbacks_.empty() && !backend_.allows_fallback()) {
      report_.tells_fallbacks = true;
      report_.diagnosis.fit.arithmetic.precision = backend_.mode();
    } else if (outcome.kind == vendors::Outcome::Kind::kRan) {
      report_.tells_fallbacks = outcome.tells_fallbacks;
      NotePlan(backend_, outcome, report_);
      report_.diagnosis = DiagnoseResults(outcome);
    } else {
      report_.is_only_converted = true;
      NotePlan(backend_, outcome, report_);
    }
    Conclude(outcome);
    return std::move(report_);
  }

 private:
  const SavedSamples& Calibrating() const { return others_ ? *others_ : judged_; }

  vendors::Outcome ConvertAndKeep() {
    ShowProgress(monitor_, 0, static_cast<int64_t>(samples_.size()), "running " + backend_.name());
    const bool keeps_files = !request_.output.empty();
    vendors::Outcome outcome =
        Convert(backend_, trial_, Calibrating(), judged_,
                {.is_as_saved = scope_.is_as_saved, .keeps_files = keeps_files});
    if (Calibrates(backend_, executor_.model()) && outcome.kind == vendors::Outcome::Kind::kRan)
      report_.calibration = {divided_.calibrating.size(), samples_.size(), divided_.is_held_out};
    if (keeps_files && !outcome.HasFailed())
      report_.kept =
          Keep(outcome, judged_, samples_, report_.calibration ? &divided_.calibrating : nullptr);
    if (outcome.is_prequantized && IsInteger(backend_.mode()))
      report_.remarks.emplace_back("The model is already quantized, so it was given as it is.");
    return outcome;
  }

  analysis::Diagnosis DiagnoseResults(const vendors::Outcome& outcome) {
    const formats::ReadLog
        unnoted;  // The SDK's results are not among the files that the user gave.
    analysis::DiagnosisRequest judging{
        .budget_seconds = request_.budget,
        .cancelled = monitor_.cancelled,
        .sqnr = request_.sqnr,
        .is_calibrated_here = samples_.size() == 1 && !divided_.is_held_out,
        .keeps_goldens = !request_.html.empty()};
    NoteArithmetic(backend_, outcome, judging);
    const auto examine = [&](const analysis::DiagnosisRequest& sample) {
      const Trial own = WithWholeGroups(
          samples_.size() == 1 ? trial_
                               : TrialOf(executor_.model(), sample.inputs, executor_.options()));
      return DiagnoseInside({backend_, executor_, own, Calibrating().files(), scope_.locates,
                             report_.remarks, monitor_},
                            sample);
    };
    const auto results = [&](size_t i) { return outcome.Result(i); };
    BitJudge bits(executor_, stated_, outcome.arithmetic);
    bits.Check(samples_, results, judging, monitor_);
    analysis::Diagnosis diagnosis = bits.Conclude(
        [&](const runtime::Executor& own) {
          // Another executor means that the bits are identical, which needs no look inside.
          return SurveySamples(own, samples_, results, judging,
                               WithPythonOf(request_.task, request_.backend), monitor_,
                               &own == &executor_ ? Examine(examine) : Examine());
        },
        scope_.locates ? LocatorOn(backend_, executor_, monitor_) : BitJudge::Locate());
    diagnosis.storage.push_back(outcome.folder);
    return diagnosis;
  }

  void ExplainFailure(const vendors::Outcome& outcome) {
    report_.message = outcome.message;
    Refusals refusals{{{.verdict = VerdictOf(outcome), .message = outcome.message}}};
    if (scope_.locates_refusals)
      refusals = FindRefusals(backend_, trial_, outcome, executor_.options(), scope_.stops_early,
                              monitor_);
    if (!refusals.is_complete)
      report_.remarks.emplace_back(
          "The search stopped at its limit of runs, so more nodes may be refused.");
    refusals_ = refusals.findings;
    fallbacks_ = refusals.fallbacks;
    report_.objections = refusals.objections;
    report_.diagnosis.fit.arithmetic.precision = backend_.mode();
  }

  // Refusals and fallbacks come before any finding about numbers.
  void Conclude(const vendors::Outcome& outcome) {
    analysis::Diagnosis& diagnosis = report_.diagnosis;
    NoteFallbacks(PlaceFallbacks(fallbacks_, executor_, trial_.inputs,
                                 scope_.locates_refusals ? &backend_ : nullptr),
                  executor_, backend_.allows_fallback(), report_, refusals_);
    if (!outcome.HasFailed() && !refusals_.empty())
      diagnosis.headline =
          fmt::format("the SDK runs this model, but leaves {} of its nodes to a CPU.",
                      report_.fallbacks.size());
    PutFirst(refusals_, diagnosis);
    if (outcome.HasFailed()) diagnosis.verdict = VerdictOf(outcome);
    if (diagnosis.Passed() && report_.calibration && !report_.calibration->is_held_out) {
      diagnosis.headline = fmt::format(
          "the SDK's arithmetic ({}) is sound, but this is no sign-off, since what was judged also "
          "calibrated it.",
          diagnosis.fit.arithmetic.Text());
    }
    report_.version = backend_.version();
    report_.settings = backend_.settings();
    report_.runs = backend_.runs() - runs_before_;
  }

  vendors::Backend& backend_;
  const runtime::Executor& executor_;
  const DividedSamples& divided_;
  const Samples& samples_;  // Those that judge.
  const commands::Verify& request_;
  const Scope scope_;
  const Monitor& monitor_;
  const IntegerArithmeticPointer stated_;
  const int64_t runs_before_;
  const Trial trial_;
  const SavedSamples judged_;
  std::optional<SavedSamples> others_;  // Those that calibrate, unless they are the same.
  std::vector<Finding> refusals_;
  std::vector<std::string> fallbacks_;
  Verification report_;
};

}  // namespace

Verification VerifyOn(vendors::Backend& backend, const runtime::Executor& executor,
                      const DividedSamples& samples, const commands::Verify& request, bool locates,
                      const Monitor& monitor) {
  const Scope scope{.locates = locates, .locates_refusals = locates};
  return Verifier(backend, executor, samples, request, scope, monitor).Run();
}

Verification VerifyUpToFirstFault(vendors::Backend& backend, const runtime::Executor& executor,
                                  const Samples& samples, bool locates, const Monitor& monitor) {
  const DividedSamples divided =
      Calibrates(backend, executor.model()) ? Divide(samples, {}, monitor) : Undivided(samples);
  const commands::Verify defaults;
  const Scope scope{.locates_refusals = locates, .stops_early = true};
  return Verifier(backend, executor, divided, defaults, scope, monitor).Run();
}

Verification VerifyOn(vendors::Backend& backend, const runtime::Executor& executor,
                      const TensorMap& inputs, const commands::Verify& request, bool locates,
                      const Monitor& monitor) {
  return VerifyOn(backend, executor, Undivided(Samples(executor, {.tensors = inputs}, {}, monitor)),
                  request, locates, monitor);
}

Verification Perform(const commands::Verify& request, const Monitor& monitor) {
  WarnOfIdleFlags(monitor, request.task);
  WarnOfIdleFlags(monitor, request.backend);
  formats::Outputs outputs;
  const BudgetScope budget(std::make_shared<MemoryBudget>(request.machine.max_memory));
  const runtime::Executor executor(
      Load(request.model), runtime::OptionsOf(request.machine, request.max_loop_iterations));
  const Samples samples(executor, request.inputs, request.dataset, monitor);
  // What is wrong with the task's flags or files should not wait for the SDK's run.
  if (request.task.IsGiven())
    JudgeOf(WithPythonOf(request.task, request.backend), samples, monitor);
  vendors::Backend backend(request.backend, monitor.cancelled);
  const bool calibrates = Calibrates(backend, executor.model());
  WarnIfIdle(monitor, !request.calibrate.empty() && !calibrates, "--calibrate",
             "unless the SDK quantizes the model");
  const DividedSamples divided =
      calibrates ? Divide(samples, request.calibrate, monitor) : Undivided(samples);
  formats::FolderWriter* folder =
      request.output.empty() ? nullptr : &outputs.Folder(request.output, ListVerified);
  outputs.reads().RequireUnread(request.html);
  for (size_t i = 0; i < samples.size() && !request.html.empty(); ++i) samples.Inputs(i);
  // The verdict is about the user's own file, unless the SDK could not know what is meant by it.
  const bool is_as_saved = !request.model.loaded && request.model.set.empty() &&
                           formats::ExtensionOf(request.model.path) != ".onnxtxt";
  Verification report =
      Verifier(backend, executor, divided, request, {.is_as_saved = is_as_saved}, monitor).Run();
  commands::Verify settled = request;
  settled.backend.mode = NameOf(backend.mode());
  report.rewrite_command = NextCommand(settled, report.diagnosis, !report.objections.empty());
  ASSAY_REQUIRE(
      request.html.empty() || !report.IsAcceptedUnchecked(),
      "the SDK takes the model, but cannot run it here, so there is nothing for --html to show");
  if (report.kept) {
    WriteKept(request, executor.model(), report, *folder);
  } else if (folder != nullptr) {
    outputs.Discard(*folder);
    report.remarks.push_back(fmt::format("Nothing was written to {}.", PathText(request.output)));
  }
  if (!request.html.empty())
    outputs.Write(request.html,
                  {ToHtml(report.diagnosis, executor, Remarks(report), report.rewrite_command)});
  outputs.Commit();
  return report;
}

std::string BackendText(const Verification& report) {
  std::vector<std::string> notes;
  if (!report.version.empty()) notes.push_back(Printable(report.version));
  if (report.is_simulator) notes.emplace_back("a simulator");
  std::vector<std::string> settings;
  for (const auto& [name, value] : report.settings.items())
    settings.push_back(
        Printable(name + '=' + (value.is_string() ? value.get<std::string>() : value.dump())));
  return fmt::format("{}{} in {}{}", Printable(report.backend),
                     notes.empty() ? "" : " (" + Join(notes, ", ") + ')', NameOf(report.mode),
                     settings.empty() ? "" : ", with " + Join(settings, ", "));
}

std::string Headline(const Verification& report) {
  return report.IsAcceptedUnchecked() ? "converted: the SDK takes this model, but cannot run it "
                                        "here, so no numbers were checked."
                                      : Headline(report.diagnosis);
}

std::string ToText(const Verification& report) {
  if (report.IsAcceptedUnchecked())
    return Headline(report) + "\n\n" + Join(Remarks(report), "\n") + '\n';
  std::vector<std::string> paragraphs = Paragraphs(report.diagnosis);
  paragraphs.insert(paragraphs.begin(), Headline(report.diagnosis));
  paragraphs.push_back(Join(Remarks(report), "\n"));
  const std::string next =
      report.rewrite_command.empty() ? NextStep(report.diagnosis) : report.rewrite_command;
  if (!next.empty()) paragraphs.push_back("Next: " + next);
  return Join(paragraphs, "\n\n") + '\n';
}

Json ToJson(const Verification& report) {
  Json json = ToJson(report.diagnosis);
  json.update({{"passed", report.Passed()},
               {"backend",
                {{"name", report.backend},
                 {"version", report.version},
                 {"mode", NameOf(report.mode)},
                 {"options", report.settings},
                 {"simulator", report.is_simulator},
                 {"runs", report.runs}}},
               {"ran", report.tells_fallbacks ? Json(report.ran) : Json()},
               {"fallbacks", report.fallbacks},
               {"remarks", report.remarks}});
  if (report.IsAcceptedUnchecked()) json["verdict"] = "converted";
  if (const std::optional<Calibration>& calibration = report.calibration) {
    json["calibration"] = {{"calibrating", calibration->calibrating},
                           {"judging", calibration->judging},
                           {"held_out", calibration->is_held_out}};
  }
  if (report.kept && !report.folder.empty() && !report.kept->artifact.empty())
    json["artifact"] = report.kept->artifact;
  if (!report.plan.is_null()) json["plan"] = report.plan;
  if (!report.message.empty()) json["message"] = report.message;
  if (!report.rewrite_command.empty()) json["next"] = report.rewrite_command;
  return json;
}

}  // namespace assay::workflows
