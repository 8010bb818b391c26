#pragma once

// Text as people save it.

#include "formats/file.h"

namespace assay::formats {

// UTF-8 without a byte order mark, from that or from UTF-16.
std::string ReadText(const fs::path& path);

struct TextLine {
  int number;
  std::string text;
};

// The lines that are not blank, trimmed, whatever ends them.
std::vector<TextLine> LinesOf(std::string_view text);

// Splits at spaces and tabs. Double quotes protect both, and are dropped.
std::vector<std::string> WordsOf(std::string_view line);

std::string EncodeBase64(std::string_view bytes);
std::string DecodeBase64(std::string_view text);

}  // namespace assay::formats
