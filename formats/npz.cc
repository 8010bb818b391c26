#include "formats/npz.h"

#include <zip.h>

#include <mutex>

#include "base/fail.h"
#include "base/text.h"
#include "formats/npy.h"

namespace assay::formats {
namespace {

// libzip's handles are not safe for several threads.
struct Archive {
  Archive(const fs::path& path, int flags) {
    int code = 0;
    zip.reset(zip_open(path.c_str(), flags, &code));
    if (zip) return;
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string reason = zip_error_strerror(&error);
    zip_error_fini(&error);
    Fail("cannot open {} as an npz file: {}", PathText(path), reason);
  }

  std::unique_ptr<zip_t, decltype(&zip_discard)> zip{nullptr, zip_discard};
  std::mutex mutex;
};

class MemberReader {
 public:
  MemberReader(std::shared_ptr<Archive> archive, const zip_stat_t& stat)
      : archive_(std::move(archive)), stat_(stat) {}
  MemberReader(const MemberReader&) = delete;
  MemberReader& operator=(const MemberReader&) = delete;
  ~MemberReader() {
    const std::lock_guard lock(archive_->mutex);
    file_.reset();
  }

  void Read(uint64_t offset, size_t count, std::byte* to) {
    const std::lock_guard lock(archive_->mutex);
    if (!file_ || offset < position_) {
      file_.reset(zip_fopen_index(archive_->zip.get(), stat_.index, 0));
      ASSAY_REQUIRE(file_ != nullptr, "cannot unpack it: {}", zip_strerror(archive_->zip.get()));
      position_ = 0;
    }
    std::vector<std::byte> skipped(std::min<uint64_t>(offset - position_, 1 << 16));
    while (position_ < offset)
      Next(std::min<uint64_t>(skipped.size(), offset - position_), skipped.data());
    Next(count, to);
    // libzip checks the checksum on reading past the end.
    std::byte extra{};
    if (position_ == stat_.size) Require(zip_fread(file_.get(), &extra, 1) == 0);
  }

 private:
  void Next(size_t count, std::byte* to) {
    Require(count == 0 || zip_fread(file_.get(), to, count) == static_cast<zip_int64_t>(count));
    position_ += count;
  }

  void Require(bool intact) const {
    ASSAY_REQUIRE(intact, "the archive is damaged: {}", zip_file_strerror(file_.get()));
  }

  std::shared_ptr<Archive> archive_;
  zip_stat_t stat_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_{nullptr, zip_fclose};
  uint64_t position_ = 0;
};

}  // namespace

std::vector<StoredTensor> OpenNpz(const fs::path& path) {
  const InputFile exists(path);
  const auto archive = std::make_shared<Archive>(path, ZIP_RDONLY);
  std::vector<StoredTensor> tensors;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive->zip.get(), 0); ++index) {
    zip_stat_t stat;
    ASSAY_REQUIRE(zip_stat_index(archive->zip.get(), index, 0, &stat) == 0, "{} is damaged: {}",
                  PathText(path), zip_strerror(archive->zip.get()));
    std::string name = stat.name;
    if (!name.ends_with(".npy") || name.starts_with("__MACOSX/")) continue;
    name.resize(name.size() - 4);
    const auto open = [archive, stat]() -> ByteReader {
      return [reader = std::make_shared<MemberReader>(archive, stat)](
                 uint64_t offset, size_t count, std::byte* to) { reader->Read(offset, count, to); };
    };
    tensors.push_back(OpenNpy({name, fmt::format("{} in {}", Quoted(name), PathText(path)),
                               std::nullopt, stat.size, open}));
  }
  return tensors;
}

void WriteNpz(const fs::path& path, const std::vector<NpzMember>& members) {
  constexpr time_t kFixedTime = 946728000;  // So that equal tensors give equal files.
  Archive archive(path, ZIP_CREATE | ZIP_TRUNCATE);
  zip_t* zip = archive.zip.get();
  const auto require = [&](bool done) {
    ASSAY_REQUIRE(done, "cannot write {}: {}", PathText(path), zip_strerror(zip));
  };
  for (const NpzMember& member : members) {
    zip_source_t* source = zip_source_file(zip, member.npy_file.c_str(), 0, 0);
    require(source != nullptr);
    const zip_int64_t index =
        zip_file_add(zip, (member.key + ".npy").c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(source);
    require(index >= 0 && zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) == 0 &&
            zip_file_set_mtime(zip, index, kFixedTime, 0) == 0);
  }
  require(zip_close(zip) == 0);
  std::ignore = archive.zip.release();
}

}  // namespace assay::formats
