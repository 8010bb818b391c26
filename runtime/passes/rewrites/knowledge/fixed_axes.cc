// Finds which lengths of a node's result, and which elements of a shape that it computes, stay the
// same when some lengths of its inputs are dynamic.

#include "base/text.h"
#include "runtime/exec/lone_node.h"
#include "runtime/ops/family.h"
#include "runtime/passes/rewrites/knowledge/deductions.h"

namespace assay::runtime::rewrites {
namespace {

using Flags = std::vector<bool>;

IntList IntegersOf(const Tensor& list) {
  IntList values;
  for (const double value : kernels::ReadDoubles(list))
    values.push_back(static_cast<int64_t>(std::clamp(value, -0x1p62, 0x1p62)));
  return values;
}

// The attribute, or else the second input. Nothing if they may change.
std::optional<IntList> FixedAxesList(const Node& node, const KnownInputs& inputs) {
  if (inputs.size() < 2 || inputs[1] == nullptr)
    return std::get<IntList>(ValueOf(node, "axes").value_or(IntList()));
  if (!inputs[1]->HasFixedValue()) return std::nullopt;
  return IntegersOf(inputs[1]->example);
}

bool HasFixedRank(const Node& node, const KnownInputs& inputs) {
  if (Is(node, kUsersOwn)) return false;
  if (IsAmong(node.op_type, "Shape Size Flatten")) return true;
  const size_t list = node.op_type == "ConstantOfShape" ? 0 : 1;
  const bool has_list = list < inputs.size() && inputs[list] != nullptr;
  if ((Is(node, kRankFromList) || Is(node, kReduces)) && has_list && !inputs[list]->HasFixedShape())
    return false;
  if (node.op_type == "Reshape") return true;
  // Without a list of axes, Squeeze drops those whose length happens to be 1.
  if (node.op_type == "Squeeze" &&
      (has_list ? inputs[1]->example.size() == 0 : FixedAxesList(node, inputs) == IntList()))
    return false;
  if (node.op_type == "GatherND" &&
      !(inputs[1]->fixed_axes && !inputs[1]->fixed_axes.value().empty() &&
        inputs[1]->fixed_axes.value().back()))
    return false;
  return std::ranges::all_of(inputs, [](const Known* x) { return x == nullptr || x->fixed_axes; });
}

// A broadcast axis is fixed if it is fixed in all operands, or in one where it is longer than 1.
// The last `skipped` axes of each operand are left out.
Flags FixedAxesOfBroadcast(const KnownInputs& inputs, int rank, int skipped = 0) {
  Flags all(rank, true);
  Flags one(rank, false);
  for (const Known* x : inputs) {
    for (int axis = 0; x != nullptr && axis < x->example.rank() - skipped; ++axis) {
      const int place = axis + rank - x->example.rank();
      if (place < 0) continue;
      all[place] = all[place] && x->fixed_axes.value()[axis];
      one[place] = one[place] || (x->fixed_axes.value()[axis] && x->example.shape()[axis] != 1);
    }
  }
  for (int axis = 0; axis < rank; ++axis) all[axis] = all[axis] || one[axis];
  return all;
}

bool IsFixedAt(const Known& list, int64_t index) {
  return list.is_constant || (!list.fixed_elements.empty() && list.fixed_elements[index]);
}

Flags FixedAxesOfReshape(const KnownInputs& inputs, int rank) {
  Flags fixed(rank, false);
  for (int axis = 0; inputs.size() > 1 && axis < rank; ++axis)
    fixed[axis] = IsFixedAt(*inputs[1], axis) && IntegersOf(inputs[1]->example)[axis] > 0;
  return fixed;
}

// For Squeeze, Unsqueeze and the reductions.
Flags WithAxesChanged(const Node& node, const KnownInputs& inputs, int rank) {
  Flags fixed = inputs[0]->fixed_axes.value();
  const std::optional<Shape> given = FixedAxesList(node, inputs);
  if (!given || given->empty()) return Flags(rank, false);
  IntList axes = NormalizedAxes(*given, std::max(rank, inputs[0]->example.rank()));
  std::ranges::sort(axes);
  for (int64_t gone = 0; const int64_t axis : axes) {
    if (node.op_type == "Unsqueeze") {
      fixed.insert(fixed.begin() + axis, true);
    } else if (rank == inputs[0]->example.rank()) {
      fixed[axis] = true;
    } else {
      fixed.erase(fixed.begin() + axis - gone++);
    }
  }
  return fixed;
}

Flags FixedAxesOfResult(const Node& node, const KnownInputs& inputs, const Tensor& output) {
  const auto is = [&](std::string_view op_types) { return IsAmong(node.op_type, op_types); };
  const int rank = output.rank();
  if (is("Shape")) return {inputs[0]->fixed_axes.has_value()};
  if (is("Reshape")) return FixedAxesOfReshape(inputs, rank);
  Flags fixed(rank, false);
  if (inputs.empty() || inputs[0] == nullptr || !inputs[0]->fixed_axes || node.opset < 7)
    return fixed;
  const Flags& first = inputs[0]->fixed_axes.value();
  const bool has_fixed_settings = std::all_of(inputs.begin() + 1, inputs.end(), [](const Known* x) {
    return x == nullptr || x->HasFixedValue();
  });
  if (Is(node, kElementwise)) return FixedAxesOfBroadcast(inputs, rank);
  if (Is(node, kKeepsShape) && output.shape() == inputs[0]->example.shape()) return first;
  if (Is(node, kKeepsAxes) && has_fixed_settings &&
      !TextOf(node, "keep_aspect_ratio_policy").starts_with("not"))
    return first;
  if (is("Squeeze Unsqueeze") || Is(node, kReduces)) return WithAxesChanged(node, inputs, rank);
  if (is("Conv ConvTranspose") && inputs[1]->HasFixedShape()) {
    fixed = first;
    fixed[1] = true;
  } else if (is("NonMaxSuppression NonZero")) {
    fixed[is("NonZero") ? 0 : 1] = true;
  } else if (is("Transpose") && !node.attributes.contains("perm")) {
    fixed.assign(first.rbegin(), first.rend());
  } else if (is("Transpose")) {
    const IntList order = NormalizedAxes(std::get<IntList>(node.attributes.at("perm")), rank);
    for (int axis = 0; axis < rank; ++axis) fixed[axis] = first[order[axis]];
  } else if (is("Concat")) {
    const int joined = NormalizedAxis(IntOf(node, "axis"), rank);
    for (int axis = 0; axis < rank; ++axis) {
      const auto fixes = [&](const Known* x) -> bool { return x->fixed_axes.value().at(axis); };
      fixed[axis] =
          axis == joined ? std::ranges::all_of(inputs, fixes) : std::ranges::any_of(inputs, fixes);
    }
  } else if (is("Gather")) {
    fixed = first;
    const auto at =
        fixed.erase(fixed.begin() + NormalizedAxis(IntOf(node, "axis"), inputs[0]->example.rank()));
    fixed.insert(at, inputs[1]->fixed_axes.value().begin(), inputs[1]->fixed_axes.value().end());
  } else if (is("MatMul") && first.size() >= 2 && inputs[1]->example.rank() >= 2) {
    fixed = FixedAxesOfBroadcast(inputs, rank, 2);
    fixed[rank - 2] = first[first.size() - 2];
    fixed[rank - 1] = inputs[1]->fixed_axes.value().back();
  } else if (is("Gemm")) {
    fixed = {first[IntOf(node, "transA")],
             inputs[1]->fixed_axes.value()[1 - IntOf(node, "transB")]};
  }
  return fixed;
}

// 1 for each element that is fixed.
Tensor MaskOf(const Known& list) {
  IntList mask;
  for (int64_t i = 0; i < list.example.size(); ++i) mask.push_back(IsFixedAt(list, i) ? 1 : 0);
  return ListTensor(mask).Reshaped(list.example.shape());
}

}  // namespace

std::optional<Flags> FixedAxes(const Node& node, const KnownInputs& inputs, const Tensor& output) {
  if (!HasFixedRank(node, inputs)) return std::nullopt;
  return FixedAxesOfResult(node, inputs, output);
}

// Runs the node's own operator on masks that have a 1 for each fixed element, so that they move as
// the elements do. An elementwise result is fixed where all operands are, which is the masks' Min.
Flags FixedElements(const Node& node, const KnownInputs& inputs, const Tensor& output) {
  Tensors masks;
  Node mover = node;
  if (node.op_type == "Shape") {
    const Flags& axes = inputs[0]->fixed_axes.value();
    mover = NodeOfType("Slice");
    mover.outputs = node.outputs;
    masks = {ListTensor(IntList(axes.begin(), axes.end())), ListTensor({IntOf(node, "start")}),
             ListTensor({IntOf(node, "end", kMaxRank)})};
  } else if (Is(node, kElementwise) && node.opset >= 7) {
    mover = NodeOfType("Min");
    mover.outputs = node.outputs;
  } else if (!IsAmong(node.op_type, "Concat Gather Reshape Slice Squeeze Unsqueeze")) {
    return {};
  }
  for (size_t i = masks.size(); i < inputs.size(); ++i) {
    const Known* x = inputs[i];
    const bool is_data = i == 0 || IsAmong(mover.op_type, "Concat Min");
    if (x == nullptr) {
      if (!is_data) masks.emplace_back();
    } else if (is_data ? x->HasFixedShape() && x->example.size() <= kLongestList
                       : x->HasFixedValue()) {
      masks.push_back(is_data ? MaskOf(*x) : x->example);
    } else {
      return {};
    }
  }
  const IntList mask = IntegersOf(RunNode(mover, masks)[0]);
  return std::ssize(mask) == output.size() ? Flags(mask.begin(), mask.end()) : Flags();
}

}  // namespace assay::runtime::rewrites
