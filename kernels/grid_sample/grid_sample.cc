// Weights are made once per point, in vectors across points. Sums run in vectors across the
// channels of an interleaved copy of the image, so that no tap needs a gather.

#include "kernels/grid_sample/grid_sample.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/grid_sample/point.h"
#include "kernels/grid_sample/sample_routines.h"
#include "kernels/layout/copy.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/exactness.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {
namespace {

using Mode = SamplingRules::Mode;

// No term may underflow. An offset is 0 or at least 2^-150, and a cubic weight at least half its
// square, which is safe on this many axes. On more, points with a tiny grid value are declined.
constexpr int kMostCubicAxes = 2;
constexpr int kMostLinearAxes = 5;
constexpr double kSmallestSafeValue = 0x1p-24;
constexpr int64_t kMostTaps = 1 << 12;

int64_t PixelsOf(const Tensor& x) { return ElementCount(x.shape(), 2, x.rank()); }

int64_t TapsOf(const Sampler& sampler) {
  const int bits = sampler.rules.mode == Mode::kNearest  ? 0
                   : sampler.rules.mode == Mode::kLinear ? 1
                                                         : 2;
  return int64_t{1} << (bits * (sampler.x.rank() - 2));
}

bool HasVectorCoordinates(const Sampler& sampler) {
  const Shape lengths = SubShape(sampler.x.shape(), 2, sampler.x.rank());
  return FitsFloat32(sampler.grid.type()) && std::ranges::max(lengths) < kLongestAxis;
}

// Finds the taps of blocks of points, on one thread.
class TapFinder {
 public:
  TapFinder(const Sampler& sampler, Isa isa)
      : sampler_(sampler),
        routines_(RoutinesFor<SampleRoutines>(isa)),
        rows_(RoutinesFor<RowRoutines>(isa)),
        strides_(RowMajorStrides(sampler.x.shape())),
        weights_(TapsOf(sampler) * kPoints),
        offsets_(TapsOf(sampler) * kPoints),
        indices_(TapsOf(sampler) * kPoints + kPointsAhead) {
    std::fill_n(indices_.data(), TapsOf(sampler) * kPoints + kPointsAhead, 0);
  }

  void Find(int64_t image, int64_t first, int count, int64_t pixel_stride) {
    taps_.count = 1;
    taps_.weights = weights_.data();
    taps_.offsets = offsets_.data();
    std::fill_n(taps_.weights, kPoints, 1.0);
    std::fill_n(taps_.offsets, kPoints, 0.0);
    std::fill_n(taps_.quantum, kPoints, 1.0);
    std::fill_n(taps_.declined, kPoints, 0.0);
    const Tensor& grid = sampler_.grid;
    const int64_t rank = grid.shape()[2];
    for (int64_t i = 0; i < rank; ++i) {
      rows_.widen(grid.type(), ElementAt(grid, (image * grid.shape()[1] + first) * rank + i), rank,
                  count, values_);
      routines_.add_axis(sampler_.rules, sampler_.x.shape()[rank + 1 - i], strides_[rank + 1 - i],
                         values_, count, taps_);
      if (MayUnderflow()) DeclineTinyValues(count);
    }
    routines_.index_taps(strides_[1], pixel_stride, count, taps_, indices_.data());
  }

  const PointTaps& taps() const { return taps_; }
  int64_t* indices() const { return indices_.data(); }

 private:
  bool MayUnderflow() const {
    const Mode mode = sampler_.rules.mode;
    return mode != Mode::kNearest &&
           sampler_.x.rank() - 2 > (mode == Mode::kCubic ? kMostCubicAxes : kMostLinearAxes);
  }

  // The offset of any other value is 0 or a multiple of 2^-48.
  void DeclineTinyValues(int count) {
    for (int p = 0; p < count; ++p) {
      if (values_[p] != 0 && std::abs(values_[p]) < kSmallestSafeValue)
        taps_.declined[p] = INFINITY;
    }
  }

  const Sampler& sampler_;
  const SampleRoutines& routines_;
  const RowRoutines& rows_;
  Shape strides_;
  Scratch<double> weights_;
  Scratch<double> offsets_;
  Scratch<int64_t> indices_;
  PointTaps taps_{};
  double values_[kPoints] = {};
};

void CopyNearest(const Sampler& sampler, int64_t image, Tensor& out, Context& context) {
  const int64_t channels = out.shape()[1];
  const int64_t points = out.shape()[2];
  const int64_t pixels = PixelsOf(sampler.x);
  const size_t size = SizeOf(out.type());
  const Tensor zero = ScalarOf(out.type(), 0);
  const bool in_vectors = HasVectorCoordinates(sampler);
  Scratch<int64_t> sources(points);
  ParallelFor(context, points, int64_t{32} * kPoints, [&](int64_t first, int64_t last) {
    TapFinder finder(sampler, context.isa);
    for (int64_t block = first; block < last; block += kPoints) {
      const auto count = static_cast<int>(std::min<int64_t>(kPoints, last - block));
      if (in_vectors) finder.Find(image, block, count, 1);
      for (int p = 0; p < count; ++p) {
        const bool found = in_vectors && finder.taps().declined[p] == 0;
        sources[block + p] = !found ? sampler.NearestPixel(image, block + p)
                             : finder.indices()[p] == pixels ? Sampler::kOutside
                                                             : finder.indices()[p];
      }
    }
    const bool has_nan =
        std::find(&sources[first], &sources[last], Sampler::kNotANumber) != &sources[last];
    for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
      std::byte* row = MutableElementAt(out, plane * points);
      GatherRun(size, ElementAt(sampler.x, plane * pixels), &sources[first], last - first,
                zero.bytes(), row + first * size);
      for (int64_t p = first; has_nan && p < last; ++p) {
        if (sources[p] == Sampler::kNotANumber) WriteDouble({out.type()}, NAN, row + p * size);
      }
    }
  });
}

// One image as float32 [pixel][channel], followed by a pixel of zeros for the taps that add
// nothing.
Scratch<float> Interleaved(const Tensor& planes, Context& context) {
  const int64_t channels = planes.shape()[0];
  const int64_t pixels = planes.shape()[1];
  const Tensor floats = Cast(planes, DataType::kFloat32, context);
  Scratch<float> image((pixels + 1) * channels);
  std::fill_n(image.data() + pixels * channels, channels + kMaxLanes, 0.0F);
  ParallelFor(
      context, pixels, RoundUp((1 << 16) / channels + 1, 64), [&](int64_t first, int64_t last) {
        RoutinesFor<SampleRoutines>(context.isa)
            .interleave(floats.values<float>().data(), channels, pixels, first, last, image.data());
      });
  return image;
}

void Interpolate(const Sampler& sampler, int64_t image, Tensor& out, Context& context) {
  const int64_t channels = out.shape()[1];
  const int64_t points = out.shape()[2];
  const int64_t pixels = PixelsOf(sampler.x);
  const Tensor planes = Tensor::Borrow(out.type(), {channels, pixels},
                                       ElementAt(sampler.x, image * channels * pixels));
  const Scratch<float> interleaved = Interleaved(planes, context);
  LazyExactness exactness([&] { return QuantumOf(planes, context.isa); });
  const SampleRoutines& routines = RoutinesFor<SampleRoutines>(context.isa);
  // Lanes are channels, so the widest vectors would be half empty on a colour image.
  const SampleRoutines& sums_in = context.isa == Isa::kAvx512 && channels <= 4
                                      ? RoutinesFor<SampleRoutines>(Isa::kAvx2)
                                      : routines;
  // A term has the error of each axis's weight and of their product, then one product and the
  // additions. The settle test needs 2u, and 1% covers second order and the magnitude's rounding.
  const int64_t taps = TapsOf(sampler);
  const double relative_error =
      1.01 * kRoundoff *
      static_cast<double>(int64_t{kWeightRoundings + 1} * (sampler.x.rank() - 2) + taps + 3);

  ParallelFor(
      context, points, RoundUp((1 << 17) / (taps * channels) + 1, kPoints),
      [&](int64_t first, int64_t last) {
        TapFinder finder(sampler, context.isa);
        alignas(64) double sums[kMaxLanes * kPoints];
        alignas(64) double magnitudes[kMaxLanes * kPoints];
        int unsettled[kPoints];
        for (; first < last; first += kPoints) {
          const auto count = static_cast<int>(std::min<int64_t>(kPoints, last - first));
          finder.Find(image, first, count, channels);
          const auto refine = [&](int64_t channel, int p) {
            sampler.Refine(image, channel, first + p,
                           MutableElementAt(out, (image * channels + channel) * points + first + p),
                           context);
          };
          for (int64_t channel = 0; channel < channels; ++channel) {
            const int64_t lane = channel % sums_in.lanes;
            if (lane == 0) {
              sums_in.sample(interleaved.data() + channel, finder.taps(), finder.indices(), count,
                             sampler.rules.mode == Mode::kCubic, channel == 0, sums, magnitudes);
            }
            std::byte* to = MutableElementAt(out, (image * channels + channel) * points + first);
            const int open = exactness.SettleRow(count, [&](double exact_below) {
              return routines.settle(sums + lane * kPoints, magnitudes + lane * kPoints,
                                     finder.taps(), relative_error, exact_below, count,
                                     {out.type()}, to, unsettled);
            });
            for (int i = 0; i < open; ++i) refine(channel, unsettled[i]);
          }
          static constexpr uint64_t kNoneDeclined[kPoints] = {};  // The bits of +0.
          const void* declined = finder.taps().declined;
          if (std::memcmp(declined, kNoneDeclined, sizeof(kNoneDeclined)) == 0) continue;
          for (int p = 0; p < count; ++p) {
            for (int64_t channel = 0; finder.taps().declined[p] != 0 && channel < channels;
                 ++channel)
              refine(channel, p);
          }
        }
      });
}

void RefineEvery(const Sampler& sampler, int64_t image, Tensor& out, Context& context) {
  const int64_t points = out.shape()[2];
  const int64_t count = out.shape()[1] * points;
  ParallelFor(context, count, 256, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      sampler.Refine(image, i / points, i % points, MutableElementAt(out, image * count + i),
                     context);
    }
  });
}

}  // namespace

Tensor GridSample(const Tensor& x, const Tensor& grid, const SamplingRules& rules,
                  Context& context) {
  const Shape point_shape = SubShape(grid.shape(), 1, grid.rank() - 1);
  const int64_t images = x.shape()[0];
  const int64_t points = ElementCount(point_shape);
  Tensor out(x.type(), {images, x.shape()[1], points});
  const Sampler sampler{x, grid.Reshaped({images, points, x.rank() - 2}), rules};
  const bool in_vectors =
      FitsFloat32(x.type()) && HasVectorCoordinates(sampler) && TapsOf(sampler) <= kMostTaps;
  const auto sample = rules.mode == Mode::kNearest ? CopyNearest
                      : in_vectors                 ? Interpolate
                                                   : RefineEvery;
  // Few images share the threads inside each; that also keeps one interleaved copy in the cache.
  const int64_t grain = out.size() / std::max<int64_t>(images, 1) > (1 << 18) ? images : 1;
  ParallelFor(context, out.size() == 0 ? 0 : images, grain, [&](int64_t first, int64_t last) {
    for (int64_t image = first; image < last; ++image) sample(sampler, image, out, context);
  });
  return out.Reshaped(Joined({images, x.shape()[1]}, point_shape));
}

}  // namespace assay::kernels
