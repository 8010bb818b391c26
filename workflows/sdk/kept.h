#pragma once

// What `verify -o` keeps of the run that it judged. docs/verify.md describes the folder.

#include "formats/folder_writer.h"
#include "workflows/sdk/conversion.h"

namespace assay::workflows {

// The files last as long as the backend.
struct KeptFiles {
  std::map<std::string, fs::path> files;  // By their names in the folder.
  bool has_sdk_files = false;
  std::string artifact;  // The name of the file that the SDK loads, if that is known.
  Json load_with;        // The settings that its results depend on, beyond what the file holds.
  Json samples;          // Which calibrated, and each judged one's inputs and results.
  std::shared_ptr<vendors::TemporaryFolder> storage;
};

// Only the SDK's own files and its encodings.
KeptFiles KeepSdkFiles(const vendors::Outcome& outcome);
// `calibrating` is null if the SDK calibrated nothing.
KeptFiles Keep(const vendors::Outcome& outcome, const SavedSamples& saved, const Samples& judging,
               const Samples* calibrating);

// Stages each file as `prefix` and its name, and returns their hashes by those names.
Json StageKept(const KeptFiles& kept, formats::FolderWriter& folder,
               const std::string& prefix = "");

// A folder's index that has the hash of each file.
struct HashedIndex {
  std::string_view file;
  std::string_view format;
  std::string_view command;  // That writes it.
};

formats::Listing ListHashed(const fs::path& folder, const HashedIndex& index);
// `prefix` and `others` are those that FolderWriter::Prepare gives.
std::string IndexText(const HashedIndex& index, const Json& contents, const Json& hashes,
                      const std::string& prefix, formats::FileNames others);

formats::Listing ListVerified(const fs::path& folder);
// Prepares a folder that was opened with that lister. `report` is the JSON of `verify`.
void WriteVerified(const KeptFiles& kept, const runtime::Model& model,
                   const commands::ModelOptions& options, const Json& report,
                   formats::FolderWriter& folder);

}  // namespace assay::workflows
