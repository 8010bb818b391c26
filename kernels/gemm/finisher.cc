#include "kernels/gemm/finisher.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "base/shape.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {

RowFinisher::RowFinisher(const Terms& terms, int64_t additions, LazyExactness& exactness,
                         Tensor& out, Isa isa)
    : terms_(terms),
      relative_error_(RelativeErrorOfSum(additions, terms.depth)),
      exactness_(exactness),
      out_(out),
      routines_(RoutinesFor<GemmRoutines>(isa)),
      size_(static_cast<int64_t>(SizeOf(out.type()))),
      given_addends_(terms.c.addend.tensor ? terms.c.addend.tensor.values<float>().data()
                                           : nullptr) {}

void RowFinisher::Start(int64_t batch, int64_t first_column, int columns,
                        const double* column_norms) {
  if (std::exchange(batch_, batch) != batch) item_ = terms_.ItemAt(batch);
  first_column_ = first_column;
  columns_ = columns;
  column_norms_ = column_norms;
  results_ = out_.mutable_bytes() + (batch * terms_.rows * terms_.columns + first_column) * size_;
  has_addends_ = false;
}

const double* RowFinisher::ColumnAddends(int64_t row) {
  if (terms_.addend_column_stride == 0) return nullptr;
  if (!std::exchange(has_addends_, true) || terms_.addend_row_stride != 0) {
    for (int i = 0; i < columns_; ++i) addends_[i] = Addend(row, first_column_ + i);
    std::fill(addends_ + columns_, addends_ + RoundUp(columns_, kWidestPanel), 0.0);
  }
  return addends_;
}

void RowFinisher::Finish(int64_t row, const double* sums, double norm, bool sums_hold_addends) {
  const Contraction& c = terms_.c;
  std::byte* to = ResultsOf(row);
  const auto refine = [&](int i) { terms_.Refine(item_, row, first_column_ + i, to + i * size_); };
  if (c.is_padding && !std::isfinite(norm)) {
    for (int i = 0; i < columns_; ++i) refine(i);
  } else {
    RowOfSums estimates{.sums = sums,
                        .column_norms = column_norms_,
                        .alpha = c.alpha,
                        .row_norm = std::abs(c.alpha) * norm,
                        .addend = Addend(row, first_column_),
                        .addends = ColumnAddends(row),
                        .relative_error = relative_error_,
                        .sums_hold_addends = sums_hold_addends};
    const int open = exactness_.SettleRow(columns_, [&](double exact_below) {
      estimates.exact_below = exact_below;
      return routines_.settle(estimates, columns_, terms_.target, to, unsettled_, spill_);
    });
    for (int i = 0; i < open; ++i) refine(unsettled_[i]);
  }
  if (c.rectifies) routines_.rectify(out_.type(), to, columns_);
}

void RowFinisher::FinishRows(int64_t first_row, int rows, const double* sums, int64_t pitch,
                             bool is_transposed, const double* norms) {
  const auto total_of = [](const double* values, int count) {
    return std::reduce(values, values + count);
  };
  const bool by_column = terms_.addend_column_stride != 0;
  const bool is_plain = HasQuickTest(out_.type()) && terms_.c.alpha == 1 && columns_ >= kMaxLanes &&
                        (!by_column || terms_.addend_row_stride == 0);
  double row_addends[kMaxLanes];
  BlockOfSums block{.pitch = pitch,
                    .is_transposed = is_transposed,
                    .columns = columns_,
                    .column_norms = column_norms_,
                    .relative_error = relative_error_,
                    .by_column = by_column,
                    .addends = by_column ? ColumnAddends(first_row) : row_addends,
                    .type = out_.type(),
                    .rectifies = terms_.c.rectifies,
                    .to_stride = terms_.columns};
  const double of_columns =
      total_of(column_norms_, columns_) + (by_column ? total_of(block.addends, columns_) : 0);
  for (int first = 0; first < rows; first += kMaxLanes) {
    block.rows = std::min(kMaxLanes, rows - first);
    block.sums = sums + (is_transposed ? first : first * pitch);
    block.row_norms = norms + first;
    block.to = ResultsOf(first_row + first);
    double total = of_columns;
    for (int i = 0; i < block.rows; ++i) {
      row_addends[i] = Addend(first_row + first + i, first_column_);
      total += row_addends[i] + block.row_norms[i];
    }
    if (is_plain && std::isfinite(total) && routines_.settle_block(block)) continue;
    for (int i = 0; i < block.rows; ++i) {
      for (int n = 0; is_transposed && n < RoundUp(columns_, kMaxLanes); ++n)
        gathered_[n] = n < columns_ ? block.sums[n * pitch + i] : 0;
      Finish(first_row + first + i, is_transposed ? gathered_ : block.sums + i * pitch,
             block.row_norms[i]);
    }
  }
}

}  // namespace assay::kernels
