#include "formats/text_file.h"

#include <iconv.h>
#include <openssl/evp.h>

#include <climits>

#include "base/fail.h"
#include "base/text.h"

namespace assay::formats {
namespace {

std::string FromUtf16(std::string bytes, const fs::path& path) {
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t from_left = bytes.size();
  size_t to_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  ASSAY_REQUIRE(from_left == 0, "{} is not valid UTF-16; save it as UTF-8", PathText(path));
  text.resize(text.size() - to_left);
  return text;
}

const unsigned char* Unsigned(std::string_view bytes) {
  ASSAY_REQUIRE(bytes.size() < INT_MAX / 4 * 3, "{} bytes are too many for base64", bytes.size());
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

std::string ReadText(const fs::path& path) {
  std::string text = ReadFile(path);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return FromUtf16(std::move(text), path);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  ASSAY_REQUIRE(!text.starts_with('\x80'), "{} is a Python pickle, which assay does not read",
                PathText(path));
  ASSAY_REQUIRE(text.substr(0, 2).find('\0') == std::string::npos,
                "{} is binary, or UTF-16 without a byte order mark; save it as UTF-8",
                PathText(path));
  return text;
}

std::vector<TextLine> LinesOf(std::string_view text) {
  std::vector<TextLine> lines;
  for (int number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (const std::string_view line = Trimmed(text.substr(0, end)); !line.empty())
      lines.push_back({number, std::string(line)});
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
  }
  return lines;
}

std::vector<std::string> WordsOf(std::string_view line) {
  std::vector<std::string> words(1);
  bool quoted = false;
  for (const char c : line) {
    if (c == '"') {
      quoted = !quoted;
    } else if (!quoted && (c == ' ' || c == '\t')) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

std::string EncodeBase64(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), Unsigned(bytes),
                              static_cast<int>(bytes.size())));
  return text;
}

std::string DecodeBase64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int count = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), Unsigned(text),
                                    static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  ASSAY_REQUIRE(count >= padding, "an array is not valid base64");
  bytes.resize(count - padding);
  return bytes;
}

}  // namespace assay::formats
