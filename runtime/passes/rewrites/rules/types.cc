// Rules that run the same operator in another element type.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

// False for a shape, a list of axes or a condition, whose type ONNX prescribes.
bool MayChangeType(Formula& f, size_t input) {
  if (IsFloat(f[input].type())) return true;
  if (f.Is("Where")) return input > 0;
  if (f.Is("Pad ScatterND")) return input == 0 || input == 2;
  return input == 0 || Is(f.node(), kElementwise) ||
         f.Is("Concat Gather GatherElements MatMul ScatterElements");
}

void NeedRetypable(Formula& f, DataType type) {
  Need(f.node().Subgraphs().empty() && !Is(f.node(), kQuantizes) && !Is(f.node(), kUsersOwn) &&
       !f.Is("BitCast CastLike"));
  const bool moves = Is(f.node(), kCopies) || f.Is("NonZero Shape Size");
  Need(IsFloat(type) || moves ||
       (type == kBool ? f.Is("ReduceMax ReduceMin") : Is(f.node(), kAnyIntegerWidth)));
}

bool IsRuledOut(const Term& x) {
  return x && x.formula().limits().without_types.contains(x.type());
}

Term InSubstitute(const Term& x) {
  if (!IsRuledOut(x)) return x;
  const DataType type = SubstituteFor(x.type()).value_or(x.type());
  if (x.type() == kFloat64) x.formula().AddsRounding();
  if (!x.is_constant()) return x.formula().BoundaryCast(x, type);
  const Term y = Cast(x, type);
  Need(IsFloat(type) ? y.bounds().IsFinite() || !x.bounds().IsFinite() : x.bounds().FitsIn(type),
       fmt::format("a constant does not fit {}", NameOf(type)));
  return y;
}

// Gives `y`, the node's result in the substitute type, the type of `output` again. Declines if the
// two types could give different values.
Term FromSubstitute(const Term& y, const Term& output) {
  const DataType type = output.type();
  if (!IsRuledOut(output) || y.type() == type) return y;
  if (type == kFloat64) y.formula().AddsRounding();
  if (!IsFloat(type) && type != kBool && !output.may_wrap()) {
    Need(InfoOf(type).size < 4 ? y.bounds().FitsIn(type) : output.bounds().FitsIn(kInt32),
         fmt::format("its results may differ between {} and int32, by overflow", NameOf(type)));
  }
  return y.formula().BoundaryCast(y, type);
}

Term CastInSubstitutes(Formula& f) {
  const Term x = InSubstitute(f[0]);
  const DataType type = f.output().type();
  if (!IsRuledOut(f.output())) return Cast(x, type);
  if (type != kBool || f[0].type() == kBool) {
    if (IsFloat(type) && !FitsFloat32(x.type())) f.AddsRounding();
    if (type == kFloat16 || type == kBfloat16) f.AddsRounding();
    return FromSubstitute(Cast(x, SubstituteFor(type).value_or(type)), f.output());
  }
  f.NeedNoNan(x);
  return AsBool(Apply("Ceil", Clip(Apply("Abs", IsFloat(x.type()) ? x : Cast(x, kFloat32)), 0, 1)));
}

// For a node with tensors of a type that is ruled out: the same node on their substitutes.
Terms InSubstitutes(Formula& f) {
  Terms inputs = f.inputs();
  const auto is_computed = [](const Term& x) { return IsRuledOut(x) && !x.is_constant(); };
  const bool has_input = std::ranges::any_of(inputs, is_computed);
  Need(has_input || (!f.node().outputs[0].empty() && IsRuledOut(f.output())));
  if (f.Is("Cast")) return {CastInSubstitutes(f)};
  bool has_changed = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!IsRuledOut(f[i]) || !MayChangeType(f, i)) {
      if (is_computed(f[i]) && f[i].type() != kBool)
        throw Declined{fmt::format("ONNX wants input {} in {}", i, NameOf(f[i].type())),
                       Declined::kShapes};
      Need(!is_computed(f[i]));
      continue;
    }
    NeedRetypable(f, f[i].type());
    if (IsFloat(f[i].type()) && !Is(f.node(), kCopies)) f.AddsRounding();
    inputs[i] = InSubstitute(f[i]);
    has_changed = true;
  }
  Need(has_changed);
  Terms results = f.SameOp(inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]) results[i] = FromSubstitute(results[i], f.output(i));
  }
  return results;
}

// A 16-bit float is computed in float32, which rounds twice. Short integers and bool are computed
// in int32; the Cast back wraps around just as their own arithmetic would.
Terms InWiderType(Formula& f) {
  Need(!f.Is("Cast Identity"));
  Terms inputs = f.inputs();
  bool has_changed = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!f[i] || InfoOf(f[i].type()).size >= 4 || IsSmall(f[i].type()) || !MayChangeType(f, i))
      continue;
    NeedRetypable(f, f[i].type());
    if (IsFloat(f[i].type()) && !Is(f.node(), kCopies) && !Is(f.node(), kStepped)) f.AddsRounding();
    inputs[i] = Cast(f[i], IsFloat(f[i].type()) ? kFloat32 : kInt32);
    has_changed = true;
  }
  Need(has_changed);
  return f.SameOp(inputs);
}

// For an SDK that has int64 tensors, but not this operator on them.
Terms InNarrowerType(Formula& f) {
  Need(Is(f.node(), kAnyIntegerWidth) && f[0].type() == kInt64);
  Terms inputs = f.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!f[i] || f[i].type() != kInt64 || !MayChangeType(f, i)) continue;
    Need(f[i].bounds().FitsIn(kInt32) && f.output().bounds().FitsIn(kInt32), "int32 may overflow");
    inputs[i] = Cast(f[i], kInt32);
  }
  return f.SameOp(inputs);
}

}  // namespace

Rules TypeRules() {
  return {
      {"in_substitute_type", "", InSubstitutes, kSameBits, Preference::kFirst},
      {"in_wider_type", "", InWiderType, kSameBits, Preference::kLastResort},
      {"in_narrower_type", "", InNarrowerType, kSameBits, Preference::kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
