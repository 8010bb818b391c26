// Tensors made from attributes and a few scalars.

#include "kernels/rounding/real.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

Tensor Constant(const Call& call) {
  ASSAY_REQUIRE(call.node().attributes.size() == 1, "expected one attribute, got {}",
                call.node().attributes.size());
  if (call.HasAttribute("value_int")) return ListTensor({call.Int("value_int")}).Reshaped({});
  if (call.HasAttribute("value_ints")) return ListTensor(call.Ints("value_ints"));
  if (call.HasAttribute("value_float")) return ScalarOf(kFloat32, call.Float("value_float"));
  if (call.HasAttribute("value_floats")) {
    const auto values = call.Get<std::vector<float>>("value_floats");
    return Tensor::From({std::ssize(values)}, values);
  }

  return call.Get<Tensor>("value");
}

Tensor ConstantOfShape(const Call& call) {
  const auto value = call.Get<Tensor>("value", ScalarOf(kFloat32, 0));
  ASSAY_REQUIRE(value.size() == 1, "expected one element in value, got {}", value.size());
  const Shape shape = call.Integers(0);
  ElementCount(shape);
  return call.Copy(View(value.Reshaped({})).BroadcastTo(shape));
}

Tensor Range(const Call& call) {
  const Tensor start = call.Scalar(0, "start");
  const Tensor delta = call.Scalar(2, "delta");
  call.Scalar(1, "limit");
  const auto value = [&](size_t index) { return kernels::Real::At(call.Known(index), 0); };
  const kernels::Real steps = (value(1) - value(0)) / value(2);
  ASSAY_REQUIRE(steps.IsFinite() && value(2).IsFinite(),
                "expected finite bounds and a step other than 0, got {}, {} and {}",
                call.Numbers(0)[0], call.Numbers(1)[0], call.Numbers(2)[0]);
  const mpz_class count = -kernels::Floor(-steps.rational());
  ASSAY_REQUIRE(count < 0 || count.fits_slong_p(), "it would have {:g} elements", count.get_d());
  const int64_t length = count < 0 ? 0 : count.get_si();
  if (IsFloat(start.type())) return call.Round(start + Expr(Positions(call, length)) * delta);
  return call.Produce({start.type(), {length}}, [&](Context& context) {
    const auto wide = [&](const Tensor& x) {
      return Cast(x, kUint64, context).values<uint64_t>()[0];
    };
    Tensor values(kUint64, {length});
    uint64_t next = wide(start);
    for (const uint64_t step = wide(delta); uint64_t & element : values.mutable_values<uint64_t>())
      element = std::exchange(next, next + step);
    return Cast(values, start.type(), context);
  });
}

Tensor EyeLike(const Call& call) {
  const Shape& shape = call.OfRank(0, "input", 2, 2).shape();
  return call.Cast(Diagonals(call, Native::kEqual, shape[0], shape[1], call.Int("k")),
                   call.Type("dtype", call[0].type()));
}

Tensor OneHot(const Call& call) {
  const int rank = call[0].rank() + 1;
  const int axis = NormalizedAxis(call.Int("axis"), rank);
  const int64_t depth = call.Integer(1, "depth");
  ASSAY_REQUIRE(depth > 0, "expected a positive depth, got {}", depth);
  const View values = call.OfShape(2, "values", {2});
  Shape shape = call[0].shape();
  shape.insert(shape.begin() + axis, 1);
  const Tensor index = call.Cast(call[0], kInt64).Reshaped(shape);
  const Tensor classes = AlongAxis(Positions(call, depth), axis, rank);
  Tensor hot = call.Apply(Native::kEqual, index, classes);
  if (call.opset() >= 11) {
    const Tensor from_end = call.Apply(Native::kSubtract, classes, ListTensor({depth}));
    hot = call.Apply(Native::kOr, hot, call.Apply(Native::kEqual, index, from_end));
  }
  return call.Run("Where", {hot, call.Copy(values.At(0, 1)), call.Copy(values.At(0, 0))});
}

}  // namespace

Operators ConstantOperators() {
  return {
      {"Constant",
       1,
       kExact,
       "",
       Constant,
       kPlain,
       {Of(Kind::kTensor, "value"), Float("value_float").Since(12),
        Of(Kind::kFloats, "value_floats").Since(12), Int("value_int").Since(12),
        Ints("value_ints").Since(12)}},
      {"ConstantOfShape",
       9,
       kExact,
       "i",
       ConstantOfShape,
       kRankFromList,
       {Of(Kind::kTensor, "value")}},
      {"EyeLike", 9, kExact, "t", EyeLike, kReadsShapeOnly, {TypeCode("dtype"), Int("k", 0)}},
      {"OneHot",
       9,
       kExact,
       Signature("nnt", "indices depth values"),
       OneHot,
       kPlain,
       {Int("axis", -1)}},
      {"Range",
       11,
       kOnce,
       Signature("NNN", "start limit delta"),
       Range,
       kKeepsFinite,
       {TypeCode("stash_type", kFloat32).Since(27)}},
  };
}

}  // namespace assay::runtime
