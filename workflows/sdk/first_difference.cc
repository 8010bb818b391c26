#include "workflows/sdk/first_difference.h"

#include "base/attempt.h"
#include "base/bisect.h"
#include "runtime/passes/cut.h"

namespace assay::workflows {
namespace {

using analysis::BitCheck;
using Names = std::vector<std::string>;

class Locator {
 public:
  Locator(vendors::Backend& backend, const runtime::Executor& executor, const Monitor& monitor,
          const IntegerArithmeticPointer& arithmetic, const runtime::Executor& fused,
          const TensorMap& inputs)
      : backend_(backend),
        executor_(executor),
        monitor_(monitor),
        arithmetic_(arithmetic),
        inputs_(inputs),
        index_(executor.model().graph) {
    const runtime::GraphIndex kept(fused.model().graph);
    for (const std::string& name : analysis::DataTensors(executor)) {
      const runtime::Node& producer = *index_.ProducerOf(name);
      const bool is_alias =
          producer.op_type == "DequantizeLinear" && !inputs.contains(producer.inputs[0]);
      if (kept.ProducerOf(name) != nullptr && !is_alias) ends_.push_back(name);
    }
  }

  // Narrows the first difference down to one node, by bisection over ever shorter models. Exposing
  // inner tensors would not do: an SDK fuses by who reads a tensor, so one with another reader may
  // be computed in another way. Cutting the model leaves everything before the cut as it was.
  void BisectByCutting(BitCheck& whole) const {
    if (ends_.empty()) return;
    std::map<size_t, std::optional<BitCheck>> checks = {{0, BitCheck()}, {ends_.size(), whole}};
    const size_t count = Bisect(ends_.size(), [&](size_t first) {
      const std::optional<BitCheck>& check = checks[first] = CheckWithOutputs(Frontier(first));
      return check && check->first;
    });
    analysis::BitDifference difference = checks.at(count).value().first.value();
    const std::string& last = ends_[count - 1];
    const std::optional<BitCheck>& before = checks.at(count - 1);
    if (before && before->doubt.empty() &&
        (difference.tensor == last || difference.tensor == TensorToExpose(last)))
      difference.suspects.clear();
    whole = {.mismatches = 1, .first = difference};
  }

  // Checks the nodes behind one whose bits are not predicted. That needs the SDK's own values of
  // their inputs, so all tensors become outputs.
  void ExposeAll(BitCheck& whole) const {
    Names names = executor_.OutputNames();
    for (const std::string& name : ends_) {
      if (std::ranges::count(names, TensorToExpose(name)) == 0)
        names.push_back(TensorToExpose(name));
    }
    std::optional<BitCheck> check = CheckWithOutputs(names);
    if (!check) return;
    check->doubt = whole.doubt;
    if (check->first || check->matches > whole.matches) whole = *check;
  }

 private:
  // The tensor to ask the SDK for: the dequantized one, since SDKs take floats as outputs more
  // readily.
  std::string TensorToExpose(const std::string& name) const {
    const runtime::Node* reader = analysis::DequantizerOf(name, index_);
    return reader != nullptr && !index_.IsOutput(name) ? reader->outputs[0] : name;
  }

  // Those of the first `count` tensors that the rest of the model reads.
  Names Frontier(size_t count) const {
    const std::set<std::string> first(ends_.begin(), ends_.begin() + static_cast<int64_t>(count));
    const runtime::Model rest = Cut(executor_.model(), first, executor_.OutputNames());
    Names names;
    for (const runtime::ValueInfo& input : rest.graph.inputs) {
      if (first.contains(input.name)) names.push_back(TensorToExpose(input.name));
    }
    return names;
  }

  // Nothing if the SDK does not run the model with these outputs.
  std::optional<BitCheck> CheckWithOutputs(const Names& outputs) const {
    ShowProgress(monitor_, backend_.runs(), backend_.runs() + 1,
                 "searching for the first node that differs");
    runtime::Model part = Cut(executor_.model(), {}, outputs);
    part.files.clear();
    Trial trial;
    if (outputs.empty() ||
        !Succeeds([&] { trial = TrialOf(std::move(part), inputs_, executor_.options()); }))
      return std::nullopt;
    const vendors::Outcome outcome = RunOn(backend_, trial);
    if (outcome.kind != vendors::Outcome::Kind::kRan) return std::nullopt;
    const runtime::Executor fused(WithIntegerArithmetic(trial.model, arithmetic_),
                                  executor_.options());
    return analysis::CheckBits(
        fused,
        {.inputs = trial.inputs, .vendor = outcome.Result(0), .cancelled = monitor_.cancelled});
  }

  vendors::Backend& backend_;
  const runtime::Executor& executor_;
  const Monitor& monitor_;
  const IntegerArithmeticPointer& arithmetic_;
  const TensorMap& inputs_;
  const runtime::GraphIndex index_;
  Names ends_;  // The result of each group, and of each node outside of one, in the graph's order.
};

}  // namespace

Trial WithWholeGroups(Trial trial) {
  if (!IsQuantized(trial.model)) return trial;
  const runtime::Model fused =
      WithIntegerArithmetic(trial.model, runtime::IntegerArithmeticNamed("exact"));
  const runtime::GraphIndex whole(trial.model.graph);
  const runtime::GraphIndex kept(fused.graph);
  std::erase_if(trial.shapes, [&](const auto& entry) {
    const std::string& name = entry.first;
    return !whole.IsOutput(name) &&
           (kept.ProducerOf(name) == nullptr || analysis::DequantizerOf(name, whole) != nullptr);
  });
  return trial;
}

BitJudge::Locate LocatorOn(vendors::Backend& backend, const runtime::Executor& executor,
                           const Monitor& monitor) {
  return [&](const IntegerArithmeticPointer& arithmetic, const runtime::Executor& fused,
             const TensorMap& inputs, BitCheck& check) {
    const Locator locator(backend, executor, monitor, arithmetic, fused, inputs);
    if (!check.first) {
      locator.ExposeAll(check);
    } else if (!check.first->suspects.empty()) {
      locator.BisectByCutting(check);
    }
  };
}

}  // namespace assay::workflows
