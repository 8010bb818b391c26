#include "formats/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/fail.h"
#include "base/memory.h"
#include "base/text.h"

namespace assay::formats {
namespace {

[[noreturn]] void FailTo(std::string_view verb, const fs::path& path, int error = errno) {
  Fail("cannot {} {}: {}", verb, PathText(path), std::generic_category().message(error));
}

bool WriteParts(const fs::path& path, const std::vector<std::string_view>& parts) {
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  if (file == nullptr) return false;
  const bool written = std::ranges::all_of(parts, [&](std::string_view part) {
    return part.empty() || std::fwrite(part.data(), 1, part.size(), file) == part.size();
  });
  return std::fclose(file) == 0 && written;
}

}  // namespace

std::string PathText(const fs::path& path) { return Printable(path.string()); }

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  if (error) FailTo("read", path_, error.value());
  ASSAY_REQUIRE(fs::is_regular_file(status), "cannot read {}: expected a file, found a {}",
                PathText(path_), fs::is_directory(status) ? "folder" : "pipe or device");
  std::FILE* file = std::fopen(path_.c_str(), "rbe");
  if (file == nullptr) FailTo("read", path_);
  file_.reset(file, [](std::FILE* open) { std::fclose(open); });
  size_ = fs::file_size(path_);
}

void InputFile::Read(uint64_t offset, size_t count, void* to) const {
  for (size_t done = 0; done < count;) {
    const ssize_t got = pread(fileno(file_.get()), static_cast<char*>(to) + done, count - done,
                              static_cast<off_t>(offset + done));
    if (got < 0 && errno != EINTR) FailTo("read", path_);
    ASSAY_REQUIRE(got != 0, "{} is cut short: expected at least {} bytes, found {}",
                  PathText(path_), offset + count, size_);
    done += std::max<ssize_t>(got, 0);
  }
}

std::string InputFile::ReadUpTo(uint64_t offset, size_t count) const {
  count = std::min(count, size_ - std::min(size_, offset));
  WithErrorContext(PathText(path_), [&] { RequireMemory(1, count); });
  std::string text(count, '\0');
  Read(offset, count, text.data());
  return text;
}

std::string ReadFile(const fs::path& path) { return InputFile(path).ReadUpTo(0, SIZE_MAX); }

void WriteFile(const fs::path& path, const std::vector<std::string_view>& parts) {
  // Renaming would replace a device such as /dev/stdout.
  std::error_code ignored;
  if (fs::is_other(path, ignored)) {
    if (!WriteParts(path, parts)) FailTo("write", path);
    return;
  }
  static std::atomic<uint64_t> counter = 0;
  const fs::path target = fs::exists(path, ignored) ? fs::canonical(path) : path;
  const fs::path partial =
      target.parent_path() / fmt::format(".assay-{}-{}.partial", getpid(), counter++);
  if (WriteParts(partial, parts) && std::rename(partial.c_str(), target.c_str()) == 0) return;
  const int error = errno;
  fs::remove(partial, ignored);
  FailTo("write", path, error);
}

void SyncToDisk(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) FailTo("write", path);
  const int error = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  if (error != 0 && error != EINVAL) FailTo("write", path, error);
}

void CreateFolders(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) FailTo("create the folder", path, error.value());
}

std::vector<fs::path> SortedEntries(const fs::path& folder) {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with('.')) paths.push_back(entry.path());
  }
  std::ranges::sort(paths, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return paths;
}

fs::path InsideFolder(const fs::path& folder, const std::string& relative) {
  std::error_code error;
  const fs::path root = fs::weakly_canonical(folder.empty() ? "." : folder, error);
  const fs::path inside = fs::weakly_canonical(root / relative, error).lexically_relative(root);
  ASSAY_REQUIRE(!error && relative.find('\0') == std::string::npos &&
                    fs::path(relative).is_relative() && !inside.empty() && *inside.begin() != "..",
                "the path {} must stay inside {}; copy the file there", Quoted(relative),
                PathText(root));
  return folder / relative;
}

}  // namespace assay::formats
