#include "runtime/exec/chains.h"

#include <algorithm>
#include <variant>

#include "kernels/rounding/element.h"

namespace assay::runtime {
namespace {

using kernels::Chain;
using kernels::Curve;
using kernels::Native;

constexpr int kMostLinks = 16;

// What the definitions of these operators do to float32. Relu's second operand is zero, and Clip
// goes on with a Min.
struct Chainable {
  const Operator* op;
  size_t inputs;
  std::variant<Native, Curve> function;
};

// Null if the step cannot be in a chain.
const Chainable* ChainableOf(const Step& step) {
  static const Chainable kChainables[] = {{FindOperator("Add"), 2, Native::kAdd},
                                          {FindOperator("Sub"), 2, Native::kSubtract},
                                          {FindOperator("Mul"), 2, Native::kMultiply},
                                          {FindOperator("Div"), 2, Native::kDivide},
                                          {FindOperator("Max"), 2, Native::kMax},
                                          {FindOperator("Min"), 2, Native::kMin},
                                          {FindOperator("Relu"), 1, Native::kMax},
                                          {FindOperator("Clip"), 3, Native::kMax},
                                          {FindOperator("Erf"), 1, Curve::kErf},
                                          {FindOperator("Exp"), 1, Curve::kExp},
                                          {FindOperator("HardSwish"), 1, Curve::kHardSwish},
                                          {FindOperator("Sigmoid"), 1, Curve::kSigmoid},
                                          {FindOperator("Tanh"), 1, Curve::kTanh}};
  const Chainable* found = std::ranges::find(kChainables, step.op, &Chainable::op);
  const Node& node = *step.node;
  // Attributes and old opsets bring other rules for broadcasting and for bounds.
  const bool is_plain = found != std::end(kChainables) && node.attributes.empty() &&
                        node.opset >= (found->inputs == 3 ? 11 : 8) &&
                        node.precision == Precision::kFloat32 && step.reads_data &&
                        step.inputs.size() == found->inputs &&
                        std::ranges::count(step.inputs, kNoSlot) == 0 && step.outputs.size() == 1 &&
                        step.outputs[0] != kNoSlot;
  return is_plain ? found : nullptr;
}

const Tensor& OperandAt(int slot, const Values& values) {
  static const Tensor kZero = kernels::ScalarOf(DataType::kFloat32, 0);
  return slot == kNoSlot ? kZero : values[slot];
}

bool IsFloat32Array(const Tensor& x) { return x && x.is_array() && x.type() == DataType::kFloat32; }

}  // namespace

bool Chains::Found::TryAdd(const Step& step, const Values& values) {
  if (ChainableOf(step) == nullptr || chain.size() >= kMostLinks) return false;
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
  if (!continues || !TryLink(step, inputs)) return false;
  results.emplace_back(step.outputs[0], chain.size() - 1);
  return true;
}

bool Chains::Found::TryLink(const Step& step, const std::vector<Chain::Input>& inputs) {
  const std::variant<Native, Curve> function = ChainableOf(step)->function;
  if (const auto* curve = std::get_if<Curve>(&function)) {
    return chain.TryLink(*curve, inputs[0], [&step](const Tensor& x, kernels::Context& context) {
      Environment own;
      own.context.isa = context.isa;
      own.context.cancelled = context.cancelled;
      return Invoke(*step.op, *step.node, {x}, own)[0];
    });
  }
  return chain.TryLink(std::get<Native>(function), inputs[0], inputs[1]) &&
         (inputs.size() == 2 || chain.TryLink(Native::kMin, {true, chain.size() - 1}, inputs[2]));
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
    note.may_start = ChainableOf(*entries[0].step) != nullptr && next != entries.end() &&
                     ChainableOf(*next->step) != nullptr &&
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
