#include "kernels/conv/gemm_routines.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// kStripRows * kPanelVectors sums, a row of the panel and one broadcast fill the registers.
constexpr int kPanelVectors = kRegisters == 32 ? 4 : 2;
constexpr int kPanelColumns = kPanelVectors * kLanes;

bool AreAdjacent(const int64_t* offsets) {
  for (int lane = 1; lane < kPanelColumns; ++lane) {
    if (offsets[lane] != offsets[0] + lane) return false;
  }
  return true;
}

template <class LoadVector>
void PackPanel(const LoadVector& load, int first, int last, double* panel, double* squares) {
  Vec sums[kPanelVectors];
  for (int v = 0; v < kPanelVectors; ++v) sums[v] = Load(squares + v * kLanes);
  for (int k = first; k < last; ++k) {
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v) {
      const Vec value = load(k, v * kLanes);
      Store(panel + k * kPanelColumns + v * kLanes, value);
      sums[v] = MulAdd(value, value, sums[v]);
    }
  }
  for (int v = 0; v < kPanelVectors; ++v) Store(squares + v * kLanes, sums[v]);
}

void PackPanels(const float* right, const int64_t* depth_offsets, int depth,
                const int64_t* column_offsets, int columns, double* panels, double* squares) {
  constexpr int kStreams =
      12;  // Rows that are read side by side; the prefetchers follow this many.
  bool adjacent[kWidestTile / kPanelColumns];
  for (int n = 0; n < columns; n += kPanelColumns)
    adjacent[n / kPanelColumns] = AreAdjacent(column_offsets + n);
  for (int first = 0; first < depth; first += kStreams) {
    const auto last = static_cast<int>(Least(depth, first + kStreams));
    for (int n = 0; n < columns; n += kPanelColumns) {
      const int64_t* offsets = column_offsets + n;
      double* panel = panels + int64_t{n} * depth;
      if (adjacent[n / kPanelColumns]) {
        const float* start = right + offsets[0];
        PackPanel([=](int k, int lane) { return LoadFloats(start + depth_offsets[k] + lane); },
                  first, last, panel, squares + n);
      } else {
        PackPanel(
            [=](int k, int lane) { return GatherFloats(right + depth_offsets[k], offsets + lane); },
            first, last, panel, squares + n);
      }
    }
  }
}

double PackRow(const float* left, int64_t stride, int depth, double* row) {
  Vec squares[2] = {Vec(0.0), Vec(0.0)};
  int k = 0;
  for (; stride == 1 && k + 2 * kLanes <= depth; k += 2 * kLanes) {
    for (int half = 0; half < 2; ++half) {
      const Vec value = LoadFloats(left + k + half * kLanes);
      Store(row + k + half * kLanes, value);
      squares[half] = MulAdd(value, value, squares[half]);
    }
  }
  double total = SumOfLanes(squares[0] + squares[1]);
  for (; k < depth; ++k) {
    row[k] = left[k * stride];
    total += row[k] * row[k];
  }
  return total;
}

template <int kRows>
void MultiplyStrip(const double* strip, const double* panels, int depth, int columns, bool adds,
                   double* sums, int64_t sums_stride) {
  for (int n = 0; n < columns; n += kPanelColumns) {
    Vec tile[kRows * kPanelVectors];
#pragma GCC unroll 32
    for (Vec& sum : tile) sum = Vec(0.0);
#pragma GCC unroll 4
    for (int k = 0; k < depth; ++k, panels += kPanelColumns) {
      Vec right[kPanelVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kPanelVectors; ++v) right[v] = Load(panels + v * kLanes);
#pragma GCC unroll 32
      for (int i = 0; i < kRows * kPanelVectors; ++i) {
        tile[i] = MulAdd(Vec(strip[i / kPanelVectors * kDepthBlock + k]), right[i % kPanelVectors],
                         tile[i]);
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kPanelVectors; ++i) {
      double* to = sums + i / kPanelVectors * sums_stride + n + i % kPanelVectors * kLanes;
      Store(to, adds ? Load(to) + tile[i] : tile[i]);
    }
  }
}

void Multiply(const double* strip, int rows, const double* panels, int depth, int columns,
              bool adds, double* sums, int64_t sums_stride) {
  static constexpr decltype(&MultiplyStrip<1>) kByRows[kStripRows] = {
      MultiplyStrip<1>, MultiplyStrip<2>, MultiplyStrip<3>,
      MultiplyStrip<4>, MultiplyStrip<5>, MultiplyStrip<6>};
  kByRows[rows - 1](strip, panels, depth, columns, adds, sums, sums_stride);
}

void SquareRoots(double* values, int count) {
  for (int i = 0; i < count; i += kLanes) Store(values + i, Sqrt(Load(values + i)));
}

int SettleSums(const RowOfSums& sums, int count, Target target, void* to, int* unsettled,
               double* spill) {
  const RowOfSums row = sums;
  const auto estimate = [=](int i, Vec addend) {
    const Vec magnitude = MulAdd(Vec(row.row_norm), Load(row.column_norms + i), Abs(addend));
    return Estimate{MulAdd(Vec(row.alpha), Load(row.sums + i), addend),
                    RadiusUnlessExact(magnitude, Vec(row.relative_error), Vec(row.exact_below))};
  };
  if (row.addends == nullptr) {
    return Settle([=](int i) { return estimate(i, Vec(row.addend)); }, count, target, to, unsettled,
                  spill);
  }
  return Settle([=](int i) { return estimate(i, Load(row.addends + i)); }, count, target, to,
                unsettled, spill);
}

// Products of float32 values are exact, and each addition's error is caught or measured.
void CompensatedDot(const float* left, int64_t left_stride, const float* right,
                    const int64_t* right_offsets, int64_t depth, double* parts) {
  Vec high(0.0);
  Vec low(0.0);
  Vec lost(0.0);
  const auto add_to_low = [&](Vec term) {
    const Vec sum = low + term;
    lost = lost + Abs(SumError(low, term, sum));
    low = sum;
  };
  const auto add = [&](Vec term) {
    const Vec sum = high + term;
    add_to_low(SumError(high, term, sum));
    high = sum;
  };
  int64_t left_offsets[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) left_offsets[lane] = lane * left_stride;
  int64_t k = 0;
  for (; k + kLanes <= depth; k += kLanes) {
    const Vec factor = left_stride == 1 ? LoadFloats(left + k)
                                        : GatherFloats(left + k * left_stride, left_offsets);
    add(factor * GatherFloats(right, right_offsets + k));
  }
  // From here on every lane does the same work.
  double lanes[2][kLanes];
  Store(lanes[0], high);
  Store(lanes[1], low);
  high = low = Vec(0.0);
  lost = Vec(SumOfLanes(lost));
  for (int lane = 0; lane < kLanes; ++lane) {
    add(Vec(lanes[0][lane]));
    add_to_low(Vec(lanes[1][lane]));
  }
  for (; k < depth; ++k) add(Vec(double{left[k * left_stride]} * right[right_offsets[k]]));
  parts[0] = FirstLane(high);
  parts[1] = FirstLane(low);
  parts[2] = FirstLane(lost);
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const GemmRoutines& GemmRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr GemmRoutines kRoutines = {kPanelColumns, PackPanels, PackRow,       Multiply,
                                             SquareRoots,   SettleSums, CompensatedDot};
  return kRoutines;
}
template const GemmRoutines& GemmRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
