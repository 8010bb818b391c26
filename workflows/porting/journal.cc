#include "workflows/porting/journal.h"

#include "base/attempt.h"
#include "formats/sha256.h"

namespace assay::workflows {

Journal::Journal(const fs::path& result, std::string context)
    : folder_(result.empty() ? fs::path() : result / ".assay-progress"),
      context_(std::move(context)) {}

fs::path Journal::PlaceFor(const std::string& key) const {
  return folder_ / formats::HashOf(context_ + key);
}

Json Journal::Remembered(const std::string& key, const std::function<Json()>& make) {
  if (entries_.contains(key)) return entries_.at(key);
  if (folder_.empty()) return entries_[key] = make();
  const fs::path file = PlaceFor(key) += ".json";
  Json entry;
  const auto read = [&] {
    const formats::ReadLog unnoted;
    entry = formats::ReadJson(file);
  };
  // A run that was killed may have left half a file, which is no JSON.
  if (fs::exists(file) && Succeeds(read)) {
    ++resumed_;
    return entries_[key] = entry;
  }
  entry = make();
  formats::CreateFolders(folder_);
  fs::remove(file);
  formats::WriteNewFile(file, {entry.dump(-1, ' ', false, Json::error_handler_t::replace)});
  return entries_[key] = entry;
}

void Journal::Clear() const {
  std::error_code ignored;
  if (!fs::is_directory(folder_, ignored)) return;
  const size_t length = formats::HashOf("").size();
  for (const fs::path& path : formats::SortedEntries(folder_)) {
    const std::string stem = path.stem();
    if (stem.size() == length && stem.find_first_not_of("0123456789abcdef") == std::string::npos)
      fs::remove_all(path, ignored);
  }
  fs::remove(folder_, ignored);
}

}  // namespace assay::workflows
