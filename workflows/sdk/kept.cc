#include "workflows/sdk/kept.h"

#include <algorithm>

#include "formats/sha256.h"
#include "workflows/golden/golden.h"

namespace assay::workflows {
namespace {

constexpr HashedIndex kIndex = {"verified.json", "assay-verified", "verify -o"};
constexpr const char* kBeside = "kept-beside";
// Enough for a test on the board, without a second copy of a large data set.
constexpr size_t kMostInputs = 100;

Json EncodingsOf(const vendors::Outcome& outcome) {
  Json encodings = Json::object();
  for (const auto& [name, step] : outcome.steps) encodings[name]["step"] = step;
  for (const auto& [name, ranges] : outcome.ranges) {
    for (const runtime::Range& range : ranges) {
      encodings[name]["low"].push_back(range.low);
      encodings[name]["high"].push_back(range.high);
    }
  }
  return encodings;
}

Json ModelJson(const runtime::Model& model, const commands::ModelOptions& options) {
  Json json = options.loaded ? DescribeModelInMemory(model) : DescribeModel(model);
  json.update({{"set", options.set}, {"conventions", options.conventions}});
  // Some SDKs rename them, and go by their order.
  for (const runtime::ValueInfo& input : model.graph.inputs) {
    if (!model.graph.initializers.contains(input.name)) json["inputs"].push_back(input.name);
  }
  return json;
}

}  // namespace

KeptFiles KeepSdkFiles(const vendors::Outcome& outcome) {
  ASSAY_REQUIRE(!outcome.have_files_changed,
                "the backend changed its files in ASSAY_FILES from one sample to the next, so no "
                "one of them gave all the results; have it convert only if they are not there yet");
  KeptFiles kept{.has_sdk_files = !outcome.files.empty(),
                 .artifact = outcome.artifact.empty() ? "" : "sdk/" + outcome.artifact,
                 .load_with = outcome.load_with,
                 .samples = {{"calibrating", Json::array()}, {"judging", Json::array()}},
                 .storage = outcome.folder};
  for (const auto& [name, hash] : outcome.files)
    kept.files["sdk/" + name] = outcome.KeptFolder() / name;
  const fs::path own = outcome.folder->path() / kBeside;
  formats::CreateFolders(own);
  if (const Json encodings = EncodingsOf(outcome); !encodings.empty())
    formats::WriteNewFile(kept.files["encodings.json"] = own / "encodings.json",
                          {formats::JsonText(encodings)});
  return kept;
}

KeptFiles Keep(const vendors::Outcome& outcome, const SavedSamples& saved, const Samples& judging,
               const Samples* calibrating) {
  KeptFiles kept = KeepSdkFiles(outcome);
  const fs::path own = outcome.folder->path() / kBeside;
  for (size_t i = 0; calibrating != nullptr && i < calibrating->size(); ++i)
    kept.samples["calibrating"].push_back(calibrating->Label(i));
  for (size_t i = 0; i < judging.size() && outcome.kind == vendors::Outcome::Kind::kRan; ++i) {
    const std::string file = fmt::format("{}.npz", i);
    Json sample = {{"source", judging.Label(i)}, {"results", "results/" + file}};
    kept.files["results/" + file] = outcome.results[i];
    if (i < kMostInputs) {
      sample["inputs"] = "inputs/" + file;
      fs::copy_file(saved.files()[i], kept.files["inputs/" + file] = own / file);
    }
    kept.samples["judging"].push_back(sample);
  }
  if (!judging.feed().empty()) kept.samples["feed"] = judging.feed();
  return kept;
}

Json StageKept(const KeptFiles& kept, formats::FolderWriter& folder, const std::string& prefix) {
  const formats::ReadLog unnoted;
  Json hashes = Json::object();
  for (const auto& [name, source] : kept.files) {
    // A copy, since a link would let whatever rewrites the backend's own file change this one.
    const fs::path staged = folder.Stage(prefix + name);
    std::error_code error;
    fs::copy_file(source, staged, error);
    if (error) formats::FailTo("write", folder.folder() / (prefix + name), error.value());
    hashes[prefix + name] = formats::HashOfFile(staged);
  }
  return hashes;
}

formats::Listing ListHashed(const fs::path& folder, const HashedIndex& index) {
  formats::Listing listing{std::string(index.file)};
  const fs::path file = folder / index.file;
  if (!fs::exists(fs::symlink_status(file))) return listing;
  const Json json = formats::ReadJson(file);
  const std::string expected = fmt::format("what `{}` writes", index.command);
  formats::InterpretJson(PathText(file), expected, [&] {
    ASSAY_REQUIRE(json.at("format") == index.format, "it is not {}", expected);
    for (const auto& [name, hash] : json.at("files").items()) {
      // A file that the user has changed since is theirs, and is neither replaced nor removed.
      const fs::path path = formats::InsideFolder(folder, name);
      if (!fs::is_regular_file(path) || hash == formats::HashOfFile(path))
        listing.files.insert(name);
    }
    for (const Json& name : json.value("other_files", Json::array())) listing.files.insert(name);
  });
  return listing;
}

std::string IndexText(const HashedIndex& index, const Json& contents, const Json& hashes,
                      const std::string& prefix, formats::FileNames others) {
  Json json = {{"format", index.format}, {"format_version", 1}};
  json.update(contents);
  for (const auto& [name, hash] : hashes.items()) {
    json["files"][prefix + name] = hash;
    others.erase(prefix + name);
  }
  if (!others.empty()) json["other_files"] = others;
  return formats::JsonText(json);
}

formats::Listing ListVerified(const fs::path& folder) { return ListHashed(folder, kIndex); }

void WriteVerified(const KeptFiles& kept, const runtime::Model& model,
                   const commands::ModelOptions& options, const Json& report,
                   formats::FolderWriter& folder) {
  Json hashes = StageKept(kept, folder);
  const std::string text = formats::JsonText(report);
  formats::WriteNewFile(folder.Stage("report.json"), {text}, folder.folder() / "report.json");
  hashes["report.json"] = formats::HashOf(text);
  Json index = {{"artifact", nullptr}};
  for (const char* key : {"passed", "verdict", "backend", "plan", "calibration"}) {
    if (report.contains(key)) index[key] = report.at(key);
  }
  if (!kept.load_with.is_null()) index["load_with"] = kept.load_with;
  index["backend"].erase("runs");
  index["model"] = ModelJson(model, options);
  folder.Prepare([&](const std::string& prefix, const formats::FileNames& others) {
    Json json = index;
    if (!kept.artifact.empty()) json["artifact"] = prefix + kept.artifact;
    json["samples"] = kept.samples;
    for (Json& sample : json["samples"]["judging"]) {
      for (const char* key : {"inputs", "results"}) {
        if (sample.contains(key)) sample[key] = prefix + sample[key].get<std::string>();
      }
    }
    return IndexText(kIndex, json, hashes, prefix, others);
  });
}

}  // namespace assay::workflows
