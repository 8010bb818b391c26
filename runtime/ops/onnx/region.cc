// Pooling over regions of interest. Every coordinate is exact.

#include "base/memory.h"
#include "kernels/formula/evaluate.h"
#include "kernels/resize/coordinates.h"
#include "kernels/resize/pixel_mix.h"
#include "kernels/rounding/real.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

using kernels::Floor;
using kernels::Fraction;

// The channels of one image, without a copy.
Tensor ImageOf(const Tensor& x, double index) {
  ASSAY_REQUIRE(index >= 0 && index < static_cast<double>(x.shape()[0]) && x.size() > 0,
                "a region is in image {}, but the input is {}", index, ShapeText(x.shape()));
  return Tensor::Borrow(
      x.type(), SubShape(x.shape(), 1, 4),
      kernels::ElementAt(x, static_cast<int64_t>(index) * ElementCount(x.shape(), 1, 4)));
}

std::vector<double> FiniteRegions(const Call& call, double scale) {
  std::vector<double> regions = call.Numbers(1);
  for (const double bound : regions) {
    ASSAY_REQUIRE(std::isfinite(bound) && std::isfinite(scale),
                  "expected finite rois and spatial_scale, got {} and {}", bound, scale);
  }
  return regions;
}

struct RegionRules {
  double scale;
  bool shifts;  // By half a pixel.
  int64_t ratio;
};

// The two taps of each sample along one axis of a region.
class AxisSamples {
 public:
  AxisSamples(const RegionRules& rules, double from, double to, int64_t bins, int64_t length)
      : from_(from), to_(to), bins_(bins), scale_(rules.scale), shift_(rules.shifts ? 0.5 : 0) {
    const mpq_class scale = scale_;
    const mpq_class start = from * scale;
    mpq_class size = to * scale - start;
    is_too_small_ = !rules.shifts && size < 1;
    if (is_too_small_) size = 1;
    const mpz_class samples =
        rules.ratio > 0 ? mpz_class(rules.ratio) : mpz_class(-Floor(-size / bins));
    ASSAY_REQUIRE(samples < 1 << 24, "a region from {} to {} needs too many samples", from, to);
    per_bin = samples > 0 ? samples.get_si() : 0;
    const int64_t count = CheckedMul(bins, per_bin);
    RequireMemory(count, 12 * sizeof(double));
    if (count == 0) return;

    taps.reserve(2 * count);
    shares.starts.reserve(bins + 1);
    shares.sources.reserve(2 * count);
    shares.weights.reserve(2 * count);
    const mpq_class step = size / count;
    kernels::CoordinateCursor at({length, count, start - shift_ + step / 2, step});
    mpz_class rest;
    for (int64_t i = 0; i < count; ++i, at.Next()) {
      const bool is_whole = at.fraction == 0;
      if (at.whole < -1 || at.whole > length || (at.whole == length && !is_whole)) {
        taps.insert(taps.end(), {-1, -1});
      } else if (const int64_t low = at.whole.get_si(); is_whole || low < 0 || low >= length - 1) {
        taps.insert(taps.end(), {std::clamp<int64_t>(low, 0, length - 1), -1});
        AddShare(taps.end()[-2], at.denominator);
      } else {
        taps.insert(taps.end(), {low, low + 1});
        AddShare(low, rest = at.denominator - at.fraction);
        AddShare(low + 1, at.fraction);
      }
      if ((i + 1) % per_bin == 0) CloseBin(rest = at.denominator * per_bin);
    }
  }

  // [bins, taps per bin], followed by `trailing_axes` of length 1.
  Expr Weights(int trailing_axes) const {
    const Shape shape = Joined({bins_, 2 * per_bin}, Shape(trailing_axes, 1));
    // A tap's weight is constant + slope * coordinate.
    std::vector<double> constants;
    std::vector<double> slopes;
    std::vector<double> odd_numbers;
    for (size_t i = 0; i < taps.size(); i += 2) {
      const auto low = static_cast<double>(taps[i]);
      if (taps[i + 1] >= 0) {
        constants.insert(constants.end(), {low + 1, -low});
        slopes.insert(slopes.end(), {-1, 1});
      } else {
        constants.insert(constants.end(), {low < 0 ? 0.0 : 1.0, 0});
        slopes.insert(slopes.end(), 2, 0.0);
      }
      odd_numbers.insert(odd_numbers.end(), 2, static_cast<double>(i + 1));
    }
    const Expr extent = is_too_small_ ? Expr(1.0) : (Expr(to_) - from_) * scale_;
    const Expr at =
        Expr(from_) * scale_ - shift_ +
        extent * Tensor::From(shape, odd_numbers) / static_cast<double>(2 * bins_ * per_bin);
    return Tensor::From(shape, constants) + Tensor::From(shape, slopes) * at;
  }

  kernels::AxisMap taps;
  int64_t per_bin = 0;
  kernels::PixelTaps shares;  // The weights that are not zero, over the samples of a bin.

 private:
  // Neighbouring samples of a bin share their pixels.
  void AddShare(int64_t source, const mpz_class& numerator) {
    const int64_t first = shares.starts.back();
    const int64_t count = std::ssize(shares.sources) - first;
    for (int64_t i = std::max<int64_t>(count - 2, 0); i < count; ++i) {
      if (shares.sources[first + i] != source) continue;
      numerators_[i] += numerator;
      return;
    }
    shares.sources.push_back(static_cast<int32_t>(source));
    if (count == std::ssize(numerators_)) numerators_.emplace_back();
    numerators_[count] = numerator;
  }

  // Each conversion drops less than 2u.
  void CloseBin(const mpz_class& denominator) {
    for (size_t i = 0; shares.weights.size() < shares.sources.size(); ++i)
      shares.weights.push_back(numerators_[i].get_d() / denominator.get_d());
    shares.starts.push_back(std::ssize(shares.sources));
  }

  double from_;
  double to_;
  int64_t bins_;
  double scale_;
  double shift_;
  bool is_too_small_ = false;
  std::vector<mpz_class> numerators_;  // Of the current bin's shares.
};

// [channels, bins down, bins across], by the definition.
Tensor PoolRegion(const Tensor& image, const AxisSamples& rows, const AxisSamples& columns,
                  const Shape& shape, bool averages, Context& context) {
  Tensor zero = ScalarOf(image.type(), 0);
  if (rows.per_bin * columns.per_bin == 0) return zero;
  Tensor taps(image.type(), {shape[0], std::ssize(rows.taps), std::ssize(columns.taps)});
  Remap(image, {{}, rows.taps, columns.taps}, zero, taps, context);
  const Expr terms =
      rows.Weights(2) * columns.Weights(0) *
      taps.Reshaped({shape[0], shape[1], 2 * rows.per_bin, shape[2], 2 * columns.per_bin});
  if (averages) {
    return Evaluate(Sum(terms, {2, 4}) / static_cast<double>(rows.per_bin * columns.per_bin),
                    {image.type()}, context)
        .Reshaped(shape);
  }
  // Rounding is monotonic, so it may come before the maximum.
  return Fold(Native::kMax, Evaluate(terms, {image.type()}, context), {2, 4}, context)
      .Reshaped(shape);
}

// With the channels last, and zeros after them if they are too few.
Tensor PixelsToMix(const Call& call, const Tensor& x, Context& context) {
  const View pixels = View(x).Permuted({0, 2, 3, 1});
  if (x.shape()[1] >= kernels::kMaxLanes) return Dense(pixels, context);
  const Tensor padded =
      call.Filled(WithLength(pixels.shape, 3, kernels::kMaxLanes), x.type(), 0).Clone();
  Copy(pixels, View(padded).Sliced(3, 0, x.shape()[1]), context);
  return padded;
}

Tensor RoiAlign(const Call& call) {
  const Tensor& x = call.OfRank(0, "X", 4, 4);
  const int64_t count = call.OfRank(2, "batch_indices", 1, 1).size();
  call.OfShape(1, "rois", {count, 4});
  const bool averages = call.Choice("mode") == "avg";
  const Shape shape = {count, x.shape()[1], call.Int("output_height"), call.Int("output_width")};
  return call.Produce({x.type(), shape}, [&](Context& context) {
    const RegionRules rules{call.Float("spatial_scale"),
                            call.Choice("coordinate_transformation_mode") == "half_pixel",
                            call.Int("sampling_ratio")};
    const std::vector<double> regions = FiniteRegions(call, rules.scale);
    Tensor out(x.type(), shape);
    // A copy with the channels last pays unless the regions read little of the input. With float32
    // corners and scale, a weight is a multiple of 2^-298 over less than 2^100.
    const bool mixes = averages && (x.type() == kFloat32 || x.type() == kFloat16) &&
                       std::ranges::max(x.shape()) <= INT32_MAX && x.size() > 0 &&
                       x.size() / 256 < out.size();
    const Tensor pixels = mixes ? PixelsToMix(call, x, context) : Tensor();
    ParallelFor(context, count, 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const double index = kernels::ReadDouble(call[2], i);
        const Tensor image = ImageOf(x, index);
        const double* box = &regions[4 * i];
        const AxisSamples rows(rules, box[1], box[3], shape[2], x.shape()[2]);
        const AxisSamples columns(rules, box[0], box[2], shape[3], x.shape()[3]);
        void* to = kernels::MutableElementAt(out, i * (out.size() / count));
        if (mixes && rows.per_bin * columns.per_bin > 0 &&
            TryMixPixels(ImageOf(pixels, index), shape[1], rows.shares, columns.shares, to,
                         context))
          continue;
        Copy(PoolRegion(image, rows, columns, SubShape(shape, 1, 4), averages, context),
             View(out).At(0, i), context);
      }
    });
    return out;
  });
}

// The elements [first, last) that a bin covers. The region's ends round half away from zero.
std::pair<int64_t, int64_t> BinOf(double from, double to, double scale, int64_t bin, int64_t bins,
                                  int64_t length) {
  const auto rounded = [&](double bound) -> mpz_class {
    const mpq_class scaled = mpq_class(bound) * scale;
    return sgn(scaled) * Floor(abs(scaled) + mpq_class(1, 2));
  };
  const mpz_class start = rounded(from);
  const auto size = std::max<mpz_class>(rounded(to) - start + 1, 1);
  const auto clamped = [&](const mpz_class& at) {
    return std::clamp<mpz_class>(at, 0, length).get_si();
  };
  return {clamped(start + Floor(Fraction(size * bin, bins))),
          clamped(start - Floor(Fraction(-size * (bin + 1), bins)))};
}

Tensor MaxRoiPool(const Call& call) {
  const Tensor& x = call.OfRank(0, "X", 4, 4);
  const int64_t count = call.OfRank(1, "rois", 2, 2).shape()[0];
  call.OfShape(1, "rois", {count, 5});
  const Shape bins = call.Ints("pooled_shape");
  ASSAY_REQUIRE(bins.size() == 2, "expected two lengths in pooled_shape, got {}", ListText(bins));
  const Shape shape = Joined({count, x.shape()[1]}, bins);
  return call.Produce({x.type(), shape}, [&](Context& context) {
    const double scale = call.Float("spatial_scale");
    const std::vector<double> regions = FiniteRegions(call, scale);
    Tensor out(x.type(), shape);
    Shape at(3);  // Region, row and column.
    do {
      const double* box = &regions[5 * at[0]];
      const auto [top, bottom] = BinOf(box[2], box[4], scale, at[1], bins[0], x.shape()[2]);
      const auto [left, right] = BinOf(box[1], box[3], scale, at[2], bins[1], x.shape()[3]);
      const View bin =
          View(ImageOf(x, box[0])).Sliced(1, top, bottom - top).Sliced(2, left, right - left);
      Copy(top < bottom && left < right ? Fold(Native::kMax, bin, {1, 2}, context)
                                        : ScalarOf(x.type(), 0),
           View(out).At(0, at[0]).Sliced(1, at[1], 1).Sliced(2, at[2], 1), context);
    } while (NextPosition(at, {count, bins[0], bins[1]}));
    return out;
  });
}

}  // namespace

Operators RegionOperators() {
  const AttributeSpec scale = Float("spatial_scale", 1);
  return {
      {"MaxRoiPool", 1, kExact, "FF", MaxRoiPool, kLayoutSensitive, {Ints("pooled_shape"), scale}},
      {"RoiAlign",
       10,
       kOnce,
       Signature("FFi", "X rois batch_indices"),
       RoiAlign,
       kLayoutSensitive | kKeepsFinite,
       {Choice("coordinate_transformation_mode", "half_pixel output_half_pixel")
            .Since(16)
            .Before(16, "output_half_pixel")
            .Guessed(),
        Choice("mode", "avg max"), Int("output_height", 1), Int("output_width", 1),
        Int("sampling_ratio", 0), scale},
       "The mode max takes the largest weighted tap, as ONNX's test data does."},
  };
}

}  // namespace assay::runtime
