// Rules for comparisons, logic and Where. Models use these operators to get rid of infinities and
// NaN, so each rule is either right for all values, or first proves that there are no such values.

#include <cfloat>

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

Term Not(const Term& x) { return Apply("Not", x); }

// True where `x` is not NaN. It is left out if no element can be NaN.
Term IsNumber(const Term& x) {
  if (!IsFloat(x.type()) || (x.is_constant() && !x.bounds().may_be_nan)) return {};
  return Apply("Or", Apply("Less", x, 1.0), Apply("Greater", x, 0.0));
}

// a <= b is Not(a > b), except that both are false if either is NaN.
Term ByOpposite(Formula& f) {
  const Term less = Apply("Less", f[0], f[1]);
  const Term greater = Apply("Greater", f[0], f[1]);
  Term opposite = f.Is("LessOrEqual") ? greater : less;
  if (f.Is("Equal")) opposite = Apply("Or", less, greater);
  Term y = Not(opposite);
  for (const Term& is_number : {IsNumber(f[0]), IsNumber(f[1])}) {
    if (is_number) y = Apply("And", y, is_number);
  }
  return y;
}

Term Mirrored(Formula& f) { return Apply(f.Is("Less") ? "Greater" : "Less", f[1], f[0]); }

Term SpecialValue(Formula& f) {
  const Term x = Widened(f[0]);
  if (f.Is("IsNaN")) return Not(IsNumber(x));
  const double largest = x.type() == kFloat64 ? DBL_MAX : FLT_MAX;
  const bool above = f.call().Flag("detect_positive");
  const bool below = f.call().Flag("detect_negative");
  if (above && below) return Apply("Greater", Apply("Abs", x), largest);
  if (below) return Apply("Greater", Apply("Neg", x), largest);
  return Apply("Greater", x, above ? largest : INFINITY);
}

// 1 where a > b, and else 0. The difference of two floats is zero only if they are equal.
Term Exceeds(const Term& a, const Term& b) {
  const Term difference = a - b;
  if (IsFloat(a.type())) {
    a.formula().NeedNoNan(difference);
  } else {
    const Bounds x = a.bounds();
    const Bounds y = b.bounds();
    Need(Bounds{x.low - y.high, x.high - y.low}.FitsIn(a.type()), "a difference may overflow");
  }
  return IsFloat(a.type()) ? Cast(Apply("Ceil", Clip(difference, 0, 1)), kFloat32)
                           : Clip(Cast(difference, kFloat32), 0, 1);
}

Term ComparisonAsArithmetic(Formula& f) {
  const auto operand = [&](size_t i) {
    const bool is_narrow = !IsFloat(f[i].type()) && InfoOf(f[i].type()).size < 4;
    return is_narrow ? Cast(f[i], kFloat32) : f[i];
  };
  const Term a = operand(0);
  const Term b = operand(1);
  if (f.Is("Equal")) return AsBool(1.0 - Exceeds(a, b) - Exceeds(b, a));
  const Term y = f.Is("Greater LessOrEqual") ? Exceeds(a, b) : Exceeds(b, a);
  return AsBool(f.Is("Greater Less") ? y : 1.0 - y);
}

Term LogicAsArithmetic(Formula& f) {
  const Term a = Cast(f[0], kFloat32);
  if (f.Is("Not")) return AsBool(1.0 - a);
  const Term b = Cast(f[1], kFloat32);
  return AsBool(f.Is("And") ? a * b : a + b - a * b * (f.Is("Or") ? 1.0 : 2.0));
}

// The two operands become rows 0 and 1 of a matrix, and the condition is the index of the row.
Term WhereAsGather(Formula& f) {
  const Term index = Cast(f[0], kInt32);
  const auto is_scalar = [](const Term& x) { return x.is_constant() && x.rank() == 0; };
  if (is_scalar(f[1]) && is_scalar(f[2]))
    return Apply("Gather", Concat({Reshape(f[2], {1}), Reshape(f[1], {1})}, 0), index);
  const Shape shape = f.output().shape();
  const auto row = [&](const Term& x) { return Reshape(Expand(x, shape), {1, f.output().size()}); };
  return Apply("GatherElements", Concat({row(f[2]), row(f[1])}, 0), row(index));
}

// a * c + b * (1 - c). For each element one of the two terms is zero, so the bits stay the same.
Term WhereAsArithmetic(Formula& f) {
  f.NeedFinite(f[1]);
  f.NeedFinite(f[2]);
  const DataType type = f[1].type() == kBool ? kFloat32 : f[1].type();
  const Term chosen = Cast(f[0], type);
  const auto is_zero = [](const Term& x) {
    return x.is_constant() && x.rank() == 0 && kernels::ReadDouble(x.constant(), 0) == 0;
  };
  const Term first = Cast(f[1], type) * chosen;
  const Term second = Cast(f[2], type) * (1.0 - chosen);
  const Term y = is_zero(f[2]) ? first : Plus(is_zero(f[1]) ? Term() : first, second);
  return f[1].type() == kBool ? AsBool(y) : y;
}

// A Min lowers the operand that is not chosen to minus infinity, and a Max then takes the other.
// Unlike the arithmetic form, this is right for infinite operands.
Term WhereAsMinAndMax(Formula& f) {
  Need(IsFloat(f[1].type()));
  f.NeedNoNan(f[1]);
  f.NeedNoNan(f[2]);
  const Term ceiling = (Cast(f[0], f[1].type()) - 0.5) * double{INFINITY};
  return Apply("Max", Apply("Min", f[1], ceiling), Apply("Min", f[2], ceiling * -1.0));
}

}  // namespace

Rules LogicRules() {
  using enum Preference;
  return {
      {"compare_mirrored", "Greater Less", Mirrored, kSameBits},
      {"compare_by_opposite", "Equal GreaterOrEqual LessOrEqual", ByOpposite, kSameBits,
       kLastResort},
      {"compare_as_arithmetic", "Equal Greater GreaterOrEqual Less LessOrEqual",
       ComparisonAsArithmetic, kSameBits, kLastResort},
      {"special_value_by_comparing", "IsInf IsNaN", SpecialValue, kSameBits},
      {"logic_as_arithmetic", "And Not Or Xor", LogicAsArithmetic, kSameBits},
      {"where_as_gather", "Where", WhereAsGather, kSameBits, kLastResort},
      {"where_as_arithmetic", "Where", WhereAsArithmetic, kSameBits, kLastResort},
      {"where_as_min_and_max", "Where", WhereAsMinAndMax, kSameBits, kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
