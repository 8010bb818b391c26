// Conversions between types.

#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

using kernels::Overflow;
using kernels::ToPowerOfTwo;

constexpr std::string_view kSmallIntegerCast = "small_integer_cast";

kernels::Target TargetOf(const Call& call, DataType type) {
  kernels::Target target{type};
  if (IsFloat(type)) {
    const std::string mode = call.Choice("round_mode");
    if (call.Flag("saturate")) target.overflow = Overflow::kSaturate;
    if (mode != "nearest")
      target.to_power_of_two = mode == "up" ? ToPowerOfTwo::kUp : ToPowerOfTwo::kDown;
    return target;
  }
  call.WarnOfReadings([&](std::string_view) { return IsFloat(call[0].type()); });
  if (call.TakesOther(kSmallIntegerCast))
    return {type, kernels::ToInteger::kTruncate, Overflow::kZero};
  return {type, kernels::ToInteger::kNearestEven, Overflow::kWrap};
}

Tensor Converted(const Call& call, DataType type) {
  if (!IsSmall(type)) return call.Cast(call[0], type);
  const kernels::Target target = TargetOf(call, type);
  return call.Produce({type, call[0].shape()},
                      [&](Context& context) { return Cast(call[0], target, context); });
}

Tensor CastTo(const Call& call) { return Converted(call, call.Type("to")); }
Tensor CastLike(const Call& call) { return Converted(call, call[1].type()); }

Tensor BitCast(const Call& call) {
  const DataType type = call.Type("to");
  ASSAY_REQUIRE(InfoOf(type).bits == InfoOf(call[0].type()).bits,
                "expected a type as wide as {}, got {}", NameOf(call[0].type()), NameOf(type));
  if (type == kBool) return call.Cast(call[0].Reinterpreted(kUint8), kBool);
  return call[0].Reinterpreted(type);
}

}  // namespace

Operators CastOperators() {
  const AttributeSpecs narrowing = {
      Flag("saturate", true).Since(19), Choice("round_mode", "up down nearest").Since(24),
      Convention(kSmallIntegerCast, "round_and_wrap truncate_or_zero", kByReference)};
  return {
      {"BitCast", 26, kExact, "t", BitCast, kElementwise, {TypeCode("to")}},
      {"Cast", 6, kOnce, "t", CastTo, kElementwise | kModular,
       narrowing + AttributeSpecs{TypeCode("to")}},
      {"CastLike", 15, kOnce, "tt", CastLike, kKeepsShape, narrowing},
  };
}

}  // namespace assay::runtime
