#include "runtime/exec/chains.h"

#include <algorithm>

#include "kernels/rounding/element.h"

namespace assay::runtime {
namespace {

using kernels::Chain;
using kernels::Native;

constexpr int kMostLinks = 16;

// The operation that a step's definition applies first. None if it cannot be in a chain.
std::optional<Native> NativeOf(const Step& step) {
  using enum Native;
  static const std::pair<const Operator*, Native> kOperations[] = {
      {FindOperator("Add"), kAdd},      {FindOperator("Sub"), kSubtract},
      {FindOperator("Mul"), kMultiply}, {FindOperator("Div"), kDivide},
      {FindOperator("Max"), kMax},      {FindOperator("Min"), kMin},
      {FindOperator("Relu"), kMax},     {FindOperator("Clip"), kMax}};
  const auto* found = std::ranges::find(kOperations, step.op, [](auto& row) { return row.first; });
  const Node& node = *step.node;
  // Attributes, and opsets before 8, bring other rules for broadcasting and for bounds.
  if (found == std::end(kOperations) || !step.reads_data || !node.attributes.empty() ||
      node.opset < 8 || node.precision != Precision::kFloat32 || step.outputs.size() != 1 ||
      step.outputs[0] == kNoSlot || std::ranges::count(step.inputs, kNoSlot) > 0)
    return {};
  const size_t inputs = node.op_type == "Relu" ? 1 : node.op_type == "Clip" ? 3 : 2;
  if (step.inputs.size() != inputs || (inputs == 3 && node.opset < 11)) return {};
  return found->second;
}

const Tensor& OperandAt(int slot, const Values& values) {
  static const Tensor kZero = kernels::ScalarOf(DataType::kFloat32, 0);
  return slot == kNoSlot ? kZero : values[slot];
}

bool IsFloat32Array(const Tensor& x) { return x && x.is_array() && x.type() == DataType::kFloat32; }

}  // namespace

bool Chains::Found::TryAdd(const Step& step, const Values& values) {
  const std::optional<Native> operation = NativeOf(step);
  if (!operation || chain.size() >= kMostLinks) return false;
  const bool is_clip = step.inputs.size() == 3;
  std::vector<Chain::Input> inputs;
  bool continues = results.empty();
  for (const int slot :
       step.inputs.size() == 1 ? std::vector{step.inputs[0], kNoSlot} : step.inputs) {
    const bool is_bound = is_clip && !inputs.empty();
    const auto result = std::ranges::find(results, slot, &std::pair<int, int>::first);
    if (result != results.end() && !is_bound) {
      inputs.push_back({.is_link = true, .number = result->second});
      continues = true;
      continue;
    }
    const Tensor& x = OperandAt(slot, values);
    if (result != results.end() || !IsFloat32Array(x) || (is_bound && x.size() != 1)) return false;
    inputs.push_back(chain.AddOperand(x.shape()));
    operands.push_back(slot);
  }
  if (!continues || !chain.TryLink(*operation, inputs[0], inputs[1]) ||
      (is_clip && !chain.TryLink(Native::kMin, {true, chain.size() - 1}, inputs[2])))
    return false;
  results.emplace_back(step.outputs[0], chain.size() - 1);
  return true;
}

bool Chains::Found::Fits(Entries all, const Values& values) const {
  for (int i = 0; const int slot : operands) {
    const Tensor& x = OperandAt(slot, values);
    if (!IsFloat32Array(x) || x.shape() != chain.ShapeOfOperand(i++)) return false;
  }
  return std::ranges::all_of(all.first(entries), [&](const Schedule::Entry& entry) {
    return entry.step->reads_data || values.IsStillDone(*entry.step);
  });
}

std::unique_ptr<Chains::Found> Chains::Find(Entries entries, const Values& values,
                                            kernels::Isa isa) {
  const Tensor& a = values[entries[0].step->inputs.front()];
  const Tensor& b = values[entries[0].step->inputs.back()];
  if (!IsFloat32Array(a) || !IsFloat32Array(b)) return nullptr;
  Found found{Chain((a.size() >= b.size() ? a : b).shape(), isa)};
  for (size_t i = 0; i < entries.size(); ++i) {
    // Constants that are there from an earlier run may lie between the steps.
    if (values.IsStillDone(*entries[i].step)) continue;
    if (!found.TryAdd(*entries[i].step, values)) break;
    found.entries = i + 1;
  }
  if (found.results.size() < 2) return nullptr;
  for (const auto& [slot, link] : found.results) {
    const auto frees_it = [wanted = slot](const Schedule::Entry& entry) {
      return std::ranges::count(entry.last_uses, wanted) > 0;
    };
    if (std::ranges::none_of(entries.first(found.entries), frees_it)) found.chain.Keep(link);
  }
  return std::make_unique<Found>(std::move(found));
}

size_t Chains::Run(Entries entries, Values& values, kernels::Context& context) {
  Note& note = notes_[entries[0].step->number];
  if (!note.may_start.has_value()) {
    const auto next = std::ranges::find_if(
        entries.subspan(1), [](const Schedule::Entry& entry) { return entry.step->reads_data; });
    note.may_start = NativeOf(*entries[0].step) && next != entries.end() && NativeOf(*next->step) &&
                     std::ranges::count(next->step->inputs, entries[0].step->outputs[0]) > 0;
  }
  if (!*note.may_start) return 0;
  if (!note.found || !note.found->Fits(entries, values))
    note.found = Find(entries, values, context.isa);
  if (!note.found) return 0;

  const Found& found = *note.found;
  std::vector<const std::byte*> operands;
  operands.reserve(found.operands.size());
  for (const int slot : found.operands) operands.push_back(OperandAt(slot, values).bytes());
  Tensors tensors = found.chain.Run(operands, context);
  for (const auto& [slot, link] : found.results) values.Set(slot, std::move(tensors[link]));
  for (const Schedule::Entry& entry : entries.first(found.entries)) {
    for (const int slot : entry.last_uses) values.Free(slot);
  }
  return found.entries;
}

}  // namespace assay::runtime
