// Comparisons, and operations on truth values and bits.

#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

using enum Native;

template <Native kOperation>
Tensor Swapped(const Call& call) {
  return call.Apply(kOperation, SecondOperand(call), call[0]);
}

Tensor Negation(const Call& call, const Tensor& truth) {
  return call.Apply(kXor, truth, ScalarOf(kBool, 1));
}

Tensor Not(const Call& call) { return Negation(call, call[0]); }
Tensor IsNan(const Call& call) { return Negation(call, Unary<kEqual>(call)); }

Tensor IsInf(const Call& call) {
  const auto equals = [&](std::string_view flag, double infinity) {
    return call.Apply(kEqual, call[0],
                      ScalarOf(call[0].type(), call.Flag(flag, true) ? infinity : NAN));
  };
  return call.Apply(kOr, equals("detect_positive", INFINITY), equals("detect_negative", -INFINITY));
}

Tensor BitwiseNot(const Call& call) {
  return call.Apply(kXor, call[0], call.Cast(ScalarOf(kInt64, -1), call[0].type()));
}

Tensor BitShift(const Call& call) {
  call.Get<std::string>("direction");
  ASSAY_REQUIRE(InfoOf(call[0].type()).kind == TypeKind::kUnsigned,
                "expected an unsigned type, got {}", NameOf(call[0].type()));
  const bool left = call.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return call.Apply(left ? kShiftLeft : kShiftRight, call[0], call[1]);
}

Tensor Select(const Call& call) {
  const Shape shape =
      BroadcastShapes(call[0].shape(), BroadcastShapes(call[1].shape(), call[2].shape()));
  return call.Produce({call[1].type(), shape}, [&](Context& context) {
    return kernels::Where(call[0], call[1], call[2], context);
  });
}

constexpr Operator kTable[] = {
    {"And", 1, kExact, "BB", Binary<kAnd>, "axis broadcast"},
    {"BitShift", 1, kExact, "II", BitShift, "direction"},
    {"BitwiseAnd", 1, kExact, "II", Binary<kAnd>},
    {"BitwiseNot", 1, kExact, "i", BitwiseNot},
    {"BitwiseOr", 1, kExact, "II", Binary<kOr>},
    {"BitwiseXor", 1, kExact, "II", Binary<kXor>},
    {"Equal", 1, kExact, "TT", Binary<kEqual>, "axis broadcast"},
    {"Greater", 1, kExact, "NN", Swapped<kLess>, "axis broadcast"},
    {"GreaterOrEqual", 1, kExact, "NN", Swapped<kLessOrEqual>},
    {"IsInf", 1, kExact, "f", IsInf, "detect_negative detect_positive"},
    {"IsNaN", 1, kExact, "f", IsNan},
    {"Less", 1, kExact, "NN", Binary<kLess>, "axis broadcast"},
    {"LessOrEqual", 1, kExact, "NN", Binary<kLessOrEqual>},
    {"Not", 1, kExact, "b", Not},
    {"Or", 1, kExact, "BB", Binary<kOr>, "axis broadcast"},
    {"Where", 1, kExact, "bTT", Select},
    {"Xor", 1, kExact, "BB", Binary<kXor>, "axis broadcast"},
};

}  // namespace

Operators LogicOperators() { return kTable; }

}  // namespace assay::runtime
