#include "kernels/formula/ball_functions.simd.h"
#include "kernels/rounding/target.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

using enum Operation;

BallVec At(const Balls& balls, int i) { return {Load(balls.mid + i), Load(balls.radius + i)}; }

void Put(Balls& balls, int i, BallVec value) {
  Store(balls.mid + i, value.mid);
  Store(balls.radius + i, value.radius);
}

Mask IsOrdinary(BallVec x) { return Abs(x.mid) + x.radius < Vec(kHuge); }

// NaN stays in vector code, so that a tensor full of it is not slow.
[[gnu::noinline]] void Repair(Operation operation, const Balls& a, const Balls* b, int count,
                              Balls& result) {
  for (int i = 0; i < count; i += kLanes) {
    Mask nan = IsNan(Load(a.mid + i));
    if (b != nullptr) nan = nan | IsNan(Load(b->mid + i));
    unsigned done = LaneBits(IsOrdinary(At(result, i)));
    if (operation != kPow) {
      Put(result, i, Choose(nan, {Vec(kNan), Vec(0.0)}, At(result, i)));
      done |= LaneBits(nan);
    }
    for (unsigned open = ~done & kAllLanes; open != 0; open &= open - 1) {
      const int at = i + __builtin_ctz(open);
      const Ball ball = SpecialCase(operation, {a.mid[at], a.radius[at]},
                                    b == nullptr ? Ball{1, 0} : Ball{b->mid[at], b->radius[at]});
      result.mid[at] = ball.mid;
      result.radius[at] = ball.radius;
    }
  }
}

void Apply(Operation operation, const Balls* const* operands, int count, Balls& result) {
  const Balls& a = *operands[0];
  const Balls* b = operands[1];
  const auto each = [&](const auto& at) __attribute__((flatten)) {
    Mask ordinary = Vec(0.0) == Vec(0.0);
    for (int i = 0; i < count; i += kLanes) {
      const BallVec value = at(i);
      Put(result, i, value);
      ordinary = ordinary & IsOrdinary(value);
    }
    if (LaneBits(ordinary) != kAllLanes) Repair(operation, a, b, count, result);
  };
  const auto unary = [&](const auto& function) { each([&](int i) { return function(At(a, i)); }); };
  const auto binary = [&](const auto& function) {
    each([&](int i) { return function(At(a, i), At(*b, i)); });
  };
  using B = BallVec;
  switch (operation) {
    case kAdd:
      return binary([](B x, B y) { return Add(x, y); });
    case kSubtract:
      return binary([](B x, B y) { return Add(x, Negated(y)); });
    case kMultiply:
      return binary([](B x, B y) { return Multiply(x, y); });
    case kDivide:
      return binary([](B x, B y) { return Divide(x, y); });
    case kMax:
      return binary([](B x, B y) { return Extreme(x.mid < y.mid, x, y); });
    case kMin:
      return binary([](B x, B y) { return Extreme(y.mid < x.mid, x, y); });
    case kPow:
      return binary([](B x, B y) { return Pow(x, y); });
    case kNegate:
      return unary([](B x) { return Negated(x); });
    case kAbs:
      return unary([](B x) { return B{Abs(x.mid), x.radius}; });
    case kSqrt:
      return unary([](B x) { return SquareRoot(x); });
    case kExp:
      return unary([](B x) { return Exp(x); });
    case kExpm1:
      return unary([](B x) { return Expm1(x); });
    case kLog:
      return unary([](B x) { return Log(x); });
    case kLog1p:
      return unary([](B x) { return Log1p(x); });
    case kSigmoid:
      return unary([](B x) { return Sigmoid(x); });
    case kTanh:
      return unary([](B x) { return Tanh(x); });
    case kErf:
      return unary([knots = ErfKnots()](B x) { return Erf<false>(x, knots); });
    case kErfc:
      return unary([knots = ErfKnots()](B x) { return Erf<true>(x, knots); });
    case kSin:
      return unary([](B x) { return Sin(x, 0); });
    case kCos:
      return unary([](B x) { return Sin(x, 1); });
    case kAtan:
      return unary([](B x) { return Atan(x); });
    default:
      for (int i = 0; i < count; i += kLanes) {
        Put(result, i, ChooseIfLess(At(a, i), At(*b, i), At(*operands[2], i), At(*operands[3], i)));
      }
  }
}

void Accumulate(const Balls& terms, int count, BallSums& sums) {
  for (int i = 0; i < count; i += kLanes) {
    const BallVec term = At(terms, i);
    const BallVec total = At(sums.total, i);
    const Vec high = total.mid + term.mid;
    const BallVec low = Add({Load(sums.low + i), Load(sums.lost + i)},
                            {SumError(total.mid, term.mid, high), Vec(0.0)});
    Put(sums.total, i, {high, total.radius + term.radius});
    Store(sums.low + i, low.mid);
    Store(sums.lost + i, low.radius);
  }
}

void Close(int count, BallSums& sums) {
  for (int i = 0; i < count; i += kLanes) {
    const BallVec total = At(sums.total, i);
    const BallVec sum = Add(total, {Load(sums.low + i), Load(sums.lost + i)});
    const Mask exactly_non_finite = IsFinite(total.radius) & !IsFinite(total.mid);
    const BallVec special =
        Choose(exactly_non_finite, {total.mid, Vec(0.0)}, {Vec(0.0), Vec(kInfinity)});
    Put(sums.total, i, Choose(IsOrdinary(sum), sum, special));
  }
}

void Finish(const Balls& balls, bool never_negative, int count, Balls& result) {
  for (int i = 0; i < count; i += kLanes) {
    const BallVec x = At(balls, i);
    const Vec widened = MulAdd(x.radius, Vec(1 + 0x1p-20), Abs(x.mid) * Vec(2 * kRoundoff));
    BallVec ball = {x.mid + Vec(0.0), Where(x.radius > Vec(0.0), widened)};
    if (never_negative) {
      // From +0 up to twice the radius.
      ball.mid = Select((ball.mid < ball.radius) & IsOrdinary(ball), ball.radius, ball.mid);
    }
    Put(result, i, ball);
  }
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const BallRoutines& BallRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr BallRoutines kRoutines = {Apply, Accumulate, Close, Finish};
  return kRoutines;
}
template const BallRoutines& BallRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
