#pragma once

#include <string>
#include <vector>

namespace assay {

// Rows of text under a heading. Cells may hold names from a model: they stay plain text.
class Table {
 public:
  using Row = std::vector<std::string>;

  explicit Table(Row heading) : rows_{std::move(heading)} {}
  void Add(Row row) { rows_.push_back(std::move(row)); }

  // Aligned columns, with numbers on the right.
  std::string Text() const;
  std::string Csv() const;
  std::string Markdown() const;

 private:
  std::vector<Row> rows_;
};

}  // namespace assay
