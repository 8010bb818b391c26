// Rules that write normalizations, Softmax and reductions with the operators of their definitions.

#include <cfloat>

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

// The axes from the attribute `axis` to the last. A negative axis gives negative ones, so that the
// rank need not be known.
IntList AxesFrom(Formula& f) {
  const int64_t axis = f.call().Int("axis");
  return Iota(axis, axis < 0 ? 0 : f[0].rank());
}

Term Deviation(Formula& f, const Term& centred, const IntList& axes) {
  return Apply("Sqrt", Reduce("ReduceMean", centred * centred, axes) + f.call().Float("epsilon"));
}

Term Standardized(Formula& f, const Term& x, const IntList& axes) {
  const Term centred = x - Reduce("ReduceMean", x, axes);
  return centred / Deviation(f, centred, axes);
}

Terms Layer(Formula& f) {
  const Term x = f[0];
  const Term mean = Reduce("ReduceMean", x, AxesFrom(f));
  const Term centred = x - mean;
  const Term deviation = Deviation(f, centred, AxesFrom(f));
  return {Plus(centred / deviation * Cast(f[1], x.type()), Cast(f[2], x.type())), mean,
          1.0 / deviation};
}

Terms RootMeanSquare(Formula& f) {
  const Term x = f[0];
  const Term deviation = Deviation(f, x, AxesFrom(f));
  return {x / deviation * Cast(f[1], x.type()), 1.0 / deviation};
}

Term ByChannel(Formula& f) {
  const Term x = f[0];
  const int64_t groups = f.call().Int("num_groups", 0);
  const Term y =
      groups == 0
          ? Standardized(f, x, Iota(2, x.rank()))
          : Reshape(Standardized(
                        f, Reshape(x, {x.length(0), groups, x.size() / x.length(0) / groups}), {2}),
                    x.shape());
  return y * AlongAxis(f[1], 1, x.rank()) + AlongAxis(f[2], 1, x.rank());
}

Term MeanVariance(Formula& f) {
  const Term x = f[0];
  const IntList axes = f.call().Ints("axes", IntList{0, 2, 3});
  const Term centred = x - Reduce("ReduceMean", x, axes);
  return centred /
         (Apply("Sqrt", Reduce("ReduceMean", centred * centred, axes)) + f.call().Float("epsilon"));
}

// Dividing by this, before values up to `largest` are squared, keeps the squares from overflowing
// or underflowing.
Term ScaleFor(const Term& largest) {
  const bool is_wide = largest.type() == kFloat64;
  return Clip(largest, is_wide ? DBL_MIN : FLT_MIN, is_wide ? DBL_MAX : FLT_MAX);
}

Term Lp(Formula& f) {
  Need(f.call().Int("p") <= 2);
  const IntList axes = {f.call().Int("axis")};
  const Term x = f[0] / ScaleFor(Reduce("ReduceMax", Apply("Abs", f[0]), axes));
  const Term norm = f.call().Int("p") == 1 ? Reduce("ReduceSum", Apply("Abs", x), axes)
                                           : Apply("Sqrt", Reduce("ReduceSum", x * x, axes));
  // This keeps a row of zeros from giving NaN. After the scaling, no other norm is that small.
  return x / Apply("Max", norm, 0x1p-60);
}

// The channels become the height of an image, so that an AveragePool can sum over neighbours.
Term LocalResponse(Formula& f) {
  const Call& call = f.call();
  const Term x =
      Reshape(f[0], Joined({f[0].length(0), 1}, SubShape(AroundAxis(f[0].shape(), 1), 1, 3)));
  const int64_t size = call.Int("size");
  const Term mean = Apply("AveragePool", PadAxis(x * x, 2, (size - 1) / 2, size / 2),
                          {{"kernel_shape", IntList{size, 1}}});
  return x / Apply("Pow", mean * call.Float("alpha") + call.Float("bias"), call.Float("beta"));
}

Term SoftmaxOnLastAxis(Formula& f) {
  const int64_t axis = f.call().Int("axis");
  Need(axis != -1 && axis != f[0].rank() - 1);
  return Swapped(f.SameOp({Swapped(f[0], axis, -1)}, {{"axis", -1}})[0], axis, -1);
}

Term Softmax(Formula& f) {
  const IntList axes = {f.call().Int("axis")};
  const Term below = f[0] - Reduce("ReduceMax", f[0], axes);
  const Term powers = Apply("Exp", below);
  const Term sum = Reduce("ReduceSum", powers, axes);
  return f.Is("Softmax") ? powers / sum : below - Apply("Log", sum);
}

Term Reduction(Formula& f) {
  Need(IsFloat(f[0].type()), "integers would round otherwise");
  const Term x = f[0];
  const auto reduce = [&](std::string_view op_type, const Term& terms) {
    return f.Op(op_type, {terms, f[1]}, f.node().attributes);
  };
  if (f.Is("ReduceL1")) return reduce("ReduceSum", Apply("Abs", x));
  Attributes keeping = f.node().attributes;
  keeping["keepdims"] = 1;
  if (f.Is("ReduceL2")) {
    const Term scale = ScaleFor(f.Op("ReduceMax", {Apply("Abs", x), f[1]}, keeping));
    const Term scaled = x / scale;
    return Apply("Sqrt", reduce("ReduceSum", scaled * scaled)) *
           (f.call().Flag("keepdims") ? scale : reduce("ReduceMax", scale));
  }
  if (f.Is("ReduceSumSquare")) return reduce("ReduceSum", x * x);
  if (f.Is("ReduceLogSum")) return Apply("Log", reduce("ReduceSum", x));
  if (f.Is("ReduceMin")) return Apply("Neg", reduce("ReduceMax", Apply("Neg", x)));
  if (f.Is("ReduceLogSumExp")) {
    // An infinite shift would give NaN.
    const double largest = x.type() == kFloat64 ? DBL_MAX : FLT_MAX;
    const Term shift = Clip(f.Op("ReduceMax", {x, f[1]}, keeping), -largest, largest);
    return Apply("Log", reduce("ReduceSum", Apply("Exp", x - shift))) +
           (f.call().Flag("keepdims") ? shift : reduce("ReduceMax", shift));
  }
  Need(x.size() > 0, "its input is empty");
  const int64_t count = x.size() / f.output().size();
  return f.Is("ReduceMean") ? reduce("ReduceSum", x) / static_cast<double>(count)
                            : reduce("ReduceMean", x) * static_cast<double>(count);
}

}  // namespace

Rules NormalizationRules() {
  return {
      {"layer_norm_as_formula", "LayerNormalization", Layer, kEqualOverReals},
      {"rms_norm_as_formula", "RMSNormalization SimplifiedLayerNormalization", RootMeanSquare,
       kEqualOverReals},
      {"channel_norm_as_formula", "GroupNormalization InstanceNormalization", ByChannel,
       kEqualOverReals},
      {"mean_variance_as_formula", "MeanVarianceNormalization", MeanVariance, kEqualOverReals},
      {"lp_norm_as_formula", "LpNormalization", Lp, kEqualOverReals},
      {"lrn_as_formula", "LRN", LocalResponse, kEqualOverReals},
      {"softmax_on_last_axis", "Hardmax LogSoftmax Softmax", SoftmaxOnLastAxis, kSameBits},
      {"softmax_as_formula", "LogSoftmax Softmax", Softmax, kEqualOverReals},
      {"reduce_as_formula",
       "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMean ReduceMin ReduceSum "
       "ReduceSumSquare",
       Reduction, kEqualOverReals},
  };
}

}  // namespace assay::runtime::rewrites
