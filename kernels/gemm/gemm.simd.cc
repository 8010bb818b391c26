#include "kernels/gemm/gemm_routines.h"
#include "kernels/gemm/panel.simd.h"
#include "kernels/gemm/streamed.simd.h"
#include "kernels/gemm/wide.simd.h"
#include "kernels/rounding/settle.simd.h"
#include "kernels/simd/loader.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

bool IsOneRun(const int64_t* offsets) {
  int64_t gaps = 0;
  for (int i = 0; i < kPanelColumns; ++i) gaps |= offsets[i] - offsets[0] - i;
  return gaps == 0;
}

// Rows [first, last) of a panel whose columns follow each other.
void PackRuns(const float* right, const int64_t* depth_offsets, int first, int last, double* to,
              double* squares) {
  Vec sums[kPanelVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kPanelVectors; ++v) sums[v] = Load(squares + v * kLanes);
  for (int k = first; k < last; ++k) {
    const float* from = right + depth_offsets[k];
    const float* below = right + depth_offsets[Least(k + 12, last - 1)];
    __builtin_prefetch(below + kPanelColumns - 1);
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v) {
      const Vec value = LoadFloats(from + v * kLanes);
      if (v * kLanes % 16 == 0) {
        __builtin_prefetch(below + v * kLanes);
        __builtin_prefetch(from + v * kLanes + 48, 0, 2);
      }
      Store(to + k * kPanelColumns + v * kLanes, value);
      sums[v] = MulAdd(value, value, sums[v]);
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < kPanelVectors; ++v) Store(squares + v * kLanes, sums[v]);
}

// Of a transposed operand, whose columns each lie in one run. Returns the depth that it has packed.
int PackSquares(const float* right, int depth, const int64_t* column_offsets, int columns,
                int width, double* panels, double* squares) {
  const int whole = depth / kLanes * kLanes;
  for (int n = 0; n < columns; n += kLanes) {
    double* to = panels + int64_t{n / width} * width * depth + n % width;
    const int64_t ahead = width * (column_offsets[1] - column_offsets[0]);
    Vec sums[2] = {Load(squares + n), Vec(0.0)};
    for (int k = 0; k < whole; k += kLanes) {
      Vec square[kLanes];
      Unrolled<kLanes>([&](int i) {
        __builtin_prefetch(right + column_offsets[n + i] + k + ahead, 0, 2);
        square[i] = LoadFloats(right + column_offsets[n + i] + k);
      });
      Transpose(square);
      Unrolled<kLanes>([&](int i) {
        Store(to + (k + i) * width, square[i]);
        sums[i % 2] = MulAdd(square[i], square[i], sums[i % 2]);
      });
    }
    Store(squares + n, sums[0] + sums[1]);
  }
  return whole;
}

void PackPanels(const float* right, const int64_t* depth_offsets, int depth,
                const int64_t* column_offsets, int columns, int width, double* panels,
                double* squares) {
  int64_t gaps = depth >= 2 * kLanes && depth_offsets[1] == depth_offsets[0] + 1 ? 0 : 1;
  for (int k = 0; gaps == 0 && k < depth; ++k) gaps |= depth_offsets[k] - depth_offsets[0] - k;
  const int done = gaps == 0 && column_offsets[1] != column_offsets[0] + 1
                       ? PackSquares(right + depth_offsets[0], depth, column_offsets, columns,
                                     width, panels, squares)
                       : 0;
  const int streams = columns > width ? 24 : 256;  // Rows that are read side by side.
  for (int first = done; first < depth; first += streams) {
    const auto last = static_cast<int>(Least(depth, first + streams));
    for (int n = 0; n < columns; n += kLanes) {
      double* to = panels + int64_t{n / width} * width * depth + n % width;
      if (width == kPanelColumns && n % width == 0 && IsOneRun(column_offsets + n)) {
        PackRuns(right + column_offsets[n], depth_offsets, first, last, to, squares + n);
        n += width - kLanes;
        continue;
      }
      const float* ahead = right + column_offsets[n] + 48;
      WithLoader(column_offsets + n, [&](const auto& load) {
        Vec sum = Load(squares + n);
        for (int k = first; k < last; ++k) {
          const Vec value = load(right + depth_offsets[k]);
          __builtin_prefetch(ahead + depth_offsets[k]);
          Store(to + k * width, value);
          sum = MulAdd(value, value, sum);
        }
        Store(squares + n, sum);
      });
    }
  }
}

void MultiplyPanels(const double* strip, int rows, const double* panels, int depth, int columns,
                    bool adds, double* sums, int64_t sums_stride, NextRows next) {
  const int whole = (columns + kPanelColumns / 2 - 1) / kPanelColumns * kPanelColumns;
  Multiply<kDepthBlock>(strip, rows, panels, depth, whole, adds, sums, sums_stride, next);
  if (whole >= columns) return;
  Multiply<kDepthBlock, kPanelVectors / 2>(strip, rows, panels + int64_t{whole} * depth, depth,
                                           columns - whole, adds, sums + whole, sums_stride, next);
}

// A negative float is a negative integer too.
template <class Word>
void RectifyWords(void* values, int64_t count) {
  struct [[gnu::may_alias]] Element {
    Word bits;
  };
  auto* words = static_cast<Element*>(values);
  for (int64_t i = 0; i < count; ++i) words[i].bits = words[i].bits < 0 ? Word{0} : words[i].bits;
}

void Rectify(DataType type, void* values, int64_t count) {
  (type == DataType::kFloat32   ? RectifyWords<int32_t>
   : type == DataType::kFloat64 ? RectifyWords<int64_t>
                                : RectifyWords<int16_t>)(values, count);
}

double PackRow(const float* left, int64_t stride, int64_t ahead, int depth, double* row) {
  Vec squares[2] = {Vec(0.0), Vec(0.0)};
  int k = 0;
  for (; stride == 1 && k + 2 * kLanes <= depth; k += 2 * kLanes) {
    __builtin_prefetch(left + ahead + k, 0, 2);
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

double SquareRoots(double* values, int count) {
  Vec total(0.0);
  for (int i = 0; i < count; i += kLanes) {
    const Vec root = RootOrMore(Load(values + i));
    Store(values + i, root);
    total = total + root;
  }
  return SumOfLanes(total);
}

int SettleSums(const RowOfSums& sums, int count, Target target, void* to, int* unsettled,
               double* spill) {
  const RowOfSums row = sums;
  const auto estimate = [=](int i, Vec addend) {
    const Vec magnitude = MulAdd(Vec(row.row_norm), Load(row.column_norms + i), Abs(addend));
    return Estimate{
        MulAdd(Vec(row.alpha), Load(row.sums + i), row.sums_hold_addends ? Vec(0.0) : addend),
        RadiusUnlessExact(magnitude, Vec(row.relative_error), Vec(row.exact_below))};
  };
  if (row.addends == nullptr) {
    return Settle([=](int i) { return estimate(i, Vec(row.addend)); }, count, target, to, unsettled,
                  spill);
  }
  return Settle([=](int i) { return estimate(i, Load(row.addends + i)); }, count, target, to,
                unsettled, spill);
}

template <class T, bool kIsTransposed, bool kByColumn>
bool SettleBlockOf(const BlockOfSums& given) {
  const BlockOfSums b = given;
  const Vec error(b.relative_error);
  QuickTest<T> test(b.rectifies);
  for (int first = 0; first < b.rows; first += kLanes) {
    const int64_t rows = Least(kLanes, b.rows - first);
    for (int next = 0; next < b.columns; next += kLanes) {
      const int64_t column = Least(next, b.columns - kLanes);
      const double* from =
          b.sums + (kIsTransposed ? column * b.pitch + first : first * b.pitch + column);
      Vec square[kLanes];
      if constexpr (kIsTransposed) {
#pragma GCC unroll 8
        for (int i = 0; i < kLanes; ++i, from += b.pitch) square[i] = Load(from);
        Transpose(square);
      }
      const Vec factors = Load(b.column_norms + column) * error;
      const Vec of_columns = kByColumn ? Load(b.addends + column) : Vec(0.0);
      T* to = static_cast<T*>(b.to) + first * b.to_stride + column;
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i, to += b.to_stride) {
        if (i == rows) break;
        const Vec sum = kIsTransposed ? square[i] : Load(from + i * b.pitch);
        const Vec addend = kByColumn ? of_columns : Vec(b.addends[first + i]);
        test.Store(to, sum + addend,
                   MulAdd(Vec(b.row_norms[first + i]), factors, Abs(addend) * error));
      }
    }
  }
  return test.IsSettled();
}

[[gnu::flatten]] bool SettleBlock(const BlockOfSums& b) {
  return WithQuickType(b.type, [&]<class T>(T) {
    if (b.is_transposed)
      return b.by_column ? SettleBlockOf<T, true, true>(b) : SettleBlockOf<T, true, false>(b);
    return b.by_column ? SettleBlockOf<T, false, true>(b) : SettleBlockOf<T, false, false>(b);
  });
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
  static constexpr GemmRoutines kRoutines = {
      kPanelColumns, PackPanels,    PackRow,          MultiplyPanels,
      SettlePanel,   kStreamedRows, kStreamedColumns, MultiplyStreamed,
      SettleBlock,   Dots,          DotsAcross,       kWideVectors * kLanes,
      PackWide,      SettleWide,    Rectify,          SquareRoots,
      SettleSums,    CompensatedDot};
  return kRoutines;
}
template const GemmRoutines& GemmRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
