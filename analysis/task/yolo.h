#pragma once

// The heads of YOLO detectors as they are exported for NPUs, without their decoding. They give each
// cell of a few grids a box that is relative to it. docs/tasks.md lists the forms.

#include "analysis/task/boxes.h"

namespace assay::analysis {

class YoloHead {
 public:
  enum class Family : uint8_t { kV5, kV8, kX };

  // Returns nothing unless the goldens clearly come from such a head. Fails instead if --head says
  // that they do.
  static std::optional<YoloHead> Read(const commands::TaskOptions& options, Goldens goldens,
                                      const FirstInputs& inputs);

  std::vector<size_t> Reads() const;
  // The boxes with at least that score, after non-maximum suppression.
  std::vector<Box> Decode(const NamedTensors& outputs, double min_score) const;
  std::string Text() const;

 private:
  class Reader;

  // Where an output keeps its numbers for the cells of one grid, as strides in elements.
  struct Map {
    size_t output;
    int64_t channels;  // Of all anchors.
    int64_t per_image;
    int64_t per_cell;
    int64_t per_channel;
    int64_t first = 0;
    int64_t per_anchor = 0;
  };
  struct Level {
    int64_t height;
    int64_t width;
    double stride;          // In pixels.
    std::vector<Map> maps;  // One with everything, or the boxes and then the scores.
  };

  std::array<double, 4> CornersOf(size_t level, int64_t cell, int64_t anchor,
                                  const std::function<double(int64_t)>& number) const;

  Family family_ = Family::kX;
  std::vector<Level> levels_;
  std::vector<Shape> shapes_;  // Of the outputs.
  int64_t classes_ = 0;
  int64_t anchors_per_cell_ = 1;
  std::vector<double> anchors_;  // Widths and heights, in pixels.
  bool has_own_anchors_ = false;
  bool are_logits_ = false;
};

}  // namespace assay::analysis
