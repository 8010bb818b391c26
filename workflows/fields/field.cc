#include "workflows/fields/field.h"

#include <algorithm>
#include <climits>

#include "base/fail.h"
#include "base/text.h"

namespace assay::workflows {
namespace {

int64_t WholeNumber(const std::string& text) {
  const int64_t number = ParseInteger(text).value_or(-1);
  ASSAY_REQUIRE(number >= 0, "expected a whole number of 0 or more, got {}", Quoted(text));
  return number;
}

// "-o,--output" gives "output", "--max-rank" gives "max_rank", and "MODEL" gives "model".
std::string KeywordOf(const std::string& names) {
  std::string keyword = Lowercase(names);
  if (const size_t dashes = keyword.find("--"); dashes != std::string::npos)
    keyword = Split(keyword.substr(dashes + 2), ",")[0];
  std::ranges::replace(keyword, '-', '_');
  return keyword;
}

}  // namespace

Field& Field::Keyword(std::string name) {
  keyword = std::move(name);
  return *this;
}

Field& Field::InPython(std::string type, Object target) {
  python_type = std::move(type);
  object = target;
  return *this;
}

Field& Field::ParsedBy(Parser parser) {
  parse = std::move(parser);
  return *this;
}

void Assign(const std::string& text, std::string& value) { value = text; }

void Assign(const std::string& text, std::filesystem::path& value) { value = text; }

void Assign(const std::string& text, int& value) {
  const int64_t number = WholeNumber(text);
  ASSAY_REQUIRE(number <= INT_MAX, "expected at most {}, got {}", INT_MAX, number);
  value = static_cast<int>(number);
}

void Assign(const std::string& text, int64_t& value) { value = WholeNumber(text); }

void Assign(const std::string& text, uint64_t& value) { value = WholeNumber(text); }

void Assign(const std::string& text, double& value) {
  value = ParseDouble(text).value_or(-1);
  ASSAY_REQUIRE(value >= 0, "expected a number of 0 or more, got {}", Quoted(text));
}

std::string ShortestText(double number) { return fmt::format("{}", number); }

Field& Fields::Switch(const std::string& names, bool& member, const std::string& help) {
  Field& field = Append(names, "", help);
  field.python_type = "bool";
  field.is_switch = true;
  field.parse = [&member](const std::string& /*text*/) { member = true; };
  field.texts = [&member] { return std::vector<std::string>(member ? 1 : 0); };
  return field;
}

Field& Fields::Append(const std::string& names, const std::string& placeholder,
                      const std::string& help) {
  return list_.emplace_back(Field{.names = names,
                                  .placeholder = placeholder,
                                  .help = help,
                                  .section = section_,
                                  .keyword = KeywordOf(names)});
}

}  // namespace assay::workflows
