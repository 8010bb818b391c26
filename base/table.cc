#include "base/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace assay {
namespace {

// A longer cell pushes its own row out, instead of widening every row.
constexpr size_t kWidestColumn = 60;

bool IsNumber(const std::string& cell) {
  return ParseDouble(cell.substr(0, cell.find('%'))).has_value();
}

std::string CsvCell(const std::string& cell) {
  // A spreadsheet would run these as formulas.
  const bool is_formula = cell.find_first_of("=+-@") == 0 && !ParseDouble(cell);
  const std::string text = fmt::format("{}{}", is_formula ? "'" : "", Printable(cell));
  return text.find_first_of(",;\"") == std::string::npos
             ? text
             : fmt::format("\"{}\"", Join(Split(text, "\""), "\"\""));
}

}  // namespace

std::string Table::Text() const {
  std::vector<size_t> widths(rows_[0].size());
  std::vector<bool> numeric(widths.size(), true);
  for (const Row& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(Printable(row[i]).size(), kWidestColumn));
      if (&row != rows_.data() && !row[i].empty() && !IsNumber(row[i])) numeric[i] = false;
    }
  }
  std::string text;
  for (const Row& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += numeric[i] ? fmt::format("{:>{}}  ", row[i], widths[i])
                         : fmt::format("{:<{}}  ", Printable(row[i]), widths[i]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string Table::Csv() const {
  std::string text;
  for (Row row : rows_) {
    row.resize(rows_[0].size());
    std::ranges::transform(row, row.begin(), CsvCell);
    text += Join(row, ",") + '\n';
  }
  return text;
}

std::string Table::Markdown() const {
  std::string text;
  for (const Row& row : rows_) {
    text += "| " + Join(row, " | ") + " |\n";
    if (&row == rows_.data()) text += '|' + Join(Row(row.size(), "---"), "|") + "|\n";
  }
  return text;
}

}  // namespace assay
