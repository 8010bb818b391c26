#include "kernels/formula/quick_functions.simd.h"
#include "kernels/rounding/midpoint.simd.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

using enum Instruction;

// A tile is what the registers hold, with room left for a function's own values.
constexpr int kVectors = 8;
constexpr int kAtOnce = 4;  // These take the steps of a series in turn.
constexpr int kTile = kVectors * kLanes;

template <class Body>
[[gnu::always_inline]] inline void ForEachVector(const Body& body) {
  Unrolled<kVectors>(body);
}

template <class T>
[[gnu::always_inline]] inline bool StoreIfSettled(const Vec (&values)[kVectors],
                                                  const QuickCode& code, uint64_t margin,
                                                  double guard, T* to) {
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>;
  using Words [[gnu::vector_size(kLanes * sizeof(T))]] = Word;
  const Vec zero(code.keeps_negative_zero ? -0.0 : 0.0);
  const auto end = [&](Vec value, double factor) {
    T lanes[kLanes];
    StoreNarrow(lanes, MulAdd(value, Vec(factor), zero));
    return __builtin_bit_cast(Words, lanes);
  };
  if (code.error == 0) {
    ForEachVector([&](int v) { StoreNarrow(to + v * kLanes, CanonicalNan(values[v]) + zero); });
    return true;
  }
  MidpointTest<T> test;
  ForEachVector([&](int v) {
    test.Include(values[v], Vec(guard));
    StoreNarrow(to + v * kLanes, values[v]);
  });
  if (test.IsSettled(margin)) [[likely]]
    return true;

  // That fails on zeros, subnormal numbers and NaN too, which both ends of the interval settle.
  const double above = 1 + code.error;
  const double below = 1 - code.error;
  Words differences = {};
  ForEachVector([&](int v) {
    const Vec value = CanonicalNan(values[v]);
    const Words result = end(value, above);
    __builtin_memcpy(to + v * kLanes, &result, sizeof(result));
    differences |= result ^ end(value, below);
  });
  return AreAllZero(differences);
}

[[gnu::noinline]] bool SettleAnyType(const double* values, const QuickCode& code, Target target,
                                     void* to) {
  const Vec zero(code.keeps_negative_zero ? -0.0 : 0.0);
  const auto estimate_at = [&](int i) {
    const Vec value = Load(values + i);
    return Estimate{value + zero, Abs(value) * Vec(code.error)};
  };
  int unsettled[kTile];
  double spill[2 * kTile];
  return Settle(estimate_at, kTile, target, to, unsettled, spill) == 0;
}

// `count` is a whole number of tiles.
[[gnu::flatten, gnu::noinline]] uint64_t RoundTiles(const QuickCode& given,
                                                    const void* const* inputs, int count,
                                                    Target target, std::byte* to, int64_t size) {
  const QuickCode code = given;
  alignas(64) double slots[kQuickSlots][kTile];
  for (int i = 0; i < code.constant_count; ++i) {
    ForEachVector(
        [&](int v) { Store(slots[kQuickSlots - 1 - i] + v * kLanes, Vec(code.constants[i])); });
  }

  const uint64_t margin = MarginOf(code.error);
  const double guard = target.type == DataType::kFloat32 ? MidpointTest<float>::Guard(margin)
                                                         : MidpointTest<Float16>::Guard(margin);
  uint64_t open = 0;
  for (int first = 0; first < count; first += kTile, to += kTile * size) {
    Vec values[kVectors];
    ForEachVector([&](int v) { values[v] = Vec(0.0); });
    bool is_declined = false;
    for (const QuickStep* step = code.steps; step != code.steps + code.step_count; ++step) {
      const double* a = slots[step->a];
      const auto load = [&]<class T>(T) {
        const T* from = static_cast<const T*>(inputs[step->a]) + first;
        ForEachVector([&](int v) {
          if constexpr (kHasVectors<T>) {
            if (v * kLanes % 16 == 0) __builtin_prefetch(from + v * kLanes + kWriteAhead);
            values[v] = LoadNarrow(from + v * kLanes);
          } else {
            values[v] = Load(from + v * kLanes);
          }
        });
      };
      const auto unary = [&](const auto& function) {
        ForEachVector([&](int v) { values[v] = function(values[v]); });
      };
      const auto binary = [&](const auto& function) {
        ForEachVector([&](int v) { values[v] = function(values[v], Load(a + v * kLanes)); });
      };
      const auto interleaved = [&](const auto& function) {
        Unrolled<kVectors / kAtOnce>([&](int part) {
          Several<kAtOnce> some;
          Unrolled<kAtOnce>([&](int i) { some.of[i] = values[kAtOnce * part + i]; });
          some = function(some);
          Unrolled<kAtOnce>([&](int i) { values[kAtOnce * part + i] = some.of[i]; });
        });
      };
      Mask declined = Vec(1.0) == Vec(0.0);
      switch (step->instruction) {
        // clang-format off
        case kLoadFloats: load(float{}); break;
        case kLoadHalves: load(Float16{}); break;
        case kLoadDoubles: load(double{}); break;
        case kRecall: binary([](Vec, Vec y) { return y; }); break;
        case kAdd: binary([](Vec x, Vec y) { return x + y; }); break;
        case kSubtract: binary([](Vec x, Vec y) { return x - y; }); break;
        case kSubtractFrom: binary([](Vec x, Vec y) { return y - x; }); break;
        case kMultiply: binary([](Vec x, Vec y) { return x * y; }); break;
        // A formula's zero has no sign.
        case kDivide: binary([](Vec x, Vec y) { return x / (y + Vec(0.0)); }); break;
        case kDivideInto: binary([](Vec x, Vec y) { return y / (x + Vec(0.0)); }); break;
        case kMax: binary([](Vec x, Vec y) { return Select(IsNan(y), y, Greater(y, x)); }); break;
        case kMin: binary([](Vec x, Vec y) { return Select(IsNan(y), y, Lesser(y, x)); }); break;
        case kTakeZeros: binary([](Vec x, Vec y) { return Select(y == Vec(0.0), y, x); }); break;
        case kAtLeast: unary([low = Load(a)](Vec x) { return Greater(low, x); }); break;
        case kAtMost: unary([high = Load(a)](Vec x) { return Lesser(high, x); }); break;
        case kNegate: unary([](Vec x) { return Negate(x); }); break;
        case kAbs: unary([](Vec x) { return Abs(x); }); break;
        case kSqrt: unary([](Vec x) { return Sqrt(x); }); break;
        case kExp: interleaved([](auto x) { return quick::Exp(x); }); break;
        case kExpm1: interleaved([](auto x) { return Expm1Of(x); }); break;
        case kLog: unary([](Vec x) { return quick::Log(x); }); break;
        case kLog1p: unary([](Vec x) { return quick::Log1p(x); }); break;
        case kSigmoid: interleaved([](auto x) { return quick::Sigmoid(x); }); break;
        case kTanh: interleaved([](auto x) { return quick::Tanh(quick::Clamped(x, quick::kTanhLimit)); }); break;
        case kErf: interleaved([](auto x) { return quick::Erf(quick::Clamped(x, quick::kErfEnd)); }); break;
        case kErfc: interleaved([](auto x) { return quick::Erfc(x); }); break;
        case kAtan: unary([](Vec x) { return AtanOf(x); }); break;
        // clang-format on
        case kKeep:
          ForEachVector([&](int v) { Store(slots[step->a] + v * kLanes, values[v]); });
          break;
        case kClamp:
          unary([low = Load(a), high = Load(slots[step->b])](Vec x) {
            return Lesser(high, Greater(low, x));
          });
          break;
        case kIfLess:
          ForEachVector([&](int v) {
            values[v] = Select(Load(a + v * kLanes) < Load(slots[step->b] + v * kLanes), values[v],
                               Load(slots[step->c] + v * kLanes));
          });
          break;
        case kRequireWithin: {
          Vec lowest = Load(a);
          Vec highest = Load(slots[step->b]);
          ForEachVector([&](int v) {
            lowest = Lesser(values[v], lowest);
            highest = Greater(values[v], highest);
          });
          is_declined |= Any((lowest < Load(a)) | (highest > Load(slots[step->b])));
          break;
        }
        case kAddExactly:
          binary([&](Vec x, Vec y) {
            declined = declined | (Abs(SumError(x, y, x + y)) > Vec(0.0));
            return x + y;
          });
          is_declined |= Any(declined);
          break;
        case kPow:
          binary([&](Vec x, Vec y) { return quick::Pow(x, y, declined); });
          is_declined |= Any(declined);
          break;
        case kSin:
        case kCos:
          unary([&](Vec x) { return quick::Sin(x, step->instruction == kCos ? 1 : 0, declined); });
          is_declined |= Any(declined);
          break;
        default:
          __builtin_unreachable();
      }
    }

    bool is_settled = false;
    if (target.type == DataType::kFloat32) {
      for (int i = 0; i < kTile; i += 16) __builtin_prefetch(to + 4 * (i + kWriteAhead), 1);
      is_settled = StoreIfSettled(values, code, margin, guard, reinterpret_cast<float*>(to));
    } else if (target.type == DataType::kFloat16) {
      is_settled = StoreIfSettled(values, code, margin, guard, reinterpret_cast<Float16*>(to));
    } else {
      double spilled[kTile];
      ForEachVector([&](int v) { Store(spilled + v * kLanes, values[v]); });
      is_settled = SettleAnyType(spilled, code, target, to);
    }
    if (is_declined || !is_settled) [[unlikely]]
      open |= uint64_t{1} << (first / kQuickGroup);
  }
  return open;
}

uint64_t Round(const QuickCode& code, const void* const* inputs, int count, Target target,
               void* to) {
  const auto size = static_cast<int64_t>(SizeOf(target.type));
  const int whole = count / kTile * kTile;
  const uint64_t open = RoundTiles(code, inputs, whole, target, static_cast<std::byte*>(to), size);
  if (whole == count) return open;

  // The last tile is a copy, filled up with its last element.
  alignas(64) std::byte copies[kQuickInputs + 1][kTile * sizeof(double)];
  const void* places[kQuickInputs] = {};
  for (const QuickStep* step = code.steps; step != code.steps + code.step_count; ++step) {
    const auto copy = [&]<class T>(T) {
      const T* from = static_cast<const T*>(inputs[step->a]);
      T* filled = reinterpret_cast<T*>(copies[step->a]);
      for (int i = 0; i < kTile; ++i) filled[i] = from[count - 1];
      __builtin_memcpy(filled, from + whole, (count - whole) * sizeof(T));
      places[step->a] = filled;
    };
    if (step->instruction == kLoadFloats) copy(float{});
    if (step->instruction == kLoadHalves) copy(Float16{});
    if (step->instruction == kLoadDoubles) copy(double{});
  }
  const uint64_t last = RoundTiles(code, places, kTile, target, copies[kQuickInputs], size);
  __builtin_memcpy(static_cast<std::byte*>(to) + whole * size, copies[kQuickInputs],
                   (count - whole) * size);
  return open | last << (whole / kQuickGroup);
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const QuickRoutines& QuickRoutines::For() {
  static constexpr QuickRoutines kRoutines = {ASSAY_ISA::Round};
  return kRoutines;
}
template const QuickRoutines& QuickRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
