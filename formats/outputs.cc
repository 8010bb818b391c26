#include "formats/outputs.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/fail.h"

namespace assay::formats {
namespace {

constexpr std::string_view kPartialPrefix = ".assay-";
constexpr std::string_view kPartialExtension = ".partial";

// Opening the file behind stdout or stderr anew would write over what else goes there.
std::FILE* StandardStreamAt(const fs::path& path) {
  for (std::FILE* stream : {stdout, stderr}) {
    struct stat status = {};
    if (fstat(fileno(stream), &status) == 0 && IdOf(path) == FileId(status.st_dev, status.st_ino))
      return stream;
  }
  return nullptr;
}

// The file to replace, behind any links. Empty for a stream.
fs::path TargetOf(const fs::path& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  if (fs::is_other(path, error) || StandardStreamAt(path) != nullptr) return {};
  if (fs::is_directory(path, error)) FailTo("write", path, EISDIR);
  fs::path target = fs::absolute(path);
  for (int i = 0; i < kMostLinks; ++i) {
    const fs::path folder = fs::canonical(target.parent_path(), error);
    if (error) FailTo("write", path, error.value());
    if (folder.filename() == "fd" && folder.string().starts_with("/proc/")) return {};
    target = folder / target.filename();
    if (!fs::is_symlink(target, error)) return target;
    target = folder / fs::read_symlink(target);
  }
  FailTo("write", path, ELOOP);
}

void Append(const fs::path& path, std::string_view text) {
  std::FILE* standard = StandardStreamAt(path);
  std::FILE* stream = standard != nullptr ? standard : std::fopen(path.c_str(), "abe");
  if (stream == nullptr) FailTo("write", path);
  const bool written = std::fwrite(text.data(), 1, text.size(), stream) == text.size();
  if ((standard != nullptr ? std::fflush(stream) : std::fclose(stream)) != 0 || !written)
    FailTo("write", path);
}

// Null if the file is gone, or another process has its lock.
std::shared_ptr<std::FILE> Locked(std::FILE* file) {
  if (file == nullptr) return nullptr;
  const std::shared_ptr<std::FILE> lock(file, [](std::FILE* open) { std::fclose(open); });
  struct stat status = {};
  const bool is_taken = flock(fileno(file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  return is_taken || fstat(fileno(file), &status) != 0 || status.st_nlink == 0 ? nullptr : lock;
}

// A partial file whose lock is free is a killed run's.
void RemoveAbandonedFiles(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path& path = entry.path();
    if (!path.filename().string().starts_with(kPartialPrefix) ||
        path.extension() != kPartialExtension || !entry.is_regular_file(ignored))
      continue;
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                               std::fclose);
    if (file && flock(fileno(file.get()), LOCK_SH | LOCK_NB) == 0) fs::remove(path, ignored);
  }
}

bool Holds(const fs::path& path, const std::vector<std::string_view>& parts) {
  constexpr size_t kChunk = 1 << 20;
  if (!fs::is_regular_file(path) || access(path.c_str(), R_OK) != 0) return false;
  const ReadLog unnoted;
  const InputFile file(path);
  uint64_t offset = 0;
  for (const std::string_view part : parts) {
    for (size_t at = 0; at < part.size(); at += kChunk) {
      const std::string_view chunk = part.substr(at, kChunk);
      if (file.ReadUpTo(offset + at, chunk.size()) != chunk) return false;
    }
    offset += part.size();
  }
  return offset == file.size();
}

}  // namespace

bool IsStream(const fs::path& path) { return TargetOf(path).empty(); }

Outputs::~Outputs() {
  std::error_code ignored;
  for (const File& file : files_) fs::remove(file.staged, ignored);
  // The first may have made the folder that holds the others.
  while (!folders_.empty()) folders_.pop_back();
}

void Outputs::Write(const fs::path& path, const std::vector<std::string_view>& parts) {
  const fs::path target = TargetOf(path);
  ASSAY_REQUIRE(target.empty() || std::ranges::count(files_, target, &File::target) == 0,
                "{} is named for two results; give each its own file", PathText(path));
  File& file = files_.emplace_back(File{path, target});
  if (target.empty()) {
    for (const std::string_view part : parts) file.text += part;
    return;
  }
  RemoveAbandonedFiles(target.parent_path());
  static std::atomic<uint64_t> counter = 0;
  // Another machine may use the same name, and another run may remove the file before it is locked.
  while (!file.lock) {
    const fs::path staged =
        target.parent_path() /
        fmt::format("{}{}-{}{}", kPartialPrefix, getpid(), counter++, kPartialExtension);
    std::FILE* stream = std::fopen(staged.c_str(), "wbxe");
    if (stream == nullptr && errno != EEXIST) FailTo("write", path);
    if ((file.lock = Locked(stream))) file.staged = staged;
  }
  for (const std::string_view part : parts) {
    if (!part.empty() && std::fwrite(part.data(), 1, part.size(), file.lock.get()) != part.size())
      FailTo("write", path);
  }
  // Closing a second descriptor gives a network file system its chance to report an error.
  if (std::fflush(file.lock.get()) != 0 || close(dup(fileno(file.lock.get()))) != 0)
    FailTo("write", path);
  std::error_code error;
  if (const fs::file_status earlier = fs::status(target, error); fs::exists(earlier)) {
    SyncToDisk(file.staged);
    fs::permissions(file.staged, earlier.permissions(), error);
  }
}

fs::path Outputs::WriteCompanion(const fs::path& path, const std::vector<std::string_view>& parts) {
  fs::path free = path;
  for (int number = 1; fs::exists(fs::symlink_status(free)); ++number) {
    if (Holds(free, parts)) {
      reads_.Add(free);
      return free;
    }
    free.replace_filename(
        fmt::format("{}-{}{}", path.stem().string(), number, path.extension().string()));
  }
  Write(free, parts);
  files_.back().may_replace = false;
  return free;
}

FolderWriter& Outputs::Folder(const fs::path& folder, const Lister& list) {
  return folders_.emplace_back(folder, reads_, list);
}

void Outputs::Discard(const FolderWriter& folder) {
  folders_.remove_if([&](const FolderWriter& own) { return &own == &folder; });
}

void Outputs::Commit() {
  for (const File& file : files_) {
    reads_.RequireUnread(file.path);
    if (!file.may_replace && fs::exists(file.target)) FailTo("write", file.path, EEXIST);
  }
  // Streams come first, since they can still fail for lack of room.
  for (const File& file : files_) {
    if (file.target.empty()) Append(file.path, file.text);
  }
  for (FolderWriter& folder : folders_) folder.Publish();
  for (; !files_.empty(); files_.pop_front()) {
    const File& file = files_.front();
    if (!file.target.empty()) Rename(file.staged, file.target);
  }
}

}  // namespace assay::formats
