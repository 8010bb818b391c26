// Weights are made once per point, in vectors across points. Sums run in vectors across the
// channels of an interleaved copy of the image, so that no tap needs a gather.

#include "kernels/grid_sample/grid_sample.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/grid_sample/planar.h"
#include "kernels/grid_sample/point.h"
#include "kernels/grid_sample/sample_routines.h"
#include "kernels/grid_sample/wide.h"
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
constexpr int64_t kMostWideTaps = 1 << 8;
constexpr int64_t kMostKeptTaps = 1 << 18;
constexpr int64_t kGroup = 32;        // Of channels.
constexpr int64_t kFewestGroups = 4;  // These pay for keeping the taps.

int64_t PixelsOf(const Tensor& x) { return ElementCount(x.shape(), 2, x.rank()); }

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
        weights_(sampler.Taps() * kPoints),
        offsets_(sampler.Taps() * kPoints),
        indices_(sampler.Taps() * kPoints) {
    std::fill_n(indices_.data(), sampler.Taps() * kPoints, 0);
  }

  // A tap that adds no term reads the pixel after the last, unless `stays_inside`.
  void Find(int64_t image, int64_t first, int count, int64_t pixel_stride,
            bool stays_inside = false) {
    taps_.count = 0;
    taps_.weights = weights_.data();
    taps_.offsets = offsets_.data();
    const Tensor& grid = sampler_.grid;
    const int64_t rank = grid.shape()[2];
    const std::byte* block = ElementAt(grid, (image * grid.shape()[1] + first) * rank);
    const auto size = static_cast<int64_t>(SizeOf(grid.type()));
    for (int64_t i = 0; i < kPoints * rank * size; i += 64)
      __builtin_prefetch(block + kPoints * rank * size + i, 0, 2);
    for (int64_t i = 0; i < rank; ++i) {
      rows_.widen(grid.type(), block + i * size, rank, count, values_);
      routines_.add_axis(sampler_.rules, sampler_.x.shape()[rank + 1 - i], strides_[rank + 1 - i],
                         values_, count, taps_);
      if (MayUnderflow()) DeclineTinyValues(count);
    }
    routines_.index_taps(strides_[1], stays_inside ? 0 : strides_[1], pixel_stride, count, taps_,
                         indices_.data());
  }

  bool HasDeclined() const {
    static constexpr uint64_t kNoneDeclined[kPoints] = {};  // The bits of +0.
    const void* declined = taps_.declined;
    return std::memcmp(declined, kNoneDeclined, sizeof(kNoneDeclined)) != 0;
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

Tensor PlanesOf(const Tensor& x, int64_t image, int64_t first, int64_t count) {
  return Tensor::Borrow(x.type(), {count, PixelsOf(x)},
                        ElementAt(x, (image * x.shape()[1] + first) * PixelsOf(x)));
}

// Channels of one image as float32 [pixel][channel], followed by a pixel of zeros for the taps that
// add nothing.
struct Interleaved {
  Interleaved(const Tensor& x, int64_t image, int64_t first_copied, int64_t channels,
              Context& context)
      : first_channel(first_copied), last_channel(first_copied + channels) {
    const int64_t pixels = PixelsOf(x);
    const Tensor floats =
        Cast(PlanesOf(x, image, first_copied, channels), DataType::kFloat32, context);
    values = Scratch<float>((pixels + 1) * channels);
    std::fill_n(values.data() + pixels * channels, channels + kMaxLanes, 0.0F);
    const int64_t run = RoundUp((1 << 15) / channels + 1, 256);
    std::vector<double> of_runs(CeilDiv(pixels, run) + 1);
    ParallelFor(context, pixels, run, [&](int64_t first, int64_t last) {
      for (; first < last; first += run) {
        of_runs[first / run] = RoutinesFor<SampleRoutines>(context.isa)
                                   .interleave(floats.values<float>().data(), channels, pixels,
                                               first, std::min(first + run, last), values.data());
      }
    });
    largest = std::ranges::max(of_runs);
  }

  int64_t first_channel;
  int64_t last_channel;
  Scratch<float> values;
  double largest;  // Of the finite magnitudes.
};

// A term has the error of each axis's weight and of their product, then one product and the
// additions. The settle test needs 2u, and 1% covers second order and the magnitude's rounding.
// Terms stay in the normal range (see kMostCubicAxes), and sums start from +0.
double RelativeErrorOf(const Sampler& sampler) {
  return 1.01 * kRoundoff *
         static_cast<double>(int64_t{kWeightRoundings + 1} * (sampler.x.rank() - 2) +
                             sampler.Taps() + 3);
}

// Interpolates blocks of one image's points, on one thread.
class BlockWorker {
 public:
  BlockWorker(const Sampler& sampler, int64_t image, const Interleaved& pixels,
              LazyExactness& exactness, Tensor& out, Context& context)
      : sampler_(sampler),
        image_(image),
        pixels_(pixels),
        exactness_(exactness),
        out_(out),
        context_(context) {}

  // The copied channels from `first_channel` on, at the points whose taps `found` holds.
  void Compute(const TapFinder& found, int64_t first_channel, int64_t first, int count) {
    for (int64_t channel = first_channel; channel < pixels_.last_channel;
         channel += 2 * sums_in_.lanes)
      Channels(found, channel, first, count);
    if (!found.HasDeclined()) return;
    for (int p = 0; p < count; ++p) {
      if (found.taps().declined[p] == 0) continue;
      for (int64_t channel = first_channel; channel < pixels_.last_channel; ++channel)
        Refine(channel, first + p);
    }
  }

 private:
  void Channels(const TapFinder& found, int64_t first_channel, int64_t first, int count) {
    const PointTaps& taps = found.taps();
    const int64_t remaining = pixels_.last_channel - first_channel;
    const auto sample = [&](bool of_magnitudes, double* to) {
      sums_in_.sample(&pixels_.values[first_channel - pixels_.first_channel], remaining, taps,
                      found.indices(), count, of_magnitudes, to);
    };
    sample(/*of_magnitudes=*/false, sums_);
    if (NeedsMagnitudes()) sample(/*of_magnitudes=*/true, magnitudes_);
    const int64_t rows = std::min<int64_t>(2 * sums_in_.lanes, remaining);
    std::byte* to = ResultAt(first_channel, first);
    for (int64_t row = 0; row < rows; ++row, to += plane_bytes_) {
      // A gain times the largest value bounds the magnitudes in every channel.
      const double unit = NeedsMagnitudes() ? 1 : pixels_.largest;
      const int open = exactness_.SettleRow(count, [&](double exact_below) {
        return routines_.settle(
            sums_ + row * kPoints, NeedsMagnitudes() ? magnitudes_ + row * kPoints : taps.gain,
            taps, relative_error_ * unit, exact_below == 0 || unit == 0 ? 0 : exact_below / unit,
            count, {out_.type()}, to, unsettled_);
      });
      for (int i = 0; i < open; ++i) Refine(first_channel + row, first + unsettled_[i]);
      if (NeedsMagnitudes()) continue;
      allowance_ += count - open * kToleratedShare;
      if (NeedsMagnitudes()) sample(/*of_magnitudes=*/true, magnitudes_);
    }
  }

  // One bound for all channels is cheapest, but cannot settle zeros or values far below the
  // largest.
  bool NeedsMagnitudes() const { return allowance_ < 0; }

  std::byte* ResultAt(int64_t channel, int64_t point) const {
    return MutableElementAt(out_, (image_ * channels_ + channel) * out_.shape()[2] + point);
  }

  void Refine(int64_t channel, int64_t point) const {
    sampler_.Refine(image_, channel, point, ResultAt(channel, point), context_);
  }

  static constexpr int64_t kToleratedShare = 1024;  // One refined output in this many.

  alignas(64) double sums_[2 * kMaxLanes * kPoints];
  alignas(64) double magnitudes_[2 * kMaxLanes * kPoints];
  int unsettled_[kPoints];

  const Sampler& sampler_;
  int64_t image_;
  const Interleaved& pixels_;
  LazyExactness& exactness_;
  Tensor& out_;
  Context& context_;
  int64_t channels_ = out_.shape()[1];
  int64_t plane_bytes_ = out_.shape()[2] * static_cast<int64_t>(SizeOf(out_.type()));
  const SampleRoutines& routines_ = RoutinesFor<SampleRoutines>(context_.isa);
  // Lanes are channels, so the widest vectors would be half empty on a colour image.
  const SampleRoutines& sums_in_ = context_.isa == Isa::kAvx512 && channels_ <= 4
                                       ? RoutinesFor<SampleRoutines>(Isa::kAvx2)
                                       : routines_;
  double relative_error_ = RelativeErrorOf(sampler_);
  int64_t allowance_ = 4 * kToleratedShare;
};

int PointsFrom(int64_t first, int64_t last) {
  return static_cast<int>(std::min<int64_t>(kPoints, last - first));
}

// The taps of all points are kept, and serve one group of channels after another. Each group's copy
// stays in the cache of the thread that made it. The last group overlaps the one before.
void InterpolateGroups(const Sampler& sampler, int64_t image, LazyExactness& exactness, Tensor& out,
                       Context& context) {
  const int64_t channels = out.shape()[1];
  const int64_t points = out.shape()[2];
  std::vector<TapFinder> blocks;
  for (int64_t first = 0; first < points; first += kPoints)
    blocks.emplace_back(sampler, context.isa);
  ParallelFor(context, std::ssize(blocks), 32, [&](int64_t first, int64_t last) {
    for (; first < last; ++first)
      blocks[first].Find(image, first * kPoints, PointsFrom(first * kPoints, points), kGroup);
  });
  ParallelFor(context, channels, kGroup, [&](int64_t channel, int64_t last) {
    for (; channel < last; channel += kGroup) {
      context.ThrowIfCancelled();
      const Interleaved group(sampler.x, image, std::min(channel, channels - kGroup), kGroup,
                              context);
      BlockWorker worker(sampler, image, group, exactness, out, context);
      for (int64_t first = 0; first < points; first += kPoints)
        worker.Compute(blocks[first / kPoints], channel, first, PointsFrom(first, points));
    }
  });
}

// Gathers each tap from its plane, where a copy would be more work or would leave lanes empty.
void InterpolatePlanes(const Sampler& sampler, int64_t image, LazyExactness& exactness, Tensor& out,
                       Context& context) {
  const int64_t channels = out.shape()[1];
  const int64_t points = out.shape()[2];
  const int64_t pixels = PixelsOf(sampler.x);
  const Tensor planes = Cast(PlanesOf(sampler.x, image, 0, channels), DataType::kFloat32, context);
  const SampleRoutines& routines = RoutinesFor<SampleRoutines>(context.isa);
  const double error = RelativeErrorOf(sampler);
  const int64_t grain = RoundUp((1 << 15) / (sampler.Taps() * channels) + 1, kPoints);
  ParallelFor(context, points, grain, [&](int64_t first, int64_t last) {
    TapFinder finder(sampler, context.isa);
    alignas(64) double sums[2][kPoints];
    int unsettled[kPoints];
    for (; first < last; first += kPoints) {
      const int count = PointsFrom(first, last);
      finder.Find(image, first, count, 1, /*stays_inside=*/true);
      const PointTaps& taps = finder.taps();
      Shape declined;
      for (int p = finder.HasDeclined() ? 0 : count; p < count; ++p) {
        if (taps.declined[p] != 0) declined.push_back(p);
      }
      for (int64_t channel = 0; channel < channels; ++channel) {
        const auto at = [&](int64_t p) {
          return MutableElementAt(out, (image * channels + channel) * points + first + p);
        };
        const auto refine = [&](int64_t p) {
          sampler.Refine(image, channel, first + p, at(p), context);
        };
        routines.sample_plane(&planes.values<float>()[channel * pixels], pixels, taps,
                              finder.indices(), count, sums[0], sums[1]);
        const int open = exactness.SettleRow(count, [&](double exact_below) {
          return routines.settle(sums[0], sums[1], taps, error, exact_below, count, {out.type()},
                                 at(0), unsettled);
        });
        std::for_each(unsettled, unsettled + open, refine);
        std::ranges::for_each(declined, refine);
      }
    }
  });
}

void Interpolate(const Sampler& sampler, int64_t image, Tensor& out, Context& context) {
  if (TryPlanar(sampler, image, out, context)) return;
  const int64_t channels = out.shape()[1];
  LazyExactness exactness(
      [&] { return QuantumOf(PlanesOf(sampler.x, image, 0, channels), context.isa); });
  if (channels == 1 || 2 * out.shape()[2] * sampler.Taps() < PixelsOf(sampler.x))
    return InterpolatePlanes(sampler, image, exactness, out, context);
  if (channels >= kFewestGroups * kGroup &&
      RoundUp(out.shape()[2], kPoints) * sampler.Taps() <= kMostKeptTaps)
    return InterpolateGroups(sampler, image, exactness, out, context);
  const Interleaved interleaved(sampler.x, image, 0, channels, context);
  const int64_t grain = RoundUp((1 << 17) / (sampler.Taps() * channels) + 1, kPoints);
  ParallelFor(context, out.shape()[2], grain, [&](int64_t first, int64_t last) {
    TapFinder finder(sampler, context.isa);
    BlockWorker worker(sampler, image, interleaved, exactness, out, context);
    for (; first < last; first += kPoints) {
      finder.Find(image, first, PointsFrom(first, last), channels);
      worker.Compute(finder, 0, first, PointsFrom(first, last));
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
  ASSAY_ASSERT(x.rank() > 2 && grid.rank() >= 2 && IsFloat(grid.type()));
  ASSAY_ASSERT(grid.shape()[0] == x.shape()[0] && grid.shape().back() == x.rank() - 2);
  const Shape point_shape = SubShape(grid.shape(), 1, grid.rank() - 1);
  const int64_t images = x.shape()[0];
  const int64_t points = ElementCount(point_shape);
  Tensor out(x.type(), {images, x.shape()[1], points});
  ASSAY_ASSERT(out.size() == 0 || PixelsOf(x) > 0);
  const Sampler sampler{x, grid.Reshaped({images, points, x.rank() - 2}), rules};
  const bool in_vectors =
      FitsFloat32(x.type()) && HasVectorCoordinates(sampler) && sampler.Taps() <= kMostTaps;
  const bool is_wide = x.type() == DataType::kFloat64 && sampler.Taps() <= kMostWideTaps;
  const auto sample = rules.mode == Mode::kNearest ? CopyNearest
                      : in_vectors                 ? Interpolate
                      : is_wide                    ? InterpolateWide
                                                   : RefineEvery;
  // Few images share the threads inside each; that also keeps one interleaved copy in the cache.
  const int64_t grain = out.size() / std::max<int64_t>(images, 1) > (1 << 18) ? images : 1;
  ParallelFor(context, out.size() == 0 ? 0 : images, grain, [&](int64_t first, int64_t last) {
    for (int64_t image = first; image < last; ++image) sample(sampler, image, out, context);
  });
  return out.Reshaped(Joined({images, x.shape()[1]}, point_shape));
}

}  // namespace assay::kernels
