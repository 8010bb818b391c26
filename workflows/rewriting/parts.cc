#include "workflows/rewriting/parts.h"

#include <algorithm>

#include "base/types.h"
#include "formats/sha256.h"
#include "runtime/ir/export.h"
#include "vendors/backends/scripts.h"

namespace assay::workflows {
namespace {

constexpr std::string_view kIndex = "parts.json";

Json JsonOf(const TensorType& type) { return {{"type", NameOf(type.type)}, {"shape", type.shape}}; }

TensorType TypeIn(const Json& json) {
  const std::string name = json.at("type");
  ASSAY_REQUIRE(TypeNamed(name).has_value(), "there is no type {}", Quoted(name));
  return {TypeNamed(name).value(), formats::IntegersOf(json.at("shape"))};
}

formats::Listing ListParts(const fs::path& folder) {
  formats::Listing listing{std::string(kIndex)};
  if (!fs::exists(fs::symlink_status(folder / kIndex))) return listing;
  const Json json = formats::ReadJson(folder / kIndex);
  formats::InterpretJson(PathText(folder / kIndex), "a list of parts", [&] {
    for (const Json& part : json.at("parts")) listing.files.insert(part.at("file"));
    for (const Json& file : json.value("other_files", Json::array())) listing.files.insert(file);
  });
  return listing;
}

}  // namespace

TensorMap Taken(const runtime::Executor& executor, TensorMap tensors) {
  std::erase_if(tensors, [&](const auto& tensor) {
    return std::ranges::count(executor.program().names(), tensor.first) == 0;
  });
  return tensors;
}

TensorMap Results(const runtime::Executor& executor, TensorMap inputs,
                  const std::vector<std::string>& wanted, const Monitor& monitor) {
  return executor.Run({.inputs = Taken(executor, std::move(inputs)),
                       .wanted = wanted,
                       .cancelled = monitor.cancelled});
}

TensorMap RunParts(const std::vector<Part>& parts, TensorMap tensors,
                   const std::vector<std::string>& wanted, const runtime::ExecutorOptions& options,
                   const Monitor& monitor) {
  TensorMap inner;
  const std::set<std::string> asked(wanted.begin(), wanted.end());
  for (const Part& part : parts) {
    const runtime::Executor executor(part.model, options);
    std::vector<std::string> names = executor.OutputNames();
    for (const runtime::Node& node : part.model.graph.nodes)
      std::ranges::copy_if(node.outputs, std::back_inserter(names),
                           [&](const std::string& name) { return asked.contains(name); });
    inner.merge(Results(executor, tensors, names, monitor));
    for (const std::string& name : executor.OutputNames()) tensors[name] = inner.at(name);
  }
  tensors.merge(inner);
  return tensors;
}

void SaveInputsOfParts(const std::vector<Part>& parts, const TensorMap& tensors,
                       const fs::path& folder, size_t sample) {
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].is_on_host) continue;
    vendors::Arrays arrays;
    for (const runtime::ValueInfo& input : parts[i].model.graph.inputs) {
      if (tensors.contains(input.name)) arrays.emplace_back(input.name, tensors.at(input.name));
    }
    formats::CreateFolders(DatasetOfPart(folder, i));
    vendors::SaveArrays(DatasetOfPart(folder, i) / fmt::format("{}.npz", sample), arrays);
  }
}

fs::path DatasetOfPart(const fs::path& folder, size_t part) {
  return folder / fmt::format("part-{}", part + 1);
}

std::string FileOfPart(const std::vector<Part>& parts, size_t index) {
  return fmt::format("{}-{}.onnx", index + 1, parts[index].is_on_host ? "host" : "device");
}

Json ToJson(const std::vector<EndChange>& changes) {
  Json json = Json::array();
  for (const auto& [name, before, after] : changes)
    json.push_back({{"name", name}, {"before", JsonOf(before)}, {"after", JsonOf(after)}});
  return json;
}

void WriteParts(const std::vector<Part>& parts, const Differences& differences,
                bool has_external_data, const fs::path& folder, formats::Outputs& outputs) {
  formats::FolderWriter& writer = outputs.Folder(folder, ListParts);
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string file = FileOfPart(parts, i);
    const runtime::ExportedModel exported =
        Export(parts[i].model, has_external_data ? file + ".data" : "");
    std::vector<std::string_view> data;
    for (const Tensor& tensor : exported.external) data.push_back(formats::BytesOf(tensor));
    if (!data.empty()) formats::WriteNewFile(writer.Stage(file + ".data"), data, folder / file);
    formats::WriteNewFile(writer.Stage(file), {exported.bytes}, folder / file);
  }
  writer.Prepare([&](const std::string& prefix, formats::FileNames files) {
    Json json = {{"parts", Json::array()}};
    for (size_t i = 0; i < parts.size(); ++i) {
      const std::string file = prefix + FileOfPart(parts, i);
      files.erase(file);
      json["parts"].push_back(
          {{"file", file}, {"runs_on", parts[i].is_on_host ? "host" : "device"}});
    }
    if (!differences.changed.empty()) json["changed"] = ToJson(differences.changed);
    if (!differences.dropped_inputs.empty()) json["dropped_inputs"] = differences.dropped_inputs;
    if (!files.empty()) json["other_files"] = files;
    return formats::JsonText(json);
  });
}

bool HoldsParts(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path / kIndex, ignored);
}

std::vector<Part> ReadParts(const commands::ModelOptions& folder) {
  const fs::path index = folder.path / kIndex;
  const Json json = formats::ReadJson(index);
  std::vector<Part> parts;
  formats::InterpretJson(PathText(index), "a list of parts", [&] {
    for (const Json& part : json.at("parts")) {
      const std::string side = part.at("runs_on");
      ASSAY_REQUIRE(IsAmong(side, "device host"), "runs_on is device or host, got {}",
                    Quoted(side));
      parts.push_back({Load({.path = formats::InsideFolder(folder.path, part.at("file")),
                             .conventions = folder.conventions}),
                       side == "host"});
    }
  });
  return parts;
}

Differences ReadDifferences(const fs::path& folder) {
  const Json json = formats::ReadJson(folder / kIndex);
  Differences differences;
  formats::InterpretJson(PathText(folder / kIndex), "a list of parts", [&] {
    differences.dropped_inputs = json.value("dropped_inputs", std::vector<std::string>());
    for (const Json& end : json.value("changed", Json::array()))
      differences.changed.push_back(
          {end.at("name").get<std::string>(), TypeIn(end.at("before")), TypeIn(end.at("after"))});
  });
  return differences;
}

}  // namespace assay::workflows
