#pragma once

// The vector code of Winograd's F(4x4, 3x3). Lanes are channels or filters. A tile of 6x6 inputs
// and a filter each become 36 points, and each point is a matrix product over the channels.

#include "kernels/rounding/target.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

constexpr int kTileOutputs = 4;  // Along each axis.
constexpr int kTileInputs = 6;
constexpr int kTilePoints = kTileInputs * kTileInputs;
constexpr int kChannelBlock = 32;
constexpr int kFilterBlock = 32;
// The spare line keeps the points out of each other's cache sets.
constexpr int kFilterPointStride = kChannelBlock * kFilterBlock + 8;

// A block of tiles. Each array is [point][tile][...], with a point's stride given here.
struct TileBlock {
  int tiles;
  int64_t
      input_stride;    // Of inputs, with kChannelBlock per tile; channel blocks follow each other.
  int64_t sum_stride;  // Of sums, with kFilterBlock per tile.
};

// Norms come as kTilePoints of the transformed values, and then one of the values themselves.
constexpr int kNorms = kTilePoints + 1;

struct WinogradRoutines {
  // to[i * pitch + c] = from[c * plane + i] for each of `count` pixels, with zeros from `channels`
  // to `pitch`. False if a value is not finite.
  bool (*interleave)(const float* from, int64_t plane, int64_t channels, int64_t count, float* to,
                     int64_t pitch);

  // Transforms `pitch` channels of each slice of a channels-last tile.
  void (*transform_tile)(const float* tile, int64_t pitch, int64_t row_stride,
                         const int64_t* slice_offsets, int slices, const TileBlock& block,
                         double* to, double* norms);

  // Transforms `channels` 3x3 kernels, `stride` apart, of kFilterBlock filters, into the rows from
  // `first_row` on of panels that are `depth` deep. Adds to `squares`, which is
  // [kNorms][kFilterBlock].
  void (*transform_filters)(const float* const* filters, int64_t offset, int64_t stride,
                            int channels, int first_row, int depth, double* to, double* squares);

  // Turns squares into the filters' factors of the error bound. False if one is not finite.
  bool (*bound_filters)(double* squares, double relative_error);
  void (*bound_tile)(double* norms, double relative_error);

  void (*multiply)(const double* inputs, const TileBlock& block, const double* filters, int depth,
                   bool adds, double* sums);

  // Transforms one tile back and settles it into `to`, which is [row][column][kFilterBlock].
  int (*finish_tile)(const double* sums, int64_t sum_stride, const double* tile_bounds,
                     const double* filter_bounds, const double* bias, Target target, void* to,
                     int* unsettled);

  template <Isa>
  static const WinogradRoutines& For();
};

}  // namespace assay::kernels
