#include "runtime/ir/call.h"

#include <algorithm>

#include "base/memory.h"
#include "base/text.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/formula/evaluate.h"
#include "kernels/layout/copy.h"
#include "kernels/layout/reduction.h"
#include "kernels/rounding/element.h"

namespace assay::runtime {
namespace {

using kernels::Context;
using kernels::Native;
using kernels::View;

alignas(8) constexpr std::byte kNoElements[8] = {};

}  // namespace

Tensor Placeholder(const TensorType& type) {
  return Tensor::Borrow(type.type, type.shape, kNoElements);
}
bool IsPlaceholder(const Tensor& tensor) {
  return tensor.bytes() == kNoElements && tensor.size() > 0;
}

Tensors Environment::RunSubgraph(const Graph& /*graph*/, const Tensors& /*inputs*/,
                                 int64_t /*iteration*/) {
  Fail("a subgraph can be run only as part of a model");
}

Call::Call(const Operator& op, const Node& node, Tensors inputs, Environment& environment,
           bool warns)
    : op_(op),
      node_(node),
      inputs_(std::move(inputs)),
      environment_(environment),
      warns_(warns && environment.wants_warnings),
      has_placeholders_(std::ranges::any_of(inputs_, IsPlaceholder)) {}

const Tensor& Call::operator[](size_t index) const {
  static const Tensor kAbsent;
  return index < inputs_.size() ? inputs_[index] : kAbsent;
}

const Tensor& Call::Known(size_t index) const {
  if (IsPlaceholder((*this)[index])) throw UnknownValue();
  return (*this)[index];
}

Shape Call::Integers(size_t index) const {
  if (!Has(index)) return {};
  const Tensor wide = kernels::Cast(Known(index), DataType::kInt64, environment_.context);
  return {wide.values<int64_t>().begin(), wide.values<int64_t>().end()};
}

int64_t Call::Integer(size_t index, std::string_view name) const {
  Scalar(index, name);
  return Integers(index)[0];
}

std::vector<double> Call::Numbers(size_t index) const { return kernels::ReadDoubles(Known(index)); }

Tensor Call::Scalar(size_t index, std::string_view name) const {
  ASSAY_REQUIRE(Has(index), "the input {} is missing", name);
  ASSAY_REQUIRE(inputs_[index].size() == 1, "expected one element in {}, got the shape {}", name,
                ShapeText(inputs_[index].shape()));
  return inputs_[index].Reshaped({});
}

const Tensor& Call::OfRank(size_t index, std::string_view name, int lowest, int highest) const {
  const Tensor& tensor = (*this)[index];
  ASSAY_REQUIRE(tensor.rank() >= lowest && tensor.rank() <= highest,
                "expected {} to have rank {}{}, got the shape {}", name, lowest,
                highest == lowest     ? ""
                : highest >= kMaxRank ? " or more"
                                      : fmt::format(" to {}", highest),
                ShapeText(tensor.shape()));
  return tensor;
}

const Tensor& Call::OfShape(size_t index, std::string_view name, const Shape& shape) const {
  const Tensor& tensor = (*this)[index];
  ASSAY_REQUIRE(!tensor || tensor.shape() == shape, "expected {} to have the shape {}, got {}",
                name, ShapeText(shape), ShapeText(tensor.shape()));
  return tensor;
}

template <class T>
T Call::Get(std::string_view name, std::optional<T> otherwise) const {
  const AttributeSpec* spec = op_.Find(name);
  if (const auto found = node_.attributes.find(name); found != node_.attributes.end()) {
    const Attribute& value = found->second;
    const AttributeSpec unlisted{name, KindOf(T())};
    const AttributeSpec& expected = spec != nullptr ? *spec : unlisted;
    expected.Check(value);
    if constexpr (std::is_same_v<T, float>) {
      if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<float>(*whole);
    }
    const auto* word = std::get_if<std::string>(&value);
    if (word == nullptr || !word->empty() || spec == nullptr || spec->words.empty())
      return std::get<T>(value);
  }
  if (const auto standard = spec != nullptr ? spec->DefaultAt(opset()) : std::nullopt)
    return std::get<T>(*standard);
  if (!otherwise) Fail("the attribute {} is missing", name);
  return *std::move(otherwise);
}

template int64_t Call::Get(std::string_view, std::optional<int64_t>) const;
template float Call::Get(std::string_view, std::optional<float>) const;
template std::string Call::Get(std::string_view, std::optional<std::string>) const;
template Shape Call::Get(std::string_view, std::optional<Shape>) const;
template std::vector<float> Call::Get(std::string_view, std::optional<std::vector<float>>) const;
template std::vector<std::string> Call::Get(std::string_view,
                                            std::optional<std::vector<std::string>>) const;
template Tensor Call::Get(std::string_view, std::optional<Tensor>) const;
template std::shared_ptr<const Graph> Call::Get(std::string_view,
                                                std::optional<std::shared_ptr<const Graph>>) const;

DataType Call::Type(std::string_view name, std::optional<DataType> otherwise) const {
  return otherwise && Int(name, 0) == 0 ? *otherwise : TypeFromOnnx(Int(name));
}

bool Call::TakesOther(std::string_view name) const {
  return HasAttribute(name) && op_.Require(name).words.ends_with(' ' + Choice(name));
}

void Call::WarnOfReadings(const std::function<bool(std::string_view)>& matters) const {
  if (!warns_) return;
  std::vector<std::string> readings;
  for (const AttributeSpec& spec : op_.attributes) {
    if (spec.origin != Origin::kConvention || HasAttribute(spec.name) || !matters(spec.name))
      continue;
    const std::vector<std::string> words = Split(spec.words, " ");
    readings.push_back(fmt::format("{0}={1} is used, and --set {2}.{0}={3} follows {4}", spec.name,
                                   words[0], node_.op_type, words[1], SourcesText(spec.sources)));
  }
  if (!readings.empty())
    Warn(Warning::Kind::kReadingsDiffer, "readings of ONNX differ here: " + Join(readings, "; "));
}

std::optional<Shape> Call::InputOrInts(size_t index, std::string_view name) const {
  if (HasAttribute(name)) return Ints(name);
  return Has(index) ? std::optional(Integers(index)) : std::nullopt;
}

Tensor Call::Produce(const TensorType& type, const std::function<Tensor(Context&)>& compute) const {
  const int64_t size = ElementCount(type.shape);
  if (size == 0) return {type.type, type.shape};
  if (environment_.infers_shapes && (has_placeholders_ || size > kLargestInferredValue)) {
    has_placeholders_ = true;
    return Placeholder(type);
  }
  try {
    RequireMemory(size, SizeOf(type.type));
  } catch (const Error& error) {
    Fail("a result of {}: {}", TypeText(type), error.what());
  }
  Tensor result = compute(environment_.context);
  if (result.shape() != type.shape) result = result.Reshaped(type.shape);
  return result;
}

Tensor Call::Round(const kernels::Expr& formula, kernels::Target target) const {
  return Produce({target.type, formula.shape()},
                 [&](Context& context) { return Evaluate(formula, target, context); });
}

Tensor Call::Copy(const View& view) const {
  return Produce({view.type(), view.shape}, [&](Context& context) { return Dense(view, context); });
}

Tensor Call::Apply(Native operation, const View& a, const View& b) const {
  return Produce({kernels::ResultTypeOf(operation, a.type()), BroadcastShapes(a.shape, b.shape)},
                 [&](Context& context) { return kernels::Apply(operation, a, b, context); });
}

Tensor Call::Fold(Native operation, const View& x, const Shape& axes) const {
  return Produce({x.type(), kernels::Reduction(x.shape, axes).result_shape},
                 [&](Context& context) { return kernels::Fold(operation, x, axes, context); });
}

Tensor Call::Cast(const Tensor& x, DataType type) const {
  if (x.type() == type) return x;
  return Produce({type, x.shape()},
                 [&](Context& context) { return kernels::Cast(x, type, context); });
}

Tensor Call::Filled(const Shape& shape, DataType type, double value) const {
  return Copy(View(kernels::ScalarOf(type, value)).BroadcastTo(shape));
}

Tensor Call::Run(const std::string& op_type, Tensors inputs, Attributes attributes) const {
  return RunAll(op_type, 1, std::move(inputs), std::move(attributes))[0];
}

Tensors Call::RunAll(const std::string& op_type, size_t outputs, Tensors inputs,
                     Attributes attributes) const {
  Node step = NodeOfType(op_type);
  step.outputs.assign(outputs, "y");
  step.attributes = std::move(attributes);
  Tensors results = WithErrorContext("in its " + op_type, [&] {
    return Invoke(RequireOperator(op_type), step, std::move(inputs), environment_, /*warns=*/false);
  });
  has_placeholders_ |= std::ranges::any_of(results, IsPlaceholder);
  return results;
}

Tensors Invoke(const Operator& op, const Node& node, Tensors inputs, Environment& environment,
               bool warns) {
  // Only a user's definition can run itself.
  thread_local int depth = 0;
  const std::unique_ptr<int, decltype([](int* level) { --*level; })> leave(&++depth);
  ASSAY_REQUIRE(depth <= 2 * kDeepestNesting, "operators are nested more than {} deep",
                2 * kDeepestNesting);
  op.CheckInputs(inputs);
  Tensors outputs = op.definition(Call(op, node, std::move(inputs), environment, warns));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    ASSAY_REQUIRE(node.outputs[i].empty() || (i < outputs.size() && outputs[i]),
                  "it has no output {}", i);
  }
  outputs.resize(node.outputs.size());
  for (const Tensor& output : outputs) {
    ASSAY_REQUIRE(output.rank() <= kMaxRank, "its result would have rank {}, and the limit is {}",
                  output.rank(), kMaxRank);
  }
  return outputs;
}

int NormalizedAxis(int64_t axis, int rank, std::string_view name) {
  ASSAY_REQUIRE(axis >= -rank && axis < rank, "expected {} in [{}, {}], got {}", name, -rank,
                rank - 1, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape NormalizedAxes(Shape axes, int rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    axis = NormalizedAxis(axis, rank);
    ASSAY_REQUIRE(!seen[axis], "the axis {} is listed twice", axis);
    seen[axis] = true;
  }
  return axes;
}

Tensor ListTensor(const Shape& values) { return Tensor::From({std::ssize(values)}, values); }

Tensor AlongAxis(const Tensor& values, int axis, int rank) {
  Shape shape(rank, 1);
  shape[axis] = values.size();
  return values.Reshaped(shape);
}

}  // namespace assay::runtime
