#pragma once

// The vector code of Winograd's F(4x4, 3x3). Lanes are channels or filters. A tile of 6x6 inputs
// and a filter each become 36 points, and each point is a matrix product over the channels.
// F(4, 3) along one axis is the same, with a tile's six columns left as they are.

#include "kernels/rounding/target.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

constexpr int kTileOutputs = 4;  // Along an axis that is transformed.
constexpr int kTileInputs = 6;
constexpr int kTilePoints = kTileInputs * kTileInputs;
constexpr int kChannelBlock = 32;
constexpr int kFilterBlock = 32;
constexpr int kFilterStep = 16;  // The last block is as wide as a multiple of this.
// The spare line keeps the points out of each other's cache sets.
constexpr int kFilterPointStride = kChannelBlock * kFilterBlock + 8;

// Up to three taps along each of the last two axes, a stride apart. It has 3 more points than taps
// along an axis, since its transform is zero at the others.
struct KernelPiece {
  int down;
  int across;            // 0 if that axis is not transformed.
  int64_t input_offset;  // Of its first tap, from a tile's corner.
  int64_t first_tap;
};

// Where tiles and kernels lie. A channel's kernel has `sheets` planes of `sheet_taps`, and is
// packed as [tap][kFilterBlock].
struct TileGeometry {
  const KernelPiece* pieces;
  int64_t piece_count;
  int64_t channels;
  int64_t row_step;  // Between a tile's inputs, which have their channels last.
  int64_t column_step;
  int64_t tap_row_step;  // Between a piece's taps.
  int64_t tap_column_step;
  int64_t sheets;
  int64_t sheet_taps;
  double relative_error;
};

// A block of tiles. Each array is [point][tile][...], with a point's stride given here.
struct TileBlock {
  TileGeometry geometry;
  int filters;
  int64_t input_stride;  // With kChannelBlock per tile. Blocks of channels, then pieces, follow.
  int64_t sum_stride;    // With `filters` per tile.
};

// Norms come as kTilePoints of the transformed values, then one of the values themselves,
// and then padding.
constexpr int kNorms = kTilePoints + kMaxLanes;

// A block of filters has their norms, and then a vector of ratios for each point.
constexpr int kFilterBounds = kFilterBlock + kTilePoints * kMaxLanes;

// Where a tile's results go.
struct TilePlace {
  int64_t rows;
  int64_t columns;
  int64_t row_stride;  // In elements.
  int64_t filter_stride;
};

struct WinogradRoutines {
  // to[i * pitch + c] = from[c * plane + i] for each of `count` pixels, with zeros from `channels`
  // to `pitch`. False if a value is not finite.
  bool (*interleave)(const float* from, int64_t plane, int64_t channels, int64_t count, float* to,
                     int64_t pitch);

  // Transforms a tile for each piece, and gives the squares of its norms.
  void (*transform_tile)(const float* tile, const TileBlock& block, double* to, double* squares);

  // A tile's factors of the error bound, from the squares of `sheets` that lie `stride` apart.
  void (*bound_tile)(const double* squares, int64_t sheets, int64_t stride,
                     const TileGeometry& geometry, double* bounds);

  // The filters' factors of the error bound. Some are not finite if a weight is not.
  void (*bound_filters)(const float* packed, const TileGeometry& geometry, double* bounds);

  // Transforms a piece of `depth` packed kernels in `work`, and multiplies `tiles` by them. It
  // touches only the sums of the piece's points.
  void (*multiply)(const double* inputs, int64_t tiles, const TileBlock& block,
                   const KernelPiece& piece, const float* packed, int depth, bool adds,
                   double* work, double* sums);

  // Transforms one tile back and settles it into `to`, which is [row][column][block.filters].
  int (*finish_tile)(const double* sums, const TileBlock& block, const double* tile_bounds,
                     const double* filter_bounds, const double* bias, Target target, void* to,
                     int* unsettled);

  // Moves the first `filters` of those results, of `size` bytes each, to their planes.
  void (*scatter)(const void* results, const TileBlock& block, int64_t filters, int64_t size,
                  const TilePlace& place, void* to);

  template <Isa>
  static const WinogradRoutines& For();
};

}  // namespace assay::kernels
