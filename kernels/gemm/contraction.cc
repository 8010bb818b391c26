#include "kernels/gemm/contraction.h"

#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/gemm/finisher.h"
#include "kernels/gemm/panels.h"
#include "kernels/gemm/wide.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

constexpr int64_t kPackedElements = 48 << 10;  // Most of a small L2 cache.
constexpr int64_t kMostRows = 128 * int64_t{kStripRows};

// The block size, at most `limit`, that cuts `length` into the fewest and most even blocks.
int64_t EvenBlock(int64_t length, int64_t limit, int64_t multiple) {
  length = std::max<int64_t>(length, 1);
  const int64_t blocks = CeilDiv(length, std::max(limit / multiple, int64_t{1}) * multiple);
  return RoundUp(CeilDiv(length, blocks), multiple);
}

struct Tiling {
  Tiling(const Terms& terms, int panel_columns) {
    depth = std::min<int64_t>(EvenBlock(terms.depth, kDepthBlock, 8),
                              std::max<int64_t>(terms.depth, 1));
    columns = EvenBlock(terms.columns, std::min<int64_t>(kWidestTile, kPackedElements / depth),
                        panel_columns);
    rows = EvenBlock(terms.rows, kMostRows, kStripRows);
    // With few tiles, more of them so that the threads get even shares.
    const int64_t threads = ThreadCount();
    const int64_t batch = ElementCount(terms.batch_shape);
    const int64_t tiles = batch * CeilDiv(terms.rows, rows) * CeilDiv(terms.columns, columns);
    if (tiles % threads == 0 || tiles >= 8 * threads) return;
    if (terms.rows > terms.columns) {
      rows = RoundUp(CeilDiv(terms.rows, RoundUp(CeilDiv(terms.rows, rows), threads)), kStripRows);
    } else {
      columns = RoundUp(CeilDiv(terms.columns, RoundUp(CeilDiv(terms.columns, columns), threads)),
                        panel_columns);
    }
  }

  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// Computes tiles of the output on one thread.
class TileWorker {
 public:
  TileWorker(const Terms& terms, const Tiling& tiling, LazyExactness& exactness, Isa isa,
             Tensor& out)
      : terms_(terms),
        tiling_(tiling),
        routines_(RoutinesFor<GemmRoutines>(isa)),
        finisher_(terms, AdditionsInBlocks(terms.depth, tiling.depth), exactness, out, isa),
        size_(static_cast<int64_t>(SizeOf(out.type()))),
        one_pass_(terms.depth <= tiling.depth),
        panels_(tiling.depth * tiling.columns),
        sums_((one_pass_ ? kStripRows : tiling.rows) * tiling.columns),
        row_squares_(tiling.rows) {}

  void Compute(int64_t batch, int64_t first_row, int64_t first_column) {
    const bool has_offsets = std::exchange(first_column_, first_column) == first_column;
    columns_ = static_cast<int>(std::min(tiling_.columns, terms_.columns - first_column));
    finisher_.Start(batch, first_column, columns_, column_norms_);
    const auto padded = static_cast<int>(RoundUp(columns_, routines_.panel_columns));
    const int64_t rows = std::min(tiling_.rows, terms_.rows - first_row);
    if (!has_offsets) terms_.ColumnOffsets(first_column, columns_, column_offsets_);
    std::fill(column_offsets_ + columns_, column_offsets_ + padded, column_offsets_[0]);
    const float* left = terms_.c.left.tensor.values<float>().data() + finisher_.item().left;
    const float* right = terms_.c.right.tensor.values<float>().data() + finisher_.item().right;

    std::fill_n(column_norms_, padded, 0.0);
    std::fill_n(row_squares_.data(), rows, 0.0);
    for (int64_t k = 0; k == 0 || k < terms_.depth; k += tiling_.depth) {
      const auto depth = static_cast<int>(std::min(tiling_.depth, terms_.depth - k));
      const bool is_last = k + depth == terms_.depth;
      terms_.ThrowIfCancelled();
      routines_.pack_panels(right, terms_.depth_offsets.data() + k, depth, column_offsets_, padded,
                            routines_.panel_columns, panels_.data(), column_norms_);
      if (is_last) routines_.square_roots(column_norms_, padded);
      for (int64_t row = 0; row < rows; row += kStripRows) {
        const auto height = static_cast<int>(std::min<int64_t>(kStripRows, rows - row));
        const int64_t pitch = terms_.left_row_stride;
        const float* from = left + (first_row + row) * pitch + k * terms_.left_depth_stride;
        for (int64_t i = 0; i < height; ++i, from += pitch) {
          row_squares_[row + i] += routines_.pack_row(from, terms_.left_depth_stride, /*ahead=*/0,
                                                      depth, strip_ + i * kDepthBlock);
          const std::byte* results = finisher_.ResultsOf(first_row + row + i);
          for (int64_t at = 0; is_last && at < columns_ * size_; at += 64)
            __builtin_prefetch(results + at, 1, 2);
        }
        double* sums = sums_.data() + (one_pass_ ? 0 : row * tiling_.columns);
        routines_.multiply(strip_, height, panels_.data(), depth, columns_, k > 0, sums,
                           tiling_.columns, {from, pitch});
        if (!is_last) continue;
        double* norms = &row_squares_[row];
        std::transform(norms, norms + height, norms, [](double x) { return std::sqrt(x); });
        finisher_.FinishRows(first_row + row, height, sums, tiling_.columns,
                             /*is_transposed=*/false, norms);
      }
    }
  }

 private:
  alignas(64) double strip_[kStripRows * kDepthBlock];
  alignas(64) double column_norms_[kWidestTile];
  int64_t column_offsets_[kWidestTile];

  const Terms& terms_;
  const Tiling& tiling_;
  const GemmRoutines& routines_;
  RowFinisher finisher_;
  int64_t size_;
  bool one_pass_;
  Scratch<double> panels_;
  Scratch<double> sums_;
  Scratch<double> row_squares_;

  int64_t first_column_ = -1;
  int columns_ = 0;
};

void EstimateTiles(const Terms& terms, Tensor& out, Context& context) {
  const Tiling tiling(terms, RoutinesFor<GemmRoutines>(context.isa).panel_columns);
  const int64_t across = CeilDiv(terms.columns, tiling.columns);
  const int64_t down = CeilDiv(terms.rows, tiling.rows);
  const int64_t work = tiling.rows * tiling.columns * (terms.depth + 16);
  LazyExactness exactness([&] { return terms.Quantum(); });
  const int64_t bands = ElementCount(terms.batch_shape) * down;
  ParallelFor(context, bands * across, (1 << 20) / work, [&](int64_t first, int64_t last) {
    TileWorker worker(terms, tiling, exactness, context.isa, out);
    for (int64_t tile = first; tile < last; ++tile) {
      const int64_t band = tile / across;
      worker.Compute(band / down, band % down * tiling.rows, tile % across * tiling.columns);
    }
  });
}

void RefineEvery(const Terms& terms, Tensor& out, Context& context) {
  ParallelFor(context, out.size(), (1 << 14) / (terms.depth + 16),
              [&](int64_t first, int64_t last) {
                for (int64_t i = first; i < last; ++i) {
                  const int64_t row = i / terms.columns;
                  terms.Refine(terms.ItemAt(row / terms.rows), row % terms.rows, i % terms.columns,
                               MutableElementAt(out, i));
                }
              });
}

}  // namespace

void Rectify(Tensor& x, Context& context) {
  ParallelFor(context, x.size(), 1 << 17, [&](int64_t first, int64_t last) {
    RoutinesFor<GemmRoutines>(context.isa)
        .rectify(x.type(), MutableElementAt(x, first), last - first);
  });
}

Tensor Contract(const Contraction& contraction, DataType type, Context& context) {
  Terms terms(contraction, type, context);
  return Contract(terms, type, context);
}

Tensor Contract(Terms& terms, DataType type, Context& context) {
  const Contraction& c = terms.c;
  // Narrow integers go through the float code. Their sum is a whole number, so rounding it to the
  // nearest int64 changes nothing, and the cast then wraps.
  if (!IsFloat(type) && FitsFloat32(terms.given_type))
    terms.target = {IsFloat(terms.given_type) ? type : DataType::kInt64, ToInteger::kNearestEven};
  Tensor out(terms.target.type, Joined(terms.batch_shape, {terms.rows, terms.columns}));
  // An infinite alpha needs the exact sign of each sum.
  const bool has_bound = terms.IsOf(DataType::kFloat32) && std::isfinite(c.alpha);
  if (out.size() > 0 && has_bound) {
    if (!TryStreamed(terms, out, context) && !TryDots(terms, out, context) &&
        !TryPanels(terms, out, context))
      EstimateTiles(terms, out, context);
  } else if (out.size() > 0) {
    const bool is_wide = type == DataType::kFloat64 && c.alpha == 1 &&
                         (c.beta == 1 || !c.addend.tensor) && terms.IsOf(type);
    (is_wide ? EstimateWideTiles : RefineEvery)(terms, out, context);
    if (c.rectifies) Rectify(out, context);
  }
  return out.type() == type ? std::move(out) : Cast(out, type, context);
}

}  // namespace assay::kernels
