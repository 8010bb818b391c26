#pragma once

// Measures whether an output is still usable, whatever made it differ: its SQNR as a whole, and
// that of its worst part. docs/diagnose.md gives the rules and their reasons.

#include <cmath>

#include "analysis/measure/parts.h"
#include "assay/diagnose.h"
#include "runtime/exec/executor.h"

namespace assay::analysis {

const double kDefaultSqnr = DiagnoseOptions().sqnr;
// The weakest of many channels lies below their average even in a good port: allow twice the error.
constexpr double kPartSlack = 6;

// In dB. A NaN or infinity that the golden lacks, or another shape, makes both minus infinity.
struct Quality {
  double whole = INFINITY;
  double worst_part = INFINITY;
  std::string part;  // "channel 4"; empty if the output has no parts.
  int64_t not_finite = 0;
  double chance = 0;  // As in WorstPart.
  // The divisions whose parts are too small for one sample to show their scale.
  std::vector<Division> small_parts;

  double Score(double slack) const { return std::min(whole, worst_part + chance + slack); }
  // "an SQNR of 43.1 dB, but its channel 4 has 0.0 dB".
  std::string Text() const;
};

// Measures one of a model's tensors. The nodes that make the tensor show how: whether it holds
// probabilities, follows a step function, or was joined from pieces. Without a model, only its
// shape and values count.
class Gauge {
 public:
  Gauge() = default;
  Gauge(const runtime::Executor& executor, const std::string& tensor);

  Quality Measure(const Tensor& golden, const Tensor& other) const;

 private:
  std::vector<Division> DivisionsOf(const Tensor& golden) const;

  bool follows_step_ = false;
  bool follows_probabilities_ = false;
  bool holds_probabilities_ = false;
  bool holds_scores_ = false;  // Probabilities that need not add up to 1.
  // If a Concat made it: the axis, and where each piece ends.
  int joined_axis_ = 0;
  Shape piece_ends_;
};

// Sums one output's small parts over the samples of a data set, which show their scales.
class PartPool {
 public:
  void Add(const Quality& sample);
  // The worst part, if it falls short for an output that needs `sqnr`.
  std::optional<WorstPart> Ruin(double sqnr) const;

 private:
  std::vector<Division> divisions_;
};

// Whether a small change in its input can make its result jump.
bool IsStep(const runtime::Node& node);

}  // namespace assay::analysis
