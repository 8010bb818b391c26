#pragma once

// The builder with which a rule writes its replacement, as in f[0] * Apply("Sigmoid", f[0]). A
// Formula collects the new nodes, and a Term is one of their tensors.
//
// Rules write nodes of the latest opset, and need not keep the limits: the search in lowering.h
// goes on to replace each new node that breaks one.

#include "runtime/ir/builder.h"
#include "runtime/passes/rewrites/limits.h"

namespace assay::runtime::rewrites {

class Formula;

// A tensor in a formula. A Term without a name is false, and stands for an optional input that is
// left out. If a rule asks for a rank, length or value that is not the same for all inputs of the
// model, these functions throw Declined.
class Term {
 public:
  Term() = default;
  Term(Formula& formula, std::string name) : formula_(&formula), name_(std::move(name)) {}

  explicit operator bool() const { return !name_.empty(); }
  Formula& formula() const { return *formula_; }
  const std::string& name() const { return name_; }

  DataType type() const { return known().example.type(); }
  int rank() const;
  bool has_fixed_shape() const { return known().HasFixedShape(); }
  Shape shape() const;
  int64_t length(int64_t axis) const;
  int64_t size() const { return ElementCount(shape()); }
  bool is_constant() const;
  Tensor constant() const;
  Bounds bounds() const { return BoundsOf(known()); }
  bool may_wrap() const { return known().may_wrap; }

 private:
  const Known& known() const;

  Formula* formula_ = nullptr;
  std::string name_;
};

using Terms = std::vector<Term>;

// A model that holds only the types of the site's tensors, from which Builder infers those of new
// ones. It is a base class of Formula so that it is constructed before the Builder.
struct Scope {
  explicit Scope(const Site& site);
  Model scope;
};

// The site and the limits must outlive it.
class Formula : private Scope, private Builder {
 public:
  // Names of new tensors start with `prefix`. `opset` is the one that the new model will have.
  Formula(const Site& site, const Limits& limits, int opset, std::string prefix);

  const Node& node() const { return site_.node; }
  const std::optional<Node>& producer() const { return site_.producer; }
  const Limits& limits() const { return limits_; }
  int opset() const { return opset_; }
  // Whether the node's type is one of these, which are separated by spaces.
  bool Is(std::string_view op_types) const;
  // For a rule that picks among many forms: whether the limits allow the node that gives `result`.
  // Nodes whose results stay unused are dropped.
  bool Allows(const Term& result) const;

  // The node's input at that position.
  Term operator[](size_t input);
  Terms inputs();
  // The node's output. A rule may ask for its type, shape and bounds, but must not compute with it.
  Term output(size_t index = 0) { return {*this, node().outputs.at(index)}; }
  // Reads the node's attributes and constant inputs. The shapes of its other inputs are right only
  // after NeedFixedShapes.
  const Call& call() const { return call_; }
  void NeedFixedShapes() const;
  // Declines unless `x` is finite. Call it before multiplying `x` by a zero, which would turn an
  // infinity into NaN.
  void NeedFinite(const Term& x);
  void NeedNoNan(const Term& x);

  // These three add a node. If all its inputs are constants, it is computed at once.
  Term Op(std::string_view op_type, const Terms& inputs, Attributes attributes = {});
  Terms Emit(Node node, const Terms& inputs);
  // A copy of the site's node on other inputs. An empty string in `changes` removes an attribute.
  Terms SameOp(const Terms& inputs, const Attributes& changes = {});
  // A Cast between a type that is ruled out and its substitute, at the edge of a replacement. It
  // lets the replacement be checked against the node. The new model holds the tensor in the
  // substitute throughout, so there the Cast is dropped.
  Term BoundaryCast(const Term& x, DataType type);

  Term Constant(const Tensor& value);
  Term List(const IntList& values) { return Constant(ListTensor(values)); }
  Term Numbers(DataType type, const Shape& shape, const std::vector<double>& values);
  Term Scalar(DataType type, double value) { return Numbers(type, {}, {value}); }

  // Says that in this case the replacement rounds more often than the node, even if the rule's
  // table line promises the same bits.
  void AddsRounding() { expansion_.fidelity = Fidelity::kEqualOverReals; }

  // Ends the formula. Each result is cast and reshaped to the type of the node's output, so a rule
  // need only give the right elements in the right order.
  Expansion Finish(Terms results);

 private:
  friend Term;

  Terms Record(const Node& added);

  const Site& site_;
  const Limits& limits_;
  int opset_;
  Environment environment_;
  Call call_;
  Expansion expansion_;
};

}  // namespace assay::runtime::rewrites
