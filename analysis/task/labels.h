#pragma once

// Reads the true class of each sample, for a classifier's accuracy. docs/tasks.md lists the forms
// of the file.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace assay::analysis {

struct Labels {
  std::map<std::string, int64_t> classes;  // By the sample's name.
  bool are_from_folders = false;
  // The number of folders or lines, if classes were numbered by their order. That fits only a model
  // with as many classes. Zero otherwise.
  int64_t ordered_names = 0;
};

// `samples` are the names of all of a data set's samples. Without a file, the folders that they lie
// in are the classes, if there are several.
Labels ReadLabels(const std::filesystem::path& file, const std::vector<std::string>& samples);

}  // namespace assay::analysis
