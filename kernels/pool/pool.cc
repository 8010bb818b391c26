#include "kernels/pool/pool.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "base/memory.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/formula/evaluate.h"
#include "kernels/formula/exact_evaluator.h"
#include "kernels/formula/sums.h"
#include "kernels/pool/pool_routines.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/exactness.h"

namespace assay::kernels {
namespace {

using enum DataType;

constexpr int64_t kBandBytes = 16 << 10;
constexpr int64_t kLongestRow = 1 << 20;
constexpr int64_t kMostLines = 1 << 18;

// Then pooling is a reduction, which takes the window's elements in one pass.
bool CoversAll(const Shape& shape, const Window& window) {
  for (size_t a = 0; a < window.size(); ++a) {
    const WindowAxis& axis = window[a];
    if (axis.outputs != 1 || axis.taps != shape[2 + a] || axis.dilation != 1 ||
        axis.pad_before != 0)
      return false;
  }
  return true;
}

// The rows of the result, cut into bands, and the input rows that each one reads.
class Bands {
 public:
  static std::optional<Bands> Of(const Shape& shape, const Window& window, size_t work_size) {
    const WindowAxis& last = window.back();
    double lines = 1;
    for (const WindowAxis& axis : std::span(window).first(window.size() - 1))
      lines *= static_cast<double>(axis.outputs) * static_cast<double>(axis.taps);
    const double room = static_cast<double>(last.outputs) * static_cast<double>(last.stride) +
                        static_cast<double>(last.taps) * static_cast<double>(last.dilation);
    if (ElementCount(shape) == 0 || lines == 0 || lines > kMostLines || room > kLongestRow ||
        last.taps == 0 || last.pad_before < 0 || static_cast<double>(last.pad_before) >= room ||
        CoversAll(shape, window))
      return std::nullopt;
    return Bands(shape, window, static_cast<int64_t>(room), static_cast<int64_t>(work_size));
  }

  // Calls `body(band, first output)` for each, where `body` comes from `make()` once for each task.
  template <class Make>
  void ForEach(const Tensor& x, Context& context, const Make& make) const {
    const int64_t cost = band_rows_ * across_.room * (std::ssize(lines_) / volume_rows_ + 1);
    const auto compute = [&](int64_t first, int64_t last) {
      const Scratch<std::byte> work(band_rows_ * across_.room * work_size_ + kPoolOverrun);
      auto body = make();
      for (int64_t row = first * band_rows_; first < last; ++first, row += band_rows_) {
        body(PoolBand{ElementAt(x, row / volume_rows_ * volume_size_), ElementAt(x, x.size()),
                      volume_size_, volume_rows_, starts_.data(), lines_.data(), row % volume_rows_,
                      std::min(band_rows_, rows_ - row), across_, work.data()},
             row * across_.outputs);
      }
    };
    ParallelFor(context, CeilDiv(rows_, band_rows_), (1 << 18) / cost, std::cref(compute));
  }

  // The elements [first, last) of the tensor include all that a band reads.
  std::pair<int64_t, int64_t> InputsOf(const PoolBand& band, int64_t first_output) const {
    const int64_t volume = first_output / across_.outputs / volume_rows_ * volume_size_;
    const int64_t end = band.first_row + band.rows;
    if (end > volume_rows_) return {volume, volume + CeilDiv(end, volume_rows_) * volume_size_};
    const std::span read(lines_.begin() + starts_[band.first_row], lines_.begin() + starts_[end]);
    if (read.empty()) return {volume, volume + 1};
    const auto [lowest, highest] = std::ranges::minmax(read);
    return {volume + lowest, volume + highest + across_.inputs};
  }

  const Shape& result() const { return result_; }
  int64_t most_outputs() const { return band_rows_ * across_.outputs; }

 private:
  Bands(const Shape& shape, const Window& window, int64_t room, int64_t work_size)
      : result_(Joined({shape[0], shape[1]}, OutputsOf(window))),
        volume_size_(ElementCount(shape, 2, static_cast<int>(shape.size()))),
        work_size_(work_size) {
    const WindowAxis& last = window.back();
    across_ = {shape.back(),    last.taps,    last.stride, last.dilation,
               last.pad_before, last.outputs, room};
    // Each axis multiplies the rows and the lines of those before it.
    for (size_t a = 0; a + 1 < window.size(); ++a) {
      const int64_t stride =
          ElementCount(shape, static_cast<int>(3 + a), static_cast<int>(shape.size()));
      const Shape starts = std::exchange(starts_, {0});
      const Shape lines = std::exchange(lines_, {});
      for (size_t row = 0; row + 1 < starts.size(); ++row) {
        for (int64_t output = 0; output < window[a].outputs; ++output) {
          for (int64_t line = starts[row]; line < starts[row + 1]; ++line) {
            for (int64_t tap = 0; tap < window[a].taps; ++tap) {
              const int64_t source = window[a].Source(output, tap);
              if (source >= 0 && source < shape[2 + a])
                lines_.push_back(lines[line] + source * stride);
            }
          }
          starts_.push_back(std::ssize(lines_));
        }
      }
    }
    volume_rows_ = std::ssize(starts_) - 1;
    rows_ = shape[0] * shape[1] * volume_rows_;
    band_rows_ = std::min(rows_, CeilDiv(kBandBytes, room * work_size));
  }

  Shape result_;
  int64_t volume_size_;
  int64_t work_size_;
  PoolAxis across_{};
  Shape starts_ = {0, 1};
  Shape lines_ = {0};
  int64_t volume_rows_ = 0;
  int64_t rows_ = 0;
  int64_t band_rows_ = 0;
};

// One axis at a time, which takes the sum of the taps instead of their product.
Tensor MaximaByAxis(const Tensor& x, const Window& window, Context& context) {
  if (CoversAll(x.shape(), window)) return Fold(Native::kMax, x, Iota(2, x.rank()), context);
  const Tensor lowest = IdentityOf(Native::kMax, x.type());
  Tensor y = x;
  for (int i = 0; i < std::ssize(window); ++i) {
    Shape shape = y.shape();
    const int64_t after = ElementCount(shape, 3 + i, y.rank());
    const Tensor lines = y.Reshaped({ElementCount(shape, 0, 2 + i), shape[2 + i], after});
    const View taps = Windows(lines, {window[i], {1, 1, 1, 0, after}}, lowest, context);
    shape[2 + i] = window[i].outputs;
    y = Fold(Native::kMax, taps, {1}, context).Reshaped(shape);
  }
  return y;
}

// A sum of float32 values is exact if their magnitudes add up to less than 2^28 of the smallest but
// zero: see exactness.h. Its quotient by less than 2^28 may then be rounded to float64 on the way,
// as in Resize.
constexpr double kExactRange = ExactBelow(0x1p-24);

class AveragePlan {
 public:
  AveragePlan(const TensorType& x, const Window& window, std::vector<Tensor> divisors)
      : window_(window), divisors_(std::move(divisors)) {
    for (const WindowAxis& axis : window) taps_ *= static_cast<double>(axis.taps);
    if (FitsFloat32(x.type) && taps_ < kExactRange)
      bands_ = Bands::Of(x.shape, window, sizeof(double));
    if (!bands_) return;
    for (const Tensor& along : std::span(divisors_).first(window.size() - 1)) {
      for (const double outer : std::exchange(row_divisors_, {})) {
        for (const double own : ReadDoubles(along)) row_divisors_.push_back(outer * own);
      }
    }
    column_divisors_ = ReadDoubles(divisors_.back());
    column_divisors_.resize(column_divisors_.size() + kMaxLanes, 1);
  }

  Tensor operator()(const Tensor& given, Context& context) const {
    if (!bands_) {
      return Evaluate(AveragesOf(given, window_, divisors_, context), {given.type()}, context)
          .Reshaped(Joined(SubShape(given.shape(), 0, 2), OutputsOf(window_)));
    }
    const Tensor x = Cast(given, kFloat32, context);
    const std::vector<Spread> chunks = Measure(x, context);
    Tensor out(given.type(), bands_->result());
    const RowRoutines& rows = RoutinesFor<RowRoutines>(context.isa);
    bands_->ForEach(x, context, [&] {
      return
          [&, sums = Scratch<double>(bands_->most_outputs())](const PoolBand& band, int64_t first) {
            Average(Averaged::kValues, band, sums.data(), context);
            const auto [start, end] = bands_->InputsOf(band, first);
            Spread all{0, INFINITY};
            for (int64_t i = start / kChunk; i <= (end - 1) / kChunk; ++i)
              all = {std::max(all.largest, chunks[i].largest),
                     std::min(all.quantum, chunks[i].quantum)};
            if (all.largest * taps_ < ExactBelow(all.quantum)) {
              rows.narrow({out.type()}, sums.data(), band.rows * band.across.outputs,
                          MutableElementAt(out, first));
            } else {
              SettleEach(x, band, sums.data(), first, out, context);
            }
          };
    });
    return out;
  }

 private:
  static constexpr int64_t kChunk = 2048;

  static std::vector<Spread> Measure(const Tensor& x, Context& context) {
    std::vector<Spread> chunks(CeilDiv(x.size(), kChunk));
    ParallelFor(context, x.size(), 64 * kChunk, [&](int64_t first, int64_t last) {
      for (; first < last; first += kChunk) {
        double largest = 0;
        double smallest = INFINITY;
        RoutinesFor<RowRoutines>(context.isa)
            .extremes(kFloat32, ElementAt(x, first), std::min(kChunk, last - first), largest,
                      smallest);
        chunks[first / kChunk] = {largest, smallest * 0x1p-24};
      }
    });
    return chunks;
  }

  void Average(Averaged what, const PoolBand& band, double* to, Context& context) const {
    RoutinesFor<PoolRoutines>(context.isa)
        .averages(what, band, row_divisors_.data(), column_divisors_.data(), to);
  }

  // For a band whose values are too far apart to prove all sums exact at once. A term meets fewer
  // additions than there are taps; the division and the settle test add 3u. The spare u covers
  // second order and the magnitude's rounding.
  void SettleEach(const Tensor& x, const PoolBand& band, const double* sums, int64_t first,
                  Tensor& out, Context& context) const {
    const auto count = static_cast<int>(band.rows * band.across.outputs);
    const Scratch<double> radii(count);
    const Scratch<double> leasts(count);
    const Scratch<int> unsettled(count);
    Average(Averaged::kMagnitudes, band, radii.data(), context);
    Average(Averaged::kLeast, band, leasts.data(), context);
    const double error = (taps_ + 3) * kRoundoff * (1 + 4 * kRoundoff * taps_);
    for (int i = 0; i < count; ++i) radii[i] *= radii[i] < leasts[i] * kExactRange ? 0 : error;
    const int open = RoutinesFor<RowRoutines>(context.isa)
                         .settle({out.type()}, sums, radii.data(), count,
                                 MutableElementAt(out, first), unsettled.data());
    for (const int i : std::span(unsettled.data(), open)) Refine(x, first + i, out, context);
  }

  void Refine(const Tensor& x, int64_t index, Tensor& out, Context& context) const {
    const Shape position = Unravel(index, out.shape());
    View window = View(x).At(0, position[0]).At(0, position[1]);
    double divisor = 1;
    for (int a = 0; a < window.rank(); ++a) {
      const WindowAxis& axis = window_[a];
      const int64_t start = axis.Source(position[2 + a], 0);
      const int64_t first = std::max<int64_t>(0, CeilDiv(-start, axis.dilation));
      const int64_t last = std::min(axis.taps, CeilDiv(window.shape[a] - start, axis.dilation));
      window = window.Sliced(a, start + first * axis.dilation, last - first, axis.dilation);
      divisor *= ReadDouble(divisors_[a], position[2 + a]);
    }
    ExactEvaluator(Sum(window, Iota(0, window.rank())) / divisor, context)
        .Round(0, {out.type()}, MutableElementAt(out, index));
  }

  Window window_;
  std::vector<Tensor> divisors_;
  double taps_ = 1;
  std::optional<Bands> bands_;
  std::vector<double> row_divisors_ = {1};
  std::vector<double> column_divisors_;
};

}  // namespace

Plan PlanMaxima(const TensorType& x, const Window& window) {
  const bool has_keys = x.type == kFloat32 || x.type == kFloat16 || x.type == kFloat64 ||
                        x.type == kInt8 || x.type == kUint8;
  std::optional<Bands> bands = has_keys ? Bands::Of(x.shape, window, SizeOf(x.type)) : std::nullopt;
  return [window, bands = std::move(bands)](const Tensor& given, Context& context) {
    if (!bands) return MaximaByAxis(given, window, context);
    Tensor out(given.type(), bands->result());
    bands->ForEach(given, context, [&] {
      return [&](const PoolBand& band, int64_t first) {
        RoutinesFor<PoolRoutines>(context.isa)
            .maxima(out.type(), band, MutableElementAt(out, first));
      };
    });
    return out;
  };
}

Expr AveragesOf(const Tensor& x, const Window& window, const std::vector<Tensor>& divisors,
                Context& context) {
  Expr divisor = 1.0;
  for (size_t a = 0; a < window.size(); ++a) {
    divisor = divisor *
              divisors[a].Reshaped(Joined({window[a].outputs}, Shape(window.size() - 1 - a, 1)));
  }
  return Sum(Windows(x, window, ScalarOf(x.type(), 0), context), Iota(2, x.rank())) / divisor;
}

Plan PlanAverages(const TensorType& x, const Window& window, std::vector<Tensor> divisors) {
  const auto rank = static_cast<int>(x.shape.size());
  double divisor = 1;
  for (const Tensor& along : divisors) divisor *= along.size() == 1 ? ReadDouble(along, 0) : 0;
  if (CoversAll(x.shape, window) && divisor == static_cast<double>(ElementCount(x.shape, 2, rank)))
    return PlanSums(x, Iota(2, rank), /*averages=*/true,
                    Joined(SubShape(x.shape, 0, 2), OutputsOf(window)));
  return AveragePlan(x, window, std::move(divisors));
}

}  // namespace assay::kernels
