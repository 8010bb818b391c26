#pragma once

// The true class of each sample. docs/tasks.md lists the forms of the file.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace assay::analysis {

struct Labels {
  std::map<std::string, int64_t> classes;  // By the sample's name.
  bool are_from_folders = false;
  // Folders that are numbered by their order fit only a model with that many classes. Else 0.
  int64_t ordered_folders = 0;
};

// `samples` are the names of a whole data set's. Without a file, their folders tell, if anything.
Labels ReadLabels(const std::filesystem::path& file, const std::vector<std::string>& samples);

}  // namespace assay::analysis
