#pragma once

// A tensor's channels may have different units, as box coordinates and scores do. One SQNR for the
// whole would let the large ones hide the ruin of the small ones. So each part is also measured by
// itself, and this file decides against which scale. docs/diagnose.md has the rules as a table.

#include <string>

#include "analysis/measure/moments.h"

namespace assay::analysis {

// One way to cut a tensor into parts.
struct Division {
  int axis;
  bool has_pieces;  // The parts are the inputs of a Concat, and not single indices.
  std::vector<Moments> parts;
  bool is_pooled = false;             // Small parts, summed over the samples of a data set.
  bool excuses_faint_scores = false;  // The model shows that values from 0 to 1 may be scores.
};

struct WorstPart {
  double sqnr = INFINITY;  // Against the part's scale.
  double chance = 0;       // By how many dB the worst of its peers falls short by chance alone.
  std::string name;

  double Score() const { return sqnr + chance; }
};

// Replaces `worst` if a part of the division has a lower Score.
void FindWorstPart(const Division& division, WorstPart& worst);

}  // namespace assay::analysis
