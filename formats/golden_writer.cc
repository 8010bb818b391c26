#include "formats/golden_writer.h"

#include <sys/file.h>

#include "base/fail.h"
#include "base/text.h"

namespace assay::formats {
namespace {

constexpr std::string_view kStagingPrefix = ".assay-staging-";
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

std::set<std::string> FilesOfGoldenIn(const fs::path& folder) {
  if (!fs::exists(folder / kManifestName)) return {};
  try {
    const Manifest manifest = ReadManifest(folder);
    std::set<std::string> files(manifest.other_files.begin(), manifest.other_files.end());
    for (const ManifestEntry& entry : manifest.tensors) files.insert(entry.file);
    for (const std::string& file : files) InsideFolder(folder, file);
    return files;
  } catch (const Error& error) {
    Fail("{}; remove it, or choose another folder with -o", error.what());
  }
}

// Also removes the folders that this leaves empty.
void RemoveFile(const fs::path& folder, fs::path file) {
  std::error_code ignored;
  fs::remove(folder / file, ignored);
  while (file.has_parent_path() && fs::remove(folder / (file = file.parent_path()), ignored)) {
  }
}

}  // namespace

GoldenWriter::GoldenWriter(fs::path folder)
    : folder_(std::move(folder)), made_folder_(!fs::exists(folder_)) {
  CreateFolders(folder_);
  lock_ = Locked(folder_);
  earlier_files_ = FilesOfGoldenIn(folder_);
  RemoveStagingFolders();
  for (int i = 0; staging_.empty() || fs::exists(folder_ / staging_); ++i)
    staging_ = fmt::format("{}{}", kStagingPrefix, i);
  CreateFolders(folder_ / staging_);
  uses_[std::string(kManifestName)] = 1;
}

GoldenWriter::~GoldenWriter() {
  if (is_published_) return;
  std::error_code ignored;
  fs::remove_all(folder_ / staging_, ignored);
  if (made_folder_) fs::remove(folder_, ignored);
}

bool GoldenWriter::IsForeign(const std::string& file) const {
  return !earlier_files_.contains(file) && fs::exists(fs::symlink_status(folder_ / file));
}

std::string GoldenWriter::FreeName(const std::string& prefix, const std::string& tensor_name,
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

fs::path GoldenWriter::Stage(const std::string& file) {
  ASSAY_REQUIRE(
      !IsForeign(file),
      "{} exists and is not part of a golden; remove it, or choose another folder with -o",
      PathText(folder_ / file));
  InsideFolder(folder_, file);
  staged_files_.insert(file);
  fs::path path = folder_ / staging_ / file;
  CreateFolders(path.parent_path());
  return path;
}

fs::path GoldenWriter::ScratchFile() {
  return folder_ / staging_ / fmt::format(".scratch-{}.npy", scratch_files_++);
}

void GoldenWriter::Publish(const Manifest& manifest) const {
  const fs::path staged = folder_ / staging_ / kManifestName;
  WriteFile(staged, {JsonText(ToJson(manifest))});
  if (!earlier_files_.empty()) SyncToDisk(staged);
  fs::rename(staged, folder_ / kManifestName);
  if (!earlier_files_.empty()) SyncToDisk(folder_);
}

// The manifest is valid at every moment: it first points into the hidden folder, while the files
// are linked to their final names.
void GoldenWriter::Commit(Manifest manifest) {
  std::set<std::string> others = staged_files_;
  for (const ManifestEntry& entry : manifest.tensors) others.erase(entry.file);
  manifest.other_files.assign(others.begin(), others.end());

  Manifest interim = manifest;
  for (ManifestEntry& entry : interim.tensors) entry.file = staging_ + '/' + entry.file;
  interim.other_files.assign(earlier_files_.begin(), earlier_files_.end());
  interim.other_files.insert(interim.other_files.end(), staged_files_.begin(), staged_files_.end());
  for (const std::string& file : staged_files_) {
    if (!earlier_files_.empty()) SyncToDisk(folder_ / staging_ / file);
  }
  Publish(interim);
  is_published_ = true;

  for (const std::string& file : earlier_files_) RemoveFile(folder_, file);
  for (const std::string& file : staged_files_) {
    CreateFolders((folder_ / file).parent_path());
    std::error_code no_links;
    fs::create_hard_link(folder_ / staging_ / file, folder_ / file, no_links);
    if (no_links) fs::copy_file(folder_ / staging_ / file, folder_ / file);
  }
  Publish(manifest);
  earlier_files_.clear();
  RemoveStagingFolders();
}

// Those of killed runs too, unless the manifest points into them.
void GoldenWriter::RemoveStagingFolders() const {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename().string() + '/';
    const auto next = earlier_files_.lower_bound(name);
    const bool in_use = next != earlier_files_.end() && next->starts_with(name);
    if (name.starts_with(kStagingPrefix) && !in_use) fs::remove_all(entry.path());
  }
}

}  // namespace assay::formats
