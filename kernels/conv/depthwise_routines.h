#pragma once

#include "kernels/rounding/target.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

// The sum over t of weights[t] * place[offsets[t]], at `rows` rows of `columns` places.
struct Stencil {
  const double* weights;
  const int64_t* offsets;
  int64_t taps;
  int side;  // If it is a dense square whose rows are those of the places; else 0.
  const double* places;
  int64_t row_stride;
  int64_t rows;
  int64_t columns;
  bool rectifies;  // Only where it settles.
  // Inputs that are fetched meanwhile, with this many bytes for each place.
  const std::byte* ahead;
  int64_t ahead_step;
};

struct DepthwiseRoutines {
  // Widens `lines` rows of `count` elements. Returns at least the sum of their squares.
  double (*stage)(DataType type, const void* from, int64_t from_pitch, int64_t stride,
                  int64_t lines, int64_t count, double* to, int64_t to_pitch);

  // For a type with a quick test. Settles each sum plus the bias with one finite radius. Returns
  // how many it lists, some perhaps twice; above `most` it gives up, and has listed at most
  // kMaxLanes vectors more. With less than a vector of columns, `to` is overrun by one.
  int (*slide_and_settle)(const Stencil& stencil, double bias, double radius, DataType type,
                          void* to, int most, int* unsettled);

  // Also sums the magnitudes of the inputs. Both results have no gaps between rows, and may be
  // overrun by a vector.
  void (*slide)(const Stencil& stencil, double* sums, double* magnitudes);
  // The sum of the squares of the finite values, of which there are whole vectors.
  double (*finite_squares)(const double* values, int64_t count);
  void (*canonicalize_nans)(float* values, int64_t count);

  template <Isa>
  static const DepthwiseRoutines& For();
};

}  // namespace assay::kernels
