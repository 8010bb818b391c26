#include "kernels/gemm/panels.h"

#include <cmath>
#include <numeric>

#include "base/memory.h"
#include "base/shape.h"
#include "kernels/gemm/finisher.h"
#include "kernels/memo.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

constexpr int64_t kDeepest = 640;         // Beyond this, one chain of additions refines too often.
constexpr int64_t kMostPacked = 1 << 22;  // Elements of the left operand.
constexpr int64_t kBlockElements = 80 << 10;  // Of those, what stays in a small L2 cache.
constexpr int kChunk = 256;                   // Columns whose offsets are listed at a time.

}  // namespace

// The left operand in float64, without its repetitions. A row's last element is its norm.
struct PackedLeft {
  explicit PackedLeft(const Terms& terms)
      : own(terms.c.left), pitch(RoundUp(terms.depth + 1, 8) | 8) {
    for (int a = 0; a < own.rank() - 2; ++a) own.shape[a] = own.strides[a] == 0 ? 1 : own.shape[a];
    matrices = SubShape(own.shape, 0, own.rank() - 2);
    strides =
        View(Tensor(), matrices, RowMajorStrides(matrices)).BroadcastTo(terms.batch_shape).strides;
    rows = RoundUp(terms.rows, 2);
  }

  int64_t Size() const { return ElementCount(matrices) * rows * pitch; }

  void Pack(const Terms& terms, Context& context) {
    values = Remembered(context, "rows", own, [&] {
      Tensor packed(DataType::kFloat64, {Size()});
      const auto pack = RoutinesFor<GemmRoutines>(context.isa).pack_row;
      double* const first_row = packed.mutable_values<double>().data();
      const float* const source = own.tensor.values<float>().data() + own.offset;
      ParallelFor(context, Size() / pitch, (1 << 16) / pitch, [&](int64_t first, int64_t last) {
        Shape at = Unravel(first / rows, matrices);
        for (int64_t row = first % rows; first < last; ++first) {
          double* to = first_row + first * pitch;
          const int64_t from = std::min(row, terms.rows - 1) * terms.left_row_stride;
          to[pitch - 1] =
              std::sqrt(pack(source + Dot(at, own.strides) + from, terms.left_depth_stride,
                             4 * terms.left_row_stride, static_cast<int>(terms.depth), to));
          if (++row == rows) row = 0, NextPosition(at, matrices);
        }
      });
      return packed;
    });
  }

  View own;
  int64_t pitch;
  Shape matrices;
  Shape strides;
  int64_t rows;  // An odd last one is repeated.
  Tensor values;
};

namespace {

class PanelWorker {
 public:
  PanelWorker(const Terms& terms, const PackedLeft& left, LazyExactness& exactness, Tensor& out,
              int64_t most_rows, Isa isa)
      : terms_(terms),
        left_(left),
        finisher_(terms, terms.depth + 1, exactness, out, isa),
        type_(out.type()),
        routines_(RoutinesFor<GemmRoutines>(isa)),
        panel_(terms.depth * routines_.panel_columns),
        per_row_(3 * (most_rows + 1)),
        most_rows_(most_rows + 1) {}

  void StartRows(int64_t batch, int64_t first_row, int64_t rows) {
    batch_ = batch;
    first_row_ = first_row;
    rows_ = rows;
    finisher_.Start(batch, 0, 0, norms_);
    const int64_t matrix = batch == 0 ? 0 : Dot(Unravel(batch, terms_.batch_shape), left_.strides);
    strips_ =
        left_.values.values<double>().data() + (matrix * left_.rows + first_row) * left_.pitch;
    row_total_ = 0;
    for (int64_t row = 0; row < RoundUp(rows, 2); ++row) {
      const double addend =
          by_column_ ? 0 : finisher_.Addend(first_row + std::min(row, rows - 1), 0);
      per_row_[row] = strips_[(row + 1) * left_.pitch - 1] * error_;
      per_row_[most_rows_ + row] = addend;
      per_row_[2 * most_rows_ + row] = std::abs(addend) * error_;
      row_total_ += per_row_[row] + addend;
    }
  }

  void Compute(int64_t first_column, int count) {
    const int width = routines_.panel_columns;
    // Whole panels of dense columns differ only in where they start.
    const bool is_dense = terms_.AreColumnsDense();
    const int whole = is_dense ? count / width * width : 0;
    if (is_dense) std::iota(offsets_, offsets_ + width, 0);
    for (int n = 0; n < whole; n += width)
      Panel(first_column + n, width, right_ + first_column + n, offsets_);
    if (whole == count) return;
    first_column += whole;
    count -= whole;
    terms_.ColumnOffsets(first_column, count, offsets_);
    std::fill(offsets_ + count, offsets_ + RoundUp(count, width), offsets_[count - 1]);
    for (int n = 0; n < count; n += width)
      Panel(first_column + n, std::min(width, count - n), right_, offsets_ + n);
  }

 private:
  void Panel(int64_t column, int count, const float* right, const int64_t* offsets) {
    const int width = routines_.panel_columns;
    const auto depth = static_cast<int>(terms_.depth);
    finisher_.Start(batch_, column, count, norms_);
    std::fill_n(norms_, width, 0.0);
    routines_.pack_panels(right + finisher_.item().right, terms_.depth_offsets.data(), depth,
                          offsets, width, width, panel_.data(), norms_);
    double total = row_total_ + routines_.square_roots(norms_, width);
    const double* column_addends = finisher_.ColumnAddends(first_row_);
    for (int i = 0; by_column_ && i < width; ++i) {
      column_radii_[i] = std::abs(column_addends[i]) * error_;
      total += column_radii_[i];
    }
    PanelProduct product{.left = strips_,
                         .pitch = left_.pitch,
                         .rows = rows_,
                         .panel = panel_.data(),
                         .depth = depth,
                         .columns = count,
                         .row_factors = per_row_.data(),
                         .column_norms = norms_,
                         .by_column = by_column_,
                         .addends = by_column_ ? column_addends : &per_row_[most_rows_],
                         .addend_radii = by_column_ ? column_radii_ : &per_row_[2 * most_rows_],
                         .type = type_,
                         .rectifies = terms_.c.rectifies,
                         .to = finisher_.ResultsOf(first_row_),
                         .to_stride = terms_.columns,
                         .settles = std::isfinite(total),
                         .spill = sums_};
    // After two failures in a row, the data is likely full of ties.
    for (int64_t row = 0, failures = 0; row < rows_; row += kStripRows) {
      const int64_t stopped = routines_.settle_panel(product, row);
      failures = stopped == row ? failures + 1 : 1;
      product.settles &= failures < 2;
      row = stopped;
      for (int64_t i = row; i < std::min(row + kStripRows, rows_); ++i) {
        finisher_.Finish(first_row_ + i, sums_ + (i - row) * width,
                         strips_[(i + 1) * left_.pitch - 1], /*sums_hold_addends=*/true);
      }
    }
  }

  alignas(64) double norms_[kWidestPanel];
  alignas(64) double column_radii_[kWidestPanel];
  alignas(64) double sums_[kStripRows * kWidestPanel];
  int64_t offsets_[kChunk];

  const Terms& terms_;
  const PackedLeft& left_;
  RowFinisher finisher_;
  DataType type_;
  const GemmRoutines& routines_;
  Scratch<double> panel_;
  Scratch<double> per_row_;  // Factors of the radius, addends, and their radii.
  int64_t most_rows_;
  const float* right_ = terms_.c.right.tensor.values<float>().data();
  bool by_column_ = terms_.addend_column_stride != 0;
  double error_ = finisher_.relative_error();

  int64_t batch_ = 0;
  int64_t first_row_ = 0;
  int64_t rows_ = 0;
  double row_total_ = 0;  // Finite if every row and its addend are.
  const double* strips_ = nullptr;
};

}  // namespace

bool TryPanels(Terms& terms, Tensor& out, Context& context) {
  if (terms.depth == 0 || terms.depth > kDeepest || terms.c.alpha != 1 ||
      !HasQuickTest(out.type()) ||
      (terms.addend_row_stride != 0 && terms.addend_column_stride != 0))
    return false;
  if (!terms.packed_left) {
    auto packed = std::make_shared<PackedLeft>(terms);
    if (packed->Size() > kMostPacked) return false;
    packed->Pack(terms, context);
    terms.packed_left = std::move(packed);
  }
  const PackedLeft& left = *terms.packed_left;

  const int64_t batch = ElementCount(terms.batch_shape);
  const int64_t width = RoutinesFor<GemmRoutines>(context.isa).panel_columns;
  const int64_t panels = CeilDiv(terms.columns, width);
  // With few panels, the rows are shared out among the threads too.
  const int64_t parts = std::max(CeilDiv(terms.rows * left.pitch, kBlockElements),
                                 batch * panels < 4 * ThreadCount() ? int64_t{ThreadCount()} : 1);
  const int64_t rows = RoundUp(CeilDiv(terms.rows, parts), kStripRows);
  const int64_t down = CeilDiv(terms.rows, rows);
  LazyExactness exactness([&] { return terms.Quantum(); });
  const int64_t work = rows * width * (terms.depth + 16);
  ParallelFor(context, batch * down * panels, (1 << 19) / work, [&](int64_t first, int64_t last) {
    PanelWorker worker(terms, left, exactness, out, rows, context.isa);
    for (int64_t band = first / panels; first < last; ++band) {
      const int64_t row = band % down * rows;
      worker.StartRows(band / down, row, std::min(rows, terms.rows - row));
      const int64_t end = std::min(terms.columns, (last - band * panels) * width);
      for (int64_t column = first % panels * width; column < end; column += kChunk)
        worker.Compute(column, static_cast<int>(std::min<int64_t>(kChunk, end - column)));
      first = (band + 1) * panels;
    }
  });
  return true;
}

}  // namespace assay::kernels
