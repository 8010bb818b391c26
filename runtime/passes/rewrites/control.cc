// Turns If, Loop and Scan into graphs without control flow: both branches are computed, and loops
// are unrolled.

#include "runtime/passes/rewrites/control.h"

#include "runtime/ops/family.h"

namespace assay::runtime::rewrites {
namespace {

// Converters take minutes on a graph with more nodes than this.
constexpr size_t kMaxNodes = 20'000;

const Graph& SubgraphOf(const Node& node, const std::string& name) {
  return *std::get<std::shared_ptr<const Graph>>(node.attributes.at(name));
}

// A Where picks between the two tensors, and would silently broadcast them if their shapes
// differed.
void NeedSameShape(const std::string& a, const std::string& b, const Knowledge& known) {
  const auto is_fixed = [&](const std::string& name) {
    return known.contains(name) && known.at(name).HasFixedShape();
  };
  if (!is_fixed(a) || !is_fixed(b) || known.at(a).example.shape() != known.at(b).example.shape())
    throw Declined{"the shapes of its results may depend on its condition", Declined::kShapes};
}

std::string AsScalar(const Node& node, const std::string& condition, Inliner& out) {
  return out.Add(node.Label(), "Reshape", {condition, out.Constant(node.Label(), ListTensor({}))});
}

std::string IntegerConstant(const Node& node, int64_t count, Inliner& out) {
  return out.Constant(node.Label(), ListTensor({count}).Reshaped({}));
}

// An item of a list attribute, whose default is all zeros.
int64_t ListItem(const Node& node, std::string_view list, size_t index) {
  return std::get<IntList>(ValueOf(node, list).value_or(IntList(index + 1))).at(index);
}

void NeedFewNodes(const Inliner& out, int64_t iteration) {
  Need(out.size() <= kMaxNodes && iteration <= int64_t{kMaxNodes},
       fmt::format("it would take more than {} nodes", kMaxNodes));
}

}  // namespace

// Both branches are computed, and a Where picks the result. A NaN in the other branch does no harm.
Names BothBranches(const Node& node, const Knowledge& known, Inliner& out) {
  const Graph& yes = SubgraphOf(node, "then_branch");
  const Graph& no = SubgraphOf(node, "else_branch");
  for (size_t i = 0; i < node.outputs.size(); ++i)
    NeedSameShape(yes.outputs.at(i).name, no.outputs.at(i).name, known);
  const std::string holds = AsScalar(node, node.inputs.at(0), out);
  Names results = out.Inline(yes, {}, holds, known);
  const Names others = out.Inline(no, {}, out.Add(node.Label(), "Not", {holds}), known);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = out.Add(node.Label(), "Where", {holds, results[i], others[i]});
  return results;
}

// If data decide when it stops, every iteration up to the limit runs, and those after the stop
// leave the carried values alone.
Names UnrolledLoop(const Node& node, const Knowledge& known, Inliner& out) {
  const Graph& body = SubgraphOf(node, "body");
  Names inputs = node.inputs;
  inputs.resize(std::max<size_t>(inputs.size(), 2));
  const Tensor* limit = out.ValueOf(inputs[0]);
  if (!inputs[0].empty() && limit == nullptr)
    throw Declined{"its number of iterations is not a constant", Declined::kShapes};
  const double trips = limit != nullptr ? kernels::ReadDouble(*limit, 0) : INFINITY;
  std::string condition =
      inputs[1].empty() ? out.Constant(node.Label(), ScalarOf(kBool, 1)) : inputs[1];
  Names state(inputs.begin() + 2, inputs.end());
  std::vector<Names> stacks(body.outputs.size() - 1 - state.size());
  for (int64_t iteration = 0; static_cast<double>(iteration) < trips; ++iteration) {
    const Tensor* known_condition = out.ValueOf(condition);
    if (known_condition != nullptr && kernels::ReadDouble(*known_condition, 0) == 0) break;
    NeedFewNodes(out, iteration);
    Need(known_condition != nullptr || (stacks.empty() && trips <= kMaxNodes),
         "data decide its number of iterations");
    const std::string guard = known_condition != nullptr ? "" : AsScalar(node, condition, out);
    Names arguments = {IntegerConstant(node, iteration, out), condition};
    arguments.insert(arguments.end(), state.begin(), state.end());
    const Names results = out.Inline(body, arguments, guard, known);
    condition = guard.empty() ? results[0] : out.Add(node.Label(), "And", {guard, results[0]});
    for (size_t i = 0; i < state.size(); ++i) {
      if (!guard.empty()) NeedSameShape(body.inputs[i + 2].name, body.outputs[i + 1].name, known);
      state[i] = guard.empty() ? results[i + 1]
                               : out.Add(node.Label(), "Where", {guard, results[i + 1], state[i]});
    }
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(results[1 + state.size() + i]);
  }
  for (const Names& items : stacks) {
    Need(!items.empty(), "it never runs");
    state.push_back(out.Stack(node.Label(), items, 0));
  }
  return state;
}

Names UnrolledScan(const Node& node, const Knowledge& known, Inliner& out) {
  Need(node.opset >= 9, "the Scan of opset 8 has a batch");
  const Graph& body = SubgraphOf(node, "body");
  const auto first = node.inputs.end() - std::get<int64_t>(node.attributes.at("num_scan_inputs"));
  Names state(node.inputs.begin(), first);
  const Names scanned(first, node.inputs.end());
  const auto x = known.find(scanned.at(0));
  const int axis =
      x != known.end() && x->second.fixed_axes
          ? NormalizedAxis(ListItem(node, "scan_input_axes", 0), x->second.example.rank())
          : -1;
  if (axis < 0 || !x->second.fixed_axes.value().at(axis))
    throw Declined{"its number of iterations is not fixed", Declined::kShapes};
  const int64_t length = x->second.example.shape()[axis];
  Need(length > 0, "it never runs");
  std::vector<Names> stacks(body.outputs.size() - state.size());
  for (int64_t step = 0; step < length; ++step) {
    NeedFewNodes(out, step);
    Names arguments = state;
    for (size_t i = 0; i < scanned.size(); ++i) {
      const int64_t place =
          ListItem(node, "scan_input_directions", i) != 0 ? length - 1 - step : step;
      arguments.push_back(out.Add(node.Label(), "Gather",
                                  {scanned[i], IntegerConstant(node, place, out)},
                                  {{"axis", ListItem(node, "scan_input_axes", i)}}));
    }
    const Names results = out.Inline(body, arguments, "", known);
    std::copy_n(results.begin(), state.size(), state.begin());
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(results[state.size() + i]);
  }
  for (size_t i = 0; i < stacks.size(); ++i) {
    if (ListItem(node, "scan_output_directions", i) != 0) std::ranges::reverse(stacks[i]);
    state.push_back(out.Stack(node.Label(), stacks[i], ListItem(node, "scan_output_axes", i)));
  }
  return state;
}

}  // namespace assay::runtime::rewrites
