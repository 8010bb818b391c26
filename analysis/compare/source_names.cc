#include "analysis/compare/source_names.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/text.h"

namespace assay::analysis {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// Runs of letters and digits, in any script.
Words WordsOf(const std::string& name) {
  Words words(1);
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= 0x80 || std::isalnum(byte) != 0) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

// IMG and 007 become img and 7.
Words Normalized(Words words) {
  for (std::string& word : words) {
    const std::optional<int64_t> number = ParseInteger(word);
    word = number ? std::to_string(*number) : Lowercase(word);
  }
  return words;
}

std::string Stem(const std::string& path) { return fs::path(path).replace_extension(); }

FileMatch MatchOf(size_t sample, const Words& words, int64_t first, int64_t length) {
  return {sample, Join({words.begin(), words.begin() + first}, "_"),
          Join({words.begin() + first + length, words.end()}, "_")};
}

class SourceIndex {
 public:
  explicit SourceIndex(const std::vector<std::string>& sources) {
    for (size_t i = 0; i < sources.size(); ++i) {
      // The file's name alone, and behind more and more of its folders.
      const fs::path source = sources[i];
      fs::path tail;
      for (auto part = source.end(); part != source.begin();) {
        --part;
        tail = tail.empty() ? *part : *part / tail;
        for (const Words& words : {WordsOf(tail), WordsOf(Stem(tail))}) {
          exact_[words].insert(i);
          loose_[Normalized(words)].insert(i);
        }
      }
    }
  }

  // The longest run of the words that names exactly one source. `prefers_last` breaks a tie.
  std::optional<FileMatch> Find(const Words& words, bool prefers_last) const {
    for (int64_t length = std::ssize(words); length > 0; --length) {
      for (int64_t step = 0; step + length <= std::ssize(words); ++step) {
        const int64_t first = prefers_last ? std::ssize(words) - length - step : step;
        const Words part(words.begin() + first, words.begin() + first + length);
        for (const auto& [keys, key] : {std::pair{&exact_, part}, {&loose_, Normalized(part)}}) {
          const auto found = keys->find(key);
          if (found != keys->end() && found->second.size() == 1)
            return MatchOf(*found->second.begin(), words, first, length);
        }
      }
    }
    return std::nullopt;
  }

 private:
  std::map<Words, std::set<size_t>> exact_;
  std::map<Words, std::set<size_t>> loose_;
};

// "out12" holds a number too.
Words WordsAndNumbersOf(const std::string& name) {
  std::string spaced;
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (const char c : name) {
    if (!spaced.empty() && is_digit(c) != is_digit(spaced.back())) spaced += ' ';
    spaced += c;
  }
  return WordsOf(spaced);
}

// Takes the sample from one of the numbers in each file's name: the first if `place` is 0, and so
// on.
FileMatches MatchByNumberAt(size_t count, const std::vector<std::string>& files, int place) {
  FileMatches matches;
  std::set<size_t> numbers;
  for (const std::string& file : files) {
    const Words words = WordsAndNumbersOf(Stem(file));
    std::optional<FileMatch>& match = matches.emplace_back();
    for (int64_t i = 0, seen = 0; i < std::ssize(words) && !match; ++i) {
      const std::optional<int64_t> number = ParseInteger(words[i]);
      if (!number || seen++ < place) continue;
      match = MatchOf(*number, words, i, 1);
      numbers.insert(match->sample);
    }
  }
  const size_t start = numbers.contains(0) || !numbers.contains(count) ? 0 : 1;
  if (!numbers.empty() && *numbers.rbegin() - start >= count) return FileMatches(files.size());
  for (std::optional<FileMatch>& match : matches) {
    if (match) match->sample -= start;
  }
  return matches;
}

}  // namespace

size_t SamplesCovered(const FileMatches& matches) {
  std::set<size_t> samples;
  for (const std::optional<FileMatch>& match : matches) {
    if (match) samples.insert(match->sample);
  }
  return samples.size();
}

FileMatches MatchByName(const std::vector<std::string>& sources,
                        const std::vector<std::string>& files) {
  const SourceIndex index(sources);
  FileMatches first;
  FileMatches last;
  for (const std::string& file : files) {
    first.push_back(index.Find(WordsOf(Stem(file)), false));
    last.push_back(index.Find(WordsOf(Stem(file)), true));
  }
  return SamplesCovered(last) > SamplesCovered(first) ? last : first;
}

FileMatches MatchByNumber(size_t count, const std::vector<std::string>& files) {
  constexpr int kMaxNumbers = 4;
  FileMatches best(files.size());
  for (int place = 0; place < kMaxNumbers; ++place) {
    FileMatches matches = MatchByNumberAt(count, files, place);
    if (SamplesCovered(matches) > SamplesCovered(best)) best = std::move(matches);
  }
  return best;
}

std::string NameWithin(const std::string& text, const std::vector<std::string>& names) {
  const Words words = Normalized(WordsAndNumbersOf(text));
  std::string best;
  size_t longest = 0;
  for (const std::string& name : names) {
    const Words own = Normalized(WordsAndNumbersOf(name));
    if (own.empty() || own.size() < longest ||
        std::search(words.begin(), words.end(), own.begin(), own.end()) == words.end())
      continue;
    best = own.size() > longest ? name : "";  // Two that fit equally well say nothing.
    longest = own.size();
  }
  return best;
}

}  // namespace assay::analysis
