#include "kernels/sequence/fourier.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/layout/block.h"
#include "kernels/layout/copy.h"
#include "kernels/rounding/double_double.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/rows.h"
#include "kernels/sequence/fft.h"

namespace assay::kernels {
namespace {

class LineTransformer {
 public:
  LineTransformer(const Fourier& fourier, const Tensor& x, const Fft& fft, Context& context)
      : fourier_(fourier),
        x_(x),
        parts_(x.shape().back()),
        values_(x.shape()[x.rank() - 2] * parts_),
        fft_(fft),
        context_(context) {}

  void Transform(int64_t line, const Tensor& weights, std::byte* to) {
    const RowRoutines& rows = RoutinesFor<RowRoutines>(context_.isa);
    first_ = line * std::ssize(values_);
    rows.widen(x_.type(), ElementAt(x_, first_), 1, std::ssize(values_), values_.data());
    const double* factors = weights ? weights.values<double>().data() : nullptr;
    if (!FitsFloat32(x_.type())) return TransformWide(factors, to);
    for (size_t i = 0; factors != nullptr && i < values_.size(); ++i)
      values_[i] *= factors[parts_ == 1 ? i : i / 2];
    EstimateLine();
    const int64_t parts = fourier_.output_parts;
    const int64_t total = fourier_.outputs * parts;
    const size_t size = SizeOf(x_.type());
    double estimates[kBlock] = {};
    double radii[kBlock];
    int unsettled[kBlock];
    std::fill_n(radii, kBlock, radius_);
    for (int64_t first = 0; first < total; first += kBlock, to += kBlock * size) {
      const int count = BlockLength(first, total);
      for (int i = 0; i < count && std::isfinite(radius_); ++i) {
        const int64_t k = parts == 1 ? first + i : (first + i) / 2;
        const Fft::Complex y = estimates_[PlaceOf(k)];
        estimates[i] = (parts == 2 && i % 2 == 1 ? y.imag() : y.real()) / Divisor() + 0.0;
      }
      const int open = rows.settle({x_.type()}, estimates, radii, count, to, unsettled);
      for (const int i : std::span(unsettled, open)) {
        context_.ThrowIfCancelled();
        Round((first + i) / parts, static_cast<int>((first + i) % parts), to + i * size);
      }
    }
  }

 private:
  // Of output k in the forward transform.
  int64_t PlaceOf(int64_t k) const { return fourier_.inverse && k > 0 ? fourier_.period - k : k; }

  void TransformWide(const double* factors, std::byte* to) {
    RequireMemory(fourier_.period, 2 * sizeof(Fft::WideComplex));
    std::vector<Fft::WideComplex> line(fourier_.period);
    std::vector<Fft::WideComplex> sums(fourier_.period);
    for (int64_t i = 0; i < std::ssize(values_); ++i) {
      const DoubleDouble factor{factors != nullptr ? factors[i / parts_] : 1};
      auto& part = i % parts_ == 0 ? line[i / parts_].re : line[i / parts_].im;
      part = DoubleDouble{values_[i]} * factor;
    }
    fft_.Transform(line.data(), sums.data(), context_);
    for (int64_t k = 0; k < fourier_.outputs; ++k) {
      for (int part = 0; part < fourier_.output_parts; ++part, to += sizeof(double)) {
        const DoubleDouble& sum = part == 0 ? sums[PlaceOf(k)].re : sums[PlaceOf(k)].im;
        if (TryRound(sum / Divisor(), {x_.type()}, to)) continue;
        context_.ThrowIfCancelled();
        Round(k, part, to);
      }
    }
  }

  // Over a whole period, and such that the sum is exact: 24 bits times a period of up to 29.
  bool IsConstant() const {
    return std::ssize(values_) == fourier_.period * parts_ && fourier_.period < 1 << 29 &&
           std::equal(values_.begin() + parts_, values_.end(), values_.begin()) &&
           std::all_of(values_.begin(), values_.begin() + parts_, IsFloat32Value);
  }

  // The values are exact, and are zero or between 2^-298 and 2^256, so what underflows on the way
  // is far below the radius. The division and the settle test add 3u.
  void EstimateLine() {
    double magnitudes = 0;
    for (const double value : values_) magnitudes += std::abs(value);
    radius_ = INFINITY;
    if (std::isinf(magnitudes)) return;
    RequireMemory(fourier_.period, 2 * sizeof(Fft::Complex));
    // A NaN reaches every output, and all but one of a constant's are zeros, which no radius
    // settles.
    if (std::isnan(magnitudes) || IsConstant()) {
      const double rest = std::isnan(magnitudes) ? NAN : 0;
      const auto period = static_cast<double>(fourier_.period);
      estimates_.assign(fourier_.period, {rest, rest});
      estimates_[0] += Fft::Complex{values_[0] * period, parts_ == 2 ? values_[1] * period : 0};
      radius_ = 0;
      return;
    }
    radius_ = 1.01 * (fft_.relative_error() + 3 * kRoundoff) * magnitudes / Divisor();
    line_.resize(fourier_.period);
    estimates_.resize(fourier_.period);
    for (size_t i = 0, j = 0; i < values_.size(); i += parts_, ++j)
      line_[j] = {values_[i], parts_ == 2 ? values_[i + 1] : 0};
    fft_.Transform(line_.data(), estimates_.data(), context_);
  }

  void Round(int64_t k, int part, void* to) {
    const Target target{x_.type()};
    if (FitsFloat32(x_.type())) {
      const DoubleDouble estimate = Estimate(k, part);
      if (!std::isfinite(estimate.high)) return WriteDouble(target, estimate.high, to);
      if (TryRound(estimate, target, to)) return void(++context_.counters.second_tier);
    }
    // Terms that share a cosine are added first, so that symmetric signals cancel exactly.
    std::map<int64_t, Real> factors;
    ForEachTerm(k, part, [&](int64_t i, int64_t angle) {
      const FoldedAngle folded = FoldAngle(angle, fourier_.period);
      const Real weight = fourier_.weights ? Real::At(fourier_.weights, i / parts_) : 1.0;
      factors[folded.angle] += Real::At(x_, first_ + i) * weight * folded.sign;
    });
    RoundExactly([&] { return ExactSumOf(factors); }, target, to, context_);
  }

  double Divisor() const { return fourier_.inverse ? static_cast<double>(fourier_.period) : 1; }

  // Visits each value's index and the angle whose cosine it is multiplied by.
  template <class Visit>
  void ForEachTerm(int64_t k, int part, const Visit& visit) const {
    const int64_t turn = 4 * fourier_.period;
    const int64_t step = FloorMod(fourier_.inverse ? 4 * k : -4 * k, turn);
    for (int from = 0; from < parts_; ++from) {
      int64_t angle = FloorMod((from - part) * fourier_.period, turn);
      for (int64_t i = from; i < std::ssize(values_); i += parts_) {
        visit(i, angle);
        angle += angle + step < turn ? step : step - turn;
      }
    }
  }

  // A sum that is not finite comes back as it is in IEEE arithmetic.
  DoubleDouble Estimate(int64_t k, int part) const {
    DoubleDouble sum;
    ForEachTerm(k, part, [&](int64_t i, int64_t angle) {
      const DoubleDouble cosine = fft_.CosineOf(angle);
      if (cosine.high != 0 || !std::isfinite(values_[i])) sum += DoubleDouble{values_[i]} * cosine;
    });
    double plain = 0;
    if (!std::isfinite(sum.high))
      ForEachTerm(k, part, [&](int64_t i, int64_t angle) {
        plain += values_[i] * fft_.CosineOf(angle).high;
      });
    return std::isfinite(sum.high) ? sum / Divisor() : DoubleDouble{plain};
  }

  Real ExactSumOf(const std::map<int64_t, Real>& factors) {
    Real sum;
    for (const auto& [angle, factor] : factors) {
      if (factor.IsRational() && factor.Sign() == 0) continue;
      const auto [cosine, is_new] = exact_cosines_.try_emplace({angle, PrecisionScope::Current()});
      if (is_new) cosine->second = Cosine(angle, fourier_.period);
      sum += factor * cosine->second;
    }
    return sum / Divisor();
  }

  const Fourier& fourier_;
  const Tensor& x_;
  int64_t parts_;
  std::vector<double> values_;
  int64_t first_ = 0;
  const Fft& fft_;
  std::vector<Fft::Complex> line_;
  std::vector<Fft::Complex> estimates_;
  double radius_ = INFINITY;
  std::map<std::pair<int64_t, int64_t>, Real> exact_cosines_;  // By angle and precision.
  Context& context_;
};

}  // namespace

Tensor Transform(const Fourier& fourier, Context& context) {
  ASSAY_ASSERT(fourier.x.rank() >= 2 && IsFloat(fourier.x.type()) && fourier.period > 0);
  ASSAY_ASSERT(fourier.x.shape.back() == 1 || fourier.x.shape.back() == 2);
  ASSAY_ASSERT(fourier.output_parts == 1 || fourier.output_parts == 2);
  ASSAY_ASSERT(!fourier.weights || fourier.weights.size() == fourier.x.shape.end()[-2]);
  const Tensor x = Dense(fourier.x, context);
  const Shape lines = SubShape(x.shape(), 0, x.rank() - 2);
  Tensor out(x.type(), Joined(lines, {fourier.outputs, fourier.output_parts}));
  const std::shared_ptr<const Fft> fft = Fft::Of(fourier.period, context);
  const Tensor weights =
      fourier.weights ? Cast(fourier.weights, DataType::kFloat64, context) : Tensor();
  ParallelFor(
      context, ElementCount(lines), 4096 / fourier.period, [&](int64_t first, int64_t last) {
        LineTransformer transformer(fourier, x, *fft, context);
        for (int64_t line = first; line < last; ++line) {
          transformer.Transform(
              line, weights, MutableElementAt(out, line * fourier.outputs * fourier.output_parts));
        }
      });
  return out;
}

}  // namespace assay::kernels
