#include "workflows/probe.h"

#include <algorithm>
#include <utility>

#include "analysis/diagnose/diagnose.h"
#include "analysis/probes/probes.h"
#include "base/table.h"
#include "formats/outputs.h"
#include "formats/text_file.h"
#include "runtime/ir/load.h"
#include "workflows/golden/golden.h"
#include "workflows/inputs/binding.h"
#include "workflows/verify.h"

namespace assay::workflows {
namespace {

using enum ProbeStatus;

std::string StatusText(ProbeStatus status) {
  constexpr const char* kNames[] = {"right",   "refused", "computed as", "wrong",
                                    "not run", "crashed", "degraded",    "converted"};
  return kNames[static_cast<int>(status)];
}

// A status, and its details.
std::pair<ProbeStatus, std::string> StatusOf(const analysis::Diagnosis& diagnosis) {
  if (diagnosis.verdict >= analysis::Verdict::kRefused) {
    const std::vector<formats::TextLine> lines = formats::LinesOf(diagnosis.findings[0].message);
    const bool is_refused = diagnosis.verdict == analysis::Verdict::kRefused;
    std::string line = lines.empty() ? "" : (is_refused ? lines.back() : lines[0]).text;
    if (line.ends_with(':')) line.pop_back();
    return {is_refused ? kRefused : kCrashed, line.substr(0, 200)};
  }
  if (diagnosis.Passed()) return {kRight, std::string(NameOf(diagnosis.fit.arithmetic))};
  if (diagnosis.verdict == analysis::Verdict::kDegraded)
    return {kDegraded, diagnosis.findings[0].description};
  if (diagnosis.findings.back().settings.empty())
    return {kWrong, diagnosis.findings.back().description};
  std::vector<std::string> changes;
  for (int fault = 0; const analysis::Finding& finding : diagnosis.findings) {
    if (std::exchange(fault, finding.fault) == finding.fault) continue;
    for (const runtime::Setting& setting : finding.settings)
      changes.push_back(setting.name + '=' + runtime::AttributeText(setting.value));
  }
  return {kComputedAs, Join(changes, ", ")};
}

std::vector<analysis::Probe> Catalogue(bool of_operators) {
  return of_operators ? analysis::OperatorProbes() : analysis::AllProbes();
}

SupportTable::Row RowOf(const analysis::Probe& probe, const Verification& verification) {
  // A wrong result above this SQNR is only imprecise. One rounding to float16 gives 66 dB, and a
  // different formula normally gives less than 30.
  constexpr double kMinSqnrOfCoarseResult = 40;
  const analysis::Diagnosis& diagnosis = verification.diagnosis;
  SupportTable::Row row{probe.name, kConverted, "", probe.limit};
  if (!verification.IsAcceptedUnchecked()) std::tie(row.status, row.detail) = StatusOf(diagnosis);
  const bool is_coarse =
      row.status == kWrong && std::ranges::all_of(diagnosis.outputs, [](const auto& output) {
        const auto& [name, quality] = output;
        return quality.whole >= kMinSqnrOfCoarseResult;
      });
  row.is_better_avoided = is_coarse || (row.status == kRight && !verification.fallbacks.empty());
  if (row.status == kRight && row.is_better_avoided) row.detail += ", on a CPU";
  return row;
}

analysis::Probe ReadProbe(const fs::path& folder) {
  runtime::Model model = runtime::LoadModel(folder / "model.onnx");
  TensorMap inputs = BindInputs(model.graph, {}, {.files = {folder}});
  return {folder.filename(), std::move(model), std::move(inputs)};
}

std::vector<fs::path> ProbeFolders(const fs::path& folder) {
  std::vector<fs::path> folders =
      fs::is_directory(folder) ? formats::SortedEntries(folder) : std::vector<fs::path>();
  std::erase_if(folders, [](const fs::path& entry) { return !fs::exists(entry / "model.onnx"); });
  return folders;
}

std::pair<ProbeStatus, std::string> JudgeOne(const fs::path& folder, const Monitor& monitor) {
  const std::vector<fs::path> entries = formats::SortedEntries(folder);
  const auto result = std::ranges::find(entries, fs::path("vendor"), &fs::path::stem);
  if (result == entries.end()) {
    if (!fs::exists(folder / "refused.txt")) return {kNotRun, ""};
    const std::vector<formats::TextLine> lines =
        formats::LinesOf(formats::ReadText(folder / "refused.txt"));
    return {kRefused, lines.empty() ? "" : lines[0].text.substr(0, 200)};
  }
  const analysis::Probe probe = ReadProbe(folder);
  const runtime::Executor executor(probe.model, {});
  const analysis::Diagnosis diagnosis =
      analysis::Diagnose(executor, {probe.inputs,
                                    analysis::OpenOneSample(*result, {}),
                                    {},
                                    DiagnoseOptions().budget_seconds,
                                    monitor.cancelled});
  return StatusOf(diagnosis);
}

}  // namespace

ProbeList Perform(const commands::ProbeMake& request, const Monitor& monitor) {
  ASSAY_REQUIRE(!request.folder.empty(), "the probes need a folder");
  formats::Outputs outputs;
  ProbeList report{.folder = request.folder};
  for (const analysis::Probe& probe : Catalogue(request.operators)) {
    const runtime::Executor executor(probe.model, {});
    const GoldenOptions options{
        .format = "onnx", .model = DescribeModel(probe.model), .settings = {{"format", "onnx"}}};
    runtime::RunRequest run = RequestFor(executor, options);
    run.inputs = probe.inputs;
    run.cancelled = monitor.cancelled;
    MakeGolden(executor, run, options,
               &outputs.Folder(request.folder / probe.name, formats::ListGolden));
    report.names.push_back(probe.name);
  }
  outputs.Commit();
  return report;
}

std::string ToText(const ProbeList& report) {
  return fmt::format(
      "Wrote {} probes to {}. Run each model.onnx on the inputs beside it, such as x.npy.\n"
      "Save the result there as vendor.npy (or vendor.raw, or a folder named vendor),\n"
      "or the SDK's error message as refused.txt. Then run `assay probe judge`.\n"
      "For an SDK that assay can start, `assay probe run` does all that.\n",
      report.names.size(), PathText(report.folder));
}

Json ToJson(const ProbeList& report) { return {{"probes", report.names}}; }

int64_t SupportTable::Count(ProbeStatus status) const {
  return std::ranges::count(rows, status, &Row::status);
}

bool SupportTable::Passed() const {
  return Count(kRight) + Count(kConverted) + Count(kRefused) + Count(kNotRun) == std::ssize(rows);
}

SupportTable Perform(const commands::ProbeJudge& request, const Monitor& monitor) {
  ASSAY_REQUIRE(fs::is_directory(request.folder),
                "{} is not a folder; make it with `assay probe make`", PathText(request.folder));
  SupportTable report;
  for (const fs::path& folder : ProbeFolders(request.folder)) {
    const auto [status, detail] =
        WithErrorContext(PathText(folder), [&] { return JudgeOne(folder, monitor); });
    report.rows.push_back({folder.filename(), status, detail});
  }
  ASSAY_REQUIRE(report.Count(kNotRun) < std::ssize(report.rows),
                "no probe in {} has a vendor.* or a refused.txt", PathText(request.folder));
  return report;
}

SupportTable Perform(const commands::ProbeRun& request, const Monitor& monitor) {
  WarnOfIdleFlags(monitor, request.backend);
  formats::Outputs outputs;
  vendors::Backend backend(request.backend, monitor.cancelled);
  const std::vector<fs::path> folders = ProbeFolders(request.folder);
  ASSAY_REQUIRE(
      request.output.empty() || (request.operators && request.only.empty() && folders.empty()),
      "-o writes a target from all the operators' probes, so it needs --operators, and neither "
      "--only nor a folder of probes");
  WarnIfIdle(monitor, request.operators && !folders.empty(), "--operators",
             "on a folder that holds probes");
  outputs.reads().RequireUnread(request.output);
  std::vector<analysis::Probe> probes =
      folders.empty() ? Catalogue(request.operators) : std::vector<analysis::Probe>();
  for (const fs::path& folder : folders)
    probes.push_back(WithErrorContext(PathText(folder), [&] { return ReadProbe(folder); }));
  std::erase_if(probes, [&](const analysis::Probe& probe) {
    return !request.only.empty() &&
           std::ranges::none_of(request.only, [&](const std::string& start) {
             return probe.name.starts_with(start);
           });
  });
  ASSAY_REQUIRE(!probes.empty(), "no probe's name starts with {}; `assay probe make` lists them",
                QuotedList(request.only));
  if (!request.folder.empty() && folders.empty())
    Perform(commands::ProbeMake{request.folder, request.operators}, monitor);
  SupportTable report{.target_file = request.output};
  std::set<std::string> refused;
  for (const analysis::Probe& probe : probes) {
    if (refused.contains(Split(probe.limit, ":")[0])) {
      report.rows.push_back({probe.name, kNotRun, "the operator itself fails", probe.limit});
      continue;
    }
    ShowProgress(monitor, std::ssize(report.rows), std::ssize(probes), probe.name);
    const Verification verification = VerifyOn(backend, {probe.model, {}}, probe.inputs, {}, false,
                                               {.cancelled = monitor.cancelled});
    report.rows.push_back(RowOf(probe, verification));
    const ProbeStatus status = report.rows.back().status;
    if ((status == kRefused || status == kCrashed) && !probe.limit.empty())
      refused.insert(probe.limit);
    report.backend = BackendText(verification);
  }
  if (!request.output.empty()) outputs.Write(request.output, {TargetFileOf(report)});
  outputs.Commit();
  return report;
}

std::string ToText(const SupportTable& report) {
  Table table({"probe", "status", "detail"});
  for (const SupportTable::Row& row : report.rows)
    table.Add({row.probe, StatusText(row.status), row.detail});
  std::string rarer;
  for (const ProbeStatus status : {kConverted, kDegraded, kCrashed}) {
    if (report.Count(status) > 0)
      rarer += fmt::format(", {} {}", report.Count(status), StatusText(status));
  }
  return fmt::format(
      "{}\n{} right, {} refused, {} computed as something else, {} wrong, {} not run{}{}\n{}",
      table.Text(), report.Count(kRight), report.Count(kRefused), report.Count(kComputedAs),
      report.Count(kWrong), report.Count(kNotRun), rarer,
      report.backend.empty() ? "" : ", on " + report.backend,
      report.target_file.empty()
          ? ""
          : fmt::format("Wrote the limits to {}, for --target.\n", PathText(report.target_file)));
}

Json ToJson(const SupportTable& report) {
  Json probes = Json::array();
  for (const SupportTable::Row& row : report.rows)
    probes.push_back(
        {{"name", row.probe}, {"status", StatusText(row.status)}, {"detail", row.detail}});
  Json json = {{"probes", probes}};
  if (!report.backend.empty()) json["backend"] = report.backend;
  return json;
}

}  // namespace assay::workflows
