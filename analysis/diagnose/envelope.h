#pragma once

// Judges a long stretch, for which no bound on single elements is known. The envelope is the
// largest error that honest runs of the stretch have, and the vendor's error must stay within it.
// That is weaker evidence than a unit's bound, since a small fault can hide under the noise of
// later nodes.

#include "analysis/diagnose/stretch.h"
#include "analysis/measure/rows.h"

namespace assay::analysis {

class Envelope {
 public:
  // `floors` has an error for each output that any of its elements may have, or is empty.
  Envelope(Tensors exact, RowCounts counts, std::vector<double> floors = {});

  // Widens the envelope to `margin` times the errors of one more honest run.
  void Include(const Tensors& honest, double margin);
  StretchCheck Judge(const Tensors& results) const;

 private:
  // Several measures of one output's errors. None shrinks when an error grows.
  struct Sizes {
    double rms = 0;  // The root mean square.
    double peak = 0;
    std::vector<double> channels;  // The root mean square of each.
    double offsets = 0;            // The root mean square of the channels' mean errors.
  };

  Sizes SizesOf(size_t output, const Tensor& other, bool skips_infinite) const;

  Tensors exact_;
  RowCounts counts_;
  std::vector<double> floors_;
  std::vector<Sizes> limits_;
  Alignment moves_;  // The farthest that rows have moved.
};

// `model` is the stretch's own, or an edit of it.
StretchCheck JudgeBySimulation(const Stretch& stretch, const runtime::Model& model, const Fit& fit);

}  // namespace assay::analysis
