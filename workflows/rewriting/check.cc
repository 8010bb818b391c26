#include "workflows/rewriting/check.h"

#include <algorithm>
#include <cmath>

#include "analysis/compare/metrics.h"
#include "base/attempt.h"
#include "base/types.h"
#include "runtime/exec/random.h"
#include "runtime/ir/verify.h"

namespace assay::workflows {
namespace {

using runtime::Executor;
using runtime::Model;
using runtime::Node;
using runtime::rewrites::Change;
using runtime::rewrites::Fidelity;
using runtime::rewrites::Rewritten;

// A formula rounds at each of its few nodes, so 16 roundings cover it. In float32 a rounded
// sampling coordinate weighs more: on an axis of 4,096 it is off by up to 2^-13 of a step, which
// moves the result by as much of a difference of two values, on each of two axes. That makes 2^-11.
double AllowedFor(DataType type) {
  return IsFloat(type) ? std::max(0x1p-11, std::ldexp(16, -InfoOf(type).precision)) : 0;
}

Gap Worse(const Gap& a, const Gap& b) {
  return std::pair(!b.Holds(), b.distance) > std::pair(!a.Holds(), a.distance) ? b : a;
}

Gap GapOf(const Tensor& before, const Tensor& after) {
  if (before.is_none() || after.is_none())
    return {before.is_none() == after.is_none() ? 0 : INFINITY};
  if (before.is_sequence() || after.is_sequence()) {
    if (before.is_array() || after.is_array() || before.items().size() != after.items().size())
      return {INFINITY};
    Gap gap;
    for (size_t i = 0; i < before.items().size(); ++i)
      gap = Worse(gap, GapOf(before.items()[i], after.items()[i]));
    return gap;
  }
  if (TypeOf(before) != TypeOf(after)) return {INFINITY};
  if (std::equal(before.bytes(), before.bytes() + before.byte_size(), after.bytes()))
    return {0, AllowedFor(before.type())};
  if (!IsFloat(before.type())) return {1};
  double error = 0;
  double largest = 0;
  const auto visit = [&](const analysis::BlockPair& block) {
    for (int i = 0; i < block.count; ++i) {
      error = std::max(error, analysis::Distance(block.golden[i], block.actual[i]));
      if (std::isfinite(block.golden[i])) largest = std::max(largest, std::abs(block.golden[i]));
    }
  };
  analysis::ForEachBlock(formats::StoredInMemory("", "", before),
                         formats::StoredInMemory("", "", after), visit);
  return {error == 0 ? 0 : error / largest, AllowedFor(before.type())};
}

class Checker {
 public:
  Checker(const Subject& subject, const Model& before, const Rewritten& after,
          const Monitor& monitor)
      : subject_(subject), after_(after), monitor_(monitor), old_(before, subject.options()) {}

  Measures Run() {
    measures_.changes.resize(after_.changes.size());
    const TensorMap old_outputs = RunOld();
    for (size_t i = 0; i < after_.changes.size(); ++i) {
      if (!measures_.changes[i]) measures_.changes[i] = OnRandomInputs(after_.changes[i]);
    }
    const auto fails = [](const std::optional<Gap>& gap) { return gap && !gap->Holds(); };
    if (std::ranges::none_of(measures_.changes, fails)) CompareOutputs(old_outputs);
    return measures_;
  }

 private:
  TensorMap Outputs(Model model, TensorMap inputs) const {
    Verify(model);
    const Executor executor(std::move(model), subject_.options());
    std::erase_if(inputs, [&](const auto& input) {
      return std::ranges::count(executor.program().names(), input.first) == 0;
    });
    return executor.Run(
        {.inputs = inputs, .wanted = executor.OutputNames(), .cancelled = monitor_.cancelled});
  }

  Gap GapOn(const Change& change, const TensorMap& inputs) const {
    const TensorMap before = Outputs(change.before, inputs);
    Gap gap;
    const auto measure = [&] {
      for (const auto& [name, tensor] : Outputs(change.after, inputs))
        gap = Worse(gap, GapOf(before.at(name), tensor));
    };
    if (!Succeeds(measure)) return {INFINITY};
    if (change.fidelity == Fidelity::kSameBits) gap.allowed = 0;
    return gap;
  }

  // Each change is measured on the inputs that its node has in this run.
  TensorMap RunOld() {
    std::map<std::string, size_t> owners;
    for (size_t i = 0; i < after_.changes.size(); ++i) {
      for (const Node& node : after_.changes[i].before.graph.nodes) owners[node.outputs.at(0)] = i;
    }
    std::map<size_t, TensorMap> waiting;
    const auto observe = [&](const runtime::NodeRun& run) {
      const std::string& first = run.node.outputs.at(0);
      if (Is(run.node, runtime::kStepped) || Is(run.node, runtime::kQuantizes))
        stepped_.emplace(first, &run.node);
      if (!owners.contains(first) || measures_.changes[owners[first]]) return;
      const size_t index = owners[first];
      const Change& change = after_.changes[index];
      for (size_t i = 0; i < run.inputs.size(); ++i) {
        if (std::ranges::count(change.before.graph.inputs, run.node.inputs[i],
                               &runtime::ValueInfo::name) > 0)
          waiting[index][run.node.inputs[i]] = run.inputs[i];
      }
      if (first != change.node.outputs[0]) return;
      ShowProgress(monitor_, static_cast<int64_t>(index), std::ssize(after_.changes), "checking");
      measures_.changes[index] = GapOn(change, waiting[index]);
      waiting.erase(index);
    };
    return old_.Run({.inputs = subject_.inputs(),
                     .wanted = old_.OutputNames(),
                     .on_node = observe,
                     .cancelled = monitor_.cancelled});
  }

  // For a branch that the run did not take.
  std::optional<Gap> OnRandomInputs(const Change& change) const {
    TensorMap inputs;
    for (const runtime::ValueInfo& input : change.before.graph.inputs) {
      const auto value = subject_.examples().find(input.name);
      if (value == subject_.examples().end()) return std::nullopt;
      inputs[input.name] = runtime::IsPlaceholder(value->second)
                               ? runtime::RandomTensor(TypeOf(value->second), 0, input.name)
                               : value->second;
    }
    std::optional<Gap> gap;
    Succeeds([&] { gap = GapOn(change, inputs); });
    return gap;
  }

  std::vector<std::pair<std::string, Gap>> OutputGaps(const TensorMap& old_outputs,
                                                      const TensorMap& inputs) const {
    TensorMap outputs = Outputs(after_.model, inputs);
    for (const auto& [name, before, after] : after_.reshaped) {
      if (outputs.contains(name) && outputs[name].shape() == after)
        outputs[name] = outputs[name].Reshaped(before);
    }
    std::vector<std::pair<std::string, Gap>> gaps;
    for (const std::string& name : old_.OutputNames())
      gaps.emplace_back(name, GapOf(old_outputs.at(name), outputs.at(name)));
    return gaps;
  }

  // A last bit can turn a TopK or a quantizer the other way, as it does in any runtime.
  void CompareOutputs(const TensorMap& old_outputs) {
    const auto holds = [](const auto& output) { return output.second.Holds(); };
    TensorMap inputs = InputsFor(after_, subject_);
    measures_.outputs = OutputGaps(old_outputs, inputs);
    if (std::ranges::all_of(measures_.outputs, holds)) return;
    const Executor fresh(after_.model, subject_.options());
    std::vector<std::string> jumps;
    for (const Node& node : after_.model.graph.nodes) {
      if (stepped_.contains(node.outputs[0]) &&
          stepped_.at(node.outputs[0])->outputs == node.outputs)
        std::ranges::remove_copy(node.outputs, std::back_inserter(jumps), "");
    }
    const TensorMap old_jumps =
        old_.Run({.inputs = subject_.inputs(), .wanted = jumps, .cancelled = monitor_.cancelled});
    const TensorMap new_jumps =
        fresh.Run({.inputs = inputs, .wanted = jumps, .cancelled = monitor_.cancelled});
    std::vector<std::string> flipped;
    for (const std::string& name : jumps) {
      if (!GapOf(old_jumps.at(name), new_jumps.at(name)).Holds()) flipped.push_back(name);
      inputs[name] = old_jumps.at(name);
    }
    if (std::ranges::all_of(OutputGaps(old_outputs, inputs), holds)) measures_.flipped = flipped;
  }

  const Subject& subject_;

  const Rewritten& after_;
  const Monitor& monitor_;
  Executor old_;
  std::map<std::string, const Node*> stepped_;
  Measures measures_;
};

}  // namespace

Measures Measure(const Subject& subject, const Model& before, const Rewritten& after,
                 const Monitor& monitor) {
  return Checker(subject, before, after, monitor).Run();
}

TensorMap InputsFor(const Rewritten& rewritten, const Subject& subject) {
  TensorMap inputs = subject.inputs();
  std::erase_if(inputs, [&](const auto& input) {
    return std::ranges::count(rewritten.model.graph.inputs, input.first,
                              &runtime::ValueInfo::name) == 0;
  });
  for (const auto& [name, before, after] : rewritten.reshaped) {
    if (inputs.contains(name)) inputs[name] = inputs[name].Reshaped(after);
  }
  return inputs;
}

}  // namespace assay::workflows
