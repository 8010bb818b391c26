#include "runtime/passes/rewrites/formula.h"

#include <algorithm>

#include "base/text.h"
#include "base/types.h"
#include "kernels/rounding/element.h"
#include "runtime/passes/rewrites/terms.h"
#include "runtime/passes/tidy.h"

namespace assay::runtime::rewrites {
namespace {

// The site's inputs for a Call. A length that may change is given as 1, so that no rule can come to
// depend on the example's.
Tensors InputsOf(const Site& site) {
  Tensors inputs(site.node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Known* x = site.Input(i);
    if (x == nullptr) continue;
    Shape shape;
    for (size_t axis = 0; x->fixed_axes && axis < x->fixed_axes->size(); ++axis)
      shape.push_back((*x->fixed_axes)[axis] ? x->example.shape()[axis] : 1);
    inputs[i] = x->is_constant ? x->example : Placeholder({x->example.type(), shape});
  }
  return inputs;
}

void NeedFixed(bool holds) {
  if (!holds) throw Declined{"its shapes are not fixed", Declined::kShapes};
}

}  // namespace

const Known& Term::known() const {
  const auto found = formula_->expansion_.known.find(name_);
  if (found == formula_->expansion_.known.end())
    throw Declined{"the type of a tensor is not known", Declined::kShapes};
  return found->second;
}

int Term::rank() const {
  if (!known().fixed_axes) throw Declined{"its rank depends on the inputs", Declined::kShapes};
  return known().example.rank();
}

Shape Term::shape() const {
  NeedFixed(has_fixed_shape());
  return known().example.shape();
}

int64_t Term::length(int64_t axis) const {
  const int own = NormalizedAxis(axis, rank());
  NeedFixed(known().fixed_axes.value().at(own));
  return known().example.shape()[own];
}

bool Term::is_constant() const {
  return *this && formula_->expansion_.known.contains(name_) && known().is_constant;
}

Tensor Term::constant() const {
  if (!is_constant()) throw Declined{"an input is not a constant", Declined::kShapes};
  return known().example;
}

Scope::Scope(const Site& site) : scope{.opsets = {{"", kLatestOpset}}} {
  scope.values = ExamplesOf(site.known);
}

Formula::Formula(const Site& site, const Limits& limits, int opset, std::string prefix)
    : Scope(site),
      Builder(scope, std::move(prefix)),
      site_(site),
      limits_(limits),
      opset_(opset),
      call_(RequireOperator(site.node.QualifiedType()), site.node, InputsOf(site), environment_,
            /*warns=*/false),
      expansion_{.known = site.known} {}

bool Formula::Is(std::string_view op_types) const { return IsAmong(node().op_type, op_types); }

bool Formula::Allows(const Term& result) const {
  return std::ranges::none_of(added().nodes, [&](const Node& node) {
    return node.outputs[0] == result.name() &&
           !WhyForbidden(Site(node, expansion_.known), limits_, true).reason.empty();
  });
}

Term Formula::operator[](size_t input) {
  return {*this, input < node().inputs.size() ? node().inputs[input] : ""};
}

Terms Formula::inputs() {
  Terms terms;
  for (const std::string& name : node().inputs) terms.emplace_back(*this, name);
  return terms;
}

void Formula::NeedFixedShapes() const { NeedFixed(site_.HasFixedShapes()); }

void Formula::NeedFinite(const Term& x) {
  Need(x.bounds().IsFinite(), "an input may hold an infinity or NaN, which would spread");
  expansion_.assumes_finite |= IsFloat(x.type()) && !x.is_constant();
}

void Formula::NeedNoNan(const Term& x) {
  Need(!x.bounds().may_be_nan, "an input may hold NaN, which would spread");
  expansion_.assumes_finite |= IsFloat(x.type()) && !x.is_constant();
}

Term Formula::Constant(const Tensor& value) {
  const std::string name = Builder::Constant(value);
  expansion_.known[name] = Known::Constant(value);
  return {*this, name};
}

// Works out what is known of a new node's outputs.
Terms Formula::Record(const Node& added) {
  Terms outputs;
  for (const std::string& name : added.outputs) {
    outputs.emplace_back(*this, name);
    if (const Tensor* value = ValueOf(name)) expansion_.known[name] = {.example = *value};
  }
  Deduce(added, expansion_.known);
  return outputs;
}

Terms Formula::Emit(Node node, const Terms& inputs) {
  node.inputs.clear();
  for (const Term& input : inputs) node.inputs.push_back(input.name());
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  const Node& added = Append(std::move(node));
  const auto constant = [&](const std::string& name) {
    return Term(*this, name).is_constant() ? &expansion_.known.at(name).example : nullptr;
  };
  const std::optional<Tensors> folded =
      Folded(added, constant, [&](const std::string& name) { return ValueOf(name); });
  if (!folded) return Record(added);
  Terms outputs;
  for (size_t i = 0; i < added.outputs.size(); ++i)
    outputs.push_back((*folded)[i] ? Constant((*folded)[i]) : Term());
  return outputs;
}

Term Formula::Op(std::string_view op_type, const Terms& inputs, Attributes attributes) {
  Node node = NodeOfType(op_type);
  node.outputs = {"result"};
  node.attributes = std::move(attributes);
  return Emit(std::move(node), inputs)[0];
}

Terms Formula::SameOp(const Terms& inputs, const Attributes& changes) {
  Node copy = node();
  for (const auto& [name, value] : changes) {
    copy.attributes[name] = value;
    if (const auto* word = std::get_if<std::string>(&value); word != nullptr && word->empty())
      copy.attributes.erase(name);
  }
  return Emit(std::move(copy), inputs);
}

Term Formula::BoundaryCast(const Term& x, DataType type) {
  expansion_.boundary_casts.insert(Add("Cast", {x.name()}, {{"to", static_cast<int64_t>(type)}}));
  return Record(added().nodes.back())[0];
}

Term Formula::Numbers(DataType type, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor(type, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    kernels::WriteDouble({type}, values.at(i), kernels::MutableElementAt(tensor, i));
    if (kernels::ReadDouble(tensor, i) != values[i]) AddsRounding();
  }
  return Constant(tensor);
}

Expansion Formula::Finish(Terms results) {
  Renaming names;
  Graph& graph = expansion_.graph;
  results.resize(node().outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& name = node().outputs[i];
    if (name.empty()) continue;
    Term& result = results[i];
    Need(static_cast<bool>(result), fmt::format("it does not give output {}", i));
    const auto wanted = TypeOf(name);
    if (const auto own = TypeOf(result.name()); own && wanted) {
      if (own->shape != wanted->shape) result = Reshape(result, output(i).shape());
      result = Cast(result, wanted->type);
    }
    // Each output needs a new node of its own, which can take its name.
    if (result.is_constant() || site_.Find(result.name()) != nullptr ||
        names.contains(result.name())) {
      Add("Identity", {result.name()});
      result = Record(added().nodes.back())[0];
    }
    names[result.name()] = name;
    if (expansion_.boundary_casts.contains(result.name())) expansion_.boundary_casts.insert(name);
    if (expansion_.known.contains(result.name()))
      expansion_.known.emplace(name, expansion_.known.at(result.name()));
    graph.outputs.push_back({name});
  }
  graph.initializers = added().initializers;
  graph.nodes = added().nodes;
  for (Node& node : graph.nodes) RenameTensors(node, names);
  DropUnused(graph);
  MarkIndexArithmetic(graph, expansion_.known);
  return std::move(expansion_);
}

}  // namespace assay::runtime::rewrites
