#pragma once

#include "kernels/resize/resize_routines.h"

namespace assay::kernels {

// The two taps of a row or a pixel, in elements. A lone tap stands twice, with half its weight.
struct TapPair {
  int64_t offsets[2];
  double weights[2];
};

// Those of kMaxLanes elements of a row from `output` on, among `count` inputs from `first` on.
struct TapPairs {
  double weights[2][kMaxLanes];
  int32_t places[2][kMaxLanes];
  int32_t first;
  int32_t count;
  int32_t output;
};

// Rows of the result that follow each other. They may run on into the next planes.
struct BilinearRows {
  const void* x;  // The first one's plane.
  int64_t plane_size;
  const TapPair* rows;
  int64_t height;
  int64_t first_row;
  int64_t count;
  int64_t length;
  // The elements of each row to work on.
  int64_t first;
  int64_t last;
  // Either the channels fill a vector and each pixel has its taps, or each element has.
  int64_t channels;
  const TapPair* pixels;
  const TapPairs* elements;
  int64_t reach;  // No count of `elements` exceeds it.
  void* to;
  // Is called for each result that is left unsettled, with its distance from `to`.
  void (*refine)(const void* refiner, int64_t index);
  const void* refiner;
};

struct BilinearRoutines {
  // Of float32 or float16. `per_unit` is for inputs of magnitude 1, and `has_ties` needs
  // whole weights that add up to at most 256.
  void (*round)(DataType type, const BilinearRows& rows, const Finishing& per_unit, bool has_ties);

  template <Isa>
  static const BilinearRoutines& For();
};

}  // namespace assay::kernels
