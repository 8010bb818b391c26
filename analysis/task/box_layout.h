#pragma once

// Says where a detector's outputs keep each part of a box: its coordinates, score and class. ONNX
// does not record that, so it is inferred from the shapes and values of the goldens, and then
// applied to both sides. docs/tasks.md lists the forms.

#include "analysis/measure/elements.h"
#include "analysis/task/kinds.h"

namespace assay::analysis {

// One column of an output that is read as a table, with a row for each box.
struct Column {
  size_t output = 0;
  int64_t index = 0;
  int64_t width = 1;           // The number of columns in that output.
  bool is_transposed = false;  // Then the last axis counts the rows.
};

// The rows of the output that a column lies in, counted through the batch.
class Rows {
 public:
  Rows(const Column& column, const NamedTensors& outputs);

  int64_t size() const { return values_.size() / column_.width; }
  // `offset` counts from the column.
  double At(int64_t row, int64_t offset = 0) const { return values_[IndexOf(row, offset)]; }
  Slope SlopeAt(int64_t row, int64_t offset, double value) const {
    return {column_.output, IndexOf(row, offset), value};
  }

 private:
  int64_t IndexOf(int64_t row, int64_t offset) const {
    return (row / run_ * column_.width + column_.index + offset) * run_ + row % run_;
  }

  Column column_;
  Elements values_;
  int64_t run_;
};

struct BoxLayout {
  enum class Form { kCorners, kCentre, kCornerAndSize };
  enum class Activation { kNone, kSigmoid, kSoftmax };

  Column boxes;
  Form form = Form::kCorners;
  std::optional<Column> scores;
  int64_t classes = 1;  // How many scores a row has.
  Activation activation = Activation::kNone;
  std::optional<int64_t> background;  // The class that means no object.
  std::optional<Column> objectness;   // A factor of the scores.
  std::optional<Column> labels;
  std::optional<Column> images;
  std::optional<Column> counts;  // How many of each image's rows are valid.
  bool is_raw = false;           // Its candidates have yet to go through NMS.
  bool is_sure = false;          // The goldens had enough rows to tell.

  int64_t RowsPerImage(const NamedTensors& outputs) const;
  std::string Text() const;
};

// Fails on outputs that cannot be boxes.
BoxLayout ReadBoxLayout(const commands::TaskOptions& options, Goldens goldens);

}  // namespace assay::analysis
