// A function is a long chain of dependent operations, and a CPU looks too little ahead to overlap
// it with the conversions at its ends. So each turn of the loop works on three groups: it widens
// the next, applies the function to this one, and rounds the one before.

#include "kernels/formula/curve_routines.h"
#include "kernels/formula/quick_functions.simd.h"
#include "kernels/rounding/midpoint.simd.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// Beyond these a function rounds to a constant, or its gate does if it is x times a gate.
constexpr double LimitOf(Curve curve) {
  using enum Curve;
  if (curve == kTanh) return quick::kTanhLimit;
  if (curve == kErf) return quick::kErfEnd;
  if (curve == kHardSwish) return 3;
  return curve == kExp || curve == kSigmoid ? 200 : 15;
}

constexpr bool IsGelu(Curve curve) { return curve == Curve::kGelu || curve == Curve::kGeluByTanh; }
constexpr bool IsGated(Curve curve) { return IsGelu(curve) || curve == Curve::kHardSwish; }

// Gelu's erfc is within 762u of an argument below 10.7. That is within 2u, which adds 2u (2 x^2 +
// 2) < 470u. The sigmoid is within 665u of an argument below 265. That is within 4u, which adds
// 1060u. The last product and the ends of the interval take 4u, for which the others have room too.
// HardSwish has a rounded constant and three operations.
constexpr double ErrorOf(Curve curve) {
  if (curve == Curve::kHardSwish) return 8 * kRoundoff;
  return IsGelu(curve) ? 2 * kQuickSeriesError : kQuickSeriesError;
}

template <Curve kCurve>
Vec Limited(Vec x) {
  const Vec raised = Greater(Vec(-LimitOf(kCurve)), x);
  return IsGated(kCurve) ? raised : Lesser(Vec(LimitOf(kCurve)), raised);
}

template <Curve kCurve, class V>
V ValueOf(const V& x) {
  if constexpr (kCurve == Curve::kExp) return quick::Exp(x);
  if constexpr (kCurve == Curve::kSigmoid) return quick::Sigmoid(x);
  if constexpr (kCurve == Curve::kTanh) return quick::Tanh(x);
  if constexpr (kCurve == Curve::kErf) return quick::Erf(x);
  const V t = Map([](Vec one) { return Lesser(Vec(LimitOf(kCurve)), one); }, x);
  if constexpr (kCurve == Curve::kHardSwish) return MulAdd(x, t + V(3.0), V(0.0)) * V(1.0 / 6);
  if constexpr (kCurve == Curve::kGelu) {
    constexpr double kRootOfHalf = 0x1.6a09e667f3bcdp-1;
    return x * V(0.5) * quick::Erfc(t * V(-kRootOfHalf));
  }
  constexpr double kLinear = 0x1.9884533d43651p+0;  // sqrt(8 / pi)
  constexpr double kCubic = 0x1.2444f2a4d8b4bp-4;   // 0.044715 times that.
  return x * quick::Sigmoid(t * MulAdd(t * t, V(kCubic), V(kLinear)));
}

// Float16 values give HardSwish many ties, and those below -3 give zeros. If x is a multiple of
// 2^-22 its estimate rounds as it should: x (x + 3) is exact, and either six times a boundary or
// more than 2^-49 of itself away. The constant 1/6 is within u / 2, so a tie stays one.
Mask HardSwishIsSafe(Vec limited) { return (limited + Vec(0x1.8p30)) - Vec(0x1.8p30) == limited; }

// The midpoint test fails on zeros, subnormal numbers and NaN too, which both ends of the interval
// settle. An odd function keeps a zero's sign, and Gelu's exact zeros are +0.
template <Curve kCurve, class T>
[[gnu::noinline]] bool SettleByEnds(const T* from, const double* values, T* to) {
  QuickTest<T> test;
  for (int i = 0; i < kQuickGroup; i += kLanes) {
    const Vec x = LoadNarrow(from + i);
    Vec y = CanonicalNan(Load(values + i));
    if (kCurve == Curve::kTanh) y = Select(x == Vec(0.0), x, y);
    if (IsGelu(kCurve)) y = Select((x == Vec(0.0)) | (x == Vec(-kInfinity)), Vec(0.0), y);
    Vec error(ErrorOf(kCurve));
    if (kCurve == Curve::kHardSwish)
      error = Select(HardSwishIsSafe(Limited<kCurve>(x)), Vec(0.0), error);
    test.StoreEnds(to + i, y * (Vec(1.0) - error), y * (Vec(1.0) + error));
  }
  return test.IsSettled();
}

// `count` is a whole number of groups, at least one.
template <Curve kCurve, class T>
[[gnu::flatten, gnu::noinline]] uint64_t RoundGroups(const T* x, int count, T* to) {
  constexpr int kAtOnce = kRegisters / 8;
  constexpr int kStep = kAtOnce * kLanes;
  const uint64_t margin = MarginOf(ErrorOf(kCurve));
  const Vec guard(MidpointTest<T>::Guard(margin));
  alignas(64) double groups[3][kQuickGroup];
  double* before = groups[0];
  double* current = groups[1];
  double* next = groups[2];
  for (int i = 0; i < kQuickGroup; i += kLanes) {
    Store(before + i, Vec(1.0));  // The first turn stores these, and the second replaces them.
    Store(current + i, Limited<kCurve>(LoadNarrow(x + i)));
  }

  uint64_t open = 0;
  MidpointTest<T> test;
  const auto round = [&](int first, int i) {
    test.Include(Load(before + i), guard);
    StoreNarrow(to + first + i, Load(before + i));
  };
  const auto settle = [&](int first) {
    if (!test.IsSettled(margin) && !SettleByEnds<kCurve>(x + first, before, to + first))
        [[unlikely]]
      open |= uint64_t{1} << (first / kQuickGroup);
    test = {};
  };
  for (int first = 0; first < count; first += kQuickGroup) {
    const int earlier = first == 0 ? 0 : first - kQuickGroup;
    const T* later = x + Least(first + kQuickGroup, count - kQuickGroup);
    for (int i = 0; i < kQuickGroup; i += 64 / sizeof(T)) {
      __builtin_prefetch(later + i + kWriteAhead);
      __builtin_prefetch(to + earlier + i + kWriteAhead, 1);
    }
#pragma GCC unroll 1
    for (int i = 0; i < kQuickGroup; i += kStep) {
      Several<kAtOnce> values;
      Unrolled<kAtOnce>([&](int v) { round(earlier, i + v * kLanes); });
      Unrolled<kAtOnce>([&](int v) {
        values.of[v] = Load(current + i + v * kLanes);
        Store(next + i + v * kLanes, Limited<kCurve>(LoadNarrow(later + i + v * kLanes)));
      });
      values = ValueOf<kCurve>(values);
      Unrolled<kAtOnce>([&](int v) { Store(current + i + v * kLanes, values.of[v]); });
    }
    settle(earlier);
    double* const free = before;
    before = current;
    current = next;
    next = free;
  }
  for (int i = 0; i < kQuickGroup; i += kLanes) round(count - kQuickGroup, i);
  settle(count - kQuickGroup);
  return open;
}

// Its chain is short enough to do without the stages. Zeros always pass the test. NaN and the other
// safe results do once a group has failed, since finding them takes time.
template <class T>
[[gnu::flatten, gnu::noinline]] uint64_t RoundHardSwish(const T* x, int count, T* to) {
  constexpr Curve kCurve = Curve::kHardSwish;
  const uint64_t margin = MarginOf(ErrorOf(kCurve));
  const Vec guard(MidpointTest<T>::Guard(margin));
  const auto settles = [&](auto is_lenient) {
    MidpointTest<T> test;
#pragma GCC unroll 8
    for (int i = 0; i < kQuickGroup; i += kLanes) {
      if (i % 16 == 0) {
        __builtin_prefetch(x + i + kWriteAhead);
        __builtin_prefetch(to + i + kWriteAhead, 1);
      }
      const Vec limited = Limited<kCurve>(LoadNarrow(x + i));
      const Vec y = ValueOf<kCurve>(limited);
      const Mask passes = is_lenient ? HardSwishIsSafe(limited) | IsNan(y) : y == Vec(0.0);
      test.Include(Select(passes, Vec(1.0), y), guard);
      StoreNarrow(to + i, is_lenient ? CanonicalNan(y) : y);
    }
    return test.IsSettled(margin);
  };
  uint64_t open = 0;
  bool has_failed = false;
  for (int first = 0; first < count; first += kQuickGroup, x += kQuickGroup, to += kQuickGroup) {
    if (has_failed ? settles(std::true_type()) : settles(std::false_type())) [[likely]]
      continue;
    has_failed = true;
    double values[kQuickGroup];
    for (int i = 0; i < kQuickGroup; i += kLanes)
      Store(values + i, ValueOf<kCurve>(Limited<kCurve>(LoadNarrow(x + i))));
    if (!SettleByEnds<kCurve>(x, values, to)) open |= uint64_t{1} << (first / kQuickGroup);
  }
  return open;
}

// The last group is a copy, filled up with its last element.
template <class T>
uint64_t RoundAs(Curve curve, const T* x, int count, T* to) {
  using enum Curve;
  static constexpr uint64_t (*kLoops[])(const T*, int, T*) = {
      RoundGroups<kExp, T>, RoundGroups<kSigmoid, T>, RoundGroups<kTanh, T>,
      RoundGroups<kErf, T>, RoundGroups<kGelu, T>,    RoundGroups<kGeluByTanh, T>,
      RoundHardSwish<T>};
  const auto loop = kLoops[static_cast<int>(curve)];
  const int whole = count / kQuickGroup * kQuickGroup;
  const uint64_t open = whole == 0 ? 0 : loop(x, whole, to);
  if (whole == count) return open;
  T copies[2][kQuickGroup];
  for (T& element : copies[0]) element = x[count - 1];
  __builtin_memcpy(copies[0], x + whole, (count - whole) * sizeof(T));
  const uint64_t last = loop(copies[0], kQuickGroup, copies[1]);
  __builtin_memcpy(to + whole, copies[1], (count - whole) * sizeof(T));
  return open | last << (whole / kQuickGroup);
}

uint64_t RoundCurve(Curve curve, DataType type, const void* x, int count, void* to) {
  if (type == DataType::kFloat32)
    return RoundAs(curve, static_cast<const float*>(x), count, static_cast<float*>(to));
  return RoundAs(curve, static_cast<const Float16*>(x), count, static_cast<Float16*>(to));
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const CurveRoutines& CurveRoutines::For() {
  static constexpr CurveRoutines kRoutines = {ASSAY_ISA::RoundCurve};
  return kRoutines;
}
template const CurveRoutines& CurveRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
