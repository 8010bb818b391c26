#include "workflows/verify_parts.h"

#include "base/attempt.h"
#include "workflows/porting/recipe.h"

namespace assay::workflows {
namespace {

using runtime::ValueInfo;

// The inputs that no part computes, and the outputs of all.
runtime::Graph EndsOf(const std::vector<Part>& parts) {
  runtime::Graph ends;
  std::set<std::string> seen;
  for (const Part& part : parts) {
    for (const ValueInfo& input : part.model.graph.inputs) {
      if (seen.insert(input.name).second) ends.inputs.push_back(input);
    }
    for (const ValueInfo& output : part.model.graph.outputs) {
      if (seen.insert(output.name).second) ends.outputs.push_back(output);
    }
  }
  return ends;
}

runtime::Graph InOldForms(runtime::Graph ends, const std::vector<EndChange>& changes) {
  for (ValueInfo& input : ends.inputs) {
    const auto change = std::ranges::find(changes, input.name, &EndChange::tensor);
    if (change == changes.end()) continue;
    if (change->before.shape != change->after.shape)
      input = runtime::Declared(input.name, change->before);
    input.type = change->before.type;
  }
  return ends;
}

// Runs the parts in a row, each on what the one before it really gave. The task reads the outputs
// that no later part does.
std::optional<Score> ScoreInARow(const std::vector<Part>& parts, const Samples& samples,
                                 const commands::Verify& request,
                                 const runtime::ExecutorOptions& options, const Monitor& monitor) {
  runtime::Graph ends = EndsOf(parts);
  std::erase_if(ends.outputs, [&](const ValueInfo& output) {
    return std::ranges::any_of(
        parts, [&](const Part& part) { return part.model.graph.HasInput(output.name); });
  });
  const Recipe recipe{.parts = parts, .settings = request.backend.settings};
  const runtime::Executor whole(recipe.Whole(ends), options);
  vendors::Backend backend(request.backend, monitor.cancelled);
  const DividedSamples divided =
      IsInteger(backend.mode()) ? Divide(samples, request.calibrate, monitor) : Undivided(samples);
  const Scorer scorer(whole, divided.judging, WithPythonOf(request.task, request.backend),
                      request.sqnr, monitor);
  const Converter converter(backend, recipe, divided, options, monitor);
  const Conversion conversion = converter.Run(recipe, /*keeps_files=*/false);
  if (!conversion.outputs) return std::nullopt;
  return scorer.Of(conversion.outputs);
}

bool OnlyConverts(const PartsVerification& report) {
  return std::ranges::all_of(report.parts, [](const PartsVerification::Entry& part) {
    return !part.verification || part.verification->IsAcceptedUnchecked();
  });
}

}  // namespace

bool PartsVerification::Passed() const {
  // With a task, a part that is only noisy is judged by what becomes of its results.
  const auto passes = [&](const Entry& part) {
    return !part.verification || part.verification->Passed() ||
           (has_task && part.verification->diagnosis.verdict == analysis::Verdict::kDegraded);
  };
  return std::ranges::all_of(parts, passes) && (!has_task || (score && score->passed));
}

PartsVerification VerifyParts(const commands::Verify& request, const Monitor& monitor) {
  ASSAY_REQUIRE(request.html.empty() && request.model.set.empty() && request.backend.plan.empty(),
                "--html, --set and --plan are about one model; give the file of a part");
  const std::vector<Part> parts = ReadParts(request.model);
  ASSAY_REQUIRE(!std::ranges::all_of(parts, &Part::is_on_host),
                "{} has no part that runs on the device", PathText(request.model.path));
  runtime::Graph ends = EndsOf(parts);
  std::vector<std::string> names;
  for (const ValueInfo& input : ends.inputs) names.push_back(input.name);
  // The inputs may be those of the parts, or those of the old model.
  const Differences differences = ReadDifferences(request.model.path);
  const std::vector<EndChange>& changes = differences.changed;
  runtime::Graph old_ends = InOldForms(ends, changes);
  for (const std::string& name : differences.dropped_inputs) old_ends.inputs.push_back({name});
  const Monitor silent;
  const bool is_old = (!changes.empty() || !differences.dropped_inputs.empty()) && !Succeeds([&] {
                        Samples(ends, names, request.inputs, request.dataset, silent).Inputs(0);
                      });
  if (is_old) ends = std::move(old_ends);
  const Samples samples(ends, names, request.inputs, request.dataset, monitor);
  const runtime::ExecutorOptions options =
      runtime::OptionsOf(request.machine, request.max_loop_iterations);
  const vendors::TemporaryFolder scratch;
  const auto save = [&](const Samples& own, const std::string& name) {
    TensorMap tensors;
    for (size_t sample = 0; sample < own.size(); ++sample) {
      for (const EndChange& change : changes) {
        if (is_old && tensors.contains(change.tensor))
          tensors[change.tensor] = InOldForm(tensors[change.tensor], change);
      }
      tensors = own.Inputs(sample, tensors);
      for (const EndChange& change : changes) {
        if (is_old && tensors.contains(change.tensor))
          tensors[change.tensor] = InNewForm(tensors[change.tensor], change);
      }
      tensors = RunParts(parts, tensors, {}, options, monitor);
      SaveInputsOfParts(parts, tensors, scratch.path() / name, sample);
    }
  };
  save(samples, "samples");
  if (!request.calibrate.empty())
    save(Undivided(samples.Other(request.calibrate)).calibrating, "calibration");
  PartsVerification report{.has_task = request.task.IsGiven(), .sqnr = request.sqnr};
  ASSAY_REQUIRE(!report.has_task || !is_old || changes.empty(),
                "a task needs the inputs as the parts take them; parts.json lists the changes");
  if (report.has_task) report.score = ScoreInARow(parts, samples, request, options, monitor);
  for (size_t i = 0; i < parts.size(); ++i) {
    report.parts.push_back({parts[i].model.files.at(0)});
    if (parts[i].is_on_host) continue;
    const fs::path folder = DatasetOfPart(scratch.path() / "samples", i);
    commands::Verify own = request;
    own.model.path = report.parts.back().file;
    own.task = {};
    own.inputs = {};
    own.dataset = {};
    if (samples.is_dataset()) {
      own.dataset.path = folder;
    } else {
      own.inputs.files = {folder / "0.npz"};
    }
    if (!own.calibrate.empty()) own.calibrate = DatasetOfPart(scratch.path() / "calibration", i);
    if (!own.output.empty()) own.output /= own.model.path.stem();
    report.parts.back().verification = Perform(own, monitor);
  }
  return report;
}

std::string ToText(const PartsVerification& report) {
  std::string text;
  for (const auto& [file, verification] : report.parts) {
    std::string own = verification ? ToText(*verification) : "It runs on the host.\n";
    // That command names inputs which are gone by now.
    own = own.substr(0, own.rfind("\nNext: assay"));
    text += fmt::format("{}\n{}\n", PathText(file), own);
  }
  if (OnlyConverts(report))
    return text + "Every part on the device converts. No numbers were checked.\n";
  if (report.score && (report.Passed() || !report.score->passed))
    return text + "All the parts in a row:\n" + ScoreText(*report.score, report.sqnr) + '\n';
  return text + (report.Passed() ? "Every part on the device passes.\n"
                                 : "A part on the device fails. `assay rewrite --backend --split` "
                                   "on the whole model looks for parts that pass.\n");
}

Json ToJson(const PartsVerification& report) {
  Json json = {{"passed", report.Passed()}, {"verdict", nullptr}, {"parts", Json::array()}};
  analysis::Verdict worst = analysis::Verdict::kIdentical;
  for (const auto& [file, verification] : report.parts) {
    Json own = verification ? ToJson(*verification) : Json();
    if (verification) {
      own.erase("next");
      worst = std::max(worst, verification->diagnosis.verdict);
    }
    json["parts"].push_back({{"file", file.filename().string()},
                             {"runs_on", verification ? "device" : "host"},
                             {"verify", own}});
  }
  if (report.score && report.score->task) json["task"] = ToJson(*report.score->task);
  if (report.score && worst <= analysis::Verdict::kDegraded)
    worst = report.Passed() ? std::min(worst, analysis::Verdict::kRounding)
                            : analysis::Verdict::kDegraded;
  json["verdict"] = OnlyConverts(report) ? "converted" : NameOf(worst);
  return json;
}

}  // namespace assay::workflows
