// What ONNX Runtime's optimiser makes of products, convolutions and activations.

#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"
#include "runtime/ops/function.h"
#include "runtime/ops/heads.h"
#include "runtime/ops/sliding.h"

namespace assay::runtime {
namespace {

// In the order of the activation's schema.
std::vector<float> ParametersOf(const Call& call) {
  auto parameters = call.Get<std::vector<float>>("activation_params", std::vector<float>());
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (!call.HasAttribute(name)) continue;
    // An alpha that is left out keeps its default, so the others cannot go by position alone.
    if (parameters.empty() && !call.HasAttribute("activation_alpha"))
      parameters.push_back(static_cast<float>(
          RequireOperator(call.Choice("activation")).Require("alpha").number.value_or(0)));
    parameters.push_back(call.Get<float>(name));
  }
  return parameters;
}

Tensor Activated(const Call& call, const Tensor& x) {
  const std::optional<Node> activation = ActivationOf(call);
  return activation ? call.Run(activation->op_type, {x}, activation->attributes) : x;
}

Tensor FusedConv(const Call& call) {
  Tensor y = Convolve(call, ReadConv(call, call[0], call[1], call[2]), call[0].type());
  if (call.OfShape(3, "Z", y.shape())) y = call.Run("Add", {y, call[3]});
  return Activated(call, y);
}

Tensor FusedGemm(const Call& call) {
  return Activated(call, RequireOperator("Gemm").definition(call)[0]);
}

Tensor FusedMatMul(const Call& call) {
  const auto operand = [&](size_t index, const std::string& side) {
    Tensor x = call[index];
    if (call.Flag("transBatch" + side)) {
      const int rank = call.OfRank(index, side, 3, kMaxRank).rank();
      x = call.Copy(View(x).Permuted(Joined(Iota(1, rank - 1), {0, rank - 1})));
    }
    return call.Flag("trans" + side) ? Transposed(call, x) : x;
  };
  return MatrixProduct(call, operand(0, "A"), operand(1, "B"), call[0].type(), call.Float("alpha"));
}

template <bool kByTanh>
Tensor BiasedGelu(const Call& call) {
  if (!call.Has(1)) return RoundEach(call, GeluFunction(kByTanh));
  call.OfShape(1, "bias", {call.OfRank(0, "X", 1, kMaxRank).shape().back()});
  return call.Round(GeluOf(Expr(call[0]) + call[1], kByTanh));
}

Tensor QuickGelu(const Call& call) {
  const double alpha = call.Float("alpha");
  return RoundEach(call, {[=](const Expr& x) { return SwishOf(x, alpha); }});
}

Tensor GridSample(const Call& call) { return RequireOperator("GridSample").definition(call)[0]; }

}  // namespace

std::optional<Node> ActivationOf(const Call& fused) {
  const auto name = fused.Get<std::string>("activation", "");
  if (name.empty()) return std::nullopt;
  const Operator& op = RequireOperator(name);
  ASSAY_REQUIRE((op.traits & kElementwise) != 0, "{} is no activation", name);
  const std::vector<float> parameters = ParametersOf(fused);
  Attributes attributes;
  for (const AttributeSpec& spec : op.attributes) {
    if (spec.kind == Kind::kFloat && attributes.size() < parameters.size())
      attributes.emplace(spec.name, parameters[attributes.size()]);
  }
  ASSAY_REQUIRE(attributes.size() == parameters.size(), "{} takes {} parameters, got {}", name,
                attributes.size(), parameters.size());
  return Node{.op_type = name, .attributes = attributes};
}

Operators FusedOperators() {
  const AttributeSpecs product = {Float("alpha", 1), Flag("transA"), Flag("transB")};
  const AttributeSpec activation = Of(Kind::kString, "activation");
  return {
      {"com.microsoft.BiasGelu", 1, kOnce, "FF", BiasedGelu<false>, kCurve | kKeepsFinite},
      {"com.microsoft.FastGelu", 1, kOnce, "FF?", BiasedGelu<true>, kCurve | kKeepsFinite},
      {"com.microsoft.FusedConv", 1, kComposed, "FFF?F?", FusedConv, kConvolves,
       ConvAttributes() + AttributeSpecs{activation, Of(Kind::kFloats, "activation_params")},
       "Conv, Add of Z, and the activation: the bits of the nodes that it replaced."},
      {"com.microsoft.FusedGemm", 1, kComposed, "FFF?", FusedGemm, kMultiplies,
       product + AttributeSpecs{Float("beta", 1), activation, Float("activation_alpha"),
                                Float("activation_beta"), Float("activation_gamma")},
       "Gemm and the activation."},
      {"com.microsoft.FusedMatMul", 1, kOnce, "FF", FusedMatMul, kMultiplies,
       product + AttributeSpecs{Flag("transBatchA"), Flag("transBatchB")}},
      {"com.microsoft.Gelu", 1, kOnce, "f", BiasedGelu<false>, kCurve | kKeepsFinite},
      {"com.microsoft.GridSample", 1, kOnce, Signature("of", "X grid"), GridSample,
       kSamples | kLayoutSensitive | kKeepsFinite, GridSampleAttributes()},
      {"com.microsoft.QuickGelu",
       1,
       kOnce,
       "f",
       QuickGelu,
       kCurve | kKeepsFinite,
       {Float("alpha", 1.702).Fitted(0.1)}},
  };
}

}  // namespace assay::runtime
