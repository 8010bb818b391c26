#pragma once

#include <set>

#include "formats/manifest.h"

namespace assay::formats {

// Writes a golden folder. Until Commit, files go to a hidden folder inside it, so a failed or
// killed run leaves an earlier golden whole. Files that are not a golden's are never replaced.
class GoldenWriter {
 public:
  explicit GoldenWriter(fs::path folder);
  GoldenWriter(const GoldenWriter&) = delete;
  GoldenWriter& operator=(const GoldenWriter&) = delete;
  ~GoldenWriter();

  // A file name made from a tensor's name that is safe on every system and still free. `prefix`
  // and `extension` are trusted.
  std::string FreeName(const std::string& prefix, const std::string& tensor_name,
                       const std::string& extension);

  // Where to write what becomes `file` in the golden.
  fs::path Stage(const std::string& file);
  // Where to write a file that is not kept.
  fs::path ScratchFile();

  // Staged files that no tensor names become the manifest's other files.
  void Commit(Manifest manifest);

 private:
  bool IsForeign(const std::string& file) const;
  void Publish(const Manifest& manifest) const;
  void RemoveStagingFolders() const;

  fs::path folder_;
  bool made_folder_;
  std::shared_ptr<std::FILE> lock_;
  std::string staging_;
  std::set<std::string> earlier_files_;
  std::set<std::string> staged_files_;
  std::map<std::string, int> uses_;  // By name in lower case, for file systems that ignore case.
  int scratch_files_ = 0;
  bool is_published_ = false;
};

}  // namespace assay::formats
