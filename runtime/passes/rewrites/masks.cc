// Removes tensors whose length depends on data, where the model only uses them to update a tensor
// in place, as PyTorch's x[mask] = f(x[mask]) does. That is exported as NonZero, GatherND, f and
// ScatterND, and the tensors in between have a row for each element that the mask picks.
//
// If f treats each row by itself, it can as well run on all rows, and a Where can pick at the end.
// The same works for NonMaxSuppression: its rows come in another order, but a scatter does not
// depend on that.

#include "base/text.h"
#include "runtime/ir/index.h"
#include "runtime/ir/patch.h"
#include "runtime/passes/rewrites/restructure.h"
#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/rewrites/rules/sorting.h"
#include "runtime/passes/tidy.h"

namespace assay::runtime::rewrites {
namespace {

// What a tensor holds, in relation to the selected rows.
enum class Role {
  kOther,
  kColumns,  // NonZero's result.
  kTuples,   // One index for each row.
  kRows,     // Each row follows from that row of the tuples.
  kCount,    // The number of rows.
  kShape,    // A shape that starts with that number.
};

// The nodes that select with one mask, and all that follows from them.
class Selection {
 public:
  Selection(const Model& model, const Knowledge& known, const Node& source)
      : known_(known), source_(source) {
    for (const Node& node : model.graph.nodes) {
      if (node.op_type == source.op_type && node.inputs == source.inputs &&
          (&node == &source || node.op_type == "NonZero")) {
        roles_[node.outputs[0]] = node.op_type == "NonZero" ? Role::kColumns : Role::kTuples;
        sources_.push_back(&node);
      } else if (std::ranges::any_of(node.Reads(), [&](const std::string& name) {
                   return RoleOf(name) != Role::kOther;
                 })) {
        Follow(node);
      }
    }
    for (const ValueInfo& output : model.graph.outputs)
      Need(RoleOf(output.name) == Role::kOther,
           fmt::format("data decide the length of the output {}", Quoted(output.name)));
  }

  void Apply(const Limits& limits, Patch& patch) const {
    const Shape shape = MaskShape(limits);
    const auto rank = std::ssize(shape);
    IntList tuples;
    for (int64_t i = 0; i < ElementCount(shape); ++i)
      std::ranges::copy(Unravel(i, shape), std::back_inserter(tuples));
    const Tensor all = ListTensor(tuples).Reshaped({ElementCount(shape), rank});
    Knowledge known = known_;
    for (const auto& [name, role] : roles_) known.erase(name);
    for (const Node* node : sources_) {
      Splice(*node, Site(*node, known), limits, patch, [&](Formula& f) {
        return f.Is("NonZero") ? Swapped(f.Constant(all), 0, 1) : f.Constant(all);
      });
    }
    for (const Node* node : gathers_) {
      Splice(*node, Site(*node, known), limits, patch, [&](Formula& f) {
        Need(SubShape(f[0].shape(), 0, static_cast<int>(rank)) == shape,
             "its mask has another shape");
        return Reshape(f[0], Joined({ElementCount(shape)},
                                    SubShape(f[0].shape(), static_cast<int>(rank), f[0].rank())));
      });
    }
    for (const Node* node : scatters_) {
      // The Where needs the source's inputs, for the mask, and the scatter's. A site for the
      // source, with the scatter's outputs and the scatter as its producer, knows both.
      Node both = source_;
      both.outputs = node->outputs;
      Site site(both, known, node);
      Splice(*node, site, limits, patch, [&](Formula& f) {
        const Term data(f, node->inputs[0]);
        Need(SubShape(data.shape(), 0, static_cast<int>(rank)) == shape,
             "its mask has another shape");
        const Term mask = f.Is("NonZero") ? Cast(f[0], kBool) : KeptBoxes(f);
        return Where(Reshape(mask, Joined(shape, Shape(data.rank() - rank, 1))),
                     f.Op("Reshape", {Term(f, node->inputs[2]), f.List(data.shape())}), data);
      });
    }
  }

  const std::vector<const Node*>& sources() const { return sources_; }

 private:
  Role RoleOf(const std::string& name) const {
    return roles_.contains(name) ? roles_.at(name) : Role::kOther;
  }

  const Known& KnownOf(const std::string& name) const {
    if (!known_.contains(name) || !known_.at(name).fixed_axes)
      throw Declined{"its shapes are not fixed", Declined::kShapes};
    return known_.at(name);
  }

  // Whether that input of the node is a constant with this one value.
  bool IsConstant(const Node& node, size_t input, double value) const {
    if (input >= node.inputs.size() || !known_.contains(node.inputs[input])) return false;
    const Known& x = known_.at(node.inputs[input]);
    return x.is_constant && x.example.size() == 1 && kernels::ReadDouble(x.example, 0) == value;
  }

  Shape MaskShape(const Limits& limits) const {
    const Site site(source_, known_);
    Formula f(site, limits, kLatestOpset, "\t");
    const Shape shape = f[f.Is("NonZero") ? 0 : 1].shape();
    Need(!shape.empty() && ElementCount(shape) <= kMaxElements / 16, "its mask is too large");
    return shape;
  }

  // Whether an operand of a result of that rank has one row for each selected row, or is broadcast
  // to all of them.
  bool SuitsEachRow(const std::string& name, int rank) const {
    if (name.empty()) return true;
    const Known& x = KnownOf(name);
    if (RoleOf(name) != Role::kOther)
      return RoleOf(name) == Role::kRows && x.example.rank() == rank;
    return x.example.rank() < rank || (x.fixed_axes.value().at(0) && x.example.shape()[0] == 1);
  }

  // Whether each row of the node's result, of that rank, follows from that row of its inputs alone.
  bool TreatsRowsApart(const Node& node, int rank) const {
    const auto is = [&](std::string_view op_types) { return IsAmong(node.op_type, op_types); };
    const auto suits = [&](const std::string& name) { return SuitsEachRow(name, rank); };
    if (Is(node, kElementwise)) {
      // An integer division could fail on a row that the mask leaves out.
      const bool may_fail = is("Div Mod") && !IsFloat(KnownOf(node.inputs[0]).example.type());
      return !may_fail && std::ranges::all_of(node.inputs, suits);
    }
    if (is("MatMul Gemm")) {
      if (RoleOf(node.inputs[0]) != Role::kRows || RoleOf(node.inputs[1]) != Role::kOther)
        return false;
      if (is("MatMul")) return rank >= 2 && KnownOf(node.inputs[1]).example.rank() == 2;
      return IntOf(node, "transA") == 0 && (node.inputs.size() < 3 || suits(node.inputs[2]));
    }
    return is("LayerNormalization LogSoftmax Softmax") && node.outputs.size() == 1 &&
           std::ranges::all_of(node.inputs, suits) && NormalizedAxis(IntOf(node, "axis"), rank) > 0;
  }

  // The role of the node's result, or nothing for the ScatterND that ends the selection. Declines
  // if the node needs to know which rows were selected.
  std::optional<Role> RoleAfter(const Node& node) {
    const auto is = [&](std::string_view op_types) { return IsAmong(node.op_type, op_types); };
    const auto role = [&](size_t i) {
      return i < node.inputs.size() ? RoleOf(node.inputs[i]) : Role::kOther;
    };
    const int rank = KnownOf(node.outputs[0]).example.rank();

    if (is("Transpose") && role(0) == Role::kColumns && TextOf(node, "perm") != "0,1")
      return Role::kTuples;
    if (is("GatherND") && role(0) == Role::kOther && role(1) == Role::kTuples &&
        TextOf(node, "batch_dims") == "0") {
      gathers_.push_back(&node);
      return Role::kRows;
    }
    if (is("ScatterND") && role(0) == Role::kOther && role(1) == Role::kTuples &&
        role(2) == Role::kRows && TextOf(node, "reduction") == "none") {
      scatters_.push_back(&node);
      return std::nullopt;
    }
    // PyTorch cuts the new values to the number of rows, or expands one value to it.
    if (is("Shape") && node.attributes.empty() &&
        (role(0) == Role::kTuples || role(0) == Role::kRows))
      return Role::kShape;
    if (is("Gather") && role(0) == Role::kShape && IsConstant(node, 1, 0)) return Role::kCount;
    if (is("Unsqueeze") && role(0) == Role::kCount) return Role::kCount;
    if (is("Slice") && role(0) == Role::kRows && IsConstant(node, 1, 0) &&
        role(2) == Role::kCount && (node.inputs.size() < 4 || IsConstant(node, 3, 0)) &&
        (node.inputs.size() < 5 || IsConstant(node, 4, 1)))
      return Role::kRows;
    if (is("Expand") && role(1) == Role::kCount && rank == 1 && SuitsEachRow(node.inputs[0], rank))
      return Role::kRows;
    if (is("Reshape") && role(0) == Role::kRows && IsConstant(node, 1, -1) &&
        KnownOf(node.inputs[0]).example.rank() == 1)
      return Role::kRows;
    Need(TreatsRowsApart(node, rank),
         fmt::format("{} needs just the rows that are picked", node.Description()));
    return Role::kRows;
  }

  void Follow(const Node& node) {
    if (const std::optional<Role> role = RoleAfter(node)) roles_[node.outputs[0]] = *role;
  }

  template <class Body>
  static void Splice(const Node& node, const Site& site, const Limits& limits, Patch& patch,
                     const Body& body) {
    Formula f(site, limits, kLatestOpset, "\t");
    patch.Splice(node, f.Finish({body(f)}).graph);
  }

  const Knowledge& known_;
  const Node& source_;
  std::map<std::string, Role> roles_;
  std::vector<const Node*> sources_;
  std::vector<const Node*> gathers_;
  std::vector<const Node*> scatters_;
};

}  // namespace

Restructured WithoutSelections(const Model& model, const Knowledge& known, const Limits& limits) {
  constexpr std::string_view kRule = "selection_as_mask";
  Restructured result;
  const GraphIndex index(model.graph);
  const std::function<bool(const Node&)> breaks_limit = [&](const Node& node) {
    const auto& readers = index.ReadersOf(node.outputs[0]);
    const bool goes_on = IsAmong(node.op_type, "NonMaxSuppression NonZero Transpose");
    return !WhyForbidden(Site(node, known), limits, /*heeds_soft_bans=*/true).reason.empty() ||
           (goes_on &&
            std::ranges::any_of(readers, [&](const Node* next) { return breaks_limit(*next); }));
  };
  for (const Node& node : model.graph.nodes) {
    if (!IsAmong(node.QualifiedType(), "NonMaxSuppression NonZero") || !breaks_limit(node))
      continue;
    try {
      const Selection selection(model, known, node);
      Patch patch(model);
      selection.Apply(limits, patch);
      for (const Node* source : selection.sources())
        result.steps.push_back({source->Label(), node.op_type, std::string(kRule),
                                node.op_type == "NonZero" ? kSameBits : kEqualOverReals});
      result.model = Tidied(patch.Apply());
      return result;
    } catch (const Declined& declined) {
      result.declined[node.Label()] = {fmt::format("{}: {}", kRule, declined.reason),
                                       declined.lacks};
    }
  }
  return result;
}

}  // namespace assay::runtime::rewrites
