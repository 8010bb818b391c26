#pragma once

// Decodes a detector's outputs into boxes, given their layout, and checks that the result is
// plausible.

#include <array>

#include "analysis/task/box_layout.h"

namespace assay::analysis {

struct Box {
  std::array<double, 4> corners;
  double score;
  int64_t label;
  int64_t image;    // In the batch.
  Decision slopes;  // Of the score.
};

// How a score moves with an element that gives it a factor, as a probability or as a logit.
inline double SlopeOf(double score, double factor, bool is_logit) {
  return is_logit ? score * (1 - factor) : score / factor;
}

double Iou(const Box& a, const Box& b);

// Non-maximum suppression, for each image and label.
std::vector<Box> Suppressed(std::vector<Box> boxes);

// Fails if the goldens, read that way, cannot be boxes. A head that still needs its grid, strides
// or anchors has the shape of a decoded one, and only its values give it away.
void RequireBoxes(const BoxLayout& layout, Goldens goldens);

// The boxes with at least that score. Raw candidates go through non-maximum suppression. Returns
// nothing if the outputs differ in their numbers of rows.
std::optional<std::vector<Box>> DecodeBoxes(const BoxLayout& layout, const NamedTensors& outputs,
                                            double min_score);

}  // namespace assay::analysis
