// Writes a node of an older opset in the latest one, with the same meaning.

#include "runtime/ops/resize_plan.h"
#include "runtime/passes/rewrites/facts.h"
#include "runtime/passes/rewrites/opsets.h"
#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

Term AsInput(Formula& f, const Attribute& value, bool is_scalar) {
  if (const auto* list = std::get_if<IntList>(&value)) return f.List(*list);
  if (const auto* list = std::get_if<std::vector<float>>(&value))
    return f.Constant(Tensor::From({std::ssize(*list)}, *list));
  if (const auto* number = std::get_if<float>(&value))
    return f.Constant(ScalarOf(f[0].type(), *number));
  return f.Constant(
      ListTensor({std::get<int64_t>(value)}).Reshaped(is_scalar ? Shape() : Shape{1}));
}

// Writes out each default that has changed since the old opset, with the latest spelling of its
// value. Conventions that have their default are dropped, since ONNX has no attribute for them.
void Respell(const Node& old, Node& node) {
  for (const AttributeSpec& spec : SchemaOf(old)->attributes) {
    std::optional<Attribute> value = ValueOf(old, spec.name);
    const std::string name(spec.name);
    if (spec.origin > Origin::kBorrowed &&
        AttributeText(spec.DefaultAt(old.opset).value_or("")) == TextOf(old, name))
      node.attributes.erase(name);
    if (old.opset < spec.changed_at && value) node.attributes[name] = *value;
  }
  if (const std::string mode = TextOf(old, "mode"); LatestSpelling(mode) != mode)
    node.attributes["mode"] = LatestSpelling(mode);
}

// A nearest Resize of opset 10 rounds down on the axes that it enlarges, and up on those that it
// shrinks, so it may become two nodes. ONNX's own version converter misses this.
Terms LegacyResize(Formula& f, Node node, const Term& scales) {
  const bool has_own_rule = TextOf(f.node(), "mode") == "nearest" &&
                            !node.attributes.contains("nearest_mode") &&
                            TextOf(f.node(), "coordinate_transformation_mode") == "asymmetric";
  const bool may_shrink = node.op_type == "Resize" || scales.is_constant();
  node.op_type = "Resize";
  if (has_own_rule) node.attributes["nearest_mode"] = "floor";
  if (!has_own_rule || !may_shrink) return f.Emit(node, {f[0], {}, scales});
  Terms results = {f[0]};
  for (const bool shrinks : {true, false}) {
    std::vector<double> own = kernels::ReadDoubles(scales.constant());
    std::ranges::replace_if(
        own, [&](double scale) { return (scale < 1) != shrinks; }, 1.0);
    if (std::ranges::count(own, 1.0) == std::ssize(own)) continue;
    node.attributes["nearest_mode"] = shrinks ? "ceil" : "floor";
    results = f.Emit(node, {results[0], {}, f.Numbers(kFloat32, {std::ssize(own)}, own)});
  }
  return results;
}

// Before opset 13, Softmax and its kin treated all the axes from `axis` on as one.
Terms LegacySoftmax(Formula& f, Node node) {
  const int64_t given = f.call().Int("axis");
  if (given == -1 || given == f[0].rank() - 1) return f.Emit(node, {f[0]});
  const int axis = NormalizedAxis(given, f[0].rank());
  node.attributes["axis"] = 1;
  const Term rows = f.Emit(node, {Apply("Flatten", f[0], {{"axis", axis}})})[0];
  return {f[0].has_fixed_shape() ? rows : Apply("Reshape", rows, Apply("Shape", f[0]))};
}

// Changes the inputs whose meaning has changed since the node's opset, so that the node still
// computes the same.
void KeepMeaningOfInputs(Formula& f, Terms& inputs) {
  const int opset = f.node().opset;
  const Call& call = f.call();
  // A mask of length 1 used to be broadcast to all keys. Since opset 24 it is padded instead.
  if (f.Is("Attention") && opset < 24 && f[3] && f[3].length(-1) == 1) {
    const int64_t keys = f[1].length(-2) + (f[4] ? f[4].length(-2) : 0);
    inputs[3] = Expand(f[3], WithLength(f[3].shape(), f[3].rank() - 1, keys));
  }
  // A negative index used to match no class. Since opset 11 it counts from the end.
  if (f.Is("OneHot") && opset < 11 && f[0].bounds().low < 0) {
    const Term index = Cast(f[0], kInt64);
    inputs[0] = Where(Apply("Less", index, 0.0), Reshape(Cast(f[1], kInt64), {}), index);
  }
  // Before opset 7, the second operand was broadcast from a given axis, and not from the last.
  if (f.Is("PRelu") && opset < 7 && f[1].rank() == 1 && f[0].rank() > 1)
    inputs[1] = AlongAxis(f[1], 1, f[0].rank());
  if (SpecOf(f.node(), "broadcast") != nullptr && opset < 7 && call.HasAttribute("axis")) {
    const int trailing = f[0].rank() - NormalizedAxis(call.Int("axis"), f[0].rank()) - f[1].rank();
    inputs[1] = Reshape(f[1], Joined(f[1].shape(), Shape(std::max(trailing, 0), 1)));
  }
  // The scale and bias used to have a value for each group, and now have one for each channel.
  if (f.Is("GroupNormalization") && opset < 21) {
    const int64_t groups = call.Int("num_groups");
    const int64_t channels = f[0].length(1);
    for (const size_t i : {1, 2})
      inputs[i] =
          Reshape(Expand(Reshape(f[i], {groups, 1}), {groups, channels / groups}), {channels});
  }
}

}  // namespace

Terms Upgraded(Formula& f) {
  const Node& old = f.node();
  const Call& call = f.call();
  Node node = old;
  Terms inputs = f.inputs();
  node.chosen.clear();
  Respell(old, node);
  if (!old.domain.empty()) return f.Emit(node, inputs);
  node.opset = kLatestOpset;
  for (const auto& [name, input, is_scalar] : MovedAttributes(old)) {
    const auto value = node.attributes.find(name);
    if (value == node.attributes.end()) continue;
    inputs.resize(std::max(inputs.size(), input + 1));
    inputs[input] = AsInput(f, value->second, is_scalar);
  }
  std::erase_if(node.attributes,
                [&](const auto& entry) { return SpecOf(old, entry.first)->until <= kLatestOpset; });

  if (Is(old, kResizes) && IsLegacyResize(old)) return LegacyResize(f, node, inputs.at(1));
  if (f.Is("Softmax LogSoftmax Hardmax") && old.opset < 13) return LegacySoftmax(f, node);
  if (f.Is("Dropout") && !call.Wants(1) && !f[2]) return {f[0]};
  Need(!f.Is("Dropout") || old.opset >= 12, "the mask of an old Dropout has no later form");
  Need(!f.Is("Scan") || old.opset >= 9, "the Scan of opset 8 has no later form");
  if (f.Is("BatchNormalization") && old.opset < 14)
    Need(!call.Wants(1) && !call.Wants(2) && (call.Flag("spatial") || f[1].rank() == 1),
         "its old form has no later one");
  if (f.Is("Scatter")) node.op_type = "ScatterElements";
  if (f.Is("Split") && !f[1] && inputs.size() < 2)
    node.attributes["num_outputs"] = std::ssize(node.outputs);
  KeepMeaningOfInputs(f, inputs);
  return f.Emit(node, inputs);
}

}  // namespace assay::runtime::rewrites
