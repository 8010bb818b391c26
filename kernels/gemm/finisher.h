#pragma once

#include "kernels/gemm/gemm_routines.h"
#include "kernels/gemm/terms.h"

namespace assay::kernels {

// Turns rows of float64 sums into correctly rounded outputs, on one thread.
class RowFinisher {
 public:
  // A product meets at most `additions` on its way into a sum.
  RowFinisher(const Terms& terms, int64_t additions, LazyExactness& exactness, Tensor& out,
              Isa isa);

  // For rows of up to kWidestTile columns. Their norms must be there by the time of Finish.
  void Start(int64_t batch, int64_t first_column, int columns, const double* column_norms);
  // `norm` is that of the left operand's row.
  void Finish(int64_t row, const double* sums, double norm, bool sums_hold_addends = false);
  // The same for several rows, which is quicker. If `is_transposed`, the sums are [column][row].
  void FinishRows(int64_t first_row, int rows, const double* sums, int64_t pitch,
                  bool is_transposed, const double* norms);

  std::byte* ResultsOf(int64_t row) const { return results_ + row * terms_.columns * size_; }
  // Those of the columns, in whole vectors. Null unless they differ by column.
  const double* ColumnAddends(int64_t row);
  // Never -0.
  double Addend(int64_t row, int64_t column) const {
    if (given_addends_ == nullptr) return 0;
    const int64_t at = row * terms_.addend_row_stride + column * terms_.addend_column_stride;
    return given_addends_[item_.addend + at] * terms_.c.beta + 0.0;
  }
  const Terms::Item& item() const { return item_; }
  double relative_error() const { return relative_error_; }

 private:
  alignas(64) double addends_[kWidestTile];
  alignas(64) double spill_[2 * kWidestTile];
  alignas(64) double gathered_[kWidestTile];
  int unsettled_[kWidestTile];

  const Terms& terms_;
  double relative_error_;
  LazyExactness& exactness_;
  Tensor& out_;
  const GemmRoutines& routines_;
  int64_t size_;
  const float* given_addends_;

  int64_t batch_ = -1;
  Terms::Item item_{};
  int64_t first_column_ = 0;
  int columns_ = 0;
  const double* column_norms_ = nullptr;
  std::byte* results_ = nullptr;
  bool has_addends_ = false;
};

// A product of float32 values is exact. One passes through at most `additions`, and two roundings
// for alpha and the addend; the settle test needs two more. Each errs by at most u times the sum of
// the magnitudes, and by Cauchy-Schwarz that is at most the product of the norms. The spare u
// covers their rounding and the second-order terms. With alpha finite, a nonzero term lies between
// 2^-447 and 2^384, and all are multiples of the former, so nothing underflows or overflows. The
// addend is never -0, and so neither is the sum.
inline double RelativeErrorOfSum(int64_t additions, int64_t terms) {
  const auto roundings = static_cast<double>(additions + 5);
  return roundings * kRoundoff * (1 + 4 * kRoundoff * static_cast<double>(terms));
}

// In a sum that is taken in blocks, a product meets the additions of its block, and one for each.
constexpr int64_t AdditionsInBlocks(int64_t depth, int64_t block) {
  return std::min(depth, block) + (depth + block - 1) / block;
}

}  // namespace assay::kernels
