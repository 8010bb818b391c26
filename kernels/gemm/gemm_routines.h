#pragma once

// The vector code of contractions. A strip of the left operand stays in the L1 cache while panels
// of the right one stream past it from L2.

#include "kernels/rounding/target.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

constexpr int kStripRows = 6;
constexpr int kDepthBlock = 256;  // Also the distance between the rows of a strip.
constexpr int kWidestPanel = 4 * kMaxLanes;
constexpr int kWidestTile = 1024;  // Columns that are packed at a time.

// One row of outputs: alpha * sums[n] + addend, with terms whose magnitudes add up to at most
// row_norm * column_norms[n] + |addend|.
struct RowOfSums {
  const double* sums;
  const double* column_norms;
  double alpha;
  double row_norm;
  double addend;
  const double* addends;  // If not null, one for each column in place of `addend`.
  double relative_error;
  double exact_below;
  bool sums_hold_addends = false;
};

// Rows of the left operand times one panel, plus addends. An odd last row is there twice. An
// element's radius is row_factors[row] * column_norms[column] plus that of its addend.
struct PanelProduct {
  const double* left;
  int64_t pitch;
  int64_t rows;
  const double* panel;
  int depth;
  int columns;
  const double* row_factors;
  const double* column_norms;
  bool by_column;  // Else there is an addend for each row.
  const double* addends;
  const double* addend_radii;
  DataType type;  // One with a quick test.
  bool rectifies;
  void* to;
  int64_t to_stride;
  bool settles;   // Only if all of the above are finite. Else every strip fails.
  double* spill;  // [kStripRows][panel_columns]
};

// Up to kMaxLanes rows of outputs, at least a vector wide, whose sums lack only their addends. All
// the numbers are finite. An element's radius is as in RowOfSums.
struct BlockOfSums {
  const double* sums;
  int64_t pitch;
  bool is_transposed;  // Then `sums` is [column][row], with rows to spare up to a whole vector.
  int rows;
  int columns;
  const double* row_norms;
  const double* column_norms;
  double relative_error;
  bool by_column;  // Else there is an addend for each row.
  const double* addends;
  DataType type;  // One with a quick test.
  bool rectifies;
  void* to;
  int64_t to_stride;
};

// Of the left operand, as it is stored.
struct NextRows {
  const float* first;
  int64_t stride;
};

constexpr int kFewLines = 4;

constexpr int kWideRows = 4;
constexpr int kWideColumns = 2 * kMaxLanes;

// Rows of a float64 operand times a panel, [depth][wide_columns], plus addends.
struct WideTile {
  const double* rows[kWideRows];
  int64_t depth_stride;
  const double* panel;
  int64_t depth;
  double row_sums[kWideRows];  // Of magnitudes.
  double column_maxima[kWideColumns];
  double addends[kWideRows][kWideColumns];
  double exact_below;                       // As in RowOfSums.
  double results[kWideRows][kWideColumns];  // NaN where unsettled.
};

struct GemmRoutines {
  int panel_columns;

  // Packs right[depth_offsets[k] + column_offsets[n]] as [panel][k][column], and adds each column's
  // squares to `squares`. `columns` is a whole number of panels, and `width` of vectors.
  void (*pack_panels)(const float* right, const int64_t* depth_offsets, int depth,
                      const int64_t* column_offsets, int columns, int width, double* panels,
                      double* squares);

  // Widens one row of a strip, and returns the sum of its squares. The row `ahead` elements
  // further on is fetched meanwhile.
  double (*pack_row)(const float* left, int64_t stride, int64_t ahead, int depth, double* row);

  // Multiplies a strip by panels, summing from zero, and stores the result or adds it to `sums`.
  // It rounds `columns` up to half a panel, and fetches the next strip meanwhile.
  void (*multiply)(const double* strip, int rows, const double* panels, int depth, int columns,
                   bool adds, double* sums, int64_t sums_stride, NextRows next);

  // Settles strips from `row` on. Returns `rows`, or else the first row of one that it could not,
  // whose sums and addends it leaves added up in the spill.
  int64_t (*settle_panel)(const PanelProduct& product, int64_t row);

  // Sums data [strip][depth][streamed_rows] times weights [depth][streamed_columns], in blocks of
  // kDepthBlock. It rounds `columns` up to whole vectors.
  int streamed_rows;
  int streamed_columns;
  void (*multiply_streamed)(const double* data, int rows, const float* weights, int columns,
                            int64_t depth, double* sums, int64_t pitch);

  // False if it leaves a result open.
  bool (*settle_block)(const BlockOfSums& block);

  // The dot products of up to kBlock lines at `offsets` with up to kFewLines, as [few][kBlock], and
  // the sums of the former's squares. The depth is at least a vector.
  void (*dots)(const float* many, const int64_t* offsets, int count, const double* few,
               int few_count, int depth, double* sums, double* squares);

  // The same for `count` lines that lie side by side, at least a vector of them.
  void (*dots_across)(const float* many, const int64_t* depth_offsets, int count, const double* few,
                      int few_count, int depth, double* sums, double* squares);
  int wide_columns;
  void (*pack_wide)(const double* right, const int64_t* depth_offsets, int64_t depth,
                    const int64_t* column_offsets, double* panel, double* maxima);
  // Of the first `rows`. Returns how many it leaves unsettled.
  int (*settle_wide)(WideTile& tile, int rows);

  // Relu in place, of floats whose NaNs are positive.
  void (*rectify)(DataType type, void* values, int64_t count);

  // Upper bounds on them, in place, of whole vectors. Returns their sum.
  double (*square_roots)(double* values, int count);

  // As RowRoutines::settle. `spill` has room for twice `count`, in whole vectors.
  int (*settle)(const RowOfSums& row, int count, Target target, void* to, int* unsettled,
                double* spill);

  // The high part, low part and radius of a DoubleDouble.
  void (*compensated_dot)(const float* left, int64_t left_stride, const float* right,
                          const int64_t* right_offsets, int64_t depth, double* parts);

  template <Isa>
  static const GemmRoutines& For();
};

}  // namespace assay::kernels
