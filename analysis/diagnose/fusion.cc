#include "analysis/diagnose/fusion.h"

#include <algorithm>
#include <cmath>

#include "analysis/measure/elements.h"
#include "base/attempt.h"
#include "base/text.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Node;

// The most nodes that may be fused onto one: a normalization's two steps, and a Gelu in five nodes.
constexpr int kLongestFusion = 7;
// A later tensor is taken for the dumped one only if it is this many times closer to it.
constexpr double kMinCloser = 3;

bool CanFuse(const Node& node) {
  return node.outputs.size() == 1 &&
         (Is(node, runtime::kElementwise) || node.op_type == "BatchNormalization") &&
         !Is(node, runtime::kQuantizes);
}

// Only the elements in which the two differ count, since a Relu may touch very few.
bool IsFarCloser(const Tensor& later, const Tensor& earlier, const Tensor& vendor) {
  if (later.shape() != vendor.shape() || earlier.shape() != vendor.shape()) return false;
  const Elements a(later);
  const Elements b(earlier);
  const Elements theirs(vendor);
  double own = 0;
  double other = 0;
  // A stride that is prime reaches every element once, and spreads the first over all channels.
  constexpr int64_t kPrime = 1'000'003;
  constexpr int64_t kEnough = 1024;
  const int64_t stride = a.size() % kPrime == 0 ? 1 : kPrime % std::max<int64_t>(a.size(), 1);
  for (int64_t k = 0, i = 0, count = 0; k < a.size() && count < kEnough; ++k) {
    i += stride - (i + stride >= a.size() ? a.size() : 0);
    if (a[i] == b[i] || !std::isfinite(a[i] + b[i] + theirs[i])) continue;
    ++count;
    own += std::abs(a[i] - theirs[i]);
    other += std::abs(b[i] - theirs[i]);
  }
  return kMinCloser * own < other;
}

// Which dumped tensors each node could have been fused into.
struct FusionChains {
  FusionChains(const runtime::Graph& graph, const std::set<std::string>& dumped) {
    std::map<std::string, std::map<std::string, int>> lengths;
    for (const Node& node : graph.nodes) {
      if (node.outputs.empty()) continue;
      const std::string& name = node.outputs[0];
      std::map<std::string, int> own;
      for (const std::string& input : CanFuse(node) ? node.inputs : std::vector<std::string>()) {
        for (const auto& [first, length] : lengths[input]) {
          if (length < kLongestFusion) own[first] = std::max(own[first], length + 1);
        }
      }
      // A skip connection joins in only at a fusion's end.
      for (auto& [first, length] : own) {
        const auto is_foreign = [&, &first = first](const std::string& input) {
          return dumped.contains(input) && !lengths[input].contains(first);
        };
        if (std::ranges::any_of(node.inputs, is_foreign))
          length = std::max(length, kLongestFusion - 1);
        firsts[name].push_back(first);
        lasts[first] = name;
      }
      const bool is_output = std::ranges::count(graph.outputs, name, &runtime::ValueInfo::name) > 0;
      const bool can_lead = CanFuse(node) ? IsAmong(node.op_type, "Add BatchNormalization")
                                          : !Is(node, runtime::kCopies);
      if (can_lead && dumped.contains(name) && !is_output) own[name] = 0;
      lengths[name] = own;
    }
  }

  // For each tensor, the dumped tensors that may hold its values.
  std::map<std::string, std::vector<std::string>> firsts;
  // For each of those dumped tensors, the last tensor whose values it may hold.
  std::map<std::string, std::string> lasts;
};

}  // namespace

// Nodes that cannot be fused get the vendor's own tensors, so that inherited error hides nothing.
std::map<std::string, std::string> FindFusions(
    const runtime::Executor& executor, const TensorMap& inputs, const std::set<std::string>& dumped,
    const std::function<Tensor(const std::string&)>& load, const std::function<bool()>& cancelled) {
  FusionChains chains(executor.model().graph, dumped);
  std::map<std::string, std::string> held;
  if (chains.lasts.empty()) return held;
  TensorMap closest;
  runtime::RunRequest run{.inputs = inputs, .cancelled = cancelled};
  for (const auto& [name, firsts] : chains.firsts) run.observed.push_back(name);
  for (const auto& [name, last] : chains.lasts) run.observed.push_back(name);
  run.before_node = [&](const Node& node, runtime::Tensors& tensors) {
    for (size_t i = 0; !CanFuse(node) && i < tensors.size(); ++i) {
      std::string source = node.inputs[i];
      for (const std::string& first : chains.firsts[source]) {
        if (!dumped.contains(source) && held.contains(first) && held[first] == source)
          source = first;
      }
      if (!dumped.contains(source) || held.contains(node.inputs[i])) continue;
      if (const Tensor theirs = load(source); TypeOf(theirs) == TypeOf(tensors[i]))
        tensors[i] = theirs;
    }
  };
  run.on_node = [&](const runtime::NodeRun& node) {
    if (node.outputs.empty() || !node.outputs[0].is_array()) return;
    const std::string& name = node.node.outputs[0];
    for (const std::string& first : chains.firsts[name]) {
      if (closest.contains(first) && IsFarCloser(node.outputs[0], closest[first], load(first))) {
        closest[first] = node.outputs[0];
        held[first] = name;
      }
      if (chains.lasts[first] == name) closest.erase(first);
    }
    if (chains.lasts.contains(name)) closest[name] = node.outputs[0];
  };
  // If the vendor's tensors do not fit together, the replays will report it.
  Succeeds([&] { executor.Run(run); });
  return held;
}

}  // namespace assay::analysis
