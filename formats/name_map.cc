#include "formats/name_map.h"

#include "formats/json.h"
#include "formats/text_file.h"

namespace assay::formats {
namespace {

std::string Unquoted(std::string_view text) {
  text = Trimmed(text);
  const bool quoted = text.size() >= 2 && text.starts_with('"') && text.ends_with('"');
  return std::string(quoted ? text.substr(1, text.size() - 2) : text);
}

std::vector<std::string> PairIn(const std::string& line) {
  for (const char* separator : {"\t", "=", ",", ";"}) {
    std::vector<std::string> names = Split(line, separator);
    for (std::string& name : names) name = Unquoted(name);
    std::erase(names, "");
    if (names.size() == 2) return names;
  }
  return WordsOf(line);
}

}  // namespace

std::map<std::string, std::string> ReadNameMap(const fs::path& path) {
  using Names = std::map<std::string, std::string>;
  const std::string text = ReadText(path);
  if (Trimmed(text).starts_with('{')) {
    return InterpretJson(PathText(path), "an object of names",
                         [&] { return ParseJson(text).get<Names>(); });
  }
  Names names;
  for (const TextLine& line : LinesOf(text)) {
    const bool is_empty_row = line.text.find_first_not_of(",;") == std::string::npos;
    if (is_empty_row || line.text.starts_with('#')) continue;
    const std::vector<std::string> pair = PairIn(line.text);
    ASSAY_REQUIRE(pair.size() == 2,
                  "{}, line {}: expected the model's name and the vendor's, got {}", PathText(path),
                  line.number, Quoted(line.text));
    ASSAY_REQUIRE(names.emplace(pair[0], pair[1]).first->second == pair[1],
                  "{}, line {}: {} already has another partner", PathText(path), line.number,
                  Quoted(pair[0]));
  }
  ASSAY_REQUIRE(!names.empty(), "{} holds no names", PathText(path));
  return names;
}

}  // namespace assay::formats
