// In which opsets ONNX allows each operator, value and type, from its docs/Changelog.md. The
// schemas leave this out, because assay itself runs all of it in any opset. It matters only for the
// models that assay writes, which other runtimes must accept.

#include "runtime/passes/rewrites/opsets.h"
#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/settings.h"

namespace assay::runtime::rewrites {
namespace {

// The operators, or these values of their attribute, exist in the opsets from `since` to before
// `until`.
struct Availability {
  std::string_view op_types;
  std::string_view attribute;
  std::string_view words;
  int since;
  int until = INT_MAX;
};

constexpr Availability kAvailability[] = {
    {"Affine Crop ImageScaler ScaledTanh SimplifiedLayerNormalization "
     "MultiscaleDeformableAttnPlugin_TRT",
     "", "", INT_MAX},
    {"GroupNormalization", "", "", 21},  // The version of opset 18 was withdrawn.
    {"Scatter", "", "", 9, 11},
    {"Upsample", "", "", 7, 10},
    {"Pad", "mode", "wrap", 19},
    {"Resize Upsample", "mode", "cubic", 11},
    {"Resize", "coordinate_transformation_mode", "half_pixel_symmetric", 19},
    {"Resize", "coordinate_transformation_mode", "tf_half_pixel_for_nn", 11, 13},
    {"ScatterElements ScatterND", "reduction", "max min", 18},
    {"ScatterElements ScatterND", "reduction", "mean", 29},
};

constexpr int kNever = INT_MAX;
constexpr std::string_view kShortIntegers = "int8 uint8 int16 uint16";
constexpr std::string_view kIntegers = "int8 uint8 int16 uint16 int32 uint32 int64 uint64";

// The first opset in which the first input may have one of the types.
struct TypeSupport {
  std::string_view op_types;
  std::string_view types;
  int since;
};

constexpr TypeSupport kTypeSupport[] = {
    {"Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cos Cosh DeformConv Det Elu "
     "EyeLike GRU GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid HardSwish "
     "InstanceNormalization LSTM LpNormalization LpPool MaxPool MaxRoiPool MaxUnpool Mish "
     "NegativeLogLikelihoodLoss RNN RoiAlign Round Selu Sin Sinh Softplus Softsign Tan "
     "ThresholdedRelu",
     "bfloat16", 22},
    {"BatchNormalization", "bfloat16", 14},
    {"CumSum", "float16 bfloat16", 14},
    {"GreaterOrEqual LeakyRelu LessOrEqual PRelu Scan", "bfloat16", 16},
    {"QuantizeLinear", "float16 bfloat16", 19},
    {"IsInf", "float16 bfloat16", 20},
    {"SplitToSequence TopK", "bfloat16", 24},
    {"Range", "float16 bfloat16", 27},
    {"Compress Einsum ReverseSequence Unique", "bfloat16", 28},
    {"OneHot Scatter Shrink", "bfloat16", kNever},
    {"Celu MeanVarianceNormalization", "float16 bfloat16 float64", 28},
    {"Equal", "float16 float32 float64 int8 uint8 int16 uint16 uint32 uint64", 11},
    {"Flatten Gemm Greater Less MatMul PRelu", kIntegers, 9},
    {"Pad TopK", kIntegers, 11},
    {"Clip Max MaxPool Min Pow", kIntegers, 12},
    {"Relu", kIntegers, 14},
    {"Sum", kIntegers, kNever},
    {"MaxPool", "int16 uint16 int32 uint32 int64 uint64", kNever},
    {"ReduceMax ReduceMin", "int8 uint8", 12},
    {"ReduceMax ReduceMin", "int16 uint16", kNever},
    {"Add Div Mul Sub", kShortIntegers, 14},
    {"CumProd CumSum Gemm MatMul PRelu Pow ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp "
     "ReduceMean ReduceProd ReduceSum ReduceSumSquare",
     kShortIntegers, kNever},
    {"Neg Pow Relu", "uint8 uint16 uint32 uint64", kNever},
    {"BitShift", "int8 int16 int32 int64", 28},
    {"Flatten", "bool", 9},
    {"Pad", "bool", 13},
    {"ReduceMax ReduceMin", "bool", 20},
};

// Types that ONNX allows, but that ONNX Runtime 1.32 has no CPU kernel for, from its kernel
// registry. float16 is not listed, since it widens that, nor are operators that it expands as
// functions. For Where, the type is that of the result.
constexpr TypeSupport kKernels[] = {
    {"Acos Acosh Asin Asinh Atan Atanh AveragePool Col2Im Conv ConvTranspose Cosh Erf Gelu "
     "GlobalAveragePool GlobalLpPool GlobalMaxPool Hardmax InstanceNormalization LRN LpPool "
     "MaxUnpool Mean QuantizeLinear Resize Sinh Tan Upsample",
     "float64", kNever},
    {"LeakyRelu PRelu", "float64", 16},
    {"Elu HardSigmoid HardSwish Selu Softplus Softsign ThresholdedRelu", "float64", 18},
    {"Max MaxPool Min", "float64", 8},
    {"Clip", "float64", 12},
    {"GridSample", "float64", 20},
    {"Gemm GridSample PRelu", kIntegers, kNever},
    {"Relu", "int16 int64", kNever},
    {"Clip Max Min Pad Where", "int16 uint16", kNever},
    {"ArgMax ArgMin ReduceMax ReduceMin Resize", "int16 uint16 uint32 uint64", kNever},
    {"CumSum ReduceSum TopK", "uint32 uint64", kNever},
    {"DepthToSpace SpaceToDepth", "bool int16 uint16 int32 uint32 int64 uint64", 28},
    {"DepthToSpace", "int8 uint8", 11},
    {"Where", "bool uint64", kNever},
};

// The first opset in which any input or output of the node may have this type.
int FirstOpsetFor(DataType type, const Node& node) {
  const TypeInfo& info = InfoOf(type);
  if (IsSmall(type) && info.bits == 4) return IsFloat(type) ? 23 : 21;
  if (IsSmall(type)) return info.bits == 8 ? 19 : 25;
  if (IsAmong(node.op_type, "QuantizeLinear DequantizeLinear") && info.size == 2)
    return IsFloat(type) ? 19 : 21;
  return type == kBfloat16 ? 13 : 1;
}

// The first opset in which the node may have these inputs.
int FirstOpsetFor(const Node& node, const Tensors& inputs) {
  const auto is = [&](std::string_view op_types) { return IsAmong(node.op_type, op_types); };
  const auto differs = [&](const auto& property) {
    return std::ranges::any_of(inputs, [&](const Tensor& x) {
      return std::invoke(property, x) != std::invoke(property, inputs[0]);
    });
  };
  int first = 1;
  for (const auto& [op_types, types, since] : kTypeSupport) {
    if (is(op_types) && IsAmong(NameOf(inputs[0].type()), types)) first = std::max(first, since);
  }
  for (const auto& [holds, since] :
       {std::pair{is("GridSample") && inputs[0].rank() != 4, 20},
        {is("QuantizeLinear DequantizeLinear") && inputs.at(1).size() > 1, 13},
        {is("BatchNormalization") && differs(&Tensor::type), 15},
        {is("QLinearMatMul") && inputs.at(1).type() != kFloat32, 21},
        {is("Where") && inputs.at(1).type() == kBfloat16, 16},
        {is("Dropout") && inputs.size() > 1 && inputs[1].type() == kBfloat16, 22},
        {is("OneHot") && inputs.back().type() == kBfloat16, 28},
        {is("Erf") && node.opset >= 13 && !IsFloat(inputs[0].type()), kNever},
        {is("Pow") && inputs.at(1).type() == kBfloat16, 15},
        {is("Pow") && differs(&Tensor::type), 12},
        {is("MaxPool") && node.outputs.size() > 1, 8},
        {is("Max Mean Min Sum") && differs(&Tensor::shape), 8}})
    first = std::max(first, holds ? since : 1);
  return first;
}

}  // namespace

std::vector<MovedAttribute> MovedAttributes(const Node& node) {
  if (node.op_type == "Clip") return {{"min", 1, true}, {"max", 2, true}};
  if (node.op_type == "DFT") return {{"axis", 2, true}};
  if (node.op_type == "Pad") return {{"pads", 1, false}, {"value", 2, true}};
  if (node.op_type == "Reshape") return {{"shape", 1, false}};
  if (node.op_type == "Slice")
    return {{"starts", 1, false}, {"ends", 2, false}, {"axes", 3, false}};
  if (node.op_type == "Split") return {{"split", 1, false}};
  if (node.op_type == "TopK") return {{"k", 1, false}};
  if (node.op_type == "Upsample") return {{"scales", 1, false}};
  const AttributeSpec* axes = SpecOf(node, "axes");
  if (axes != nullptr && axes->until <= kLatestOpset) return {{"axes", 1, false}};
  return {};
}

std::string WhyNoKernel(const Node& node, const TensorMap& values) {
  if (node.opset >= 22 && IsAmong(node.op_type, "GlobalLpPool RoiAlign"))
    return fmt::format("runtimes have no {} in opset {}", node.op_type, node.opset);
  const size_t data = node.op_type == "Where" ? 1 : 0;
  if (node.inputs.size() <= data || !values.contains(node.inputs[data])) return {};
  const std::string_view type = NameOf(values.at(node.inputs[data]).type());
  for (const auto& [op_types, types, since] : kKernels) {
    if (node.opset < since && IsAmong(node.op_type, op_types) && IsAmong(type, types))
      return fmt::format("runtimes have no {} of {} in opset {}", node.op_type, type, node.opset);
  }
  return {};
}

std::string WhyNotInOpset(const Node& node, const TensorMap& values) {
  if (LeavesOnnx(node)) return "it follows a convention that ONNX has no attribute for";
  if (!node.domain.empty()) return {};
  if (node.opset < SchemaOf(node)->first_opset)
    return fmt::format("opset {} has no {}", node.opset, node.op_type);
  for (const auto& [op_types, attribute, words, since, until] : kAvailability) {
    if (!IsAmong(node.op_type, op_types) || (node.opset >= since && node.opset < until)) continue;
    if (attribute.empty()) return fmt::format("opset {} has no {}", node.opset, node.op_type);
    if (IsAmong(TextOf(node, attribute), words))
      return fmt::format("opset {} has no {}={}", node.opset, attribute, TextOf(node, attribute));
  }
  Tensors inputs;
  int first = 1;
  for (const std::vector<std::string>* names : {&node.inputs, &node.outputs}) {
    for (const std::string& name : *names) {
      if (!values.contains(name)) continue;
      first = std::max(first, FirstOpsetFor(values.at(name).type(), node));
      if (names == &node.inputs) inputs.push_back(values.at(name));
    }
  }
  if (!inputs.empty() &&
      std::ssize(inputs) + std::ranges::count(node.inputs, "") == std::ssize(node.inputs))
    first = std::max(first, FirstOpsetFor(node, inputs));
  if (first == kNever)
    return fmt::format("ONNX has no {} of {}", node.op_type, NameOf(inputs[0].type()));
  return node.opset >= first ? ""
                             : fmt::format("with these types and shapes {} needs opset {}, not {}",
                                           node.op_type, first, node.opset);
}

}  // namespace assay::runtime::rewrites
