#include "workflows/porting/delivery.h"

#include <algorithm>

#include "formats/sha256.h"
#include "runtime/ir/export.h"
#include "vendors/backends/scripts.h"
#include "workflows/run.h"
#include "workflows/sdk/kept.h"

namespace assay::workflows {
namespace {

constexpr HashedIndex kIndex = {"port.json", "assay-port", "port"};
constexpr const char* kReport = "report.txt";
constexpr size_t kMostGoldens = 8;

formats::Listing ListPort(const fs::path& folder) { return ListHashed(folder, kIndex); }

}  // namespace

Delivery::Delivery(const fs::path& path, formats::Outputs& outputs)
    : outputs_(outputs), folder_(outputs.Folder(path, ListPort)) {
  folder_.Stage(kReport);
}

void Delivery::Write(const std::string& name, const std::vector<std::string_view>& parts) {
  const fs::path staged = folder_.Stage(name);
  formats::WriteNewFile(staged, parts, folder_.folder() / name);
  const formats::ReadLog unnoted;
  hashes_[name] = formats::HashOfFile(staged);
}

void Delivery::AddConversion(const Recipe& recipe, const Conversion& conversion, bool is_quantized,
                             PortReport& report) {
  for (size_t i = 0; i < recipe.parts.size(); ++i) {
    const auto& [model, is_on_host] = recipe.parts[i];
    const std::string file = FileOfPart(recipe.parts, i);
    PortReport::Part& part =
        report.parts.emplace_back(PortReport::Part{"onnx/" + file, is_on_host});
    const runtime::ExportedModel exported =
        Export(vendors::WithNamedNodes(model), model.files.size() > 1 ? file + ".data" : "");
    Write(part.file, {exported.bytes});
    std::vector<std::string_view> weights;
    for (const Tensor& tensor : exported.external) weights.push_back(formats::BytesOf(tensor));
    if (!weights.empty()) Write(part.file + ".data", weights);
    if (!conversion.outcomes.contains(i) || conversion.outcomes.at(i).HasFailed()) continue;

    const vendors::Outcome& outcome = conversion.outcomes.at(i);
    KeptFiles kept = KeepSdkFiles(outcome);
    const vendors::Plan plan = report.plan.Within(model.graph);
    const std::string prefix = conversion.outcomes.size() > 1 ? fmt::format("part-{}/", i + 1) : "";
    hashes_.update(StageKept(kept, folder_, prefix));
    if (plan.size() > 0) Write(prefix + "plan.json", {formats::JsonText(plan.ToJson())});
    if (!kept.artifact.empty()) part.artifact = prefix + kept.artifact;
    // In floats a program that keeps nothing makes the same of this file each time.
    if (!kept.has_sdk_files && !is_quantized) part.artifact = part.file;
    part.load_with = kept.load_with;
    std::ranges::copy(outcome.fallbacks, std::back_inserter(report.fallbacks));
  }
  report.changed_ends = ToJson(recipe.ends);
}

void Delivery::AddGoldens(const commands::Port& request, const Samples& samples,
                          const Scorer& scorer, const Conversion& conversion,
                          const Monitor& monitor) {
  const vendors::TemporaryFolder scratch;
  const fs::path inputs = scratch.path() / "inputs";
  formats::CreateFolders(inputs);
  KeptFiles kept;
  for (size_t i = 0; i < std::min(samples.size(), kMostGoldens); ++i) {
    const std::string file = fmt::format("sample_{}.npz", i);
    const TensorMap given = samples.Inputs(i, i > 0 ? scorer.golden(i - 1) : TensorMap());
    vendors::SaveArrays(inputs / file, {given.begin(), given.end()});
    const TensorMap results = conversion.outputs(i);
    vendors::Arrays outputs;
    for (const auto& [name, golden] : scorer.golden(i))
      outputs.emplace_back(name, results.at(name));
    vendors::SaveArrays(kept.files["results/" + file] = scratch.path() / file, outputs);
  }
  const formats::ReadLog unnoted;
  const fs::path goldens = scratch.path() / "goldens";
  Perform(commands::Run{.model = request.model,
                        .output = goldens,
                        .dataset = {.path = inputs},
                        .machine = request.machine,
                        .max_loop_iterations = request.max_loop_iterations},
          {.on_progress = monitor.on_progress, .cancelled = monitor.cancelled});
  for (const fs::path& file : fs::recursive_directory_iterator(goldens)) {
    if (fs::is_regular_file(file)) kept.files[file.lexically_relative(scratch.path())] = file;
  }
  hashes_.update(StageKept(kept, folder_));
}

void Delivery::Prepare(const PortReport& report) {
  if (report.Artifact().empty() && folder_.HasEarlierResult()) return outputs_.Discard(folder_);
  Write(kReport, {ToText(report)});
  folder_.Prepare([&](const std::string& prefix, const formats::FileNames& others) {
    // While the files are being moved, they have a prefix.
    PortReport moved = report;
    for (PortReport::Part& part : moved.parts) {
      part.file.insert(0, prefix);
      if (!part.artifact.empty()) part.artifact.insert(0, prefix);
    }
    return IndexText(kIndex, ToJson(moved), hashes_, prefix, others);
  });
}

}  // namespace assay::workflows
