#pragma once

// A folder with a golden for each sample of a data set.

#include "formats/file.h"

namespace assay::formats {

// Lists the goldens of a data set, and is written when all are there.
constexpr std::string_view kDatasetName = "dataset.json";

// The golden folders of a data set; none if the folder is not one.
std::vector<fs::path> GoldensOfDataset(const fs::path& folder);
std::string SampleFolderName(int64_t index);
void WriteDatasetIndex(const fs::path& folder, const std::vector<std::string>& sources);

}  // namespace assay::formats
