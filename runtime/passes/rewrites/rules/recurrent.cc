// The rule that unrolls RNN, GRU and LSTM. assay defines those operators as exactly these nodes, so
// the bits stay the same.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

constexpr int64_t kMaxSteps = 1024;

// The activations of both directions. Each that has an alpha or a beta takes the next one from the
// node's list.
std::vector<Node> Activations(Formula& f, const std::vector<std::string>& defaults) {
  const Call& call = f.call();
  auto names = call.Get<std::vector<std::string>>("activations", defaults);
  for (size_t i = 0; names.size() < 2 * defaults.size(); ++i) names.push_back(names.at(i));
  std::vector<Node> nodes;
  for (const std::string& name : names) {
    for (const Operator* op : AllOperators()) {
      if (Lowercase(op->name) == Lowercase(name)) nodes.push_back(NodeOfType(op->name));
    }
  }
  for (const std::string parameter : {"alpha", "beta"}) {
    const auto values =
        call.Get<std::vector<float>>("activation_" + parameter, std::vector<float>());
    for (size_t next = 0; Node & node : nodes) {
      if (next < values.size() && SpecOf(node, parameter) != nullptr)
        node.attributes[parameter] = values[next++];
    }
  }
  return nodes;
}

// One direction of the layer. A state is H, and for LSTM also C.
class Direction {
 public:
  Direction(Formula& f, int64_t index, std::span<const Node> activations)
      : f_(f), index_(index), hidden_(f[2].length(2)), activations_(activations) {
    const int64_t gates = f[2].length(1) / hidden_;
    bias_ = Gates(OfThisDirection(3), 0, 0, gates);
    const auto part = [&](int64_t first, int64_t count) {
      return Terms{Gates(OfThisDirection(2), 0, first, count),
                   Gates(OfThisDirection(3), 0, gates + first, count)};
    };
    recurrences_.push_back(part(0, f.Is("GRU") ? 2 : gates));
    if (f.Is("GRU")) recurrences_.push_back(part(2, 1));
  }

  Term Project(const Term& rows) const {
    return f_.Op("Gemm", {rows, OfThisDirection(1), bias_}, {{"transB", 1}});
  }

  // `x` is the step's part of what Project gave.
  Terms Step(const Term& x, const Terms& state) const {
    if (f_.Is("RNN")) return {Gate(0, x + Recur(state[0], 0))};
    return f_.Is("GRU") ? Gru(x, state[0]) : Lstm(x, state);
  }

 private:
  Term OfThisDirection(size_t input) const {
    const Term x = f_[input];
    return x ? Reshape(Slice(x, 0, index_, 1), SubShape(x.shape(), 1, x.rank())) : x;
  }

  Term Gates(const Term& all, int axis, int64_t first, int64_t count = 1) const {
    return all ? Slice(all, axis, first * hidden_, count * hidden_) : all;
  }

  Term Recur(const Term& h, size_t part) const {
    return f_.Op("Gemm", {h, recurrences_[part][0], recurrences_[part][1]}, {{"transB", 1}});
  }

  Term Activate(size_t which, const Term& x) const {
    return Apply(activations_[which].op_type, x, activations_[which].attributes);
  }

  Term Gate(size_t which, const Term& x) const {
    const Call& call = f_.call();
    return Activate(
        which, call.HasAttribute("clip") ? Clip(x, -call.Float("clip"), call.Float("clip")) : x);
  }

  Terms Gru(const Term& x, const Term& h) const {
    const Term gates = Gate(0, Gates(x, 1, 0, 2) + Recur(h, 0));
    const Term update = Gates(gates, 1, 0);
    const Term reset = Gates(gates, 1, 1);
    const Term memory =
        f_.call().Flag("linear_before_reset") ? reset * Recur(h, 1) : Recur(reset * h, 1);
    return {(1.0 - update) * Gate(1, Gates(x, 1, 2) + memory) + update * h};
  }

  Terms Lstm(const Term& x, const Terms& state) const {
    const Term sums = x + Recur(state[0], 0);
    const auto gate = [&](int64_t index, const Term& cell) {
      return Gate(0, Plus(Gates(sums, 1, index),
                          f_[7] ? Gates(OfThisDirection(7), 0, index) * cell : Term()));
    };
    const Term input = gate(0, state[1]);
    const Term forget = f_.call().Flag("input_forget") ? 1.0 - input : gate(2, state[1]);
    const Term cell = forget * state[1] + input * Gate(1, Gates(sums, 1, 3));
    const bool clips_cell = f_.call().TakesOther("clipped");
    return {gate(1, cell) * (clips_cell ? Gate(2, cell) : Activate(2, cell)), cell};
  }

  Formula& f_;
  int64_t index_;
  int64_t hidden_;
  std::span<const Node> activations_;
  Term bias_;
  std::vector<Terms> recurrences_;  // Weights and bias.
};

std::vector<std::string> DefaultActivations(const Formula& f) {
  if (f.Is("RNN")) return {"Tanh"};
  if (f.Is("GRU")) return {"Sigmoid", "Tanh"};
  return {"Sigmoid", "Tanh", "Tanh"};
}

// Where sequence_lens ends a sequence early, its later steps keep the state and give zeros.
Terms Unrolled(Formula& f) {
  const bool batch_first = f.call().Flag("layout");
  const auto by_time = [&](const Term& x) { return batch_first ? Swapped(x, 0, 1) : x; };
  const Term x = by_time(f[0]);
  const int64_t steps = x.length(0);
  const int64_t batch = x.length(1);
  const int64_t hidden = f[2].length(2);
  Need(steps > 0 && steps <= kMaxSteps, fmt::format("it has more than {} steps", kMaxSteps));
  const std::vector<std::string> defaults = DefaultActivations(f);
  const std::vector<Node> activations = Activations(f, defaults);
  const bool may_end = f[4] && f[4].bounds().low < static_cast<double>(steps);
  const auto is_within = [&](int64_t step) {
    return Apply("Greater", Reshape(f[4], {batch, 1}), static_cast<double>(step));
  };
  std::vector<Terms> results(f.Is("LSTM") ? 3 : 2);
  for (int64_t d = 0; d < f[2].length(0); ++d) {
    const Direction direction(f, d, std::span(activations).subspan(d * defaults.size()));
    const Term inputs = direction.Project(Reshape(x, {steps * batch, x.length(2)}));
    Terms state;
    for (size_t input = 5; state.size() + 1 < results.size(); ++input)
      state.push_back(f[input] ? Reshape(Slice(by_time(f[input]), 0, d, 1), {batch, hidden})
                               : Expand(f.Scalar(x.type(), 0), {batch, hidden}));
    Terms outputs(steps);
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t step = d == 1 || f.call().Choice("direction") == "reverse" ? steps - 1 - i : i;
      const Terms next = direction.Step(Slice(inputs, 0, step * batch, batch), state);
      outputs[step] = may_end ? Where(is_within(step), next[0], 0) : next[0];
      for (size_t s = 0; s < state.size(); ++s)
        state[s] = may_end ? Where(is_within(step), next[s], state[s]) : next[s];
    }
    results[0].push_back(Reshape(Concat(outputs, 0), {steps, 1, batch, hidden}));
    for (size_t s = 0; s < state.size(); ++s) {
      if (may_end && f.call().TakesOther("empty_sequence"))
        state[s] = Where(is_within(0), state[s], 0);
      results[s + 1].push_back(Reshape(state[s], {1, batch, hidden}));
    }
  }
  const Term y = Concat(results[0], 1);
  Terms outputs = {batch_first ? Transpose(y, {2, 0, 1, 3}) : y};
  for (size_t s = 1; s < results.size(); ++s) outputs.push_back(by_time(Concat(results[s], 0)));
  return outputs;
}

}  // namespace

Rules RecurrentRules() {
  return {
      {"recurrence_unrolled", "GRU LSTM RNN", Unrolled, kSameBits},
  };
}

}  // namespace assay::runtime::rewrites
