// Multiplies strips of filters by the windows of a band. An input is widened once for all its taps,
// where the matrix product packs it once for each.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/shape.h"
#include "kernels/conv/bands.h"
#include "kernels/conv/direct_routines.h"
#include "kernels/conv/plans.h"
#include "kernels/gemm/finisher.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/exactness.h"

namespace assay::kernels {
namespace {

constexpr int64_t kMostStaged = 40 << 10;   // These two share a small L2 cache.
constexpr int64_t kMostWeights = 80 << 10;  // Of a group.
constexpr int64_t kBandOutputs = 512;
constexpr int64_t kPackingCost = 6;  // Of an input for the matrix product, in multiplications.

// Takes the cut that stages the least for each output. Every band is at least a vector wide.
bool CutIntoTiles(Bands& b) {
  const int64_t width = b.across.outputs;
  const int64_t height = b.down.outputs;
  double least = INFINITY;
  int64_t best[2] = {};
  for (int64_t parts = 1; parts == 1 || width / parts >= 2 * kMaxLanes; parts += 1 + parts / 2) {
    const int64_t columns = std::min(width, RoundUp(CeilDiv(width, parts), kMaxLanes));
    if (columns > kMostStaged || (width - 1) % columns + 1 < kMaxLanes) continue;
    b.Cut(1, columns);
    if (b.Staged() > kMostStaged) continue;
    const int64_t room = (kMostStaged - b.Staged()) / (b.plane_count * b.Pitch() * b.down.stride);
    const int64_t wanted = std::max({kBandOutputs / columns, 4 * b.Reach(), int64_t{1}});
    b.Cut(CeilDiv(height, CeilDiv(height, std::min(wanted, 1 + room))), columns);
    const double cost = static_cast<double>(b.Staged()) / static_cast<double>(b.rows * columns);
    // Long rows stream better.
    if (cost < 0.8 * least) least = cost, best[0] = b.rows, best[1] = columns;
  }
  if (best[0] > 0) b.Cut(best[0], best[1]);
  return best[0] > 0;
}

Shape StripsOf(int64_t filters) {
  const int64_t strips = CeilDiv(filters, kStripRows);
  Shape firsts;
  for (int64_t strip = 0; strip <= strips; ++strip) firsts.push_back(strip * filters / strips);
  return firsts;
}

Tensor Packed(const Filters& filters, const Shape& firsts, Isa isa) {
  const int64_t depth = filters.depth;
  Tensor packed(DataType::kFloat64, {filters.weights.size()});
  const Scratch<double> row(depth);
  double* to = packed.mutable_values<double>().data();
  for (int64_t from = 0; from < packed.size();) {
    for (size_t strip = 0; strip + 1 < firsts.size(); ++strip) {
      const int64_t rows = firsts[strip + 1] - firsts[strip];
      for (int64_t r = 0; r < rows; ++r, from += depth) {
        RoutinesFor<RowRoutines>(isa).widen(filters.weights.type(),
                                            ElementAt(filters.weights, from), 1, depth, row.data());
        for (int64_t k = 0; k < depth; ++k) to[k * rows + r] = row[k];
      }
      to += rows * depth;
    }
  }
  return packed;
}

struct Direct : BandPlan {
  Tensor operator()(const Tensor& x, Context& context) const;

  Shape firsts;
};

// Computes bands on one thread.
class StripWorker : BandWorker {
 public:
  StripWorker(const Direct& plan, const BandRun& run) : BandWorker(plan, run), plan_(plan) {
    const int64_t depth = plan.filters.depth;
    strips_ = {.firsts = plan.firsts.data(),
               .relative_error = RelativeErrorOfSum(AdditionsInBlocks(depth, kDepthBlock), depth),
               .stage = stage_.values(),
               .offsets = plan.offsets.data(),
               .depth = depth,
               .type = out_.type(),
               .rectifies = plan.filters.rectifies,
               .to_stride = ElementCount(b_.result, 2, out_.rank())};
  }

  // Bands [first, last) of the grid.
  void Compute(int64_t first, int64_t last) {
    const int64_t count = plan_.firsts.back();
    for (Shape at = Unravel(first, b_.grid); first < last; ++first, NextPosition(at, b_.grid)) {
      context_.ThrowIfCancelled();
      const int64_t filter = at[1] * count;
      strips_.weights = &plan_.weights.values<double>()[filter * strips_.depth];
      strips_.biases = &plan_.filters.biases.values<double>()[filter];
      strips_.norms = &plan_.filters.norms.values<double>()[filter];
      strips_.to = MutableElementAt(out_, (at[0] * b_.result[1] + filter) * strips_.to_stride);
      stage_.Load(at);
      routines_.square_planes(stage_.values(), b_.plane_count, b_.PlaneSize(), squares_.data());
      Band(std::all_of(strips_.biases, strips_.biases + count,
                       [](double bias) { return std::isfinite(bias); }));
    }
  }

 private:
  // A row's last vector overlaps the one before, and the band's last is repeated to fill its tile.
  void Band(bool has_finite_biases) {
    const int64_t rows = stage_.rows();
    const int64_t columns = stage_.columns();
    for (int64_t row = 0, column = 0; row < rows;) {
      for (int v = 0; v < routines_.vectors; ++v) {
        const int64_t down = std::min(row, rows - 1);
        const int64_t across = std::min(row < rows ? column : columns, columns - routines_.lanes);
        windows_.corners[v] = down * b_.down.stride * b_.Pitch() + across;
        windows_.outputs[v] = stage_.first_output() + down * b_.across.outputs + across;
        if ((column += routines_.lanes) >= columns) column = 0, ++row;
      }
      const bool is_finite = routines_.find_norms(squares_.data(), strips_.offsets,
                                                  b_.down.taps * b_.across.taps, windows_);
      // After two failures in a row, the data is likely full of ties.
      int failures = is_finite && has_finite_biases ? 0 : 2;
      for (int64_t strip = 0; strip + 1 < std::ssize(plan_.firsts); ++strip) {
        const bool is_settled =
            routines_.settle_strip(strips_, strip, windows_, failures < 2, sums_);
        failures = is_settled ? 0 : failures + 1;
        if (!is_settled) SettleCarefully(plan_.firsts[strip], plan_.firsts[strip + 1]);
      }
    }
  }

  void SettleCarefully(int64_t first, int64_t last) {
    const int lanes = routines_.lanes;
    const int count = lanes * routines_.vectors;
    for (int64_t filter = first; filter < last; ++filter) {
      RowOfSums estimates{.sums = sums_ + (filter - first) * count,
                          .column_norms = windows_.norms,
                          .alpha = 1,
                          .row_norm = strips_.norms[filter],
                          .addend = strips_.biases[filter],
                          .relative_error = strips_.relative_error,
                          .sums_hold_addends = true};
      const int open = exactness_.SettleRow(count, [&](double exact_below) {
        estimates.exact_below = exact_below;
        return sum_routines_.settle(estimates, count, target_, results_, unsettled_, spill_);
      });
      WindowRefiner refiner(strips_.weights + first * strips_.depth + filter - first, last - first,
                            plan_.offsets, estimates.addend, target_, context_);
      for (const int i : std::span(unsettled_, open))
        refiner.Refine(strips_.stage + windows_.corners[i / lanes] + i % lanes,
                       results_ + i * size_);
      if (strips_.rectifies) sum_routines_.rectify(target_.type, results_, count);
      std::byte* to = static_cast<std::byte*>(strips_.to) + filter * strips_.to_stride * size_;
      for (int64_t v = 0; v < routines_.vectors; ++v)
        std::memcpy(to + windows_.outputs[v] * size_, results_ + v * lanes * size_, lanes * size_);
    }
  }

  alignas(64) double sums_[kStripRows * kMostWindows];
  alignas(64) double spill_[2 * kMostWindows];
  alignas(64) std::byte results_[kMostWindows * sizeof(float)];
  WindowVectors windows_;
  int unsettled_[kMostWindows];

  const Direct& plan_;
  const DirectRoutines& routines_ = RoutinesFor<DirectRoutines>(context_.isa);
  Scratch<double> squares_{b_.PlaneSize()};
  FilterStrips strips_{};
};

Tensor Direct::operator()(const Tensor& x, Context& context) const {
  return ComputeBands(*this, x, firsts.back() * (filters.depth + 16), context,
                      [&](const BandRun& run, int64_t first, int64_t last) {
                        StripWorker(*this, run).Compute(first, last);
                      });
}

}  // namespace

Plan PlanDirect(const ConvOperands& conv, DataType type, Context& context) {
  const int64_t count = conv.weights.shape()[0] / conv.groups;
  if (count < kFewestStripRows || conv.weights.size() > kMostWeights * conv.groups ||
      !HasQuickTest(type) || !SuitsBands(conv, type))
    return {};
  Bands bands(conv);
  const int64_t taps = bands.down.taps * bands.across.taps;
  const int64_t width = bands.across.outputs;
  if (taps == 1 || width < kMaxLanes || !CutIntoTiles(bands)) return {};
  // Of one plane of a band, each way.
  const int64_t windows = RoundUp(bands.rows * RoundUp(bands.columns, kMaxLanes), kMostWindows);
  if (windows * taps * count + bands.PlaneSize() * kPackingCost >
      bands.rows * bands.columns * taps * (count + kPackingCost))
    return {};
  Filters filters(conv, context);
  if (!filters.AreFinite()) return {};
  Shape firsts = StripsOf(count);
  Tensor weights =
      Remembered(context, "strips", conv.weights.Reshaped({conv.groups, count, filters.depth}),
                 [&] { return Packed(filters, firsts, context.isa); });
  Shape offsets = bands.TapOffsets();
  return Direct{
      {std::move(bands), std::move(filters), std::move(weights), std::move(offsets), type},
      std::move(firsts)};
}

}  // namespace assay::kernels
