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

// Computes bands on one thread.
class StencilWorker : BandWorker {
 public:
  StencilWorker(const BandPlan& plan, const BandRun& run) : BandWorker(plan, run), plan_(plan) {
    const bool is_square = b_.plane_count == 1 && IsDenseSquare({b_.down, b_.across});
    stencil_ = {.offsets = plan.offsets.data(),
                .taps = std::ssize(plan.offsets),
                .side = is_square ? static_cast<int>(b_.down.taps) : 0,
                .places = stage_.values(),
                .row_stride = b_.down.stride * b_.Pitch(),
                .ahead_step =
                    b_.down.stride * b_.across.stride * static_cast<int64_t>(SizeOf(run.x.type()))};
  }

  // Bands [first, last) of the grid.
  void Compute(int64_t first, int64_t last) {
    const double* weights = plan_.weights.values<double>().data();
    const double* norms = plan_.filters.norms.values<double>().data();
    const double* biases = plan_.filters.biases.values<double>().data();
    const int64_t per_filter = ElementCount(b_.result, 2, out_.rank());
    const int64_t per_group = b_.result[1] / b_.grid[1];
    for (Shape at = Unravel(first, b_.grid); first < last; ++first, NextPosition(at, b_.grid)) {
      double squares = stage_.Load(at);
      // A sum that is not finite is exact, so only the finite inputs need a bound.
      has_nans_ = !std::isfinite(squares) && target_.type == DataType::kFloat32;
      if (has_nans_) squares = routines_.finite_squares(stage_.values(), b_.Staged());
      stencil_.rectifies = plan_.filters.rectifies && !has_nans_;
      const double norm = std::sqrt(squares);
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
    const double relative_error = RelativeErrorOfWindow(stencil.taps);
    const auto count = static_cast<int>(stencil.rows * stencil.columns);
    double* const sums = work_.data();

    // By Cauchy-Schwarz, the norms of the weights and of the whole band bound each sum's
    // magnitudes.
    const int most = count / 64 + 2;
    int open = most + 1;
    const double radius = (norms + std::abs(bias)) * relative_error;
    if (HasQuickTest(target_.type) && std::isfinite(radius)) {
      void* roomy = stencil.columns < kMaxLanes ? static_cast<void*>(sums) : to;
      open = routines_.slide_and_settle(stencil, bias, radius, target_.type, roomy, most,
                                        unsettled_.data());
      if (roomy != to) std::memcpy(to, roomy, count * size_);
      if (has_nans_) routines_.canonicalize_nans(reinterpret_cast<float*>(to), count);
      if (open == 0 && !has_nans_) return;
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
    WindowRefiner refiner(stencil.weights, 1, plan_.offsets, bias, target_, context_);
    const auto columns = static_cast<int>(stencil.columns);
    for (const int i : std::span(unsettled_.data(), open))
      refiner.Refine(stencil.places + i / columns * stencil.row_stride + i % columns,
                     to + i * size_);
    if (plan_.filters.rectifies) sum_routines_.rectify(target_.type, to, count);
  }

  const BandPlan& plan_;
  const DepthwiseRoutines& routines_ = RoutinesFor<DepthwiseRoutines>(context_.isa);
  int64_t room_ = RoundUp(b_.rows * b_.columns, kMaxLanes) + kMaxLanes;
  Scratch<double> work_{4 * room_};  // Sums, magnitudes, and the spill of the settle test.
  Scratch<int> unsettled_{room_ + kMaxLanes * kMaxLanes};
  Stencil stencil_{};
  bool has_nans_ = false;  // Or infinities, in the band.
};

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
  BandPlan plan{std::move(bands), std::move(filters),
                RememberedCast(conv.weights, DataType::kFloat64, context), std::move(offsets),
                type};
  return [plan = std::move(plan)](const Tensor& x, Context& later) {
    return ComputeBands(plan, x, plan.weights.size() / plan.bands.grid[1] + 16, later,
                        [&](const BandRun& run, int64_t first, int64_t last) {
                          StencilWorker(plan, run).Compute(first, last);
                        });
  };
}

}  // namespace assay::kernels
