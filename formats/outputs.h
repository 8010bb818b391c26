#pragma once

// The one way in which a command writes. It never replaces or deletes what the command reads,
// replaces a file whose name assay chose only if assay wrote it, and replaces nothing until all
// the results are whole.

#include <list>

#include "formats/folder_writer.h"

namespace assay::formats {

// A device, a pipe, or a file that is open as stdout or another descriptor.
bool IsStream(const fs::path& path);

// Make it before the command reads anything. Without Commit it leaves no trace.
class Outputs {
 public:
  Outputs() = default;
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;
  ~Outputs();

  ReadLog& reads() { return reads_; }

  // A file that the user named. A stream is appended to.
  void Write(const fs::path& path, const std::vector<std::string_view>& parts);
  // A file that assay names, and that another result refers to. A copy of an earlier result may
  // still refer to the earlier one, so none is replaced: it takes the first of NAME.EXT,
  // NAME-1.EXT and so on that is free, or has these very bytes. Returns that path.
  fs::path WriteCompanion(const fs::path& path, const std::vector<std::string_view>& parts);
  // A folder of files that assay names. The caller prepares it.
  FolderWriter& Folder(const fs::path& folder, const Lister& list);
  // For a folder that gets no result after all.
  void Discard(const FolderWriter& folder);

  void Commit();

 private:
  struct File {
    fs::path path;
    fs::path target;  // Where its links lead. Empty for a stream.
    fs::path staged;
    std::string text;                 // Of a stream.
    std::shared_ptr<std::FILE> lock;  // It shows that `staged` is not a killed run's.
    bool may_replace = true;
  };

  ReadLog reads_;
  std::list<File> files_;
  std::list<FolderWriter> folders_;
};

}  // namespace assay::formats
