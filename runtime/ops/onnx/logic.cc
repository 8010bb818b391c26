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
    return call.Apply(kEqual, call[0], ScalarOf(kFloat32, call.Flag(flag) ? infinity : NAN));
  };
  return call.Apply(kOr, equals("detect_positive", INFINITY), equals("detect_negative", -INFINITY));
}

Tensor BitwiseNot(const Call& call) {
  return call.Apply(kXor, call[0], call.Cast(ScalarOf(kInt64, -1), call[0].type()));
}

// As unsigned bits, a negative amount is beyond the width, and shifts everything out.
Tensor BitShift(const Call& call) {
  const DataType type = call[0].type();
  const auto shifted = [&](Native direction, const Tensor& x) {
    return call
        .Apply(direction, x.Reinterpreted(BitsTypeOf(type)),
               call[1].Reinterpreted(BitsTypeOf(type)))
        .Reinterpreted(type);
  };
  if (call.Choice("direction") == "LEFT") return shifted(kShiftLeft, call[0]);
  if (InfoOf(type).kind == TypeKind::kUnsigned) return shifted(kShiftRight, call[0]);
  const Tensor signs =
      call.Run("Neg", {call.Cast(call.Apply(kLess, call[0], ScalarOf(type, 0)), type)});
  return call.Apply(kXor, shifted(kShiftRight, call.Apply(kXor, call[0], signs)), signs);
}

Tensor Select(const Call& call) {
  const Shape shape =
      BroadcastShapes(call[0].shape(), BroadcastShapes(call[1].shape(), call[2].shape()));
  return call.Produce({call[1].type(), shape}, [&](Context& context) {
    return kernels::Where(call[0], call[1], call[2], context);
  });
}

}  // namespace

Operators LogicOperators() {
  return {
      {"And", 1, kExact, Signature("BB", "A B"), Binary<kAnd>, kElementwise, OldBroadcasting()},
      {"BitShift",
       11,
       kExact,
       "II",
       BitShift,
       kElementwise,
       {Choice("direction", "LEFT RIGHT").Required()}},
      {"BitwiseAnd", 18, kExact, "II", Binary<kAnd>, kElementwise},
      {"BitwiseNot", 18, kExact, "i", BitwiseNot, kElementwise},
      {"BitwiseOr", 18, kExact, "II", Binary<kOr>, kElementwise},
      {"BitwiseXor", 18, kExact, "II", Binary<kXor>, kElementwise},
      {"Equal", 1, kExact, Signature("TT", "A B"), Binary<kEqual>,
       kElementwise | kStepped | kAnyIntegerWidth, OldBroadcasting()},
      {"Greater", 1, kExact, Signature("NN", "A B"), Swapped<kLess>,
       kElementwise | kStepped | kAnyIntegerWidth, OldBroadcasting()},
      {"GreaterOrEqual", 12, kExact, Signature("NN", "A B"), Swapped<kLessOrEqual>,
       kElementwise | kStepped | kAnyIntegerWidth},
      {"IsInf",
       10,
       kExact,
       "r",
       IsInf,
       kElementwise,
       {Flag("detect_negative", true), Flag("detect_positive", true)}},
      {"IsNaN", 9, kExact, "r", IsNan, kElementwise},
      {"Less", 1, kExact, Signature("NN", "A B"), Binary<kLess>,
       kElementwise | kStepped | kAnyIntegerWidth, OldBroadcasting()},
      {"LessOrEqual", 12, kExact, Signature("NN", "A B"), Binary<kLessOrEqual>,
       kElementwise | kStepped | kAnyIntegerWidth},
      {"Not", 1, kExact, "b", Not, kElementwise},
      {"Or", 1, kExact, Signature("BB", "A B"), Binary<kOr>, kElementwise, OldBroadcasting()},
      {"Where", 9, kExact, Signature("bTT", "condition X Y"), Select, kElementwise | kCopies},
      {"Xor", 1, kExact, Signature("BB", "A B"), Binary<kXor>, kElementwise, OldBroadcasting()},
  };
}

}  // namespace assay::runtime
