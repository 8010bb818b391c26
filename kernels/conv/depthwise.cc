// Slides one filter at a time over a band.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/shape.h"
#include "kernels/conv/bands.h"
#include "kernels/conv/plans.h"
#include "kernels/gemm/gemm_routines.h"
#include "kernels/rounding/exactness.h"

namespace assay::kernels {
namespace {

constexpr int64_t kBandOutputs = 1536;
constexpr int64_t kWidestBand = 4096;
constexpr int64_t kMostStaged = 1 << 18;

// A band's outputs follow each other. It is high enough to make the overlap with the next small.
void CutIntoWholeRows(Bands& b) {
  const int64_t columns = std::min(b.across.outputs, kWidestBand);
  const int64_t tallest = columns < b.across.outputs
                              ? 1
                              : std::max(kBandOutputs / columns,
                                         std::min<int64_t>(3 * b.Reach() / b.down.stride + 1, 8));
  const int64_t rows = CeilDiv(b.down.outputs, CeilDiv(b.down.outputs, tallest));
  b.Cut(tallest > 1 ? std::min(RoundUp(rows, 4), b.down.outputs) : rows, columns);
}

struct Depthwise {
  Tensor operator()(const Tensor& x, Context& context) const;

  Bands bands;
  Filters filters;
  Tensor weights;  // In float64.
  Shape offsets;
  DataType type;
};

// Computes bands on one thread.
class BandWorker {
 public:
  BandWorker(const Depthwise& plan, const Tensor& x, LazyExactness& exactness, Tensor& out,
             Context& context)
      : plan_(plan),
        b_(plan.bands),
        stage_(b_, x, context.isa),
        exactness_(exactness),
        out_(out),
        context_(context),
        routines_(RoutinesFor<DepthwiseRoutines>(context.isa)),
        sum_routines_(RoutinesFor<GemmRoutines>(context.isa)) {
    const auto is_dense = [&](const WindowAxis& axis) {
      return axis.stride == 1 && axis.dilation == 1 && axis.taps == b_.down.taps;
    };
    const bool is_square = b_.plane_count == 1 && is_dense(b_.down) && is_dense(b_.across);
    stencil_ = {
        .offsets = plan.offsets.data(),
        .taps = std::ssize(plan.offsets),
        .side = is_square ? static_cast<int>(b_.down.taps) : 0,
        .places = stage_.values(),
        .row_stride = b_.down.stride * b_.Pitch(),
        .rectifies = plan.filters.rectifies,
        .ahead_step = b_.down.stride * b_.across.stride * static_cast<int64_t>(SizeOf(x.type()))};
  }

  // Bands [first, last) of the grid.
  void Compute(int64_t first, int64_t last) {
    const double* weights = plan_.weights.values<double>().data();
    const double* norms = plan_.filters.norms.values<double>().data();
    const double* biases = plan_.filters.biases.values<double>().data();
    const int64_t per_filter = ElementCount(b_.result, 2, out_.rank());
    const int64_t per_group = b_.result[1] / b_.grid[1];
    for (Shape at = Unravel(first, b_.grid); first < last; ++first, NextPosition(at, b_.grid)) {
      const double norm = std::sqrt(stage_.Load(at));
      stencil_.ahead = stage_.end_of_inputs();
      stencil_.rows = stage_.rows();
      stencil_.columns = stage_.columns();
      for (int64_t filter = at[1] * per_group; filter < (at[1] + 1) * per_group; ++filter) {
        const int64_t output = (at[0] * b_.result[1] + filter) * per_filter + stage_.first_output();
        stencil_.weights = weights + filter * stencil_.taps;
        Filter(stencil_, norms[filter] * norm, biases[filter],
               out_.mutable_bytes() + output * size_);
      }
    }
  }

 private:
  // `norms` is at least the product of the weights' and of all that is staged.
  void Filter(const Stencil& stencil, double norms, double bias, std::byte* to) {
    // Products of float32 values are exact. One meets at most an addition for each tap, one for the
    // bias, and the settle test's two. The factor covers second order and the magnitude's rounding.
    // Every sum is a multiple of 2^-298, so none underflows, and the bias is never -0.
    const double relative_error = static_cast<double>(stencil.taps + 3) * kRoundoff * 1.001;
    const auto count = static_cast<int>(stencil.rows * stencil.columns);
    double* const sums = work_.data();

    // By Cauchy-Schwarz, the norms of the weights and of the whole band bound each sum's
    // magnitudes.
    const int most = count / 128 + 2;
    int open = most + 1;
    const double radius = (norms + std::abs(bias)) * relative_error;
    if (HasQuickTest(target_.type) && std::isfinite(radius)) {
      void* roomy = stencil.columns < kMaxLanes ? static_cast<void*>(sums) : to;
      open = routines_.slide_and_settle(stencil, bias, radius, target_.type, roomy, most,
                                        unsettled_.data());
      if (roomy != to) std::memcpy(to, roomy, count * size_);
      if (open == 0) return;
    }
    if (open > most) {
      double largest = 0;
      for (const double weight : std::span(stencil.weights, stencil.taps))
        largest = std::max(largest, std::abs(weight));
      double* const magnitudes = sums + room_;
      routines_.slide(stencil, sums, magnitudes);
      RowOfSums estimates{sums, magnitudes, 1, largest, bias, nullptr, relative_error, 0};
      open = exactness_.SettleRow(count, [&](double exact_below) {
        estimates.exact_below = exact_below;
        return sum_routines_.settle(estimates, count, target_, to, unsettled_.data(),
                                    magnitudes + room_);
      });
    }
    for (const int i : std::span(unsettled_.data(), open)) {
      RefineWindow(stencil.weights, 1,
                   stencil.places + i / stencil.columns * stencil.row_stride + i % stencil.columns,
                   plan_.offsets, bias, target_, to + i * size_, context_);
    }
    if (stencil.rectifies) sum_routines_.rectify(target_.type, to, count);
  }

  const Depthwise& plan_;
  const Bands& b_;
  BandStage stage_;
  LazyExactness& exactness_;
  Tensor& out_;
  Context& context_;
  const DepthwiseRoutines& routines_;
  const GemmRoutines& sum_routines_;
  Target target_{out_.type(), ToInteger::kNearestEven};  // An integer sum is whole anyway.
  int64_t size_ = static_cast<int64_t>(SizeOf(out_.type()));
  int64_t room_ = RoundUp(b_.rows * b_.columns, kMaxLanes) + kMaxLanes;
  Scratch<double> work_{4 * room_};  // Sums, magnitudes, and the spill of the settle test.
  Scratch<int> unsettled_{room_ + 4};
  Stencil stencil_{};
};

Tensor Depthwise::operator()(const Tensor& x, Context& context) const {
  Tensor out(type, bands.result);
  LazyExactness exactness([&] { return filters.Quantum(x, context.isa); });
  const int64_t count = ElementCount(bands.grid);
  const int64_t work = bands.rows * bands.columns * (weights.size() / bands.grid[1] + 16);
  ParallelFor(context, count, (1 << 19) / work, [&](int64_t first, int64_t last) {
    BandWorker(*this, x, exactness, out, context).Compute(first, last);
  });
  context.counters.depthwise_bands += count;
  return out;
}

}  // namespace

Plan PlanDepthwise(const ConvOperands& conv, DataType type, Context& context) {
  // In a group. The matrix product would pack each input once for each tap.
  const int64_t taps = ElementCount(TapsOf(conv.window));
  const int64_t most_filters = taps >= 9 ? 4 : 2;
  if (taps == 1 && conv.groups == 1 && ElementCount(OutputsOf(conv.window)) > 16) return {};
  if (conv.weights.shape()[0] > most_filters * conv.groups || !SuitsBands(conv, type)) return {};
  Bands bands(conv);
  CutIntoWholeRows(bands);
  if (bands.Staged() > kMostStaged) return {};
  Filters filters(conv, context);
  if (!filters.AreFinite()) return {};
  Shape offsets = bands.TapOffsets();
  return Depthwise{std::move(bands), std::move(filters),
                   RememberedCast(conv.weights, DataType::kFloat64, context), std::move(offsets),
                   type};
}

}  // namespace assay::kernels
