#include "kernels/normalization/row_norm.h"

#include <algorithm>
#include <optional>

#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/formula/evaluate.h"
#include "kernels/formula/exact_evaluator.h"
#include "kernels/gemm/gemm_routines.h"
#include "kernels/memo.h"
#include "kernels/normalization/row_norm_routines.h"
#include "kernels/rounding/double_double.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

// Finite, never -0, and with room for a vector's overrun. Absent if one is not finite.
Tensor Widened(const Tensor& parameter, Context& context) {
  return Remembered(context, "row parameters", parameter, [&] {
    std::vector<double> values = ReadDoubles(parameter);
    for (double& value : values) value += 0.0;
    if (!std::ranges::all_of(values, [](double v) { return std::isfinite(v); })) return Tensor();
    values.resize(values.size() + kMaxLanes);
    return Tensor::From({std::ssize(values)}, values);
  });
}

class RowWorker {
 public:
  RowWorker(const RowNorm& norm, const Tensor& floats, const RowMap& parameters, Tensor& out,
            Context& context)
      : norm_(norm), floats_(floats), parameters_(parameters), out_(out), context_(context) {}

  // False if it declines. Each stage takes several short rows, so that their latencies overlap.
  bool Compute(int64_t first, int64_t last) {
    constexpr int kMostRows = 16;
    const int64_t batch = std::clamp<int64_t>(4096 / count_, 1, kMostRows);
    for (; first < last; first += batch) {
      const int64_t rows = std::min(batch, last - first);
      RowMap maps[kMostRows];
      for (int64_t i = 0; i < rows; ++i) {
        maps[i] = parameters_;
        maps[i].mean = norm_.centres ? MeanOf(RowAt(first + i)) : 0;
      }
      bool are_bounded = true;
      for (int64_t i = 0; i < rows; ++i) are_bounded &= FindStatistics(RowAt(first + i), maps[i]);
      if (!are_bounded) return false;
      for (int64_t i = 0; i < rows; ++i) Normalize(first + i, maps[i]);
    }
    return true;
  }

 private:
  ExactEvaluator& Exact() {
    return exact_ ? *exact_ : exact_.emplace(norm_.formula(floats_), context_);
  }

  double InnerEpsilon() const { return norm_.adds_to_root ? 0 : norm_.epsilon; }
  const float* RowAt(int64_t row) const { return x_ + row * count_; }

  void Normalize(int64_t row, RowMap& map) {
    row_ = RowAt(row);
    second_.reset();
    const int64_t length = norm_.shape[2];
    const int64_t size = norm_.scale.size();
    for (int64_t done = 0, end = length; done < count_; end += done == end ? length : 0) {
      const auto count = static_cast<int>(std::min<int64_t>(kRowPiece, end - done));
      const int64_t first = row * count_ + done;
      const int64_t at = map.by_column ? done : first / length % size;
      map.scales = parameters_.scales + at;
      map.biases = parameters_.biases + at;
      const int open = routines_.normalize(row_ + done, count, map, out_.type(),
                                           MutableElementAt(out_, first), unsettled_);
      for (const int i : std::span(unsettled_, open)) {
        void* to = MutableElementAt(out_, first + i);
        const int own = map.by_column ? i : 0;
        if (!TrySecondTier(row_[done + i], map.scales[own], map.biases[own], to))
          Exact().Round(first + i, {out_.type()}, to);
      }
      done += count;
    }
  }

  int PieceAt(int64_t i) const {
    return static_cast<int>(std::min<int64_t>(kRowPiece, count_ - i));
  }

  double MeanOf(const float* row) const {
    if (count_ <= kRowPiece) return routines_.sum(row, PieceAt(0)) / n_;
    DoubleDouble total;
    for (int64_t i = 0; i < count_; i += kRowPiece)
      total += DoubleDouble{routines_.sum(row + i, PieceAt(i))};
    return (total.high + total.low) / n_;
  }

  // The means of x - shift and of its square. Pieces are added with next to no error.
  std::pair<double, double> Moments(const float* row, double shift) const {
    DoubleDouble totals[2];
    for (int64_t i = 0; i < count_; i += kRowPiece) {
      double sums[2];
      routines_.moments(row + i, PieceAt(i), shift, sums);
      if (count_ <= kRowPiece) return {sums[0] / n_, sums[1] / n_};
      for (const int k : {0, 1}) totals[k] += DoubleDouble{sums[k]};
    }
    return {(totals[0].high + totals[0].low) / n_, (totals[1].high + totals[1].low) / n_};
  }

  // Let m be any estimate of the mean, d = x - m, r the mean of d and q that of d^2. With k
  // roundings for each term, r is within k u sqrt(q), as the mean of |d| is at most sqrt(q); and q
  // is within k u of itself. So m is within e = |r| + k u sqrt(q) of the mean, and the variance
  // lies between q - e^2 and q. If e^2 < u v with v = q + epsilon, then v is within (k + 2) u, and
  // 1 / sqrt(v) within (k / 2 + 3) u. d, the two products, the sum and the settle test add 6u. An
  // epsilon outside the root adds u. Nonzero values of d are between 2^-260 and 2^129, so nothing
  // underflows or overflows.
  bool FindStatistics(const float* row, RowMap& map) const {
    constexpr double kRoundings = kPieceAdditions + 6;
    const auto [rest, square] = Moments(row, map.mean);
    const double variance = square + InnerEpsilon();
    map.mean_error =
        !norm_.centres ? 0 : 1.01 * (std::abs(rest) + kRoundings * kRoundoff * std::sqrt(square));
    map.inverse = 1 / (std::sqrt(variance) + (norm_.epsilon - InnerEpsilon()));
    map.relative_error = 1.01 * (kRoundings / 2 + 9 + (norm_.adds_to_root ? 1 : 0)) * kRoundoff;
    // Every result of a row that holds an infinity or NaN is NaN, as this mean makes it.
    if (!std::isfinite(map.mean)) {
      map.mean = NAN;
      return true;
    }
    // Without a mean, that holds for NaN alone.
    if (!std::isfinite(square)) {
      map.mean = NAN;
      return std::any_of(row, row + count_, [](float x) { return std::isnan(x); });
    }
    if (square == 0) return norm_.epsilon > 0;  // Then the mean is exact.
    return map.mean_error * map.mean_error < kRoundoff * variance;
  }

  struct Statistics {
    DoubleDouble mean;
    DoubleDouble inverse;
  };

  // With r near 1 / sqrt(v) and e = 1 - v r^2, the root is r (1 + e / 2) within r e^2, if |e| <
  // 1/4.
  Statistics SecondStatistics() const {
    static const Shape kOffsets = Iota(0, kRowPiece);
    const auto dot = RoutinesFor<GemmRoutines>(context_.isa).compensated_dot;
    DoubleDouble totals[2];
    for (int64_t i = 0; i < count_; i += kRowPiece) {
      for (const int k : {0, 1}) {
        constexpr float kOne = 1;
        double parts[3];
        dot(k == 0 ? &kOne : row_ + i, k, row_ + i, kOffsets.data(),
            std::min<int64_t>(kRowPiece, count_ - i), parts);
        totals[k] += {parts[0], parts[1], parts[2]};
      }
    }
    const DoubleDouble mean = norm_.centres ? totals[0] / n_ : DoubleDouble();
    const DoubleDouble variance = totals[1] / n_ + -(mean * mean) + DoubleDouble{InnerEpsilon()};
    const DoubleDouble root{1 / std::sqrt(variance.high + variance.low)};
    const DoubleDouble excess = DoubleDouble{1} + -(variance * root * root);
    DoubleDouble inverse = root + root * excess * DoubleDouble{0.5};
    const double size = excess.Size();
    inverse.radius += size < 0.25 ? root.high * size * size : INFINITY;
    if (!norm_.adds_to_root) return {mean, inverse};
    return {mean, inverse * Reciprocal(DoubleDouble{1} + inverse * DoubleDouble{norm_.epsilon})};
  }

  bool TrySecondTier(double x, double scale, double bias, void* to) {
    if (!second_) second_ = SecondStatistics();
    const DoubleDouble y =
        (DoubleDouble{x} + -second_->mean) * second_->inverse * DoubleDouble{scale} +
        DoubleDouble{bias};
    if (!TryRound(y, {out_.type()}, to)) return false;
    ++context_.counters.second_tier;
    return true;
  }

  const RowNorm& norm_;
  const Tensor& floats_;
  const RowMap& parameters_;
  Tensor& out_;
  Context& context_;
  std::optional<ExactEvaluator> exact_;
  const RowNormRoutines& routines_ = RoutinesFor<RowNormRoutines>(context_.isa);
  int64_t count_ = norm_.shape[1] * norm_.shape[2];
  double n_ = static_cast<double>(count_);
  const float* x_ = floats_.values<float>().data();
  const float* row_ = nullptr;
  std::optional<Statistics> second_;
  int unsettled_[kRowPiece];
};

Tensor TryRows(const RowNorm& norm, const Tensor& x, const RowMap& parameters, Context& context) {
  Tensor out(x.type(), x.shape());
  const Tensor floats = Cast(x, DataType::kFloat32, context);
  std::atomic<bool> declined = false;
  const auto compute = [&](int64_t first, int64_t last) {
    if (!declined && !RowWorker(norm, floats, parameters, out, context).Compute(first, last))
      declined = true;
  };
  ParallelFor(context, norm.shape[0], (1 << 15) / (norm.shape[1] * norm.shape[2]),
              std::cref(compute));
  return declined ? Tensor() : out;
}

}  // namespace

Plan PlanRowNorm(RowNorm norm, Context& context) {
  Tensor scales;
  Tensor biases;
  if (FitsFloat32(norm.scale.type()) && (!norm.bias || FitsFloat32(norm.bias.type())) &&
      norm.epsilon >= 0 && norm.epsilon < INFINITY) {
    const auto zeros = [size = norm.scale.size() + kMaxLanes] {
      return Tensor::From({size}, std::vector<double>(size));
    };
    scales = Widened(norm.scale, context);
    biases =
        norm.bias ? Widened(norm.bias, context) : Remembered(context, "no bias", norm.scale, zeros);
  }
  return [norm = std::move(norm), scales, biases](const Tensor& x, Context& later) {
    if (scales && biases && FitsFloat32(x.type())) {
      const RowMap parameters{.scales = scales.values<double>().data(),
                              .biases = biases.values<double>().data(),
                              .by_column = norm.by_column};
      if (Tensor out = TryRows(norm, x, parameters, later)) return out;
    }
    return Evaluate(norm.formula(x), {x.type()}, later).Reshaped(x.shape());
  };
}

}  // namespace assay::kernels
