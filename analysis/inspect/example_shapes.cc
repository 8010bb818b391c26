#include "analysis/inspect/example_shapes.h"

#include <algorithm>

#include "base/fail.h"
#include "runtime/ir/inference.h"

namespace assay::analysis {
namespace {

using Types = std::map<std::string, TensorType>;
using InputAxes =
    std::vector<std::pair<std::string, size_t>>;  // Axes of inputs that share a length.

constexpr int kMaxTrials = 200;

Types WithLengthAt(Types types, const InputAxes& group, int64_t length) {
  for (const auto& [name, axis] : group) types.at(name).shape[axis] = length;
  return types;
}

// First the lengths of the tensors that the failing node reads, such as the channels of its
// weights, and then some common lengths.
std::vector<int64_t> LengthsToTry(const runtime::Inference& inference) {
  std::vector<int64_t> lengths;
  for (const std::string& name : inference.errors[0].first->inputs) {
    if (const auto found = inference.tensors.find(name); found != inference.tensors.end())
      lengths.insert(lengths.end(), found->second.shape().begin(), found->second.shape().end());
  }
  lengths.insert(lengths.end(), {1, 3, 2, 4, 8, 16, 32, 128, 224, 256});
  std::set<int64_t> seen = {0};
  std::erase_if(lengths, [&](int64_t length) { return !seen.insert(length).second; });
  return lengths;
}

class Search {
 public:
  Search(const runtime::Graph& graph, const DeclaredInputs& inputs) : graph_(graph) {
    std::map<std::string, size_t> by_symbol;
    for (const std::string& name : inputs.names()) {
      const runtime::ValueInfo& input = inputs[name];
      if (!input.type || !input.dimensions) continue;
      types_[name] = {*input.type, input.ExampleShape(64)};
      for (size_t axis = 0; axis < input.dimensions->size(); ++axis) {
        const auto& [length, symbol] = (*input.dimensions)[axis];
        if (length) continue;
        const size_t index =
            symbol.empty() ? axes_.size() : by_symbol.emplace(symbol, axes_.size()).first->second;
        if (index == axes_.size()) axes_.emplace_back();
        axes_[index].emplace_back(name, axis);
      }
    }
    // A named axis that comes first in any input is the batch, wherever else it appears.
    for (const InputAxes& group : axes_) {
      if (std::ranges::count(group, size_t{0}, &InputAxes::value_type::second) > 0)
        types_ = WithLengthAt(types_, group, 1);
    }
  }

  std::optional<Types> Run() {
    best_ = Infer(types_);
    while (!best_.errors.empty()) {
      if (!Improve()) return std::nullopt;
    }
    return types_;
  }

 private:
  runtime::Inference Infer(const Types& types) const {
    return InferShapes(graph_, types, /*wants_warnings=*/false);
  }

  // Changes one axis, so that inference gets further.
  bool Improve() {
    for (const int64_t length : LengthsToTry(best_)) {
      for (const InputAxes& group : axes_) {
        if (++trials_ > kMaxTrials) return false;
        const Types types = WithLengthAt(types_, group, length);
        runtime::Inference inference = Infer(types);
        if (inference.tensors.size() <= best_.tensors.size()) continue;
        types_ = types;
        best_ = std::move(inference);
        return true;
      }
    }
    return false;
  }

  const runtime::Graph& graph_;
  std::vector<InputAxes> axes_;  // An entry for each name of an axis, and for each unnamed axis.
  Types types_;
  runtime::Inference best_;
  int trials_ = 0;
};

}  // namespace

std::optional<Types> ExampleShapes(const runtime::Graph& graph, const DeclaredInputs& inputs) {
  try {
    return Search(graph, inputs).Run();
  } catch (const Error&) {  // The made-up lengths are too many for a tensor.
    return std::nullopt;
  }
}

TensorMap WithExampleShapes(const runtime::Graph& graph, const DeclaredInputs& inputs,
                            TensorMap tensors) {
  for (const int64_t length : {64, 1}) {
    Types types;
    for (const std::string& name : inputs.names()) {
      if (inputs[name].type && inputs[name].dimensions)
        types[name] = {inputs[name].type.value(), inputs[name].ExampleShape(length)};
    }
    tensors.merge(InferShapes(graph, types).tensors);
  }
  return tensors;
}

}  // namespace assay::analysis
