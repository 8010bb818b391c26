#pragma once

// Finds which of a vendor's files hold the result of each sample of a data set: by the names of the
// samples' input files, by numbers, by order, or as slices of one stacked array.

#include "formats/stored_tensor.h"

namespace assay::analysis {

struct ResultPairing {
  std::string how;
  std::vector<std::string> results;  // What each sample was paired with; empty if with nothing.
  // Files that belong to no sample.
  std::vector<std::string> strays;
  std::function<formats::Sample(size_t)> open;
};

// `sources` name the samples' input files, and `names` the model's tensors. `runner` picks one of
// several results in a file.
ResultPairing PairResults(const std::vector<std::string>& sources,
                          const std::vector<std::string>& names,
                          const std::filesystem::path& vendor, const std::string& runner);

}  // namespace assay::analysis
