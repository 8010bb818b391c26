#include "runtime/passes/rewrites/knowledge/knowledge.h"

#include <algorithm>
#include <utility>

#include "base/attempt.h"
#include "base/text.h"
#include "base/types.h"
#include "kernels/rounding/element.h"
#include "runtime/ir/inference.h"
#include "runtime/ir/support.h"
#include "runtime/passes/rewrites/knowledge/deductions.h"

namespace assay::runtime::rewrites {
namespace {

bool AreAllSet(const std::vector<bool>& flags) { return std::ranges::count(flags, false) == 0; }

// Only short tensors keep their elements.
Tensor AsExample(const Tensor& value) {
  return value.size() > kLongestList ? Placeholder(TypeOf(value)) : value;
}

// Records a result of shape inference on inputs that are fixed, which therefore holds always.
void MarkFixed(Known& known, const Tensor& value) {
  known.fixed_axes.emplace(value.rank(), true);
  if (!known.example || TypeOf(known.example) != TypeOf(value))
    known.example = Placeholder(TypeOf(value));
  if (IsPlaceholder(AsExample(value))) return;
  known.example = value;
  known.fixed_elements.assign(value.size(), true);
}

// Shape inference, on the examples or only on what is fixed.
TensorMap Inferred(const Node& node, const Knowledge& known, bool trusts_examples) {
  TensorMap tensors;
  for (const std::string& name : node.inputs) {
    const auto found = known.find(name);
    if (found == known.end() || !(trusts_examples || found->second.HasFixedShape())) continue;
    const Tensor& example = found->second.example;
    tensors[name] =
        trusts_examples || found->second.HasFixedValue() ? example : Placeholder(TypeOf(example));
  }
  // Inference may fail in a branch that is meant for other shapes. The outputs then stay unknown.
  Succeeds([&] { InferOutputs(node, tensors); });
  return tensors;
}

// What holds of a tensor that is `a` on some inputs, and `b` on others.
Known Merged(const Known& a, const Known& b) {
  Known either{.example = Placeholder(TypeOf(a.example)), .bounds = Hull(BoundsOf(a), BoundsOf(b))};
  if (!a.fixed_axes || !b.fixed_axes || a.example.rank() != b.example.rank()) return either;
  either.fixed_axes.emplace();
  for (int axis = 0; axis < a.example.rank(); ++axis)
    either.fixed_axes->push_back((*a.fixed_axes)[axis] && (*b.fixed_axes)[axis] &&
                                 a.example.shape()[axis] == b.example.shape()[axis]);
  return either;
}

// The tensors that lead to a test for NaN or infinity, back to an input or a weighted layer. The
// model expects such values there.
std::set<std::string> TestedTensors(const Graph& graph) {
  std::vector<const Node*> nodes;
  ForEachNode(graph, [&](const Node& node) { nodes.push_back(&node); });
  std::set<std::string> tested;
  for (auto at = nodes.rbegin(); at != nodes.rend(); ++at) {
    const Node& node = **at;
    const auto is_tested = [&](const std::string& name) { return tested.contains(name); };
    const bool tests = IsAmong(node.op_type, "IsInf IsNaN") ||
                       (node.op_type == "Equal" && node.inputs.at(0) == node.inputs.at(1));
    const bool stops = Is(node, kReadsShapeOnly) || Is(node, kMultiplies);
    if (!tests && (stops || std::ranges::none_of(node.outputs, is_tested))) continue;
    for (const std::string& name : node.Reads()) tested.insert(name);
  }
  return tested;
}

class Analysis {
 public:
  Analysis(const Model& model, const TensorMap& examples)
      : model_(model), examples_(examples), tested_(TestedTensors(model.graph)) {}

  Knowledge Run(const std::set<std::string>& settings) {
    for (const ValueInfo& input : model_.graph.inputs)
      AddInput(input, settings.contains(input.name));
    Visit(model_.graph);
    MarkIndexArithmetic(model_.graph, known_);
    return std::move(known_);
  }

 private:
  void AddInput(const ValueInfo& input, bool is_setting) {
    const auto given = examples_.find(input.name);
    if (!input.IsPlain() || (given == examples_.end() && !(input.type && input.dimensions))) return;
    const Tensor value = given != examples_.end()
                             ? given->second
                             : Placeholder({input.type.value(), input.ExampleShape(1)});
    Known& known =
        known_[input.name] = {.example = AsExample(value), .bounds = AssumedBounds(value.type())};
    if (!IsPlaceholder(value)) known.bounds = Hull(known.bounds, BoundsOf(Known::Constant(value)));
    AllowNonFiniteIfTested(input.name);
    if (is_setting) {
      MarkFixed(known, value);
      return;
    }
    if (!input.dimensions) return;
    known.fixed_axes.emplace();
    for (const Dimension& axis : *input.dimensions)
      known.fixed_axes->push_back(axis.length.has_value());
  }

  void AllowNonFiniteIfTested(const std::string& name) {
    if (Known* known = Find(name);
        known != nullptr && tested_.contains(name) && IsFloat(known->example.type()))
      known->bounds = {};
  }

  Known* Find(const std::string& name) {
    const auto found = known_.find(name);
    return found != known_.end() ? &found->second : nullptr;
  }

  // A loop's body is visited several times, and each visit must start afresh.
  void ResetToExample(const std::string& name) {
    known_.erase(name);
    if (examples_.contains(name)) known_[name] = {.example = AsExample(examples_.at(name))};
  }

  void Visit(const Graph& graph) {
    for (const auto& [name, tensor] : graph.initializers) known_[name] = Known::Constant(tensor);
    for (const Node& node : graph.nodes) {
      for (const std::string& name : node.outputs) ResetToExample(name);
      if (node.Subgraphs().empty()) {
        Deduce(node, known_);
      } else if (node.QualifiedType() == "If") {
        VisitBranches(node);
      } else {
        VisitBodies(node);
      }
      for (const std::string& name : node.outputs) {
        if (model_.values.contains(name)) MarkFixed(known_[name], model_.values.at(name));
        if (Is(node, kMultiplies)) AllowNonFiniteIfTested(name);
      }
    }
  }

  // Sets what is known of the tensor, but keeps the example from the real run if there is one.
  void SetKeepingExample(const std::string& name, Known known) {
    if (const Known* own = Find(name)) {
      if (own->example.rank() != known.example.rank()) known.fixed_axes.reset();
      known.example = own->example;
    }
    if (!name.empty()) known_[name] = std::move(known);
  }

  void VisitBranches(const Node& node) {
    const std::vector<const Graph*> branches = node.Subgraphs();  // The else_branch is first.
    const Known* condition = Find(node.inputs.at(0));
    const bool is_constant = condition != nullptr && condition->HasFixedValue();
    for (const Graph* branch : branches) Visit(*branch);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Known* a = Find(branches.at(0)->outputs.at(i).name);
      const Known* b = Find(branches.at(1)->outputs.at(i).name);
      if (is_constant) a = b = kernels::ReadDouble(condition->example, 0) != 0 ? b : a;
      if (a != nullptr && b != nullptr) SetKeepingExample(node.outputs[i], Merged(*a, *b));
    }
  }

  void VisitBodies(const Node& node) {
    for (const Graph* body : node.Subgraphs()) {
      for (const ValueInfo& input : body->inputs) ResetToExample(input.name);
    }
    const bool is_loop = node.QualifiedType() == "Loop";
    const bool is_scan = node.QualifiedType() == "Scan" && node.opset >= 9;
    if ((is_loop || is_scan) && WhyUnsupported(node).empty()) {
      VisitLoop(node, is_loop);
      return;
    }
    for (const Graph* body : node.Subgraphs()) Visit(*body);
  }

  // For a Loop or a Scan. The body's inputs from `first` to before `last` are the values that are
  // carried from one iteration to the next. A Loop has its counter and condition before them, and a
  // Scan has the scanned slices after them.
  void VisitLoop(const Node& node, bool is_loop) {
    const Graph& body = *node.Subgraphs().at(0);
    const size_t first = is_loop ? 2 : 0;
    const size_t last = body.inputs.size() - (is_loop ? 0 : IntOf(node, "num_scan_inputs"));
    // For each of the node's outputs, the body has one. A Loop's gives its condition first.
    const auto body_output = [&](size_t i) {
      return Find(body.outputs.at(is_loop ? i + 1 : i).name);
    };
    for (size_t i = 0; i < body.inputs.size(); ++i) EnterBody(node, i, first, last);

    // A carried value keeps the lengths that no iteration changes. Each round that changes anything
    // gives up at least one length, so this ends.
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      Visit(body);
      for (size_t i = first; i < last; ++i) {
        Known* carried = Find(body.inputs[i].name);
        if (carried == nullptr) continue;
        const Known* next = body_output(i - first);
        const auto axes = next != nullptr ? Merged(*carried, *next).fixed_axes : std::nullopt;
        has_changed |= std::exchange(carried->fixed_axes, axes) != axes;
      }
    }
    for (size_t i = first; i < last && i - first < node.outputs.size(); ++i) {
      if (const Known* carried = Find(body.inputs[i].name))
        SetKeepingExample(node.outputs[i - first], *carried);
    }

    // The other outputs stack one item from each iteration.
    for (size_t i = last - first; i < node.outputs.size(); ++i) {
      const Known* item = body_output(i);
      Known* stack = Find(node.outputs[i]);
      if (item == nullptr || stack == nullptr || !item->fixed_axes ||
          stack->example.rank() != item->example.rank() + 1)
        continue;
      stack->fixed_axes.emplace(stack->example.rank(),
                                item->HasFixedShape() && HasFixedTripCount(node, last));
      stack->bounds = BoundsOf(*item);
    }
  }

  // Sets what is known of one of the body's inputs in the first iteration.
  void EnterBody(const Node& node, size_t index, size_t first, size_t last) {
    const std::string& name = node.Subgraphs()[0]->inputs[index].name;
    const Known* outer = index < node.inputs.size() ? Find(node.inputs[index]) : nullptr;
    if (index < first) {
      const DataType type = index == 0 ? DataType::kInt64 : DataType::kBool;
      const bool is_scalar =
          index == 0 || outer == nullptr || (outer->fixed_axes && outer->fixed_axes->empty());
      Known& known = known_[name] = {.example = Placeholder({type, {}}),
                                     .bounds = {0, AssumedBounds(type).high, false}};
      if (is_scalar) known.fixed_axes.emplace();
    } else if (outer != nullptr) {
      Known known{.example = Placeholder(TypeOf(outer->example)), .fixed_axes = outer->fixed_axes};
      if (index >= last) {
        Shape shape = outer->example.shape();
        const int axis = ScanAxis(node, index - last, *outer);
        shape.erase(shape.begin() + axis);
        known.example = Placeholder({outer->example.type(), shape});
        known.bounds = BoundsOf(*outer);
        if (known.fixed_axes) known.fixed_axes->erase(known.fixed_axes->begin() + axis);
      }
      known_[name] = std::move(known);
    }
  }

  static int ScanAxis(const Node& scan, size_t index, const Known& input) {
    const Attribute axes = ValueOf(scan, "scan_input_axes").value_or(IntList(index + 1));
    return NormalizedAxis(std::get<IntList>(axes).at(index), input.example.rank());
  }

  // Whether the number of iterations is fixed, and not zero.
  bool HasFixedTripCount(const Node& node, size_t first_scanned) {
    const auto is_set = [&](const std::string& name) {
      const Known* known = Find(name);
      return known != nullptr && known->HasFixedValue() &&
             BoundsOf(Known::Constant(known->example)).low > 0;
    };
    if (node.op_type == "Scan") {
      const Known* scanned = Find(node.inputs.at(first_scanned));
      return scanned != nullptr && scanned->HasFixedShape() && scanned->example.size() > 0;
    }
    const Graph& body = *node.Subgraphs()[0];
    std::string condition = body.outputs[0].name;
    for (const Node& inner : body.nodes) {
      if (inner.op_type == "Identity" && inner.outputs[0] == condition) condition = inner.inputs[0];
    }
    return node.inputs.size() >= 2 && is_set(node.inputs[0]) &&
           (node.inputs[1].empty() || is_set(node.inputs[1])) &&
           (condition == body.inputs[1].name || is_set(condition));
  }

  const Model& model_;
  const TensorMap& examples_;
  std::set<std::string> tested_;
  Knowledge known_;
};

bool DividesByRootTwo(const Node& node, const KnownInputs& inputs) {
  if (!IsAmong(node.QualifiedType(), "Div Mul") || !inputs[1]->is_constant ||
      inputs[1]->example.size() != 1)
    return false;
  const double number = kernels::ReadDouble(inputs[1]->example, 0);
  const double divisor = node.op_type == "Div" ? number : 1 / number;
  return std::abs(divisor * divisor - 2) < 1e-3;  // Close enough for float16.
}

}  // namespace

Known Known::Constant(const Tensor& value) {
  return {.example = value, .is_constant = true, .fixed_axes = std::vector(value.rank(), true)};
}

bool Known::HasFixedShape() const { return fixed_axes && AreAllSet(*fixed_axes); }

bool Known::HasFixedValue() const {
  return is_constant || (!fixed_elements.empty() && AreAllSet(fixed_elements));
}

void Deduce(const Node& node, Knowledge& known) {
  if (!WhyUnsupported(node).empty()) return;
  KnownInputs inputs;
  for (const std::string& name : node.inputs) {
    if (!name.empty() && !known.contains(name)) return;
    inputs.push_back(name.empty() ? nullptr : &known.at(name));
  }
  const TensorMap fixed = Inferred(node, known, /*trusts_examples=*/false);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string& name = node.outputs[i];
    if (name.empty()) continue;
    if (fixed.contains(name)) {
      MarkFixed(known[name], fixed.at(name));
    } else if (!known.contains(name)) {
      const TensorMap examples = Inferred(node, known, /*trusts_examples=*/true);
      if (!examples.contains(name)) continue;
      known[name] = {.example = AsExample(examples.at(name))};
    }
    Known& output = known.at(name);
    output.is_over_root_two = DividesByRootTwo(node, inputs);
    if (!output.fixed_axes) output.fixed_axes = FixedAxes(node, inputs, output.example);
    if (output.HasFixedShape() && !output.HasFixedValue() && !IsPlaceholder(output.example))
      output.fixed_elements = FixedElements(node, inputs, output.example);
    output.bounds = ResultBounds(node, inputs, i, output.example);
  }
}

void MarkIndexArithmetic(const Graph& graph, Knowledge& known) {
  const auto may_wrap = [&](const std::string& name) {
    return known.contains(name) && known.at(name).may_wrap;
  };
  std::set<std::string> outputs;
  std::set<std::string> exact;  // Some reader needs the true value.
  for (const ValueInfo& output : graph.outputs) outputs.insert(output.name);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (const std::string& name : node->outputs) {
      if (!known.contains(name)) continue;
      Known& own = known.at(name);
      own.may_wrap = (own.may_wrap || !outputs.contains(name)) && !exact.contains(name) &&
                     InfoOf(own.example.type()).kind == TypeKind::kSigned &&
                     InfoOf(own.example.type()).size >= 4;
    }
    const bool wraps = Is(*node, kModular) && may_wrap(node->outputs[0]);
    const bool indexes = Is(*node, kIndexes);
    for (size_t i = 0; const std::string& name : node->Reads()) {
      if (!wraps && !(indexes && i == 1)) exact.insert(name);
      ++i;
    }
  }
}

Knowledge KnowledgeOf(const Model& model, const TensorMap& examples,
                      const std::set<std::string>& settings) {
  return Analysis(model, examples).Run(settings);
}

}  // namespace assay::runtime::rewrites
