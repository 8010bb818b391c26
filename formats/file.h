#pragma once

// Reading and writing files. Every error names the file and the system's reason.

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace assay::formats {

namespace fs = std::filesystem;

// A path as it appears in messages.
std::string PathText(const fs::path& path);

class InputFile {
 public:
  explicit InputFile(fs::path path);

  uint64_t size() const { return size_; }
  // Fails if the file ends first. Several threads may read at once.
  void Read(uint64_t offset, size_t count, void* to) const;
  // Stops early at the end of the file.
  std::string ReadUpTo(uint64_t offset, size_t count) const;

 private:
  fs::path path_;
  std::shared_ptr<std::FILE> file_;
  uint64_t size_ = 0;
};

std::string ReadFile(const fs::path& path);

// Writes the parts one after another. The file appears whole or not at all.
void WriteFile(const fs::path& path, const std::vector<std::string_view>& parts);

// Waits until a file's contents, or a folder's entries, are on the disk.
void SyncToDisk(const fs::path& path);

void CreateFolders(const fs::path& path);

// The folder's entries that are not hidden, with numbers in their names in numeric order.
std::vector<fs::path> SortedEntries(const fs::path& folder);

// `relative` inside `folder`. Fails if it is absolute or leads out, through ".." or a link.
fs::path InsideFolder(const fs::path& folder, const std::string& relative);

}  // namespace assay::formats
