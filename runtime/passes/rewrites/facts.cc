#include "runtime/passes/rewrites/facts.h"

#include "base/text.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"
#include "runtime/ops/sliding.h"

namespace assay::runtime::rewrites {
namespace {

std::vector<double> Doubles(const auto& values) { return {values.begin(), values.end()}; }

Fact FromAttribute(const Attribute& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) return {{}, Doubles(IntList{*number})};
  if (const auto* number = std::get_if<float>(&value)) return {{}, {*number}};
  if (const auto* list = std::get_if<IntList>(&value)) return {{}, Doubles(*list)};
  if (const auto* list = std::get_if<std::vector<float>>(&value)) return {{}, Doubles(*list)};
  if (const auto* list = std::get_if<std::vector<std::string>>(&value)) {
    Fact fact{*list};
    fact.words.push_back(AttributeText(value));
    return fact;
  }
  return {{LatestSpelling(AttributeText(value))}};
}

Fact FromOperand(const Known* operand) {
  if (operand == nullptr) return {{"given", "computed"}, {}, true};
  if (operand->is_constant && operand->example.size() == 0) return {{"absent"}};
  if (!operand->is_constant) return {{"given", "computed"}, {}, true};
  // No condition is about the values of large weights, so those are not read.
  constexpr int64_t kMaxRead = 1 << 16;
  const bool is_read = operand->example.size() <= kMaxRead;
  return {{"given", "constant"},
          is_read ? kernels::ReadDoubles(operand->example) : std::vector<double>(),
          !is_read};
}

// The pads that auto_pad stands for.
Fact AutomaticPads(const Site& site, const Shape& taps) {
  const Node& node = site.node;
  if (!site.HasFixedShapes() || node.op_type == "ConvTranspose") return {.is_open = true};
  Environment environment;
  const Call call(*SchemaOf(node), node, {}, environment, /*warns=*/false);
  const Sliding sliding = ReadSliding(call, SpatialShape(site.Input(0)->example), taps);
  IntList before;
  for (const kernels::WindowAxis& axis : sliding.window) before.push_back(axis.pad_before);
  return {{}, Doubles(Joined(before, sliding.pads_after))};
}

// The default of an attribute or operand that is left out, where it depends on the node's tensors.
Fact Implied(const Site& site, const std::string& name) {
  const Node& node = site.node;
  if (!IsAmong(name, "axes dilations kernel_shape output_padding pads perm steps strides"))
    return {};
  const Known* x = site.Input(0);
  if (x == nullptr || !x->fixed_axes) return {.is_open = true};
  const int rank = x->example.rank();
  if (node.op_type == "Slice") {
    const Fact starts = FactOf(site, "starts");
    const int64_t count = std::ssize(starts.numbers);
    return {{}, Doubles(name == "steps" ? IntList(count, 1) : Iota(0, count)), starts.is_open};
  }
  IntList axes = Iota(0, rank);
  if (name == "perm") std::ranges::reverse(axes);
  if (name == "axes" && IsAmong(node.op_type, "Squeeze MeanVarianceNormalization")) {
    std::erase_if(axes, [&](int64_t axis) {
      return node.op_type == "Squeeze" ? x->example.shape()[axis] != 1 : axis == 1;
    });
    return {{}, Doubles(axes), node.op_type == "Squeeze" && !x->HasFixedShape()};
  }
  if (name == "perm" || name == "axes") return {{}, Doubles(axes)};
  const size_t spatial = std::max(rank - 2, 0);
  if (name == "kernel_shape") {
    const Known* weights = site.Input(node.op_type == "QLinearConv" ? 3 : 1);
    if (weights == nullptr || !weights->HasFixedShape()) return {.is_open = true};
    return {{}, Doubles(SpatialShape(weights->example))};
  }
  if (name == "pads" && TextOf(node, "auto_pad").starts_with("SAME")) {
    const std::vector<double> taps = FactOf(site, "kernel_shape").numbers;
    return AutomaticPads(site, Shape(taps.begin(), taps.end()));
  }
  return {{},
          std::vector<double>(name == "pads" ? 2 * spatial : spatial,
                              IsAmong(name, "dilations strides") ? 1 : 0)};
}

Fact ResizedAxes(const Site& site) {
  const Known* x = site.Input(0);
  const Known* y = site.Find(site.node.outputs[0]);
  if (x == nullptr || y == nullptr || !x->fixed_axes) return {.is_open = true};
  const Fact scales = FactOf(site, "scales");
  Fact fact;
  for (int axis = 0; axis < x->example.rank(); ++axis) {
    const bool has_scale = std::ssize(scales.numbers) == x->example.rank();
    if (has_scale ? scales.numbers[axis] != 1
                  : x->example.shape()[axis] != y->example.shape()[axis])
      fact.numbers.push_back(axis);
  }
  return fact;
}

// The value of an attribute or operand.
Fact OwnFact(const Site& site, const std::string& name) {
  Node node = site.node;
  if (node.op_type == "grid_sampler") {
    Environment environment;
    node.attributes = GridSampleAttributesOf(Call(*SchemaOf(node), node, {}, environment, false));
    node = {.op_type = "GridSample", .inputs = node.inputs, .attributes = node.attributes};
  }
  // The first Resize has no roi.
  if (Is(node, kResizes) && node.inputs.size() == 2) {
    node.inputs.insert(node.inputs.begin() + 1, "");
  }
  const std::optional<size_t> operand = OperandNamed(
      Is(node, kResizes) && !name.starts_with("input") ? "Resize" : node.op_type, name);
  const bool is_given = operand && *operand < node.inputs.size() && !node.inputs[*operand].empty();
  if (is_given) return FromOperand(site.Find(node.inputs[*operand]));
  // In older opsets, some operands were attributes with other names.
  const std::optional<Attribute> value =
      ValueOf(node, Renamed(name, {{"constant_value", "value"}, {"K", "k"}}));
  Fact fact = value ? FromAttribute(*value) : Implied(site, name);
  if (!operand) return fact;
  fact.words =
      value ? std::vector<std::string>{"given", "constant"} : std::vector<std::string>{"absent"};
  if (!value && (name.ends_with("zero_point") || name.ends_with("value"))) fact.numbers = {0};
  return fact;
}

}  // namespace

Fact FactOf(const Site& site, const std::string& name) {
  const Known* x = site.Input(0);
  const auto has_rank = [](const Known* tensor) { return tensor->fixed_axes.has_value(); };
  if (name == "rank")
    return {{}, Doubles(IntList{site.Rank()}), !std::ranges::all_of(site.Tensors(), has_rank)};
  if (name == "in_gelu") return {{}, {x != nullptr && x->is_over_root_two ? 1.0 : 0.0}};
  if (name == "resized_axes") return ResizedAxes(site);
  if (name == "shapes") {
    std::vector<std::string> shapes;
    for (const Known* tensor : site.Tensors()) shapes.push_back(ShapeText(tensor->example.shape()));
    return {{Join(shapes, ",")}};
  }
  if (name == "type" || (name == "shape" && !OperandNamed(site.node.op_type, name))) {
    if (x == nullptr) return {.is_open = !site.node.inputs.empty()};
    if (name == "type") return {{std::string(NameOf(x->example.type()))}};
    return {{}, Doubles(x->example.shape()), !x->HasFixedShape()};
  }
  Fact fact = OwnFact(site, name);
  if (IsAmong(name, "axis axes")) {
    const Known* ranked = TensorThatAxesCount(site);
    for (double& axis : fact.numbers) {
      if (axis < 0 && ranked != nullptr && ranked->fixed_axes) axis += ranked->example.rank();
    }
  }
  return fact;
}

std::vector<std::string> OperandsOf(std::string_view op_type) {
  const Operator* op = FindOperator(op_type);
  if (op == nullptr || op->inputs.names.empty()) return {};
  return Split(op->inputs.names, " ");
}

const Known* TensorThatAxesCount(const Site& site) {
  // These two add axes, and name them by their place in the result.
  const bool adds_axes = IsAmong(site.node.op_type, "OneHot Unsqueeze");
  return adds_axes ? site.Find(site.node.outputs[0]) : site.Input(0);
}

std::optional<size_t> OperandNamed(std::string_view op_type, const std::string& name) {
  const std::vector<std::string> operands = OperandsOf(op_type);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (std::ranges::count(Split(operands[i], "/"), Lowercase(name), Lowercase) > 0) return i;
  }
  const int64_t place = name.starts_with("input") ? ParseInteger(name.substr(5)).value_or(-1) : -1;
  return place >= 0 ? std::optional<size_t>(place) : std::nullopt;
}

std::string LatestSpelling(const std::string& word) {
  return IsAmong(word, "bilinear bicubic") ? word.substr(2) : word;
}

}  // namespace assay::runtime::rewrites
