// Rules for functions with steps or corners: Sign, Floor, Round, Mod, shifts, Min and Max. All keep
// the bits.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

template <class B>
Term Above(const Term& a, const B& b) {
  return Cast(Apply("Greater", a, b), a.type());
}
template <class B>
Term Below(const Term& a, const B& b) {
  return Cast(Apply("Less", a, b), a.type());
}

// The last term adds nothing, except that it makes the sign of NaN a NaN.
Term Sign(Formula& f) {
  const Term sign = Above(f[0], 0.0) - Below(f[0], 0.0);
  return IsFloat(f[0].type()) ? sign + Clip(f[0], -1, 1) * 0.0 : sign;
}

Term FloorOrCeilMirrored(Formula& f) {
  return Apply(f.Is("Ceil") ? "Floor" : "Ceil", f[0] * -1.0) * -1.0;
}

Term FloorByRound(Formula& f) {
  const Term nearest = Apply("Round", f[0]);
  return nearest - Above(nearest, f[0]);
}

// A Cast to int32 truncates. From 2^23 on, every float32 is a whole number already.
Term FloorByCast(Formula& f) {
  Need(f[0].type() == kFloat32);
  const Term x = Clip(f[0], -0x1p23, 0x1p23);
  const Term whole = Cast(Cast(x, kInt32), kFloat32);
  const Term floor = whole - Above(whole, x);
  const Bounds bounds = f[0].bounds();
  if (!bounds.may_be_nan && bounds.low >= -0x1p23 && bounds.high <= 0x1p23) return floor;
  return Where(Apply("Less", Apply("Abs", f[0]), 0x1p23), floor, f[0]);
}

// Round takes a tie to the even neighbour, so a fraction of one half goes up only from an odd
// number.
Term RoundByFloor(Formula& f) {
  const double whole = std::ldexp(1, InfoOf(f[0].type()).precision);
  const Term x = Clip(f[0], -whole, whole);
  const Term below = Apply("Floor", x);
  const Term rest = x - below;
  const Term is_odd = below - Apply("Floor", below * 0.5) * 2.0;
  const Term is_over = Above(rest, 0.5);
  return Apply("Floor", f[0]) + (is_over + is_odd * (1.0 - is_over - Below(rest, 0.5)));
}

// Div truncates, which gives fmod. Without fmod the result has the divisor's sign, so a remainder
// of the other sign is moved by the divisor.
Term Remainder(Formula& f) {
  Need(!IsFloat(f[0].type()), "a quotient of floats is rounded");
  const Term rest = f[0] - f[0] / f[1] * f[1];
  if (f.call().Flag("fmod") || InfoOf(rest.type()).kind == TypeKind::kUnsigned) return rest;
  return rest + f[1] * Below(rest * Apply("Sign", f[1]), 0.0);
}

Term Shift(Formula& f) {
  Need(InfoOf(f[0].type()).kind == TypeKind::kUnsigned && f[1].is_constant() &&
       f[1].bounds().high < InfoOf(f[0].type()).bits);
  const Term power = f.SameOp({f.Scalar(f[0].type(), 1), f[1]}, {{"direction", "LEFT"}})[0];
  return f.call().Choice("direction") == "LEFT" ? f[0] * power : f[0] / power;
}

Term ExtremeByOpposite(Formula& f) {
  Need(f.inputs().size() == 2 && IsFloat(f[0].type()));
  return Apply(f.Is("Max") ? "Min" : "Max", f[0] * -1.0, f[1] * -1.0) * -1.0;
}

Term ExtremeAsClip(Formula& f) {
  Need(f.inputs().size() == 2 && f[1].is_constant() && f[1].rank() == 0 &&
       !f[1].bounds().may_be_nan);
  // The other bound is written out, since runtimes would otherwise clip an infinity to the largest
  // finite number.
  const Term open =
      IsFloat(f[0].type()) ? f.Scalar(f[0].type(), f.Is("Max") ? INFINITY : -INFINITY) : Term();
  return f.Op("Clip", f.Is("Max") ? Terms{f[0], f[1], open} : Terms{f[0], open, f[1]});
}

Term ExtremeAsWhere(Formula& f) {
  Need(f.inputs().size() == 2);
  f.NeedNoNan(f[1]);
  return Where(Apply(f.Is("Max") ? "Less" : "Greater", f[0], f[1]), f[1], f[0]);
}

Term ExtremeAsReduce(Formula& f) {
  Terms rows;
  for (const Term& x : f.inputs())
    rows.push_back(Reshape(Expand(x, f.output().shape()), {1, 1, f.output().size()}));
  return Reduce("Reduce" + f.node().op_type, Concat(rows, 1), {1});
}

}  // namespace

Rules SteppedRules() {
  using enum Preference;
  return {
      {"sign_by_comparing", "Sign", Sign, kSameBits},
      {"floor_and_ceil_mirrored", "Ceil Floor", FloorOrCeilMirrored, kSameBits},
      {"floor_by_round", "Floor", FloorByRound, kSameBits},
      {"floor_by_cast", "Floor", FloorByCast, kSameBits, kLastResort},
      {"round_by_floor", "Round", RoundByFloor, kSameBits},
      {"mod_by_div", "Mod", Remainder, kSameBits},
      {"shift_as_arithmetic", "BitShift", Shift, kSameBits},
      {"extreme_by_opposite", "Max Min", ExtremeByOpposite, kSameBits, kLastResort},
      {"extreme_as_clip", "Max Min", ExtremeAsClip, kSameBits, kLastResort},
      {"extreme_as_reduce", "Max Min", ExtremeAsReduce, kSameBits, kLastResort},
      {"extreme_as_where", "Max Min", ExtremeAsWhere, kSameBits, kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
