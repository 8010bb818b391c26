#pragma once

// The vector code of small_planes.cc. Each lane is a channel.

#include "kernels/rounding/target.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

// The planes of up to a vector of channels. The last channel fills any other lanes. A stage is
// [padded pixel][lane], and both counts of pixels are at least a vector.
struct PlaneGroup {
  int channels;
  int inputs;
  int outputs;
  int taps;
  const int64_t* places;   // Of each input pixel in the stage.
  const int64_t* corners;  // Of each output's window.
  const int64_t* offsets;  // Of each tap, from a corner.
  const double* weights;   // [tap][lane]
  double* stage;
};

struct PlaneRoutines {
  int lanes;

  // Fills all of the stage but its padding, and gives each channel's norm.
  void (*stage)(const PlaneGroup& group, const float* from, double* norms);

  // For a type with a quick test, and a finite radius for each channel. Lists the open results
  // as channel * outputs + output, some perhaps twice, and returns how many. Above `most` it gives
  // up, and has listed at most kMaxLanes vectors more.
  int (*settle)(const PlaneGroup& group, const double* biases, const double* radii, DataType type,
                bool rectifies, void* to, int most, int* unsettled);

  // Each window's sum, and that of its inputs' magnitudes, as [lane][pitch].
  void (*slide)(const PlaneGroup& group, double* sums, double* magnitudes, int64_t pitch);

  template <Isa>
  static const PlaneRoutines& For();
};

}  // namespace assay::kernels
