#include "kernels/conv/depthwise_routines.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

template <class LoadAt>
double StageVectors(const float* from, int64_t from_pitch, int64_t lines, int64_t count, double* to,
                    int64_t to_pitch, const LoadAt& load) {
  Vec total(0.0);
  for (int64_t line = 0; line < lines; ++line, from += from_pitch, to += to_pitch) {
    Vec value = load(from, count - kLanes);
    Store(to + count - kLanes, value);
    Vec squares = value * value;
    for (int64_t i = 0; i < count - kLanes; i += kLanes) {
      value = load(from, i);
      Store(to + i, value);
      squares = MulAdd(value, value, squares);
    }
    total = total + squares;
  }
  return SumOfLanes(total);
}

double StageShortRows(const float* from, int64_t from_pitch, int64_t stride, int64_t lines,
                      int64_t count, double* to, int64_t to_pitch) {
  double total = 0;
  for (int64_t line = 0; line < lines; ++line, from += from_pitch, to += to_pitch) {
    double squares = 0;
#pragma GCC unroll 8
    for (int i = 0; i < kLanes - 1; ++i) {
      if (i >= count) break;
      const double value = to[i] = from[i * stride];
      squares += value * value;
    }
    total += squares;
  }
  return total;
}

double Stage(DataType type, const void* from, int64_t from_pitch, int64_t stride, int64_t lines,
             int64_t count, double* to, int64_t to_pitch) {
  const auto* floats = static_cast<const float*>(from);
  if (type == DataType::kFloat32 && count < kLanes)
    return StageShortRows(floats, from_pitch, stride, lines, count, to, to_pitch);
  if (type == DataType::kFloat32 && stride <= 2) {
    const auto with = [&](const auto& load) {
      return StageVectors(floats, from_pitch, lines, count, to, to_pitch, load);
    };
    return stride == 1
               ? with([](const float* row, int64_t i) { return LoadFloats(row + i); })
               : with([](const float* row, int64_t i) { return LoadEveryOtherFloat(row + 2 * i); });
  }
  Vec squares(0.0);
  const auto* bytes = static_cast<const char*>(from);
  for (int64_t line = 0; line < lines; ++line, to += to_pitch) {
    RowRoutines::For<kIsa>().widen(type, bytes + line * from_pitch * SizeOf(type), stride, count,
                                   to);
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vec value = FirstLanes(Load(to + i), count - i, 0);
      squares = MulAdd(value, value, squares);
    }
  }
  return SumOfLanes(squares);
}

// A vector of sums in each of kRows rows. Rows of a square stencil share their loads.
template <int kSide, int kRows>
[[gnu::always_inline]] inline void SumRows(const Stencil& stencil, const double* corner,
                                           Vec (&sums)[kRows]) {
  if constexpr (kSide == 0) {
    for (int64_t t = 0; t < stencil.taps; ++t) {
      const Vec weight(stencil.weights[t]);
      const double* from = corner + stencil.offsets[t];
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r)
        sums[r] = MulAdd(weight, Load(from + r * stencil.row_stride), sums[r]);
    }
  } else {
#pragma GCC unroll 7
    for (int across = 0; across < kSide; ++across) {
      Vec weights[kSide];
#pragma GCC unroll 7
      for (int down = 0; down < kSide; ++down)
        weights[down] = Vec(stencil.weights[down * kSide + across]);
#pragma GCC unroll 13
      for (int line = 0; line < kRows + kSide - 1; ++line) {
        Vec value = Load(corner + line * stencil.row_stride + across);
        KeepInRegister(value);
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r) {
          if (line >= r && line - r < kSide) sums[r] = MulAdd(weights[line - r], value, sums[r]);
        }
      }
    }
  }
}

// Calls `settle(first, step, sums)` for each column of vectors in kRows rows, which lie `step`
// outputs apart. Rows shorter than a vector overrun.
template <int kSide, int kRows, class Settle>
[[gnu::always_inline]] inline void SumAcross(const Stencil& stencil, int64_t row, double bias,
                                             const Settle& settle) {
  const int64_t last = stencil.columns < kLanes ? 0 : stencil.columns - kLanes;
  for (int64_t next = 0; next < stencil.columns; next += kLanes) {
    const int64_t column = Least(next, last);
    Vec sums[kRows];
#pragma GCC unroll 8
    for (Vec& sum : sums) sum = Vec(bias);
    SumRows<kSide>(stencil, stencil.places + row * stencil.row_stride + column, sums);
    settle(row * stencil.columns + column, stencil.columns, sums);
  }
}

// The same for one row of at least kVectors, which are summed side by side to hide their latency.
template <int kVectors, class Settle>
[[gnu::always_inline]] inline void SumAlong(const Stencil& stencil, int64_t row, double bias,
                                            const Settle& settle) {
  Stencil along = stencil;
  along.row_stride = kLanes;
  for (int64_t next = 0; next < stencil.columns; next += kVectors * kLanes) {
    const int64_t column = Least(next, stencil.columns - kVectors * kLanes);
    Vec sums[kVectors];
#pragma GCC unroll 4
    for (Vec& sum : sums) sum = Vec(bias);
    SumRows<0>(along, stencil.places + row * stencil.row_stride + column, sums);
    settle(row * stencil.columns + column, kLanes, sums);
  }
}

template <class T, int kSide, int kRows, bool kAlong = false>
int SettleStencil(const Stencil& given, double bias, double radius, T* to, int most,
                  int* unsettled) {
  const Stencil stencil = given;
  int* list = unsettled;
  const auto settle = [&]<int kCount>(int64_t first, int64_t step, const Vec(&sums)[kCount])
      __attribute__((always_inline)) {
    QuickTest<T> test(stencil.rectifies);
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      __builtin_prefetch(stencil.ahead + (first + i * step) * stencil.ahead_step, 0, 2);
      __builtin_prefetch(to + first + i * step + 2 * kWriteAhead, 1, 2);
      test.Store(to + first + i * step, sums[i], Vec(radius));
    }
    if (test.IsSettled()) [[likely]]
      return;
    double copies[kCount * kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) Store(copies + i * kLanes, sums[i]);
    if (list - unsettled <= most)
      list = ListOpen<T>(copies, kCount, radius, Least(kLanes, stencil.columns), first, step, list);
  };
  for (int64_t next_row = 0; next_row < stencil.rows && list - unsettled <= most;
       next_row += kRows) {
    const int64_t row = Least(next_row, stencil.rows - kRows);
    if constexpr (kAlong) {
      SumAlong<4>(stencil, row, bias, settle);
    } else {
      SumAcross<kSide, kRows>(stencil, row, bias, settle);
    }
  }
  return static_cast<int>(list - unsettled);
}

template <class T>
int SettleAs(const Stencil& stencil, double bias, double radius, void* to, int most,
             int* unsettled) {
  // Taller blocks share more of a 5x5 stencil's loads, which pays for an eighth more rows.
  const auto covered = [&](int64_t block) { return (stencil.rows + block - 1) / block * block; };
  const bool is_tall = stencil.rows >= 7 && 8 * covered(7) <= 9 * covered(4);
  const auto settle = stencil.rows < 4 && stencil.columns >= 4 * kLanes
                          ? SettleStencil<T, 0, 1, true>
                      : stencil.rows < 4                       ? SettleStencil<T, 0, 1>
                      : stencil.side == 3                      ? SettleStencil<T, 3, 4>
                      : stencil.side == 7 && stencil.rows >= 7 ? SettleStencil<T, 7, 7>
                      : stencil.side != 5                      ? SettleStencil<T, 0, 4>
                      : is_tall                                ? SettleStencil<T, 5, 7>
                                                               : SettleStencil<T, 5, 4>;
  return settle(stencil, bias, radius, static_cast<T*>(to), most, unsettled);
}

int SlideAndSettle(const Stencil& stencil, double bias, double radius, DataType type, void* to,
                   int most, int* unsettled) {
  return WithQuickType(
      type, [&]<class T>(T) { return SettleAs<T>(stencil, bias, radius, to, most, unsettled); });
}

double FiniteSquares(const double* values, int64_t count) {
  Vec sums[2] = {Vec(0.0), Vec(0.0)};
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec value = Select(IsFinite(Load(values + i)), Load(values + i), Vec(0.0));
    const Vec sum = MulAdd(value, value, sums[1]);
    sums[1] = sums[0];
    sums[0] = sum;
  }
  return SumOfLanes(sums[0] + sums[1]);
}

void CanonicalizeNans(float* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    values[i] = __builtin_isnan(values[i]) ? static_cast<float>(kNan) : values[i];
}

void Slide(const Stencil& given, double* sums, double* magnitudes) {
  constexpr int kVectors = 4;  // Enough sums in flight to hide the latency, however short the rows.
  const Stencil stencil = given;
  const int64_t rows = stencil.rows;
  const int64_t columns = stencil.columns;
  for (int64_t row = 0, column = 0; row < rows;) {
    const double* places[kVectors];
    int64_t outputs[kVectors];
    Vec sum[kVectors];
    Vec magnitude[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      // Past the end, the last vector is repeated.
      const bool repeats = v > 0 && row == rows;
      places[v] = repeats ? places[v - 1] : stencil.places + row * stencil.row_stride + column;
      outputs[v] = repeats ? outputs[v - 1] : row * columns + column;
      sum[v] = magnitude[v] = Vec(0.0);
      if (!repeats && (column += kLanes) >= columns) column = 0, ++row;
    }
#pragma GCC unroll 3
    for (int64_t t = 0; t < stencil.taps; ++t) {
      const Vec weight(stencil.weights[t]);
      const int64_t offset = stencil.offsets[t];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const Vec value = Load(places[v] + offset);
        sum[v] = MulAdd(weight, value, sum[v]);
        magnitude[v] = magnitude[v] + Abs(value);
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      Store(sums + outputs[v], sum[v]);
      Store(magnitudes + outputs[v], magnitude[v]);
    }
  }
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const DepthwiseRoutines& DepthwiseRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr DepthwiseRoutines kRoutines = {Stage, SlideAndSettle, Slide, FiniteSquares,
                                                  CanonicalizeNans};
  return kRoutines;
}
template const DepthwiseRoutines& DepthwiseRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
