#include "runtime/ir/inference.h"

#include <algorithm>

#include "runtime/ir/support.h"

namespace assay::runtime {
namespace {

class Inferrer : public Environment {
 public:
  Inferrer(TensorMap& tensors, Inference& notes) : tensors_(tensors), notes_(notes) {
    infers_shapes = true;
  }

  void Warn(const Warning& warning) override { notes_.warnings.push_back(warning); }

  Tensors RunSubgraph(const Graph& graph, const Tensors& /*inputs*/,
                      int64_t /*iteration*/) override {
    Visit(graph);
    Tensors outputs;
    for (const ValueInfo& output : graph.outputs) outputs.push_back(Value(output.name));
    return outputs;
  }

  void Visit(const Graph& graph) {
    tensors_.insert(graph.initializers.begin(), graph.initializers.end());
    for (const Node& node : graph.nodes) {
      try {
        if (WhyUnsupported(node).empty()) {
          Visit(node);
        } else {
          TrustHints(graph, node);
        }
      } catch (const Error& error) {
        notes_.errors.emplace_back(&node, error.what());
      }
    }
  }

  void Visit(const Node& node) {
    const auto is_known = [&](const std::string& name) {
      return name.empty() || tensors_.contains(name) || notes_.others.contains(name);
    };
    // Throwing is slow, and most nodes of a model with dynamic axes end here.
    if (!std::ranges::all_of(node.inputs, is_known)) return;
    try {
      Tensors inputs;
      for (const std::string& name : node.inputs)
        inputs.push_back(name.empty() ? Tensor() : Value(name));
      const Tensors outputs = Invoke(*SchemaOf(node), node, std::move(inputs), *this);
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (!node.outputs[i].empty())
          (outputs[i].is_array() ? tensors_ : notes_.others)[node.outputs[i]] = outputs[i];
      }
    } catch (const UnknownValue&) {
      return;
    }
  }

 private:
  Tensor Value(const std::string& name) const {
    if (notes_.others.contains(name)) return notes_.others.at(name);
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) throw UnknownValue();
    const Tensor& value = found->second;
    return value.size() > kLargestInferredValue ? Placeholder(TypeOf(value)) : value;
  }

  void TrustHints(const Graph& graph, const Node& node) {
    for (const std::string& name : node.outputs) {
      const auto hint = graph.hints.find(name);
      const auto type = hint != graph.hints.end() ? hint->second.FixedType() : std::nullopt;
      if (type) tensors_[name] = Placeholder(*type);
    }
  }

  TensorMap& tensors_;
  Inference& notes_;
};

}  // namespace

Inference InferShapes(const Graph& graph, const std::map<std::string, TensorType>& inputs,
                      bool wants_warnings) {
  const kernels::DefaultFloatingPoint modes;
  Inference result;
  for (const auto& [name, type] : inputs) result.tensors[name] = Placeholder(type);
  // No type tells how long a sequence is, or whether an optional is empty.
  for (const ValueInfo& input : graph.inputs) {
    if (!input.IsPlain()) result.tensors.erase(input.name);
  }
  Inferrer inferrer(result.tensors, result);
  inferrer.wants_warnings = wants_warnings;
  inferrer.Visit(graph);
  return result;
}

void InferOutputs(const Node& node, TensorMap& tensors) {
  const kernels::DefaultFloatingPoint modes;
  Inference unused;
  Inferrer(tensors, unused).Visit(node);
}

}  // namespace assay::runtime
