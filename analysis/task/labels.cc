#include "analysis/task/labels.h"

#include <algorithm>
#include <set>

#include "analysis/task/picks.h"
#include "base/fail.h"
#include "base/text.h"
#include "formats/tensor_file.h"
#include "formats/text_file.h"

namespace assay::analysis {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using formats::TextLine;

constexpr std::string_view kSeparators = " \t,;";

std::string FolderOf(const std::string& sample) {
  return fs::path(sample).parent_path().filename();
}

std::string Unquoted(std::string_view text) {
  text = Trimmed(text);
  const bool is_quoted = text.size() > 1 && text.front() == '"' && text.back() == '"';
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

// numpy.savetxt writes 3 as 3.000e+00.
std::optional<int64_t> ClassIn(std::string_view text) {
  const double value = ParseDouble(Unquoted(text)).value_or(-1);
  if (!(value >= 0 && value < 0x1p31) || value != std::rint(value)) return std::nullopt;
  return static_cast<int64_t>(value);
}

// The same name as Windows, or another folder's listing, would spell it.
std::string KeyOf(std::string name) {
  std::ranges::replace(name, '\\', '/');
  return Lowercase(fs::path(name).lexically_normal().string());
}

Labels FromFolders(const Names& samples) {
  std::set<std::string> folders;  // In the order of torchvision's ImageFolder.
  for (const std::string& sample : samples) folders.insert(FolderOf(sample));
  if (folders.size() < 2 || folders.contains("")) return {};
  const bool are_numbers =
      std::ranges::all_of(folders, [](const auto& name) { return ClassIn(name).has_value(); });
  Labels labels{.are_from_folders = true, .ordered_names = are_numbers ? 0 : std::ssize(folders)};
  for (const std::string& sample : samples) {
    const std::string folder = FolderOf(sample);
    labels.classes[sample] = are_numbers ? ClassIn(folder).value()
                                         : std::distance(folders.begin(), folders.find(folder));
  }
  return labels;
}

Labels InOrder(const std::vector<int64_t>& classes, const Names& samples) {
  ASSAY_REQUIRE(classes.size() == samples.size(),
                "expected a label for each of the data set's {} samples, got {}; or put each "
                "sample's name before its label",
                samples.size(), classes.size());
  Labels labels;
  for (size_t i = 0; i < samples.size(); ++i) labels.classes[samples[i]] = classes[i];
  return labels;
}

// `known` is by KeyOf. A sample goes by its path, its file's name, its stem, or its folder.
Labels ByName(const std::map<std::string, int64_t>& known, const Names& samples) {
  // The file may give longer paths than the data set does. Of an end that two share, -1 is kept.
  std::map<std::string, int64_t> ends;
  for (const auto& [name, label] : known) {
    for (size_t at = 0; (at = name.find('/', at)) != std::string::npos;) {
      int64_t& own = ends.emplace(name.substr(++at), label).first->second;
      if (own != label) own = -1;
    }
  }
  for (const auto& [name, label] : known) ends[name] = label;
  Labels labels;
  for (const std::string& sample : samples) {
    const fs::path path = KeyOf(sample);
    for (const fs::path& key : {path, path.filename(), path.stem(), fs::path(FolderOf(path))}) {
      const auto found = ends.find(key);
      if (found != ends.end() && found->second >= 0) labels.classes.emplace(sample, found->second);
    }
    ASSAY_REQUIRE(labels.classes.contains(sample), "it has no label for the sample {}",
                  Quoted(sample));
  }
  return labels;
}

// A line for each of the model's classes, which starts with the name of its folder.
Labels FromClassList(const std::vector<TextLine>& lines, const Names& samples) {
  std::map<std::string, int64_t> known;
  for (int64_t i = 0; i < std::ssize(lines); ++i) known.emplace(KeyOf(Unquoted(lines[i].text)), i);
  for (int64_t i = 0; i < std::ssize(lines); ++i) {
    const std::string& text = lines[i].text;
    known.emplace(KeyOf(Unquoted(text.substr(0, text.find_first_of(kSeparators)))), i);
  }
  Labels labels{.ordered_names = std::ssize(lines)};
  for (const std::string& sample : samples) {
    const auto found = known.find(KeyOf(FolderOf(sample)));
    ASSAY_REQUIRE(
        found != known.end(),
        "expected lines that end in a class number, or a list of classes with the folder of {}",
        Quoted(sample));
    labels.classes[sample] = found->second;
  }
  return labels;
}

Labels FromText(const std::string& text, const Names& samples) {
  std::vector<TextLine> lines = formats::LinesOf(text);
  for (TextLine& line : lines) line.text.erase(line.text.find_last_not_of(kSeparators) + 1);
  std::erase_if(lines,
                [](const TextLine& line) { return line.text.empty() || line.text[0] == '#'; });
  const auto class_of = [](const TextLine& line) {
    return ClassIn(line.text.substr(line.text.find_last_of(kSeparators) + 1));
  };
  // A few names of classes end in a number too.
  if (2 * std::ranges::count_if(lines, [&](auto& x) { return class_of(x).has_value(); }) <
      std::ssize(lines))
    return FromClassList(lines, samples);
  while (!lines.empty() && !class_of(lines[0])) lines.erase(lines.begin());  // Headings.
  std::vector<int64_t> in_order;
  std::map<std::string, int64_t> known;
  for (const TextLine& line : lines) {
    const std::optional<int64_t> label = class_of(line);
    ASSAY_REQUIRE(label.has_value(), "expected line {} to end in a class number, got {}",
                  line.number, Quoted(line.text));
    const size_t last = line.text.find_last_of(kSeparators);
    if (last == std::string::npos) {
      in_order.push_back(*label);
      continue;
    }
    const std::string name =
        Unquoted(line.text.substr(0, line.text.find_last_not_of(kSeparators, last) + 1));
    ASSAY_REQUIRE(known.emplace(KeyOf(name), *label).first->second == *label,
                  "line {} gives {} a second label", line.number, Quoted(name));
  }
  ASSAY_REQUIRE(known.empty() || in_order.empty(),
                "some of its lines name a sample, and some do not");
  return known.empty() ? InOrder(in_order, samples) : ByName(known, samples);
}

Labels FromArray(const fs::path& file, const Names& samples) {
  const Tensor array = formats::OpenTensorFile(file).at(0).Load();
  ASSAY_REQUIRE(HoldsWholeNumbers(array) && LiesWithin(array, 0, 0x1p31),
                "expected class numbers from 0 on");
  const Elements values(array);
  std::vector<int64_t> classes(values.size());
  for (int64_t i = 0; i < values.size(); ++i) classes[i] = std::llround(values[i]);
  return InOrder(classes, samples);
}

}  // namespace

Labels ReadLabels(const fs::path& file, const Names& samples) {
  if (file.empty()) return FromFolders(samples);
  return WithErrorContext("--labels " + formats::PathText(file), [&] {
    return formats::ExtensionOf(file) == ".npy" ? FromArray(file, samples)
                                                : FromText(formats::ReadText(file), samples);
  });
}

}  // namespace assay::analysis
