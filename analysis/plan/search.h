#pragma once

// Finds the lowest rung of a ladder that meets an aim, in few tries. A try may be a simulation, or
// a conversion by an SDK.

#include "analysis/plan/ladder.h"

namespace assay::analysis {

struct Standing {
  // By how many dB the error could grow until the aim is missed. Negative if it is missed.
  double margin = -INFINITY;
  double sqnr = -INFINITY;  // A figure that changes smoothly with the plan.
  double reserve = 0;  // The dB that were taken from the margin, so that it holds on other samples.

  bool Passes() const { return margin >= 0; }
};

using Try = std::function<Standing(const Widths&)>;

struct Climbed {
  size_t rung;  // The lowest that passed, or else the one that came closest.
  Standing standing;
};

struct ClimbLimits {
  size_t start = 0;
  int tries = 0;      // It goes on beyond them only until one passes.
  double margin = 0;  // At which each try aims.
  double saving = 0;  // It is content once a lower rung promises to save less of the cost.
  // Of the reserve, it asks only for as much as this further cost would buy.
  double reserve_cost = INFINITY;
  double most_cost = INFINITY;  // It tries no rung that costs more.
};

// One costly node may give far more than the aim needs. The ladder is then reordered, if cheaper
// steps can take its place.
Climbed Climb(Ladder& ladder, const Try& attempt, const ClimbLimits& limits);

// The harms are right only to first order, so a rung may hold steps that it does not need. This
// moves those behind the others, as far as `tries` allow. Each move must keep the aim, and all
// together may lose `most_loss` dB.
Climbed Prune(Ladder& ladder, Climbed climbed, const Try& attempt, int tries, double most_loss);

}  // namespace assay::analysis
