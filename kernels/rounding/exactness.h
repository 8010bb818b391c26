#pragma once

// Results that lie exactly on a rounding boundary, or are exactly zero, defeat every error bound.
// Pixel values, float16 data and simple weights make them common. Such sums are proved exact
// instead: if every term is a multiple of q and the magnitudes add up to less than 2^53 q, no
// partial sum is rounded, in whatever order it is taken.

#include <atomic>
#include <functional>
#include <mutex>

#include "assay/tensor.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {

// Widens `spread` to hold for these elements too.
void Include(DataType type, const std::byte* values, int64_t count, const RowRoutines& rows,
             Spread& spread);

// A lower bound on the power of two that divides every finite element. Infinite if all are zero.
double QuantumOf(const Tensor& tensor, Isa isa);

// The magnitude below which sums of multiples of `quantum` are exact. One bit is left for the
// rounding of the magnitude itself.
constexpr double ExactBelow(double quantum) { return quantum * 0x1p52; }

// Measuring a quantum takes a pass over the data, so it waits until a kernel meets many unsettled
// elements. When that happens changes only the speed.
class LazyExactness {
 public:
  // If `elements` tells how many that pass reads, it also waits until refining has taken as long.
  explicit LazyExactness(std::function<double()> quantum, int64_t elements = 0)
      : quantum_(std::move(quantum)), affordable_(elements / kMeasuredPerRefined) {}

  // Zero until the quantum is measured.
  double exact_below() const { return exact_below_.load(std::memory_order_relaxed); }

  // Calls `settle(exact_below)`, which returns how many of `count` elements it left unsettled, and
  // calls it again with the proof if those are many.
  template <class Settle>
  int SettleRow(int count, const Settle& settle) {
    const double known = exact_below();
    const int open = settle(known);
    if (known != 0 || open < 2 || open * kTolerated < count) return open;
    const bool is_affordable = (affordable_ -= open) > 0;
    if (++bad_rows_ < kPatience || is_affordable) return open;
    std::call_once(once_, [&] { exact_below_ = ExactBelow(quantum_()); });
    return settle(exact_below());
  }

 private:
  static constexpr int64_t kTolerated = 64;  // One unsettled element in this many.
  static constexpr int64_t kPatience = 4;
  static constexpr int64_t kMeasuredPerRefined = 400;  // In the same time.

  std::function<double()> quantum_;
  std::atomic<int64_t> affordable_;
  std::once_flag once_;
  std::atomic<double> exact_below_ = 0;
  std::atomic<int64_t> bad_rows_ = 0;
};

}  // namespace assay::kernels
