// Replaces sequences and optionals by the tensors that they hold.

#include "base/text.h"
#include "runtime/ops/family.h"
#include "runtime/passes/rewrites/control.h"

namespace assay::runtime::rewrites {
namespace {

// Input `index` as a place among `count` items, or `last` if it is left out.
int64_t Position(const Node& node, size_t index, int64_t count, int64_t last, const Inliner& out) {
  int64_t place = last;
  if (index < node.inputs.size() && !node.inputs[index].empty()) {
    const Tensor* given = out.ValueOf(node.inputs[index]);
    if (given == nullptr) throw Declined{"its position is not a constant", Declined::kShapes};
    place = static_cast<int64_t>(kernels::ReadDouble(*given, 0));
    place += place < 0 ? count : 0;
  }
  Need(place >= 0 && place <= last, "its position is outside the sequence");
  return place;
}

// The items that a SplitToSequence makes, as Slices.
Names SplitItems(const Node& node, const Knowledge& known, Inliner& out) {
  const bool has_lengths = node.inputs.size() > 1 && !node.inputs[1].empty();
  const Tensor* split = has_lengths ? out.ValueOf(node.inputs[1]) : nullptr;
  if (has_lengths && split == nullptr)
    throw Declined{"its lengths are not constants", Declined::kShapes};
  std::vector<double> lengths = has_lengths ? kernels::ReadDoubles(*split) : std::vector{1.0};
  if (!has_lengths || split->rank() == 0) {
    const auto x = known.find(node.inputs[0]);
    const bool has_rank = x != known.end() && x->second.fixed_axes;
    const int axis = has_rank ? NormalizedAxis(IntOf(node, "axis"), x->second.example.rank()) : 0;
    if (!has_rank || !x->second.fixed_axes.value().at(axis))
      throw Declined{"its number of items is not fixed", Declined::kShapes};
    Need(lengths[0] > 0, "its split is not positive");
    lengths.resize(CeilDiv(x->second.example.shape()[axis], static_cast<int64_t>(lengths[0])),
                   double{lengths[0]});
  }
  const auto list = [&](int64_t value) { return out.Constant(node.Label(), ListTensor({value})); };
  const std::string axes = list(IntOf(node, "axis"));
  Names items;
  for (int64_t start = 0; const double length : lengths) {
    const std::string first = list(start);
    start += static_cast<int64_t>(length);
    items.push_back(out.Add(node.Label(), "Slice", {node.inputs[0], first, list(start), axes}));
    if (!has_lengths && IntOf(node, "keepdims") == 0)
      items.back() = out.Add(node.Label(), "Squeeze", {items.back(), axes});
  }
  return items;
}

}  // namespace

const Names& Sequences::ItemsOf(const std::string& sequence) const {
  if (!items_.contains(sequence))
    throw Declined{"the items of its sequence are not known", Declined::kShapes};
  return items_.at(sequence);
}

std::optional<Names> Sequences::ReplaceOptional(const Node& node, const Knowledge& known,
                                                Inliner& out) {
  const std::string input = node.inputs.empty() ? "" : node.inputs[0];
  if (node.op_type == "OptionalHasElement") {
    const bool is_empty = input.empty() || empty_optionals_.contains(input);
    const bool has_value =
        items_.contains(input) || (known.contains(input) && known.at(input).fixed_axes);
    Need(is_empty || has_value, "its value is not known");
    return Names{out.Constant(node.Label(), ScalarOf(kBool, is_empty ? 0 : 1))};
  }
  if (node.op_type == "Optional" && input.empty()) {
    empty_optionals_.insert(node.outputs.at(0));
    return std::nullopt;
  }
  // An optional that is not empty is just its value.
  Need(known.contains(input) || items_.contains(input), "its value is not known");
  return Names{input};
}

// Inlines a SequenceMap's body once for each item. The next round removes the new sequences.
Names Sequences::Mapped(const Node& node, const Knowledge& known, Inliner& out) const {
  std::vector<Names> results(node.outputs.size());
  for (size_t item = 0; item < ItemsOf(node.inputs.at(0)).size(); ++item) {
    Names arguments;
    for (const std::string& name : node.inputs)
      arguments.push_back(known.contains(name) ? name : ItemsOf(name).at(item));
    const Names outputs = out.Inline(*node.Subgraphs().at(0), arguments, "", known);
    for (size_t i = 0; i < results.size(); ++i) results[i].push_back(outputs.at(i));
  }
  Names sequences;
  for (const Names& items : results) {
    Need(!items.empty(), "its sequence is empty");
    sequences.push_back(out.Add(node.Label(), "SequenceConstruct", items));
  }
  return sequences;
}

std::optional<Names> Sequences::Replace(const Node& node, const Knowledge& known, Inliner& out) {
  const auto is = [&](std::string_view op_types) { return IsAmong(node.op_type, op_types); };
  if (is("Optional OptionalGetElement OptionalHasElement"))
    return ReplaceOptional(node, known, out);
  if (is("SequenceMap")) return Mapped(node, known, out);
  const std::string& result = node.outputs.at(0);
  if (is("SequenceConstruct SequenceEmpty SplitToSequence")) {
    items_[result] = is("SplitToSequence") ? SplitItems(node, known, out) : node.inputs;
    return std::nullopt;
  }

  Names items = ItemsOf(node.inputs.at(0));
  const int64_t count = std::ssize(items);
  if (is("SequenceLength"))
    return Names{out.Constant(node.Label(), ListTensor({count}).Reshaped({}))};
  if (is("SequenceAt")) return Names{items[Position(node, 1, count, count - 1, out)]};
  if (is("ConcatFromSequence")) {
    Need(count > 0, "its sequence is empty");
    const int64_t axis = IntOf(node, "axis");
    if (IntOf(node, "new_axis") != 0) return Names{out.Stack(node.Label(), items, axis)};
    return Names{out.Add(node.Label(), "Concat", items, {{"axis", axis}})};
  }
  if (is("SequenceErase")) {
    items.erase(items.begin() + Position(node, 1, count, count - 1, out));
  } else {
    Need(is("SequenceInsert"), "no rule knows this operator on sequences");
    items.insert(items.begin() + Position(node, 2, count, count, out), node.inputs[1]);
  }
  items_[result] = std::move(items);
  return std::nullopt;
}

}  // namespace assay::runtime::rewrites
