#include "analysis/compare/results.h"

#include <algorithm>

#include <set>

#include "analysis/compare/source_names.h"
#include "base/attempt.h"
#include "formats/golden_set.h"
#include "formats/tensor_file.h"
#include "vendors/files.h"

namespace assay::analysis {
namespace {

namespace fs = std::filesystem;
using formats::PathText;
using formats::Sample;
using formats::StoredTensor;
using Names = std::vector<std::string>;

bool IsResult(const fs::path& file) {
  const std::string extension = formats::ExtensionOf(file);
  if (!IsAmong(extension, ".txt .json .log .csv .tsv .out"))
    return IsAmong(extension, ".npy .npz .raw .bin .pb .safetensors .dat");
  const formats::ReadLog unrecorded_reads;
  bool has_tensors = false;
  Succeeds([&] { has_tensors = !vendors::OpenTensors(file).empty(); });
  return has_tensors;
}

// An array that holds the results of all samples along its first axis. The parts share one reader,
// since a compressed file can only be read forwards.
class Stack {
 public:
  static bool Divides(const StoredTensor& stored, size_t count) {
    if (!stored.type) return !stored.opaque_shape && stored.byte_count % count == 0;
    return !stored.type->shape.empty() && stored.type->shape[0] % count == 0;
  }

  Stack(StoredTensor whole, size_t count)
      : whole_(std::move(whole)), count_(count), read_(whole_.open()) {}

  StoredTensor Part(size_t index) const {
    StoredTensor part = whole_;
    part.byte_count /= count_;
    if (part.type) part.type->shape[0] /= static_cast<int64_t>(count_);
    Tensor bytes(DataType::kUint8, {static_cast<int64_t>(part.byte_count)});
    read_(part.byte_count * index, part.byte_count, bytes.mutable_bytes());
    part.open = formats::StoredInMemory("", "", bytes).open;
    return part;
  }

 private:
  StoredTensor whole_;
  size_t count_;
  formats::ByteReader read_;
};

class ResultPairer {
 public:
  ResultPairer(const Names& sources, const Names& names, fs::path vendor, std::string runner)
      : sources_(sources),
        count_(sources.size()),
        names_(names),
        vendor_(std::move(vendor)),
        runner_(std::move(runner)) {}

  ResultPairing Pair() {
    if (const std::vector<fs::path> goldens = formats::GoldensOfDataset(vendor_); !goldens.empty())
      return OfGoldens(goldens);
    if (!fs::is_directory(vendor_) || vendors::OrdersItsSamples(vendor_)) return InOrder();
    List(vendor_);
    const FileMatches by_name = MatchByName(sources_, files_);
    const FileMatches by_number = MatchByNumber(count_, files_);
    // If the sources are called 1.jpg, 2.jpg and so on, results that are numbered from 0 match
    // all but one of them by name, and wrongly.
    const bool are_numbers = std::ranges::all_of(sources_, [](const std::string& source) {
      return ParseInteger(fs::path(source).stem().string()).has_value();
    });
    const size_t named = SamplesCovered(by_name);
    if (named > 0 && !(are_numbers && named < count_ && SamplesCovered(by_number) == count_))
      return OfMatches("the names of their sources", by_name);
    // Files that have only a few of the samples' numbers are more likely one stack for each output.
    if (count_ > 1 && (SamplesCovered(by_number) == count_ ||
                       (2 * SamplesCovered(by_number) > count_ && !AreStacks())))
      return OfMatches("their numbers, since no name is a source's", by_number);
    return count_ == 1 || AreStacks() ? InOrder() : OfEntries();
  }

 private:
  void List(const fs::path& folder) {
    for (const fs::path& entry : formats::SortedEntries(folder)) {
      if (fs::is_directory(entry)) {
        List(entry);
      } else {
        Names& list = IsResult(entry) ? files_ : strays_;
        list.push_back(entry.lexically_relative(vendor_));
      }
    }
  }

  // Whether each file holds one output for all samples. If there are as many files as samples, they
  // are taken to be one for each sample instead.
  bool AreStacks() const {
    return !files_.empty() && files_.size() != count_ && files_.size() <= names_.size() &&
           std::ranges::all_of(files_, [&](const std::string& file) {
             return std::ranges::all_of(
                 vendors::OpenTensors(vendor_ / file),
                 [&](const StoredTensor& stored) { return Stack::Divides(stored, count_); });
           });
  }

  ResultPairing OfGoldens(const std::vector<fs::path>& goldens) const {
    const Names theirs = formats::SourcesOfDataset(vendor_);
    std::map<std::string, size_t> places;
    for (size_t i = 0; i < theirs.size(); ++i) places.emplace(theirs[i], i);
    const bool has_names = places.size() == theirs.size() &&
                           std::ranges::any_of(sources_, [&](const std::string& source) {
                             return places.contains(source);
                           });
    if (!has_names) RequireCount(goldens.size());
    ResultPairing pairing{has_names ? "the names of their sources" : "their order"};
    std::vector<fs::path> folders;
    for (size_t i = 0; i < count_; ++i) {
      if (!has_names) {
        folders.push_back(goldens[i]);
      } else {
        folders.push_back(places.contains(sources_[i]) ? goldens[places.at(sources_[i])]
                                                       : fs::path());
      }
      pairing.results.push_back(folders.back().filename());
    }
    pairing.open = [folders](size_t index) {
      return folders[index].empty() ? Sample() : vendors::OpenVendorDump(folders[index], "").at(0);
    };
    return pairing;
  }

  void RequireCount(size_t found) const {
    ASSAY_REQUIRE(found >= count_,
                  "the data set has {} samples, but {} has {}, so by their order {} is the first "
                  "without a result; "
                  "to compare one, name its golden's folder and give --sample N",
                  count_, PathText(vendor_), found, Quoted(sources_[found]));
    ASSAY_REQUIRE(found == count_,
                  "the data set has {} samples, but {} has {}; to compare one, name its golden's "
                  "folder and give --sample N",
                  count_, PathText(vendor_), found);
  }

  ResultPairing InOrder() const {
    std::vector<Sample> samples = vendors::OpenVendorDump(vendor_, runner_);
    if (samples.size() == 1 && count_ > 1 && !samples[0].tensors.empty() &&
        !vendors::OrdersItsSamples(vendor_))
      return OfStacks(samples[0]);
    RequireCount(samples.size());
    ResultPairing pairing{"their order", {}, strays_};
    for (const Sample& sample : samples)
      pairing.results.push_back(sample.label.empty() ? vendor_.string() : sample.label);
    pairing.open = [samples = std::move(samples)](size_t index) { return samples[index]; };
    return pairing;
  }

  ResultPairing OfStacks(const Sample& whole) const {
    std::vector<Stack> stacks;
    for (const StoredTensor& stored : whole.tensors) {
      ASSAY_REQUIRE(Stack::Divides(stored, count_),
                    "the data set has {} samples, so {} should have as many along its first axis, "
                    "but it has {}",
                    count_, stored.origin,
                    stored.type ? "the shape " + ShapeText(stored.type->shape)
                                : fmt::format("{} bytes", stored.byte_count));
      stacks.emplace_back(stored, count_);
    }
    ResultPairing pairing{"their place along the first axis", {}, strays_};
    for (size_t i = 0; i < count_; ++i)
      pairing.results.push_back(fmt::format("{}[{}]", whole.label, i));
    pairing.open = [stacks](size_t index) {
      Sample sample;
      for (const Stack& stack : stacks) sample.tensors.push_back(stack.Part(index));
      return sample;
    };
    return pairing;
  }

  struct Part {
    std::string file;
    std::string name;  // Of the tensor, if the file has none inside.
  };

  // Finds the tensor that each file is named after. Its name may have other words besides.
  std::vector<Part> Named(const std::vector<std::pair<std::string, FileMatch>>& files) const {
    std::vector<Part> parts;
    std::multiset<std::string> found;
    for (const auto& [file, match] : files) {
      parts.push_back({file, NameWithin(match.before + ' ' + match.after, names_)});
      found.insert(parts.back().name);
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto& [sample, before, after] = files[i].second;
      if (parts[i].name.empty() || found.count(parts[i].name) > 1)
        parts[i].name = before + (before.empty() || after.empty() ? "" : "_") + after;
    }
    return parts;
  }

  ResultPairing OfMatches(const std::string& how, const FileMatches& matches) const {
    ResultPairing pairing{how, {}, strays_};
    std::vector<std::vector<std::pair<std::string, FileMatch>>> files(count_);
    for (size_t i = 0; const std::optional<FileMatch>& match : matches) {
      if (match) files[match->sample].emplace_back(files_[i], *match);
      if (!match) pairing.strays.push_back(files_[i]);
      ++i;
    }
    std::vector<std::vector<Part>> parts;
    for (const auto& own : files) {
      parts.push_back(Named(own));
      pairing.results.push_back(own.empty() ? "" : own[0].first);
    }
    pairing.open = [parts = std::move(parts), folder = vendor_, runner = runner_](size_t index) {
      Sample sample;
      for (const auto& [file, name] : parts[index]) {
        const std::vector<Sample> opened = vendors::OpenVendorDump(folder / file, runner);
        for (StoredTensor stored : opened.at(0).tensors) {
          if (stored.name == fs::path(file).stem() && !name.empty()) stored.name = name;
          sample.tensors.push_back(stored);
        }
      }
      return sample;
    };
    return pairing;
  }

  // Pairs by order, with one file or folder for each sample. Only the entries of the most common
  // kind are used.
  ResultPairing OfEntries() const {
    std::map<std::string, Names> kinds;
    for (const std::string& file : files_) {
      const std::string entry = *fs::path(file).begin();
      Names& kind = kinds[entry == file ? formats::ExtensionOf(file) : "/"];
      if (kind.empty() || kind.back() != entry) kind.push_back(entry);
    }
    ResultPairing pairing{"their order, since their names say nothing", {}, strays_};
    for (auto& [kind, entries] : kinds) {
      if (entries.size() > pairing.results.size()) entries.swap(pairing.results);
      std::ranges::copy(entries, std::back_inserter(pairing.strays));
    }
    ASSAY_REQUIRE(pairing.results.size() == count_,
                  "the data set has {} samples, but {} has {} results{}, and their names do not "
                  "show whose they are; name each "
                  "after its source, such as {}, or stack them all in one array",
                  count_, PathText(vendor_), pairing.results.size(),
                  pairing.results.empty() ? "" : " (" + QuotedList(pairing.results) + ')',
                  Quoted(sources_[0]));
    pairing.open = [entries = pairing.results, folder = vendor_, runner = runner_](size_t index) {
      return vendors::OpenVendorDump(folder / entries[index], runner).at(0);
    };
    return pairing;
  }

  const Names& sources_;
  size_t count_;
  const Names& names_;
  fs::path vendor_;
  std::string runner_;
  Names files_;  // Relative to the folder, as are the strays.
  Names strays_;
};

}  // namespace

ResultPairing PairResults(const Names& sources, const Names& names, const fs::path& vendor,
                          const std::string& runner) {
  return ResultPairer(sources, names, vendor, runner).Pair();
}

}  // namespace assay::analysis
