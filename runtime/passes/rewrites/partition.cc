#include "runtime/passes/rewrites/partition.h"

#include <algorithm>

#include "runtime/ir/index.h"
#include "runtime/ir/patch.h"
#include "runtime/ir/support.h"
#include "runtime/passes/cut.h"
#include "runtime/passes/rewrites/cost.h"

namespace assay::runtime::rewrites {
namespace {

// Where a node has to run. kWithReaders is for one that only computes constants: each part that
// reads its result gets a copy.
enum class Side { kHost, kDevice, kEither, kWithReaders };

// Cheap nodes may run on either side, since a part of their own would cost more than they do.
// Products go to the device, and so does any other node with over a quarter of all the work.
std::vector<Side> SidesOf(const Graph& graph, const Knowledge& known,
                          const std::set<std::string>& on_host) {
  const TensorMap examples = ExamplesOf(known);
  std::set<std::string> constants;
  for (const auto& [name, tensor] : graph.initializers) constants.insert(name);
  std::vector<Side> sides;
  std::vector<int64_t> costs;
  int64_t total = 0;
  for (const Node& node : graph.nodes) {
    const std::vector<std::string> reads = node.Reads();
    const auto is_constant = [&](const std::string& name) { return constants.contains(name); };
    const auto has_rank = [&](const std::string& name) {
      return name.empty() || (known.contains(name) && known.at(name).fixed_axes);
    };
    const auto is_output = [&](const std::string& name) { return graph.HasOutput(name); };
    // A device's inputs and outputs are tensors of a known rank.
    const bool needs_host = on_host.contains(KeyOf(node)) ||
                            !std::ranges::all_of(node.inputs, has_rank) ||
                            !std::ranges::all_of(node.outputs, has_rank);
    Side side = Side::kHost;
    if (!needs_host) side = MultiplyAddsOf(node, examples) > 0 ? Side::kDevice : Side::kEither;
    // Quantized weights belong to each part that reads them.
    if (side != Side::kHost && !IsRandom(node) && std::ranges::all_of(reads, is_constant) &&
        std::ranges::none_of(node.outputs, is_output)) {
      side = Side::kWithReaders;
      constants.insert(node.outputs.begin(), node.outputs.end());
    }
    sides.push_back(side);
    total += OperationsOf(node, examples);
    costs.push_back(side == Side::kEither ? OperationsOf(node, examples) : -1);
  }
  for (size_t i = 0; i < sides.size(); ++i) {
    if (costs[i] > total / 4) sides[i] = Side::kDevice;
  }
  // The device should have something to do, even in a model without products.
  const auto costliest = std::ranges::max_element(costs);
  if (std::ranges::count(sides, Side::kDevice) == 0 && costliest != costs.end() && *costliest >= 0)
    sides[costliest - costs.begin()] = Side::kDevice;
  return sides;
}

// The stage in which each node runs, or -1 for kWithReaders. The host has the even stages and the
// device the odd ones. Running each node as early as possible gives the fewest stages.
std::vector<int> StagesOf(const Graph& graph, const std::vector<Side>& sides) {
  std::vector<int> stages(sides.size(), -1);
  std::map<std::string, int> stage_of;
  std::set<int> on_device;
  for (size_t i = 0; i < sides.size(); ++i) {
    if (sides[i] == Side::kWithReaders) continue;
    int& stage = stages[i] = 0;
    for (const std::string& name : graph.nodes[i].Reads()) stage = std::max(stage, stage_of[name]);
    if (sides[i] != Side::kEither && (stage % 2 == 0) != (sides[i] == Side::kHost)) ++stage;
    if (stage % 2 != 0) on_device.insert(stage);
    for (const std::string& name : graph.nodes[i].outputs) stage_of[name] = stage;
  }
  // A cheap node on the host moves to the device's next stage, unless the host needs its result
  // first.
  std::map<std::string, int> needed;
  for (size_t i = sides.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    const auto can_wait = [&](const std::string& name) {
      return !needed.contains(name) || needed[name] > stages[i];
    };
    if (sides[i] == Side::kEither && on_device.contains(stages[i] + 1) &&
        std::ranges::all_of(node.outputs, can_wait))
      ++stages[i];
    for (const std::string& name : node.Reads()) {
      int& first = needed.emplace(name, stages[i]).first->second;
      first = std::min(first, stages[i]);
    }
  }
  return stages;
}

}  // namespace

ValueInfo DeclarationOf(const std::string& name, const Known& known) {
  ValueInfo value{name, known.example.type()};
  if (!known.fixed_axes) return value;
  value.dimensions.emplace(known.example.rank());
  for (int axis = 0; axis < known.example.rank(); ++axis) {
    if (known.fixed_axes->at(axis)) value.dimensions->at(axis).length = known.example.shape()[axis];
  }
  return value;
}

std::vector<Part> Partition(const Model& model, const Knowledge& known,
                            const std::set<std::string>& on_host) {
  const Graph& graph = model.graph;
  const std::vector<int> stages = StagesOf(graph, SidesOf(graph, known, on_host));
  std::map<std::string, int> last_use;
  for (size_t i = 0; i < stages.size(); ++i) {
    for (const std::string& name : graph.nodes[i].Reads())
      last_use[name] = std::max(last_use[name], stages[i]);
  }
  for (const ValueInfo& output : graph.outputs) last_use[output.name] = INT_MAX;
  const GraphIndex index(graph);
  std::vector<Part> parts;
  std::set<std::string> made;
  for (const int stage : std::set(stages.begin(), stages.end())) {
    std::vector<std::string> results;
    for (size_t i = 0; i < stages.size(); ++i) {
      for (const std::string& name : graph.nodes[i].outputs) {
        if (stages[i] == stage && !name.empty() && last_use[name] > stage) results.push_back(name);
      }
    }
    // An output that is an input or a constant has no node, and goes with the last part.
    for (const ValueInfo& output : graph.outputs) {
      if (stage == std::ranges::max(stages) && index.ProducerOf(output.name) == nullptr)
        results.push_back(output.name);
    }
    if (stage < 0 || results.empty()) continue;
    Model part = Cut(model, made, results);
    part.description = model.description;
    Patch patch(part);
    for (const std::vector<ValueInfo>* ends : {&part.graph.inputs, &part.graph.outputs}) {
      for (const ValueInfo& end : *ends) {
        if (!end.type && known.contains(end.name))
          patch.Redeclare(DeclarationOf(end.name, known.at(end.name)));
      }
    }
    parts.push_back({patch.Apply(), /*is_on_host=*/stage % 2 == 0});
    made.insert(results.begin(), results.end());
  }
  return parts;
}

}  // namespace assay::runtime::rewrites
