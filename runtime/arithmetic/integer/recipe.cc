#include "runtime/arithmetic/integer/recipe.h"

#include "base/text.h"
#include "kernels/elementwise/steps.h"
#include "runtime/arithmetic/integer/products.h"
#include "runtime/arithmetic/integer/reductions.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

void TakeConventions(Node& node, unsigned sources) {
  for (const AttributeSpec& spec : SchemaOf(node)->attributes) {
    if (spec.origin == Origin::kConvention && (spec.sources & sources) != 0)
      node.attributes.try_emplace(std::string(spec.name), Split(spec.words, " ")[1]);
  }
}

Operand OperandOf(const Call& call, const Recipe::Source& source) {
  Operand operand{call[source.values], call[source.scales], call[source.zero_points],
                  call[source.values].type()};
  operand.is_constant = source.is_constant;
  operand.readers = source.readers;
  if (!source.conversion) return operand;
  operand.conversion = &*source.conversion;
  const auto axis = source.conversion->attributes.find("axis");
  operand.axis = axis == source.conversion->attributes.end() ? 1 : std::get<int64_t>(axis->second);
  return operand;
}

DataType ResultType(const Operand& out, DataType otherwise) {
  if (out.zero_points) return out.zero_points.type();
  if (out.conversion == nullptr) return out.scales ? otherwise : kInt32;
  const int64_t code = ParseInteger(TextOf(*out.conversion, "output_dtype")).value_or(0);
  return code == 0 ? kUint8 : TypeFromOnnx(code);
}

// Also checks the operands against the float operator, which the integer kernels never run.
Shape ResultShape(const Group& group) {
  Tensors inputs;
  for (const Operand& operand : group.in) {
    const bool is_real =
        operand.scales ||
        (operand.values.is_array() && IsFloat(operand.type) && !group.Is("Resize Upsample")) ||
        (group.is_qlinear && operand.values && IsProduct(group));
    inputs.push_back(is_real ? Placeholder({kFloat32, operand.values.shape()}) : operand.values);
  }
  Environment inference;
  inference.infers_shapes = true;
  return Invoke(*SchemaOf(group.call.node()), group.call.node(), inputs, inference)[group.output]
      .shape();
}

Tensor Computed(const Group& group, const IntegerArithmetic& arithmetic) {
  const bool has_own_kernels =
      IsProduct(group) || IsAverage(group) || group.Is("Resize Softmax Upsample");
  const auto is_empty = [](const Operand& operand) {
    return operand.scales && operand.values.size() == 0;
  };
  if ((has_own_kernels && ElementCount(ResultShape(group)) == 0) ||
      std::ranges::any_of(group.in, is_empty))
    return ThroughFloat64(group);
  try {
    return arithmetic.compute(group);
  } catch (NotPredicted& refusal) {
    NoteUnpredicted(group.owner, std::move(refusal.reason));
    if (group.is_qlinear || IsProduct(group) || IsAverage(group) || group.Is("Add Mul Softmax Sub"))
      return ExactArithmetic().compute(group);
    return Tabulated(group, AsWritten);
  }
}

Tensor RunGroup(const Call& call, const Recipe& recipe, const IntegerArithmetic& arithmetic) {
  std::vector<Operand> in;
  Tensors values;
  for (const Recipe::Source& source : recipe.in)
    values.push_back(in.emplace_back(OperandOf(call, source)).values);
  Operand out = OperandOf(call, recipe.out);
  out.type = ResultType(out, in[recipe.inner.op_type == "Where" ? 1 : 0].type);
  const Call inner(*SchemaOf(recipe.inner), recipe.inner, std::move(values), call.environment(),
                   /*warns=*/true);
  const Group group{recipe.form, inner, call, std::move(in), std::move(out)};
  if (!call.environment().infers_shapes) return Computed(group, arithmetic);
  return Placeholder(
      {group.out.type, group.is_qlinear ? AsWritten(group).shape() : ResultShape(group)});
}

Tensors RunAlone(const Call& call, const Node& node, const GroupForm& form,
                 const IntegerArithmetic& arithmetic) {
  const Operator& op = *SchemaOf(node);
  const bool infers = call.environment().infers_shapes;
  const bool resizes = (op.traits & kResizes) != 0;
  if (resizes && !infers && kernels::IsStepType(call[0].type()) && call[0].size() > 0) {
    std::vector<Operand> in;
    for (const Tensor& input : call.inputs()) in.push_back({input, {}, {}, input.type()});
    in[0].scales = ScalarOf(kFloat32, 1);
    const Call inner(op, node, call.inputs(), call.environment(), /*warns=*/true);
    Group group{form, inner, call, in, in[0]};
    group.is_qlinear = true;
    return {Computed(group, arithmetic)};
  }
  Tensors outputs = Invoke(op, node, call.inputs(), call.environment());
  if (!form.made_by.empty() && arithmetic.dequantize && !infers) {
    try {
      return {arithmetic.dequantize(
          {form, call, call, {{call[0], call[1], call[2], call[0].type(), &node}}})};
    } catch (NotPredicted& refusal) {
      NoteUnpredicted(call, std::move(refusal.reason));
      return outputs;
    }
  }
  const auto is_float = [](const Tensor& x) { return x && IsFloat(x.type()); };
  // Runtimes round these two twice where an operand is not a float32 value.
  const bool is_plain_conversion = IsAmong(node.op_type, "DequantizeLinear QuantizeLinear") &&
                                   call[1].type() == kFloat32 && call[0].type() != kInt32;
  const bool is_correct = IsAmong(node.op_type, arithmetic.correct_in_float.value()) &&
                          std::ranges::none_of(outputs, [](const Tensor& y) {
                            return y && IsFloat(y.type()) && SizeOf(y.type()) < 4;
                          });
  if (!infers && !is_plain_conversion && !is_correct &&
      !(resizes && TextOf(node, "mode") == "nearest") &&
      (std::ranges::any_of(outputs, is_float) || std::ranges::any_of(call.inputs(), is_float)))
    NoteUnpredicted(
        call,
        "it is a float operator outside of any group, and the runtime's roundings are not known");
  return outputs;
}

}  // namespace

Node GroupNode(Node node, Recipe recipe,
               const std::shared_ptr<const IntegerArithmetic>& arithmetic) {
  TakeConventions(recipe.inner, arithmetic->conventions);
  recipe.inner.name = node.name = node.Label();
  const bool is_qlinear = recipe.form.is_qlinear;
  const Definition definition([arithmetic, recipe = std::move(recipe)](const Call& call) {
    return Tensors{RunGroup(call, recipe, *arithmetic)};
  });
  Operator op = is_qlinear ? *SchemaOf(node)
                           : Operator{node.op_type, 1, kOnce, "v?*", definition, kQuantizes};
  op.definition = definition;
  op.traits = kQuantizes;
  node.own_operator = std::make_shared<const Operator>(std::move(op));
  return node;
}

Node LoneNode(Node node, const GroupForm& form,
              const std::shared_ptr<const IntegerArithmetic>& arithmetic) {
  TakeConventions(node, arithmetic->conventions);
  Operator op = *SchemaOf(node);
  if (!arithmetic->correct_in_float || op.rounding == kExact || op.rounding == kSupplied ||
      !node.Subgraphs().empty())
    return node;
  op.traits &= kUsersOwn | kQuantizes;
  op.definition =
      Definition([=](const Call& call) { return RunAlone(call, node, form, *arithmetic); });
  node.own_operator = std::make_shared<const Operator>(std::move(op));
  return node;
}

}  // namespace assay::runtime
