#include "runtime/passes/rewrites/ends.h"

#include <algorithm>

#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "runtime/ir/patch.h"
#include "runtime/passes/rewrites/rules/grouping.h"

namespace assay::runtime::rewrites {
namespace {

// An end whose shape stays keeps its dynamic axes.
void Redeclare(const Graph& graph, const EndChange& change, Patch& patch) {
  const std::vector<ValueInfo>& ends = graph.HasInput(change.tensor) ? graph.inputs : graph.outputs;
  const auto found = std::ranges::find(ends, change.tensor, &ValueInfo::name);
  if (found == ends.end()) return;
  ValueInfo end =
      change.before.shape == change.after.shape ? *found : Declared(change.tensor, change.after);
  end.type = change.after.type;
  patch.Redeclare(end);
}

// The substitute for the type. An image of bytes that the model only casts to float32 becomes
// float32 itself, which saves the Cast.
DataType NewType(const Graph& graph, const std::string& name, DataType type) {
  const auto casts = [&](const Node& node) {
    return std::ranges::count(node.Reads(), name) == 0 ||
           (node.op_type == "Cast" &&
            IntOf(node, "to") == static_cast<int64_t>(DataType::kFloat32));
  };
  const bool is_image =
      InfoOf(type).size <= 2 && std::ranges::all_of(graph.nodes, casts) && !graph.HasOutput(name);
  return is_image ? DataType::kFloat32 : SubstituteFor(type).value_or(type);
}

Tensor Converted(const Tensor& value, const TensorType& from, const TensorType& to) {
  kernels::Context context;
  const Tensor cast = from.type == to.type ? value : kernels::Cast(value, to.type, context);
  return from.shape != to.shape && cast.shape() == from.shape ? cast.Reshaped(to.shape) : cast;
}

}  // namespace

std::vector<EndChange> EndChanges(const Graph& graph, const Knowledge& known,
                                  const Limits& limits) {
  std::vector<EndChange> changes;
  for (const std::vector<ValueInfo>* ends : {&graph.inputs, &graph.outputs}) {
    for (const ValueInfo& end : *ends) {
      if (!known.contains(end.name) ||
          std::ranges::count(changes, end.name, &EndChange::tensor) > 0)
        continue;
      const Known& own = known.at(end.name);
      const TensorType before = TypeOf(own.example);
      TensorType after = before;
      if (limits.without_types.contains(before.type))
        after.type = NewType(graph, end.name, before.type);
      if (own.HasFixedShape() && own.example.rank() > limits.max_rank && !limits.spares_ends)
        after.shape = Grouping(before.shape.size(), limits.max_rank).Of(before.shape);
      if (after != before) changes.push_back({end.name, before, after});
    }
  }
  return changes;
}

Model WithEnds(const Model& model, const std::vector<EndChange>& changes) {
  Patch retyping(model);
  std::vector<EndChange> reshapings;
  for (const auto& [name, before, after] : changes) {
    Redeclare(model.graph, {name, before, {after.type, before.shape}}, retyping);
    if (before.shape != after.shape)
      reshapings.push_back({name, {after.type, before.shape}, after});
  }
  return WithEndsAdapted(retyping.Apply(), reshapings);
}

Model WithEndsAdapted(const Model& model, const std::vector<EndChange>& changes) {
  Patch patch(model, "adapted_");
  const Graph& graph = model.graph;
  for (const EndChange& change : changes) {
    const std::string& name = change.tensor;
    const TensorType& before = change.before;
    const TensorType& after = change.after;
    Redeclare(graph, change, patch);
    const bool is_input = graph.HasInput(name);
    const bool is_output = graph.HasOutput(name);
    if (is_input == is_output) continue;  // An input that is an output too needs no node.
    const TensorType& wanted = is_input ? before : after;
    std::string x = name;
    if (before.shape != after.shape)
      x = patch.Add("Reshape", {x, patch.Constant(ListTensor(wanted.shape))});
    if (before.type != after.type)
      x = patch.Add("Cast", {x}, {{"to", static_cast<int64_t>(wanted.type)}});
    if (is_output) {
      // The nodes that read it still need its old form.
      const std::string old_form = patch.Add("Identity", {name});
      ForEachNode(graph, [&](const Node& node) {
        if (std::ranges::count(node.inputs, name) > 0)
          std::ranges::replace(patch.Edit(node).inputs, name, old_form);
      });
    }
    patch.Replace(name, x);
  }
  return patch.Apply();
}

Model WithEndsCastBack(const Model& model, const std::set<DataType>& types,
                       std::vector<EndChange>& changes) {
  std::vector<EndChange> casts;
  for (EndChange& change : changes) {
    if (!types.contains(change.before.type)) continue;
    casts.push_back({change.tensor, change.after, {change.before.type, change.after.shape}});
    change.after.type = change.before.type;
  }
  std::erase_if(changes, [](const EndChange& change) { return change.before == change.after; });
  return casts.empty() ? model : WithEndsAdapted(model, casts);
}

Tensor InNewForm(const Tensor& value, const EndChange& change) {
  return Converted(value, change.before, change.after);
}

Tensor InOldForm(const Tensor& value, const EndChange& change) {
  return Converted(value, change.after, change.before);
}

}  // namespace assay::runtime::rewrites
