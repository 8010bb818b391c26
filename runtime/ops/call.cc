#include "runtime/ops/call.h"

#include <algorithm>

#include "base/memory.h"
#include "base/text.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/formula/evaluate.h"
#include "kernels/layout/copy.h"
#include "kernels/layout/reduction.h"
#include "kernels/rounding/element.h"
#include "runtime/ops/table.h"

namespace assay::runtime {
namespace {

using kernels::Context;
using kernels::Native;
using kernels::View;

alignas(8) constexpr std::byte kNoElements[8] = {};
constexpr int64_t kLargestInferredValue = 4096;

constexpr std::string_view kAttributeKinds[] = {
    "an integer",       "a float",           "a string", "a list of integers",
    "a list of floats", "a list of strings", "a tensor", "a graph"};

}  // namespace

Tensor Placeholder(const TensorType& type) {
  return Tensor::Borrow(type.type, type.shape, kNoElements);
}
bool IsPlaceholder(const Tensor& tensor) {
  return tensor.bytes() == kNoElements && tensor.size() > 0;
}

Call::Call(const Node& node, Tensors inputs, Environment& environment)
    : node_(node),
      inputs_(std::move(inputs)),
      environment_(environment),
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
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) {
    ASSAY_REQUIRE(otherwise.has_value(), "the attribute {} is missing", name);
    return *std::move(otherwise);
  }
  const Attribute& value = found->second;
  if constexpr (std::is_same_v<T, float>) {
    if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<float>(*whole);
  }
  ASSAY_REQUIRE(std::holds_alternative<T>(value), "expected the attribute {} to be {}, got {}",
                name, kAttributeKinds[Attribute(T()).index()], kAttributeKinds[value.index()]);
  return std::get<T>(value);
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

std::string_view Call::Choice(std::string_view name,
                              const std::vector<std::string_view>& choices) const {
  const auto value = Get<std::string>(name, "");
  const auto found = value.empty() ? choices.begin() : std::ranges::find(choices, value);
  ASSAY_REQUIRE(found != choices.end(), "expected {} to be one of {}, got {}", name,
                QuotedList({choices.begin(), choices.end()}), Quoted(value));
  return *found;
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
  return compute(environment_.context).Reshaped(type.shape);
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
  const Node step{.op_type = op_type, .outputs = {""}, .attributes = std::move(attributes)};
  Tensor result = WithErrorContext("in its " + op_type, [&] {
    return Invoke(*FindOperator(op_type), step, std::move(inputs), environment_)[0];
  });
  has_placeholders_ |= IsPlaceholder(result);
  return result;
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
