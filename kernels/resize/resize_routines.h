#pragma once

#include "kernels/rounding/target.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

[[gnu::always_inline]] inline bool IsReadInPlace(DataType type) {
  using enum DataType;
  return type == kFloat32 || type == kFloat16 || type == kUint8 || type == kInt8;
}

// A weighted sum of whole rows, which lie `stride` apart.
struct RowMix {
  const double* rows;
  int64_t stride;
  const int32_t* positions;
  const double* weights;
  int64_t taps;
};

// Output i is the sum over t in [starts[i], starts[i + 1]) of weights[t] * input[positions[t]].
struct TapTable {
  const int64_t* starts;
  const int32_t* positions;
  const double* weights;

  [[gnu::always_inline]] RowMix MixOf(const double* rows, int64_t stride, int64_t i) const {
    return {rows, stride, positions + starts[i], weights + starts[i], starts[i + 1] - starts[i]};
  }
};

// A RowMix of rows in a tensor. The rows `ahead` elements further on are fetched meanwhile.
struct StoredMix {
  const void* rows;
  int64_t stride;
  const int64_t* sources;
  const double* weights;
  int64_t taps;
  int64_t ahead;
};

constexpr int kShortestStoredRow = 2 * kMaxLanes;

// Rows that start at these offsets in a tensor.
struct StoredRows {
  const void* elements;
  const int64_t* offsets;
  int64_t count;
};

constexpr int kPickWindow = 32;
constexpr int kMostPicks = 4;

// The taps of kMaxLanes outputs, among `count` inputs from `first` on. A missing tap has weight 0.
struct Picks {
  double weights[kMostPicks][kMaxLanes];
  int32_t places[kMostPicks][kMaxLanes];
  int32_t first;
  int32_t count;
};

struct RowPicks {
  const Picks* picks;
  int64_t outputs;
  int64_t most_taps;
  double reach;  // No count exceeds it. Beyond kPickWindow there are at most two taps.
};

// The taps of `outputs` pixels. Their positions count pixels too.
struct RowPixels {
  TapTable taps;
  int64_t outputs;
  int64_t channels;
  bool reads_once;  // Few pixels are in more than one tap.
};

// Rows whose sums are all exact. Row i takes the taps of output i. Strides are in elements.
struct ExactRows {
  const double* from;
  int64_t from_stride;
  TapTable taps;
  int64_t count;
  int length;
  std::byte* to;
  int64_t to_stride;
};

// How sums of whole-number weights become results, and what is known of their error.
struct Finishing {
  double denominator;
  double reciprocal;
  bool divides;  // The reciprocal is not exact.
  // Sums are exact where their magnitude is below `exact_below`, and elsewhere within
  // `relative_error` of it.
  double relative_error;
  double exact_below;
  double largest_magnitude;
};

// Rows are padded to whole vectors, and come in whole vectors' worth for `along_rows`.
struct ResizeRoutines {
  // These three read rows where the tensor holds them, of a type that IsReadInPlace. `count` is at
  // least kShortestStoredRow.
  void (*across_stored_rows)(DataType type, const StoredMix& mix, bool of_magnitudes, int64_t count,
                             double* to);
  // True if it has also done the work of RowRoutines::extremes, on all that it read.
  bool (*along_stored_rows)(DataType type, const StoredRows& rows, const RowPicks& picks,
                            bool of_magnitudes, double* to, int64_t to_stride, double& largest,
                            double& smallest);

  // So is this. With less than a vector of channels it overruns the rows that it reads and those
  // that it writes.
  bool (*along_stored_pixels)(DataType type, const StoredRows& rows, const RowPixels& pixels,
                              bool of_magnitudes, double* to, int64_t to_stride, double& largest,
                              double& smallest);
  void (*across_rows)(const RowMix& mix, int64_t count, double* to);

  // `transposed` has room for one vector per input.
  void (*along_rows)(const double* from, int64_t from_stride, int64_t rows, const TapTable& taps,
                     int64_t outputs, double* transposed, double* to, int64_t to_stride);

  // Mixes and rounds them. `spill` has room for a row.
  void (*finish_exact)(const ExactRows& rows, const Finishing& finishing, Target target,
                       double* spill);

  // Mixes and settles a row. `magnitudes` is the same mix of absolute values, or null to use the
  // largest for every element. `spill` has room for two rows.
  int (*finish)(const RowMix& mix, const RowMix* magnitudes, const Finishing& finishing, int count,
                Target target, void* to, int* unsettled, double* spill);

  template <Isa>
  static const ResizeRoutines& For();
};

}  // namespace assay::kernels
