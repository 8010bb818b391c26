#include "formats/text_dump.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "formats/text_file.h"

namespace assay::formats {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kSeparators = " ,\t\r\n";
constexpr std::string_view kFinalShape = "Final shape is ";

// Half a unit of the sixth significant digit, which is all that trtexec prints.
constexpr double kSixDigits = 5e-6;

struct Numbers {
  std::vector<double> values;
  std::vector<int64_t> integers;  // As long as `values` only if all are integers.
  int most_digits = 0;
  int most_decimals = 0;
  int fewest_decimals = 1000;
  std::string wrong_word;

  explicit Numbers(std::string_view text) {
    for (size_t at = 0;
         wrong_word.empty() && (at = text.find_first_not_of(kSeparators, at)) != kNone;) {
      const std::string_view word = text.substr(at, text.find_first_of(kSeparators, at) - at);
      Add(word);
      at += word.size();
    }
  }

  void Add(std::string_view word) {
    const std::optional<double> value = ParseDouble(word);
    if (!value) wrong_word = word.substr(0, 40);
    values.push_back(value.value_or(0));
    if (const std::optional<int64_t> whole = ParseInteger(word)) integers.push_back(*whole);
    if (!std::isfinite(values.back())) return;
    const std::string_view mantissa = word.substr(0, word.find_first_of("eE"));
    const size_t point = mantissa.find('.');
    const int decimals =
        point == kNone || mantissa != word ? 0 : static_cast<int>(word.size() - point - 1);
    const std::string_view digits =
        mantissa.substr(std::min(mantissa.find_first_of("123456789"), mantissa.size()));
    most_digits =
        std::max(most_digits, static_cast<int>(digits.size() - std::ranges::count(digits, '.')));
    most_decimals = std::max(most_decimals, decimals);
    fewest_decimals = std::min(fewest_decimals, decimals);
  }

  StoredTensor Stored(const std::string& name, const std::string& origin,
                      const Shape& shape) const {
    ASSAY_REQUIRE(wrong_word.empty(), "expected a number, got {}", Quoted(wrong_word));
    ASSAY_REQUIRE(std::ssize(values) == ElementCount(shape),
                  "expected {} values for {} ({}), found {}", ElementCount(shape), Quoted(name),
                  ShapeText(shape), values.size());
    const bool needs_integers = integers.size() == values.size() && most_digits > 15;
    return StoredInMemory(
        name, origin, needs_integers ? Tensor::From(shape, integers) : Tensor::From(shape, values));
  }
};

std::optional<Shape> Dimensions(std::string_view text) {
  Shape shape;
  for (const std::string& part : text.empty() ? std::vector<std::string>() : Split(text, "x")) {
    const std::optional<int64_t> length = ParseInteger(part);
    if (!length) return std::nullopt;
    shape.push_back(*length);
  }
  return shape;
}

// Removes `text` up to and including `mark`, and returns what came before.
std::string_view TakeUntil(std::string_view& text, std::string_view mark) {
  const size_t at = text.find(mark);
  ASSAY_REQUIRE(
      at != kNone,
      "expected trtexec's or Polygraphy's JSON, but {} is missing; the file may be cut short",
      Quoted(mark));
  const std::string_view before = text.substr(0, at);
  text.remove_prefix(at + mark.size());
  return before;
}

StoredTensor TrtexecTensor(std::string_view name, std::string_view dimensions,
                           std::string_view values, const std::string& origin) {
  if (Trimmed(values).starts_with(kFinalShape)) {
    TakeUntil(values, kFinalShape);
    dimensions = TakeUntil(values, " ");
    TakeUntil(values, "allocator.");
  }
  const std::optional<Shape> shape = Dimensions(dimensions);
  ASSAY_REQUIRE(shape && std::ranges::count(*shape, -1) == 0,
                "{} has the unresolved dimensions {}; use trtexec 10.4 or later", Quoted(name),
                Quoted(dimensions));
  StoredTensor stored = Numbers(values).Stored(std::string(name), origin, *shape);
  stored.print_rtol = kSixDigits;
  return stored;
}

// Before 10.16 trtexec prints uint8 as characters: " a, b, c ]".
std::optional<Tensor> Characters(std::string_view text, const Shape& shape) {
  if (std::ranges::count(shape, -1) > 0) return std::nullopt;
  const auto count = static_cast<size_t>(ElementCount(shape));
  if (count == 0 || text.size() <= 3 * count || text.substr(3 * count - 1, 2) != " ]")
    return std::nullopt;
  std::vector<uint8_t> values;
  for (size_t at = 1; at < 3 * count; at += 3) {
    if (at > 1 && text.substr(at - 2, 2) != ", ") return std::nullopt;
    values.push_back(text[at]);
  }
  const bool are_digits =
      std::ranges::all_of(values, [](uint8_t c) { return c >= '0' && c <= '9'; });
  return are_digits ? std::nullopt : std::optional(Tensor::From(shape, values));
}

std::vector<StoredTensor> ParseTrtexecLog(std::string_view text, const std::string& origin) {
  std::vector<std::string> messages;
  for (const TextLine& line : LinesOf(text)) {
    const size_t tag = line.text.find("[I]");
    messages.emplace_back(Trimmed(std::string_view(line.text).substr(tag == kNone ? 0 : tag + 3)));
  }
  std::vector<StoredTensor> tensors;
  for (size_t i = 0; i + 1 < messages.size(); ++i) {
    const std::string_view header = messages[i];
    const size_t open = header.rfind(": (");
    if (open == kNone || !header.ends_with(')')) continue;
    const std::string_view dimensions = header.substr(open + 3, header.size() - open - 4);
    if (!Dimensions(dimensions)) continue;
    std::string values = messages[i + 1];
    if (values.starts_with(kFinalShape) && i + 2 < messages.size()) values += ' ' + messages[i + 2];
    if (std::ranges::count(*Dimensions(dimensions), 0) > 0) values.clear();
    tensors.push_back(TrtexecTensor(header.substr(0, open), dimensions, values, origin));
  }
  ASSAY_REQUIRE(!tensors.empty(), "the log holds no tensor; run trtexec with --dumpOutput");
  return tensors;
}

StoredTensor ParseList(std::string_view text, const std::string& origin) {
  const Numbers numbers(text);
  StoredTensor stored = numbers.Stored("", origin, {std::ssize(numbers.values)});
  stored.is_flat = true;
  // Tools print six digits or more; with fewer, the rest were zeros.
  if (numbers.most_decimals > 0 && numbers.most_decimals == numbers.fewest_decimals) {
    stored.print_atol = 0.5 * std::pow(10.0, -std::max(numbers.most_decimals, 4));
  } else {
    stored.print_rtol = 5 * std::pow(10.0, -std::max(numbers.most_digits, 6));
  }
  return stored;
}

}  // namespace

std::vector<StoredTensor> ParseTrtexecJson(std::string_view text, const std::string& origin) {
  return WithErrorContext(origin, [&] {
    std::vector<StoredTensor> tensors;
    do {
      TakeUntil(text, "\"name\"");
      TakeUntil(text, "\"");
      const std::string_view quoted = TakeUntil(text, "\"dimensions\"");
      const std::string name(quoted.substr(0, quoted.rfind('"')));
      TakeUntil(text, "\"");
      const std::string_view dimensions = TakeUntil(text, "\"");
      TakeUntil(text, "[");
      const std::optional<Tensor> characters =
          Characters(text, Dimensions(dimensions).value_or(Shape{-1}));
      tensors.push_back(characters ? StoredInMemory(name, origin, *characters)
                                   : TrtexecTensor(name, dimensions, TakeUntil(text, "]"), origin));
    } while (text.find("\"name\"") != kNone);
    return tensors;
  });
}

std::vector<StoredTensor> OpenTextDump(const fs::path& path) {
  const std::string text = ReadText(path);
  const std::string origin = PathText(path);
  return WithErrorContext(origin, [&] {
    return text.find("[I]") != kNone ? ParseTrtexecLog(text, origin)
                                     : std::vector{ParseList(text, origin)};
  });
}

}  // namespace assay::formats
