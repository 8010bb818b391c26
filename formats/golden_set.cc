#include "formats/golden_set.h"

#include <algorithm>

#include "formats/golden_reader.h"
#include "formats/golden_writer.h"

namespace assay::formats {
namespace {

constexpr const char* kIndexName = "dataset.json";
constexpr std::string_view kDatasetFormat = "assay-dataset";
constexpr std::string_view kSamplePrefix = "sample_";
// The index of a run that was cut short may point into one, so there are two.
constexpr const char* kWaitingFolders[] = {".assay-waiting-0", ".assay-waiting-1"};

std::string SampleName(size_t index) { return fmt::format("{}{}", kSamplePrefix, index); }

struct Index {
  std::vector<std::string> folders;
  std::optional<FileNames> other_files;
};

Index ReadIndex(const fs::path& folder) {
  const Json json = ReadJson(folder / kIndexName);
  return InterpretJson(PathText(folder / kIndexName), "the index of a data set", [&] {
    ASSAY_REQUIRE(json.is_object() && json.value("format", "") == kDatasetFormat,
                  "it is not the index of an assay data set");
    ASSAY_REQUIRE(json.at("format_version") <= kManifestVersion,
                  "its format is newer than this assay; upgrade assay");
    Index index;
    for (const Json& sample : json.at("samples")) index.folders.push_back(sample.at("folder"));
    if (json.contains("other_files")) index.other_files = json.at("other_files").get<FileNames>();
    return index;
  });
}

// Whether assay began to write this index or manifest, and it was cut short.
bool IsCutShort(const fs::path& file) {
  constexpr std::string_view kStart = "{\n  \"format\": \"assay-";
  if (!fs::is_regular_file(file)) return false;
  const std::string text = ReadFile(file);
  return kStart.starts_with(text.substr(0, kStart.size())) && !Json::accept(text);
}

// An index of the first release does not list them. They have the names of the samples' own.
FileNames UnlistedFiles(const fs::path& folder) {
  FileNames files;
  try {
    const Listing first = ListGolden(folder / SampleName(0));
    for (const char* file : {"input_list.txt", "inputs.json", "outputs.json"}) {
      if (first.files.contains(file)) files.insert(file);
    }
  } catch (const Error&) {
    return {};
  }
  return files;
}

Listing ListDataset(const fs::path& folder, FileNames& samples) {
  if (!fs::exists(fs::symlink_status(folder / kIndexName))) return {kIndexName};
  const Index index = IsCutShort(folder / kIndexName) ? Index() : ReadIndex(folder);
  samples.insert(index.folders.begin(), index.folders.end());
  return {kIndexName, index.other_files ? *index.other_files : UnlistedFiles(folder)};
}

}  // namespace

std::vector<fs::path> GoldensOfDataset(const fs::path& folder) {
  if (!fs::exists(folder / kIndexName)) {
    ASSAY_REQUIRE(IsGolden(folder) || !IsGolden(folder / SampleName(0)),
                  "the data set in {} is unfinished; repeat its `assay run` command to resume",
                  PathText(folder));
    return {};
  }
  std::vector<fs::path> goldens;
  for (const std::string& name : ReadIndex(folder).folders)
    goldens.push_back(InsideFolder(folder, name));
  return goldens;
}

std::vector<std::string> SourcesOfDataset(const fs::path& folder) {
  const Json index = ReadJson(folder / kIndexName);
  return InterpretJson(PathText(folder / kIndexName), "a data set's index", [&] {
    std::vector<std::string> sources;
    for (const Json& sample : index.at("samples"))
      sources.push_back(sample.value("source", sample.at("folder")));
    return sources;
  });
}

FileNames OwnFilesOfDataset(const fs::path& folder) {
  const ReadLog unnoted;
  try {
    FileNames samples;
    FileNames files = ListDataset(folder, samples).files;
    if (fs::exists(folder / kIndexName)) files.insert(kIndexName);
    return files;
  } catch (const Error&) {
    return {};
  }
}

DatasetWriter::DatasetWriter(const fs::path& folder, const ReadLog& reads)
    : reads_(reads),
      root_(folder, reads, [this](const fs::path& path) { return ListDataset(path, indexed_); }) {
  const bool first_is_in_use = std::ranges::any_of(
      indexed_, [](const std::string& name) { return name.starts_with(kWaitingFolders[0]); });
  waiting_ = folder / kWaitingFolders[first_is_in_use ? 1 : 0];
}

Listing DatasetWriter::ListSample(const fs::path& folder) const {
  const std::string name = folder.filename();
  const bool is_indexed =
      indexed_.contains(name) || std::ranges::any_of(kWaitingFolders, [&](const char* waiting) {
        return indexed_.contains(waiting + ('/' + name));
      });
  try {
    if (!is_indexed || IsGolden(folder)) return ListGolden(folder);
  } catch (const Error&) {
    if (!is_indexed && !IsCutShort(folder / kManifestName)) throw;
  }
  return {.index = std::string(kManifestName), .is_lost = true};
}

std::vector<fs::path> DatasetWriter::EarlierPlaces() const {
  const fs::path& folder = root_.folder();
  const std::string name = SampleName(goldens_.size());
  return {folder / name, folder / kWaitingFolders[0] / name, folder / kWaitingFolders[1] / name};
}

void DatasetWriter::Keep(const std::string& source) {
  Add(source);
  RemoveStagingFolders(goldens_.back());
}

void DatasetWriter::Add(const std::string& source) {
  goldens_.push_back(EarlierPlaces()[0]);
  sources_.push_back(source);
}

void DatasetWriter::Write(const std::string& source,
                          const std::function<void(FolderWriter&)>& prepare) {
  FolderWriter writer(EarlierPlaces()[0], reads_,
                      [this](const fs::path& folder) { return ListSample(folder); });
  prepare(writer);
  Add(source);
  if (!writer.HasEarlierResult()) return writer.Publish();
  if (writer.ChangesNothing()) return;
  goldens_.back() = waiting_ / writer.folder().filename();
  writer.SetAside(goldens_.back());
}

void DatasetWriter::Commit() {
  const ReadLog unnoted;
  // Calls `visit` with each waiting golden, its own folder, and the files that it has.
  const auto for_each_waiting = [&](const auto& visit) {
    for (const fs::path& golden : goldens_) {
      if (golden.parent_path() != waiting_) continue;
      FileNames files = ListGolden(golden).files;
      std::erase_if(files, [&](const std::string& file) { return !fs::exists(golden / file); });
      visit(golden, root_.folder() / golden.filename(), files);
    }
  };
  // A later sample may have been read from the folder of an earlier one.
  for_each_waiting([&](const fs::path& golden, const fs::path& own, const FileNames& files) {
    for (const std::string& file : files) RequireHarmless(golden / file, own / file, reads_);
    RequireHarmless(golden / kManifestName, own / kManifestName, reads_);
  });
  root_.Prepare([&](const std::string& prefix, const FileNames& files) {
    Json samples = Json::array();
    for (size_t i = 0; i < goldens_.size(); ++i) {
      const bool waits = !prefix.empty() && goldens_[i].parent_path() == waiting_;
      samples.push_back(
          {{"folder", (waits ? waiting_.filename().string() + '/' : "") + SampleName(i)},
           {"source", sources_[i]}});
    }
    return JsonText({{"format", kDatasetFormat},
                     {"format_version", kManifestVersion},
                     {"samples", samples},
                     {"other_files", files}});
  });
  root_.Publish([&] {
    for_each_waiting([&](const fs::path& golden, const fs::path& own, const FileNames& files) {
      FolderWriter writer(own, reads_,
                          [this](const fs::path& folder) { return ListSample(folder); });
      for (const std::string& file : files) writer.Take(golden, file);
      PrepareGolden(writer, ReadManifest(golden));
      writer.Publish();
    });
  });
  RemoveLeftovers();
}

void DatasetWriter::RemoveLeftovers() const {
  for (const char* name : kWaitingFolders) fs::remove_all(root_.folder() / name);
  for (const fs::path& folder : SortedEntries(root_.folder())) {
    const std::string name = folder.filename();
    const int64_t index =
        ParseInteger(name.substr(std::min(name.size(), kSamplePrefix.size()))).value_or(-1);
    if (index < std::ssize(goldens_) || name != SampleName(index) || fs::is_symlink(folder))
      continue;
    Listing listing;
    try {
      listing = ListGolden(folder);
    } catch (const Error&) {
      continue;  // Nothing says that assay wrote what is in it.
    }
    if (!listing.files.empty()) RemoveResult(folder, listing, reads_);
  }
}

}  // namespace assay::formats
