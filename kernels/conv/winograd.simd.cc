// The points are 0, +-a, +-b and infinity. These a and b halve the error bound of the usual 1 and
// 2, and keep every coefficient of the two forward transforms exact.
//
// The bound. Each forward pass rounds a term at most twice, so a transformed input V is within
// 4u of the same transform of magnitudes, and by Cauchy-Schwarz within 4u beta |d|, where beta is
// the norm of its coefficients and |d| that of the tile. Likewise U is within 4u gamma |g|. Let e
// cover the roundings of the sum over channels and of the way back. With norms over all channels,
// a point's error is at most
//   e |U| |V| + 4u (|U| beta |d| + gamma |g| |V|) + 16u^2 beta gamma |d| |g|
//   <= e (|U| + 4u/e gamma |g|) (|V| + 4u/e beta |d|),
// and the backward transform of these, with every sign positive, bounds each output's. An axis
// that is not transformed has a gain of 1 and adds no rounding. A piece with fewer than three taps
// is one with zeros for the rest. Where U is then zero by construction, V is neither made nor
// counted.
//
// The filters of a block that share a lane also share that transform: each point takes the largest
// of their factors, each over its filter's norm, and the result is multiplied by the norm again.
//
// U and V are multiples of 2^-165 below 2^135, so nothing underflows or overflows. A bound of zero
// comes only from a tile or a filter of zeros, and adding the bias, never -0, then gives +0.

#include <utility>

#include "kernels/conv/winograd_routines.h"
#include "kernels/gemm/tile.simd.h"
#include "kernels/rounding/settle.simd.h"
#include "kernels/simd/transpose.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

constexpr double kA = 0.625;
constexpr double kB = 1.5;
constexpr double kA2 = kA * kA;
constexpr double kB2 = kB * kB;

// The norms of the rows of the two transforms, rounded up.
constexpr double kInputGains[kTileInputs] = {2.958, 2.904, 2.904, 1.936, 1.936, 2.958};
constexpr double kFilterGains[kTileInputs] = {1, 1.243, 1.243, 2.884, 2.884, 1};

using Six = Vec[kTileInputs];

// Moves a pointer on. Left to itself, the compiler works out all 36 addresses of a tile beforehand,
// and then has to fetch each from the stack.
template <class T>
[[gnu::always_inline]] inline void Advance(T*& pointer, int64_t elements) {
  pointer += elements;
  asm("" : "+r"(pointer));
}

// Two taps are the first two of three, and one is the middle one. The points at which they are not
// zero need only the inputs with the same numbers. Without a transform, kTaps is 0.
template <int kTaps>
constexpr bool HasPoint(int i) {
  return kTaps % 3 == 0 || (i < 5 && (i > 0 || kTaps == 2));
}

// Calls `body.operator()<down, across>()`.
template <class Body>
[[gnu::always_inline]] inline void WithTaps(const KernelPiece& piece, const Body& body) {
  [&]<int... kCase>(std::integer_sequence<int, kCase...>) {
    ((4 * (piece.down - 1) + piece.across == kCase
          ? body.template operator()<kCase / 4 + 1, kCase % 4>()
          : void()),
     ...);
  }
  (std::make_integer_sequence<int, 12>());
}

// With Fma and not MulAdd, since the bound counts two roundings.
template <int kTaps, class At>
[[gnu::always_inline]] inline void TransformInputs(const At& at, Six& out) {
  Six d;
#pragma GCC unroll 6
  for (int i = 0; i < kTileInputs; ++i) out[i] = d[i] = HasPoint<kTaps>(i) ? at(i) : Vec(0.0);
  if (kTaps == 0) return;
  const auto pair = [&](double point, double other_square, Vec* to) {
    const Vec even = Fma(Vec(-other_square), d[2], d[4]);
    const Vec odd = Fma(Vec(-other_square), d[1], d[3]);
    to[0] = Fma(Vec(point), odd, even);
    to[1] = Fma(Vec(-point), odd, even);
  };
  out[0] = Fma(Vec(kA2 * kB2), d[0], Fma(Vec(-kA2 - kB2), d[2], d[4]));
  pair(kA, kB2, out + 1);
  pair(kB, kA2, out + 3);
  out[5] = Fma(Vec(kA2 * kB2), d[1], Fma(Vec(-kA2 - kB2), d[3], d[5]));
}

template <int kTaps, class At>
[[gnu::always_inline]] inline void TransformTaps(const At& at, Six& out) {
  const Vec g0 = kTaps == 1 ? Vec(0.0) : at(0);
  const Vec g1 = kTaps == 0 ? Vec(0.0) : at(kTaps == 1 ? 0 : 1);
  const Vec g2 = kTaps == 3 ? at(2) : Vec(0.0);
  const auto pair = [&](double point, Vec* to) {
    const Vec even = kTaps == 3 ? Fma(Vec(point * point), g2, g0) : g0;
    to[0] = Fma(Vec(point), g1, even);
    to[1] = Fma(Vec(-point), g1, even);
  };
  out[0] = g0;
  pair(kA, out + 1);
  pair(kB, out + 3);
  out[5] = g2;
}

// Lagrange's denominators are divided out here. A term meets at most 5 roundings: its pair's sum,
// its coefficient, the product and two additions.
template <bool kOfBounds, class At>
[[gnu::always_inline]] inline void TransformBack(const At& at, Vec (&out)[kTileOutputs]) {
  constexpr auto kTimesA = [](double power) {
    return Vec(power / (2 * kA2 * (kOfBounds ? kB2 - kA2 : kA2 - kB2)));
  };
  constexpr auto kTimesB = [](double power) { return Vec(power / (2 * kB2 * (kB2 - kA2))); };
  const Vec m[] = {at(0), at(1), at(2), at(3), at(4), at(5)};
  const Vec even_a = m[1] + m[2];
  const Vec even_b = m[3] + m[4];
  const Vec odd_a = kOfBounds ? even_a : m[1] - m[2];
  const Vec odd_b = kOfBounds ? even_b : m[3] - m[4];
  out[0] = MulAdd(kTimesA(1), even_a, MulAdd(kTimesB(1), even_b, Vec(1 / (kA2 * kB2)) * m[0]));
  out[1] = MulAdd(kTimesA(kA), odd_a, kTimesB(kB) * odd_b);
  out[2] = MulAdd(kTimesA(kA2), even_a, kTimesB(kB2) * even_b);
  out[3] = MulAdd(kTimesA(kA2 * kA), odd_a, MulAdd(kTimesB(kB2 * kB), odd_b, m[5]));
}

bool InterleaveRun(const float* from, int64_t plane, int64_t channels, int64_t count, float* to,
                   int64_t pitch) {
  constexpr int kSide = kLanes < 4 ? 4 : kLanes;
  const float* next_run = to + count * pitch;
  int64_t c = 0;
  for (; count >= kSide && c + kSide <= channels; c += kSide) {
    for (int64_t next = 0; next < count; next += kSide) {
      const int64_t i = Least(next, count - kSide);
      Square<float, kSide> square;
      square.Load([&](int row) {
        __builtin_prefetch(from + (c + row) * plane + i + count, 0, 2);
        if (row * kSide % 16 == 0)
          __builtin_prefetch(next_run + c * count + (i + row) * kSide, 1, 2);
        return from + (c + row) * plane + i;
      });
      square.StoreTransposed([&](int column) { return to + (i + column) * pitch + c; });
    }
  }
  for (; c < pitch; ++c) {
    for (int64_t i = 0; i < count; ++i) to[i * pitch + c] = c < channels ? from[c * plane + i] : 0;
  }
  int32_t largest = 0;
  for (int64_t i = 0; i < count * pitch; ++i) {
    const int32_t magnitude = __builtin_bit_cast(int32_t, to[i]) & INT32_MAX;
    largest = magnitude > largest ? magnitude : largest;
  }
  return largest < __builtin_bit_cast(int32_t, __builtin_inff());
}

// In runs whose results stay in the cache until every channel has come.
bool Interleave(const float* from, int64_t plane, int64_t channels, int64_t count, float* to,
                int64_t pitch) {
  constexpr int64_t kRun = 64;
  bool is_finite = true;
  for (int64_t i = 0, length = 0; i < count; i += length) {
    length = count - i < 2 * kRun ? count - i : kRun;
    is_finite &= InterleaveRun(from + i, plane, channels, length, to + i * pitch, pitch);
  }
  return is_finite;
}

bool TransformsAcross(const TileGeometry& geometry) { return geometry.pieces[0].across != 0; }

// Each point's gain times 4u / e.
double Allowance(const double (&gains)[kTileInputs], int point, bool across, double scale) {
  return scale * (gains[point / kTileInputs] * (across ? gains[point % kTileInputs] : 1));
}

// Of `channels` in one block, from the input that the piece's first tap meets.
template <int kDown, int kAcross>
[[gnu::noinline]] void TransformPiece(const float* first, int64_t channels, const TileBlock& block,
                                      double* to, Vec (&squares)[kNorms]) {
  const int64_t stride = block.input_stride;
  const int64_t row_step = block.geometry.row_step;
  const int64_t column_step = block.geometry.column_step;
  for (int64_t k = 0; k < channels; k += kLanes, first += kLanes, to += kLanes) {
    Six rows[kTileInputs];
    Vec own[2] = {squares[kTilePoints], Vec(0.0)};
    const float* line = first - int{kDown == 1} * row_step - int{kAcross == 1} * column_step;
#pragma GCC unroll 6
    for (int i = 0; i < kTileInputs; ++i, Advance(line, row_step)) {
      const auto load = [&](int j) {
        const float* from = line + j * column_step;
        if (kAcross == 0)
          __builtin_prefetch(from + kTileInputs * column_step, 0, 2);  // The next tile.
        const Vec value = LoadFloats(from);
        own[j % 2] = MulAdd(value, value, own[j % 2]);
        return value;
      };
      if (HasPoint<kDown>(i)) TransformInputs<kAcross>(load, rows[i]);
    }
    squares[kTilePoints] = own[0] + own[1];
    double* top = to;
#pragma GCC unroll 6
    for (int j = 0; j < kTileInputs; ++j, Advance(top, stride)) {
      if (!HasPoint<kAcross>(j)) continue;
      Six column;
      TransformInputs<kDown>([&](int i) { return rows[i][j]; }, column);
      double* out = top;
#pragma GCC unroll 6
      for (int i = 0; i < kTileInputs; ++i, Advance(out, kTileInputs * stride)) {
        if (!HasPoint<kDown>(i)) continue;
        const int point = i * kTileInputs + j;
        Store(out, column[i]);
        __builtin_prefetch(out + kChannelBlock, 1, 2);  // For the next tile.
        squares[point] = MulAdd(column[i], column[i], squares[point]);
      }
    }
  }
}

void TransformTile(const float* tile, const TileBlock& block, double* to, double* sums_of_squares) {
  const TileGeometry& geometry = block.geometry;
  Vec squares[kNorms];
#pragma GCC unroll 44
  for (Vec& square : squares) square = Vec(0.0);
  for (int64_t k = 0; k < geometry.channels; k += kChannelBlock) {
    for (int64_t i = 0; i < geometry.piece_count; ++i, to += kTilePoints * block.input_stride) {
      const KernelPiece& piece = geometry.pieces[i];
      WithTaps(piece, [&]<int kDown, int kAcross> {
        TransformPiece<kDown, kAcross>(tile + piece.input_offset + k,
                                       Least(kChannelBlock, geometry.channels - k), block, to,
                                       squares);
      });
    }
  }
  for (int first = 0; first <= kTilePoints; first += kLanes) {
    Vec square[kLanes];
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) square[lane] = squares[first + lane];
    Transpose(square);
#pragma GCC unroll 8
    for (int lane = 1; lane < kLanes; ++lane) square[0] = square[0] + square[lane];
    Store(sums_of_squares + first, square[0]);
  }
}

void BoundTile(const double* squares, int64_t sheets, int64_t stride, const TileGeometry& geometry,
               double* bounds) {
  for (int first = 0; first <= kTilePoints; first += kLanes) {
    Vec sum(0.0);
    for (int64_t sheet = 0; sheet < sheets; ++sheet)
      sum = sum + Load(squares + sheet * stride + first);
    Store(bounds + first, Sqrt(sum));
  }
  const double scale = 4 * kRoundoff / geometry.relative_error * bounds[kTilePoints];
  const bool across = TransformsAcross(geometry);
#pragma GCC unroll 36
  for (int point = 0; point < kTilePoints; ++point)
    bounds[point] += Allowance(kInputGains, point, across, scale);
}

// Calls `take(point, value)` for a piece of a packed kernel. Without a transform across, a row's
// first point stands for all six.
template <int kDown, int kAcross, class Take>
[[gnu::always_inline]] inline void TransformKernel(const float* first, const TileGeometry& geometry,
                                                   const Take& take) {
  Six rows[kDown];
#pragma GCC unroll 3
  for (int i = 0; i < kDown; ++i) {
    const auto tap = [&](int j) {
      return LoadFloats(first +
                        (i * geometry.tap_row_step + j * geometry.tap_column_step) * kFilterBlock);
    };
    TransformTaps<kAcross>(tap, rows[i]);
  }
#pragma GCC unroll 6
  for (int j = 0; j < (kAcross != 0 ? kTileInputs : 1); ++j) {
    if (!HasPoint<kAcross>(j)) continue;
    Six column;
    TransformTaps<kDown>([&](int i) { return rows[i][j]; }, column);
#pragma GCC unroll 6
    for (int i = 0; i < kTileInputs; ++i) {
      if (HasPoint<kDown>(i)) take(i * kTileInputs + j, column[i]);
    }
  }
}

int FilterPoint(int point, bool across) { return across ? point : point - point % kTileInputs; }

void BoundFilters(const float* packed, const TileGeometry& given, double* bounds) {
  constexpr int kVectors = kFilterBlock / kLanes;
  const TileGeometry geometry = given;
  Vec squares[kVectors][kTilePoints + 1];
  for (int i = 0; i < kVectors * (kTilePoints + 1); ++i)
    squares[i % kVectors][i / kVectors] = Vec(0.0);
  for (int64_t sheet = 0; sheet < geometry.channels * geometry.sheets; ++sheet) {
    for (int64_t tap = 0; tap < geometry.sheet_taps; ++tap) {
      for (int v = 0; v < kVectors; ++v) {
        const Vec weight = LoadFloats(packed + tap * kFilterBlock + v * kLanes);
        squares[v][kTilePoints] = MulAdd(weight, weight, squares[v][kTilePoints]);
      }
    }
    for (int64_t i = 0; i < geometry.piece_count; ++i) {
      const float* first = packed + geometry.pieces[i].first_tap * kFilterBlock;
      WithTaps(geometry.pieces[i], [&]<int kDown, int kAcross> {
#pragma GCC unroll 1
        for (int v = 0; v < kVectors; ++v) {
          TransformKernel<kDown, kAcross>(first + v * kLanes, geometry, [&](int point, Vec value) {
            squares[v][point] = MulAdd(value, value, squares[v][point]);
          });
        }
      });
    }
    packed += geometry.sheet_taps * kFilterBlock;
  }
  const bool across = TransformsAcross(geometry);
  const double error = geometry.relative_error;
  for (int i = 0; i < kTilePoints * kMaxLanes; ++i) bounds[kFilterBlock + i] = 0;
  for (int v = 0; v < kVectors; ++v) {
    const Vec own = Sqrt(squares[v][kTilePoints]);
    Store(bounds + v * kLanes, own);
    for (int point = 0; point < kTilePoints; ++point) {
      const Vec allowance(Allowance(kFilterGains, point, across, 4 * kRoundoff / error));
      const Vec ratio =
          (allowance + Sqrt(squares[v][FilterPoint(point, across)]) / own) * Vec(error);
      double* largest = bounds + kFilterBlock + point * kLanes;
      Store(largest, Max(Load(largest), Select(own > Vec(0.0), ratio, Vec(0.0))));
    }
  }
}

// Returns a bit for each of the piece's points.
template <int kDown, int kAcross>
[[gnu::noinline]] uint64_t TransformKernels(const float* first, const TileBlock& block, int depth,
                                            double* work) {
  const TileGeometry geometry = block.geometry;
  const int64_t stride = geometry.sheets * geometry.sheet_taps * kFilterBlock;
  const int filters = block.filters;
  for (int c = 0; c < depth; ++c, first += stride) {
#pragma GCC unroll 9
    for (int tap = 0; tap < kDown * (kAcross == 0 ? 1 : kAcross); ++tap) {
      const float* ahead =
          first + 4 * stride +
          (tap % kDown * geometry.tap_row_step + tap / kDown * geometry.tap_column_step) *
              kFilterBlock;
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + kFilterBlock / 2);
    }
    for (int m = 0; m < filters; m += kLanes) {
      double* out = work + (m / kPanelColumns * depth + c) * kPanelColumns + m % kPanelColumns;
      TransformKernel<kDown, kAcross>(first + m, geometry, [&](int point, Vec value) {
        Store(out + point * kFilterPointStride, value);
      });
    }
  }
  uint64_t points = 0;
#pragma GCC unroll 36
  for (int i = 0; i < kTilePoints; ++i)
    points |= uint64_t{HasPoint<kDown>(i / kTileInputs) && HasPoint<kAcross>(i % kTileInputs)} << i;
  return points;
}

void MultiplyPoints(const double* inputs, int64_t tiles, const TileBlock& block,
                    const KernelPiece& piece, const float* packed, int depth, bool adds,
                    double* work, double* sums) {
  uint64_t points = 0;
  WithTaps(piece, [&]<int kDown, int kAcross> {
    points = TransformKernels<kDown, kAcross>(packed + piece.first_tap * kFilterBlock, block, depth,
                                              work);
  });
  constexpr int kFewVectors = kPanelColumns > kFilterStep ? kFilterStep / kLanes : kPanelVectors;
  const auto multiply =
      // NOLINTNEXTLINE(misc-redundant-expression): alike only for some ISAs.
      block.filters == kFilterStep ? Multiply<kChannelBlock, kFewVectors> : Multiply<kChannelBlock>;
  // With this many channels the kernels come from memory, so the next ones are fetched meanwhile.
  const TileGeometry& geometry = block.geometry;
  const int lines = geometry.channels >= 256 ? 16 : 0;
  const float* ahead = packed + depth * geometry.sheets * geometry.sheet_taps * kFilterBlock;
  for (; points != 0; points &= points - 1) {
    for (int line = 0; line < lines; ++line, ahead += 16) __builtin_prefetch(ahead, 0, 2);
    const int point = __builtin_ctzll(points);
    const double* filters = work + FilterPoint(point, piece.across != 0) * kFilterPointStride;
    for (int64_t tile = 0; tile < tiles; tile += kStripRows) {
      multiply(inputs + point * block.input_stride + tile * kChannelBlock,
               static_cast<int>(Least(kStripRows, tiles - tile)), filters, depth, block.filters,
               adds, sums + point * block.sum_stride + tile * block.filters, block.filters);
    }
  }
}

constexpr int OutputsAcross(bool transforms) { return transforms ? kTileOutputs : kTileInputs; }

// Asks for the points in order, and calls `take(output, value)`.
template <bool kAcross, bool kOfBounds, class Next, class Take>
[[gnu::always_inline]] inline void TransformTileBack(const Next& next, const Take& take) {
  constexpr int kColumns = OutputsAcross(kAcross);
  Vec rows[kTileInputs][kColumns];
#pragma GCC unroll 6
  for (int i = 0; i < kTileInputs; ++i) {
    if constexpr (kAcross) {
      TransformBack<kOfBounds>([&](int) { return next(); }, rows[i]);
    } else {
#pragma GCC unroll 6
      for (int j = 0; j < kColumns; ++j) rows[i][j] = next();
    }
  }
#pragma GCC unroll 6
  for (int j = 0; j < kColumns; ++j) {
    Vec column[kTileOutputs];
    TransformBack<kOfBounds>([&](int i) { return rows[i][j]; }, column);
#pragma GCC unroll 4
    for (int i = 0; i < kTileOutputs; ++i) take(i * kColumns + j, column[i]);
  }
}

template <bool kAcross>
int FinishTileAs(const double* sums, const TileBlock& block, const double* tile_bounds,
                 const double* filter_bounds, const double* bias, Target target, void* to,
                 int* unsettled) {
  constexpr int kOutputs = kTileOutputs * OutputsAcross(kAcross);
  Vec shares[kOutputs];  // Of a filter's norm.
  int point = -1;
  TransformTileBack<kAcross, true>(
      [&] {
        ++point;
        return Vec(tile_bounds[point]) * Load(filter_bounds + kFilterBlock + point * kLanes);
      },
      [&](int output, Vec share) { shares[output] = share; });

  alignas(64) double values[kOutputs * kFilterBlock];
  const int64_t stride = block.sum_stride;
  const int width = block.filters;
  Vec biases(0.0);
  for (int m = 0; m < width; m += kLanes) {
    const Vec addend = Load(bias + m);
    biases = biases + addend;
    const double* from = sums + m;
    TransformTileBack<kAcross, false>(
        [&] {
          __builtin_prefetch(from + width, 0, 2);  // For the next tile.
          const Vec sum = Load(from);
          Advance(from, stride);
          return sum;
        },
        [&](int output, Vec sum) { Store(values + output * kFilterBlock + m, sum + addend); });
  }

  const auto for_each_vector = [&](const auto& use) __attribute__((always_inline)) {
    for (int m = 0; m < width; m += kLanes) {
      const Vec norms = Load(filter_bounds + m);
      // The bias meets its own addition, and the settle test's two roundings.
      const Vec of_bias = Abs(Load(bias + m)) * Vec(4 * kRoundoff);
#pragma GCC unroll 4
      for (int i = 0; i < kOutputs; ++i)
        use(i * width + m, Load(values + i * kFilterBlock + m), MulAdd(shares[i], norms, of_bias));
    }
  };
  if (target.type == DataType::kFloat32 && LaneBits(IsFinite(biases)) == kAllLanes) {
    QuickTest<float> test;
    for_each_vector([&](int at, Vec value, Vec radius) {
      test.Store(static_cast<float*>(to) + at, value, radius);
    });
    if (test.IsSettled()) return 0;
  }
  alignas(64) double estimates[2][kOutputs * kFilterBlock];
  for_each_vector([&](int at, Vec value, Vec radius) {
    Store(estimates[0] + at, value);
    Store(estimates[1] + at, radius);
  });
  return RowRoutines::For<kIsa>().settle(target, estimates[0], estimates[1], kOutputs * width, to,
                                         unsettled);
}

int FinishTile(const double* sums, const TileBlock& block, const double* tile_bounds,
               const double* filter_bounds, const double* bias, Target target, void* to,
               int* unsettled) {
  const auto finish = TransformsAcross(block.geometry) ? FinishTileAs<true> : FinishTileAs<false>;
  return finish(sums, block, tile_bounds, filter_bounds, bias, target, to, unsettled);
}

// Transposes four columns of four filters.
template <class Word>
[[gnu::always_inline]] inline void ScatterSquare(const char* from, int64_t column_bytes, char* to,
                                                 int64_t filter_bytes) {
  Square<Word, 4> square;
  square.Load([=](int i) { return from + i * column_bytes; });
  square.StoreTransposed([=](int i) {
    __builtin_prefetch(to + i * filter_bytes + 64, 1, 2);
    return to + i * filter_bytes;
  });
}

template <class Word>
void ScatterWords(const char* from, const TileBlock& block, int64_t filters, TilePlace place,
                  char* to) {
  constexpr int64_t kSize = sizeof(Word);
  const int64_t column_bytes = block.filters * kSize;
  const int64_t row_bytes = OutputsAcross(TransformsAcross(block.geometry)) * column_bytes;
  const int64_t filter_bytes = place.filter_stride * kSize;
  const int64_t last = place.columns - 4;
  for (int64_t row = 0; row < place.rows;
       ++row, from += row_bytes, to += place.row_stride * kSize) {
    int64_t m = 0;
    for (; last >= 0 && m + 4 <= filters; m += 4) {
      char* line = to + m * filter_bytes;
      ScatterSquare<Word>(from + m * kSize, column_bytes, line, filter_bytes);
      if (last == 0) continue;
      ScatterSquare<Word>(from + m * kSize + last * column_bytes, column_bytes, line + last * kSize,
                          filter_bytes);
    }
    for (; m < filters; ++m) {
      for (int64_t i = 0; i < place.columns; ++i)
        __builtin_memcpy(to + m * filter_bytes + i * kSize, from + m * kSize + i * column_bytes,
                         kSize);
    }
  }
}

void Scatter(const void* results, const TileBlock& block, int64_t filters, int64_t size,
             const TilePlace& place, void* to) {
  (size == 4 ? ScatterWords<uint32_t> : ScatterWords<uint16_t>)(static_cast<const char*>(results),
                                                                block, filters, place,
                                                                static_cast<char*>(to));
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const WinogradRoutines& WinogradRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr WinogradRoutines kRoutines = {
      Interleave, TransformTile, BoundTile, BoundFilters, MultiplyPoints, FinishTile, Scatter};
  return kRoutines;
}
template const WinogradRoutines& WinogradRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
