#pragma once

// Reads, from the name of a vendor's file, which sample of a data set and which tensor it holds.
// For example, out_cat01_logits.npy holds `logits` for the source cat01.jpg.

#include <optional>
#include <string>
#include <vector>

namespace assay::analysis {

struct FileMatch {
  size_t sample;
  std::string before;  // The words around those that name the sample, joined by underscores.
  std::string after;
};
// One for each file. Nothing for a file that belongs to no sample.
using FileMatches = std::vector<std::optional<FileMatch>>;

// Matches each file with the source whose name occurs in its own, and with the longest if several
// do. `files` are relative paths.
FileMatches MatchByName(const std::vector<std::string>& sources,
                        const std::vector<std::string>& files);

// For files that are numbered from 0 or from 1 as the samples are. A gap is a missing result.
FileMatches MatchByNumber(size_t count, const std::vector<std::string>& files);

// How many samples have a file.
size_t SamplesCovered(const FileMatches& matches);

// The longest of the names whose words the text holds, or nothing.
std::string NameWithin(const std::string& text, const std::vector<std::string>& names);

}  // namespace assay::analysis
