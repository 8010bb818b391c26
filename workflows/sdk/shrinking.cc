#include "workflows/sdk/shrinking.h"

#include "base/attempt.h"
#include "runtime/ops/family.h"

namespace assay::workflows {
namespace {

using runtime::Model;
using runtime::Node;

// Replaces the trial with an edited copy, if assay can run that and the SDK still fails on it.
bool Keep(Trial& trial, const Fails& fails, const std::function<void(Model&, TensorMap&)>& edit) {
  Model model = trial.model;
  TensorMap inputs = trial.inputs;
  Trial smaller;
  const auto make = [&] {
    edit(model, inputs);
    smaller = TrialOf(std::move(model), inputs, {});
  };
  if (!SucceedsIfAffordable(make)) return false;
  const auto is_empty = [&](const runtime::ValueInfo& output) {
    return ElementCount(smaller.shapes.at(output.name)) == 0;
  };
  if (std::ranges::any_of(smaller.model.graph.outputs, is_empty) || !fails(smaller)) return false;
  trial = std::move(smaller);
  return true;
}

bool IsList(const Tensor& x) {
  return x.type() == DataType::kInt64 && x.rank() == 1 && x.size() <= kMaxRank;
}

// `axis` is -1 for every axis of that length.
void Shorten(Tensor& x, int64_t length, int64_t shorter, int axis) {
  kernels::Context context;
  for (int a = 0; a < x.rank(); ++a) {
    if (x.shape()[a] == length && (axis < 0 || axis == a))
      x = Dense(kernels::View(x).Sliced(a, 0, shorter), context);
  }
}

// Puts `shorter` for `length` in the constant lists of lengths, such as a Reshape's. Returns
// whether any had it.
bool ShortenInLists(Model& model, int64_t length, int64_t shorter) {
  bool has_changed = false;
  for (auto& [name, x] : model.graph.initializers) {
    if (!IsList(x) || std::ranges::count(x.values<int64_t>(), length) == 0) continue;
    x = x.Clone();
    std::ranges::replace(x.mutable_values<int64_t>(), length, shorter);
    has_changed = true;
  }
  return has_changed;
}

// Makes `group` and `kernel_shape` agree with the shortened weights. The latter could be left out,
// but some SDKs need it.
void AdaptConvolutions(Model& model, const TensorMap& inputs, int64_t length, int64_t shorter) {
  for (Node& node : model.graph.nodes) {
    if (TextOf(node, "group") == std::to_string(length)) node.attributes["group"] = shorter;
    if (!Is(node, runtime::kConvolves) || node.attributes.erase("kernel_shape") == 0) continue;
    const TensorMap& tensors = inputs.contains(node.inputs[1]) ? inputs : model.graph.initializers;
    const auto weights = tensors.find(node.inputs[1]);
    if (weights == tensors.end() || weights->second.rank() <= 2) continue;
    node.attributes["kernel_shape"] = SubShape(weights->second.shape(), 2, weights->second.rank());
  }
}

bool HaveSameShapes(const TensorMap& a, const TensorMap& b) {
  return std::ranges::equal(
      a, b, [](const auto& x, const auto& y) { return x.second.shape() == y.second.shape(); });
}

// Tries to make axes of one length shorter: first all of them at once, since they may have to
// agree, and then each input's alone.
bool ShortenSome(Trial& trial, int64_t length, int64_t shorter, const Fails& fails) {
  for (const bool edits_lists : {true, false}) {
    const auto everywhere = [&](Model& model, TensorMap& inputs) {
      TensorMap& constants = model.graph.initializers;
      for (auto& [name, x] : inputs) Shorten(x, length, shorter, -1);
      for (auto& [name, x] : constants) {
        if (!IsList(x)) Shorten(x, length, shorter, -1);
      }
      const bool has_list = edits_lists && ShortenInLists(model, length, shorter);
      const bool has_axis = !HaveSameShapes(inputs, trial.inputs) ||
                            !HaveSameShapes(constants, trial.model.graph.initializers);
      ASSAY_REQUIRE(edits_lists ? has_list : has_axis, "nothing has changed");
      AdaptConvolutions(model, inputs, length, shorter);
    };
    if (Keep(trial, fails, everywhere)) return true;
  }
  for (const auto& [name, x] : TensorMap(trial.inputs)) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.shape()[axis] == length &&
          Keep(trial, fails, [&, key = name](Model&, TensorMap& inputs) {
            Shorten(inputs[key], length, shorter, axis);
          }))
        return true;
    }
  }
  return false;
}

}  // namespace

Trial WithFewerNodes(const Trial& trial, const std::string& suspect, const Fails& fails) {
  const runtime::Executor executor(trial.model, {});
  std::vector<const Node*> nodes = NodesOf(executor, true);
  std::ranges::copy(NodesOf(executor, false), std::back_inserter(nodes));
  Trial best = trial;
  const auto keep = [&](const std::vector<const Node*>& fewer) {
    Trial part = PartOf(executor, trial.inputs, {fewer.begin(), fewer.end()});
    if (part.model.graph.nodes.empty() || !fails(part)) return false;
    best = std::move(part);
    nodes = fewer;
    return true;
  };
  const auto found = std::ranges::find(nodes, suspect, &Node::Label);
  if (found != nodes.end() && keep({*found})) return best;
  keep(nodes);
  // Zeller's delta debugging: drop ever shorter runs of nodes.
  for (int64_t run = CeilDiv(std::ssize(nodes), 2); run > 0; run = run == 1 ? 0 : CeilDiv(run, 2)) {
    for (int64_t first = 0; first < std::ssize(nodes) && run < std::ssize(nodes);) {
      std::vector<const Node*> fewer = nodes;
      fewer.erase(fewer.begin() + first, fewer.begin() + std::min(first + run, std::ssize(fewer)));
      if (!keep(fewer)) first += run;
    }
  }
  return best;
}

Trial WithShorterAxes(Trial trial, const Fails& fails) {
  std::set<std::pair<int64_t, int64_t>> tried;
  for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
    std::set<int64_t, std::greater<>> lengths;
    for (const TensorMap* tensors : {&trial.inputs, &trial.model.graph.initializers}) {
      for (const auto& [name, x] : *tensors) {
        if (IsList(x)) {
          lengths.insert(x.values<int64_t>().begin(), x.values<int64_t>().end());
        } else {
          lengths.insert(x.shape().begin(), x.shape().end());
        }
      }
    }
    for (const int64_t length : lengths) {
      for (const int64_t shorter : std::set<int64_t>{1, 2, 3, 4, CeilDiv(length, 2)}) {
        if (has_shrunk || shorter < 1 || shorter >= length || length > INT32_MAX ||
            tried.contains({length, shorter}))
          continue;
        has_shrunk = ShortenSome(trial, length, shorter, fails);
        if (!has_shrunk) tried.emplace(length, shorter);
      }
    }
  }
  return trial;
}

Trial WithFewerAttributes(Trial trial, const Fails& fails) {
  for (size_t i = 0; i < trial.model.graph.nodes.size(); ++i) {
    for (const auto& attribute : runtime::Attributes(trial.model.graph.nodes[i].attributes))
      Keep(trial, fails, [&](Model& model, TensorMap&) {
        model.graph.nodes[i].attributes.erase(attribute.first);
      });
  }
  return trial;
}

}  // namespace assay::workflows
