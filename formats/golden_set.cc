#include "formats/golden_set.h"

#include "base/fail.h"
#include "formats/golden_reader.h"
#include "formats/manifest.h"

namespace assay::formats {

std::string SampleFolderName(int64_t index) { return fmt::format("sample_{}", index); }

std::vector<fs::path> GoldensOfDataset(const fs::path& folder) {
  const fs::path path = folder / kDatasetName;
  if (!fs::exists(path)) {
    ASSAY_REQUIRE(IsGolden(folder) || !IsGolden(folder / SampleFolderName(0)),
                  "the data set in {} is unfinished; repeat its `assay run` command to resume",
                  PathText(folder));
    return {};
  }
  const Json index = ReadJson(path);
  return InterpretJson(PathText(path), "the index of a data set", [&] {
    ASSAY_REQUIRE(index.at("format_version") <= kManifestVersion,
                  "its format is newer than this assay; upgrade assay");
    std::vector<fs::path> goldens;
    for (const Json& sample : index.at("samples"))
      goldens.push_back(InsideFolder(folder, sample.at("folder")));
    return goldens;
  });
}

void WriteDatasetIndex(const fs::path& folder, const std::vector<std::string>& sources) {
  Json samples = Json::array();
  for (const std::string& source : sources)
    samples.push_back({{"folder", SampleFolderName(std::ssize(samples))}, {"source", source}});
  WriteFile(folder / kDatasetName, {JsonText({{"format", "assay-dataset"},
                                              {"format_version", kManifestVersion},
                                              {"samples", samples}})});
}

}  // namespace assay::formats
