#include "formats/folder_writer.h"

#include <sys/file.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace assay::formats {
namespace {

constexpr std::string_view kStagingPrefix = ".assay-staging-";
constexpr const char* kInterimIndex = ".interim";
constexpr size_t kLongestStem = 120;

std::string SafeStem(const std::string& name) {
  std::string stem = name.substr(name.size() - std::min(name.size(), kLongestStem));
  for (char& c : stem) {
    const bool plain = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (!plain && (&c == stem.data() || (c != '.' && c != '-'))) c = '_';
  }
  return stem.empty() ? "_" : stem;
}

std::shared_ptr<std::FILE> Locked(const fs::path& folder) {
  std::FILE* handle = std::fopen(folder.c_str(), "re");
  ASSAY_REQUIRE(handle != nullptr, "cannot open the folder {}", PathText(folder));
  std::shared_ptr<std::FILE> lock(handle, [](std::FILE* open) { std::fclose(open); });
  ASSAY_REQUIRE(flock(fileno(handle), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK,
                "another run is writing to {}; wait for it, or choose another folder with -o",
                PathText(folder));
  return lock;
}

bool HaveSameBytes(const fs::path& a, const fs::path& b) {
  constexpr size_t kChunk = 1 << 20;
  if (!fs::is_regular_file(b)) return false;
  if (fs::equivalent(a, b)) return true;
  const ReadLog unnoted;
  const InputFile first(a);
  const InputFile second(b);
  bool same = first.size() == second.size();
  for (uint64_t at = 0; same && at < first.size(); at += kChunk)
    same = first.ReadUpTo(at, kChunk) == second.ReadUpTo(at, kChunk);
  return same;
}

void LinkOrCopy(const fs::path& from, const fs::path& to) {
  CreateFolders(to.parent_path());
  std::error_code error;
  fs::create_hard_link(from, to, error);
  if (error) fs::copy_file(from, to, error);
  if (error) FailTo("write", to, error.value());
}

// Also removes the folders that this leaves empty.
void RemoveFile(const fs::path& folder, fs::path file) {
  std::error_code error;
  fs::remove(folder / file, error);
  if (error) FailTo("remove", folder / file, error.value());
  while (file.has_parent_path() && !fs::is_symlink(folder / (file = file.parent_path())) &&
         fs::remove(folder / file, error)) {
  }
}

}  // namespace

FolderWriter::FolderWriter(fs::path folder, const ReadLog& reads, const Lister& list)
    : folder_(std::move(folder)), reads_(reads) {
  std::error_code ignored;
  for (fs::path path = folder_;
       path.has_relative_path() && !fs::exists(fs::symlink_status(path, ignored));
       path = path.parent_path())
    made_folders_.push_back(path);
  CreateFolders(folder_);
  lock_ = Locked(folder_);
  try {
    const ReadLog unnoted;
    earlier_ = list(folder_);
    for (const std::string& file : earlier_.files) InsideFolder(folder_, file);
  } catch (const Error& error) {
    Fail("{}; remove it, or choose another folder with -o", error.what());
  }
  RemoveStagingFolders(folder_, earlier_.files);
  for (int i = 0; staging_.empty() || fs::exists(staging_); ++i)
    staging_ = folder_ / fmt::format("{}{}", kStagingPrefix, i);
  CreateFolders(staging_);
  uses_[earlier_.index] = 1;
}

FolderWriter::~FolderWriter() {
  if (is_published_) return;
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  for (const fs::path& made : made_folders_) fs::remove(made, ignored);
}

bool FolderWriter::IsForeign(const std::string& file) const {
  return !earlier_.is_lost && !earlier_.files.contains(file) &&
         fs::exists(fs::symlink_status(folder_ / file));
}

std::string FolderWriter::FreeName(const std::string& prefix, const std::string& tensor_name,
                                   const std::string& extension) {
  const std::string stem = prefix + SafeStem(tensor_name);
  std::string name = stem + extension;
  int& uses = uses_[Lowercase(name)];
  for (bool is_free = uses++ == 0; !is_free || IsForeign(name);) {
    name = fmt::format("{}-{}{}", stem, uses++, extension);
    is_free = uses_[Lowercase(name)]++ == 0;
  }
  return name;
}

fs::path FolderWriter::Stage(const std::string& file) {
  ASSAY_REQUIRE(
      !IsForeign(file),
      "{} exists and is not as assay wrote it; remove it, or choose another folder with -o",
      PathText(folder_ / file));
  InsideFolder(folder_, file);
  for (fs::path above = file; above.has_parent_path();) {
    const fs::path path = folder_ / (above = above.parent_path());
    if (fs::exists(fs::symlink_status(path)) && !fs::is_directory(path))
      FailTo("create the folder", path, EEXIST);
  }
  staged_files_.insert(file);
  fs::path path = staging_ / file;
  CreateFolders(path.parent_path());
  return path;
}

void FolderWriter::Take(const fs::path& from, const std::string& file) {
  uses_[Lowercase(file)] = 1;
  if (!staged_files_.contains(file)) LinkOrCopy(from / file, Stage(file));
}

fs::path FolderWriter::ScratchFile() {
  return staging_ / fmt::format(".scratch-{}.npy", scratch_files_++);
}

void FolderWriter::Prepare(const std::function<std::string(const std::string&, FileNames)>& index) {
  FileNames files = staged_files_;
  for (const std::string& file : earlier_.files) {
    if (reads_.Has(folder_ / file)) files.insert(file);
  }
  WriteNewFile(staging_ / earlier_.index, {index("", files)}, folder_ / earlier_.index);
  files.insert(earlier_.files.begin(), earlier_.files.end());
  WriteNewFile(staging_ / kInterimIndex, {index(staging_.filename().string() + '/', files)},
               folder_ / earlier_.index);
  RequireHarmless(staging_ / earlier_.index, folder_ / earlier_.index, reads_);
  for (const std::string& file : staged_files_) {
    Stage(file);  // The user may have taken the name in the meantime.
    RequireHarmless(staging_ / file, folder_ / file, reads_);
  }
}

bool FolderWriter::ChangesNothing() const {
  const auto stays = [&](const std::string& file) {
    return HaveSameBytes(staging_ / file, folder_ / file);
  };
  return stays(earlier_.index) && std::ranges::all_of(staged_files_, stays);
}

void FolderWriter::Publish(const std::function<void()>& meanwhile) {
  const fs::path index = folder_ / earlier_.index;
  // Only an earlier result is worth the wait for the disk.
  const auto sync = [&, replaces = fs::exists(index)](const fs::path& path) {
    if (replaces) SyncToDisk(path);
  };
  for (const std::string& file : staged_files_) sync(staging_ / file);
  sync(staging_ / kInterimIndex);
  sync(staging_ / earlier_.index);
  Rename(staging_ / kInterimIndex, index);
  is_published_ = true;
  sync(folder_);

  if (earlier_.is_lost) earlier_.files.insert(staged_files_.begin(), staged_files_.end());
  for (const std::string& file : earlier_.files) {
    if (!reads_.Has(folder_ / file)) RemoveFile(folder_, file);
  }
  for (const std::string& file : staged_files_) {
    if (!reads_.Has(folder_ / file)) LinkOrCopy(staging_ / file, folder_ / file);
  }
  if (meanwhile) meanwhile();
  Rename(staging_ / earlier_.index, index);
  sync(folder_);
  RemoveStagingFolders(folder_);
}

void FolderWriter::SetAside(const fs::path& other) {
  for (const std::string& file : staged_files_) SyncToDisk(staging_ / file);
  SyncToDisk(staging_ / earlier_.index);
  CreateFolders(other.parent_path());
  fs::remove_all(other);
  Rename(staging_, other);
}

void RemoveStagingFolders(const fs::path& folder, const FileNames& listed) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string() + '/';
    const auto next = listed.lower_bound(name);
    const bool in_use = next != listed.end() && next->starts_with(name);
    if (name.starts_with(kStagingPrefix) && !in_use) fs::remove_all(entry.path());
  }
}

void RequireHarmless(const fs::path& replacement, const fs::path& file, const ReadLog& reads) {
  if (reads.Has(file) && !HaveSameBytes(replacement, file)) reads.RequireUnread(file);
}

void RemoveResult(const fs::path& folder, const Listing& listing, const ReadLog& reads) {
  for (const std::string& file : listing.files) {
    if (reads.Has(InsideFolder(folder, file))) return;
  }
  for (const std::string& file : listing.files) RemoveFile(folder, file);
  RemoveFile(folder, listing.index);
  std::error_code holds_more;
  fs::remove(folder, holds_more);
}

}  // namespace assay::formats
