// RNN, GRU and LSTM, composed of operators that each round once.

#include "base/text.h"
#include "kernels/memo.h"
#include "kernels/sequence/cell.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"

namespace assay::runtime {
namespace {

struct Activation {
  std::string op_type;
  Attributes attributes;
};

// Those that take alpha or beta use up the lists in order.
std::vector<Activation> ReadActivations(const Call& call, const std::vector<std::string>& defaults,
                                        int64_t directions) {
  constexpr std::pair<std::string_view, int> kParameterCounts[] = {
      {"Relu", 0},     {"Tanh", 0},       {"Sigmoid", 0},         {"Softsign", 0},
      {"Softplus", 0}, {"LeakyRelu", 1},  {"ThresholdedRelu", 1}, {"Elu", 1},
      {"Affine", 2},   {"ScaledTanh", 2}, {"HardSigmoid", 2}};
  auto names = call.Get<std::vector<std::string>>("activations", defaults);
  if (names.size() == defaults.size()) {
    for (size_t i = 0; i < defaults.size(); ++i) names.push_back(names[i]);
  }
  ASSAY_REQUIRE(names.size() >= directions * defaults.size(), "expected {} activations, got {}",
                directions * defaults.size(), names.size());
  std::vector<float> lists[] = {
      call.Get<std::vector<float>>("activation_alpha", std::vector<float>()),
      call.Get<std::vector<float>>("activation_beta", std::vector<float>())};
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const auto* known = std::ranges::find(kParameterCounts, Lowercase(name),
                                          [](const auto& entry) { return Lowercase(entry.first); });
    ASSAY_REQUIRE(known != std::end(kParameterCounts), "the activation {} is not one of ONNX's",
                  Quoted(name));
    Activation& activation = activations.emplace_back(Activation{std::string(known->first)});
    for (int i = 0; i < known->second && !lists[i].empty(); ++i) {
      activation.attributes[i == 0 ? "alpha" : "beta"] = lists[i].front();
      lists[i].erase(lists[i].begin());
    }
  }
  return activations;
}

bool HasQuantizedWeights(const Call& call) { return call.Has(8); }

// x times one direction of the quantized input `index`, whose scale and zero point follow at the
// end.
Tensor QuantizedProduct(const Call& call, const Tensor& x, size_t index, int64_t direction,
                        const Tensor& bias) {
  const auto own = [&](size_t input) {
    ASSAY_REQUIRE(call[input].rank() > 0 && call[input].shape()[0] > direction,
                  "expected input {} to have a row for each direction, got {}", input,
                  ShapeText(call[input].shape()));
    return call.Copy(View(call[input]).At(0, direction));
  };
  return call.Run("com.microsoft.DynamicQuantizeMatMul",
                  {x, own(index), own(6 + 2 * index), own(7 + 2 * index), bias});
}

// One direction's parameters, and the steps that cells are made of.
struct Layer {
  const Call& call;
  int64_t direction;
  int64_t hidden;
  Tensor recurrence;
  Tensor recurrence_bias;
  Tensor peepholes;
  std::span<const Activation> activations;

  Tensor Add(const Tensor& a, const Tensor& b) const { return call.Apply(Native::kAdd, a, b); }
  Tensor Mul(const Tensor& a, const Tensor& b) const { return call.Apply(Native::kMultiply, a, b); }
  Tensor OneMinus(const Tensor& x) const {
    return call.Apply(Native::kSubtract, ScalarOf(x.type(), 1), x);
  }

  Tensor Gates(const Tensor& all, int axis, int64_t first, int64_t count = 1) const {
    if (!all) return all;
    return RememberedDense(View(all).Sliced(axis, first * hidden, count * hidden),
                           call.environment().context);
  }

  Tensor Recur(const Tensor& state, int64_t first_gate, int64_t gates) const {
    if (HasQuantizedWeights(call))
      return QuantizedProduct(call, state, 2, direction, recurrence_bias);
    return call.Run("Gemm",
                    {state, Gates(recurrence, 0, first_gate, gates),
                     Gates(recurrence_bias, 0, first_gate, gates)},
                    {{"transB", int64_t{1}}});
  }

  Tensor Activate(size_t which, const Tensor& x) const {
    const Activation& activation = activations[which];
    return call.Run(activation.op_type, {x}, activation.attributes);
  }

  Tensor Gate(size_t activation, const Tensor& x) const {
    if (!call.HasAttribute("clip")) return Activate(activation, x);
    const auto limit = call.Get<float>("clip");
    return Activate(activation, call.Run("Clip", {x}, {{"min", -limit}, {"max", limit}}));
  }
};

// `x` is the step's input times the weights, plus their bias. A state is H, and for LSTM also C.
Tensors RnnCell(const Layer& layer, const Tensor& x, const Tensors& state) {
  return {layer.Gate(0, layer.Add(x, layer.Recur(state[0], 0, 1)))};
}

Tensors GruCell(const Layer& layer, const Tensor& x, const Tensors& state) {
  const Tensor& h = state[0];
  const Tensor gates = layer.Gate(0, layer.Add(layer.Gates(x, 1, 0, 2), layer.Recur(h, 0, 2)));
  const Tensor update = layer.Gates(gates, 1, 0);
  const Tensor reset = layer.Gates(gates, 1, 1);
  const Tensor memory = layer.call.Flag("linear_before_reset")
                            ? layer.Mul(reset, layer.Recur(h, 2, 1))
                            : layer.Recur(layer.Mul(reset, h), 2, 1);
  const Tensor candidate = layer.Gate(1, layer.Add(layer.Gates(x, 1, 2), memory));
  return {layer.Add(layer.Mul(layer.OneMinus(update), candidate), layer.Mul(update, h))};
}

Tensors LstmCell(const Layer& layer, const Tensor& x, const Tensors& state) {
  const Tensor sums = layer.Add(x, layer.Recur(state[0], 0, 4));
  const auto gate = [&](int64_t index, const Tensor& cell) {
    const Tensor sum = layer.Gates(sums, 1, index);
    return layer.Gate(
        0, layer.peepholes ? layer.Add(sum, layer.Mul(layer.Gates(layer.peepholes, 0, index), cell))
                           : sum);
  };
  const Tensor input = gate(0, state[1]);
  const Tensor forget = layer.call.Flag("input_forget") ? layer.OneMinus(input) : gate(2, state[1]);
  const Tensor cell = layer.Add(layer.Mul(forget, state[1]),
                                layer.Mul(input, layer.Gate(1, layer.Gates(sums, 1, 3))));
  return {layer.Mul(gate(1, cell), layer.call.TakesOther("clipped") ? layer.Gate(2, cell)
                                                                    : layer.Activate(2, cell)),
          cell};
}

struct Network {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  Tensors (*cell)(const Layer&, const Tensor&, const Tensors&);
};

// For each sequence, as a column, whether it reaches `step`.
Tensor IsWithin(const Call& call, int64_t step, int64_t steps) {
  const Tensor lengths = call.Has(4) ? call.Cast(call[4], kInt64) : ListTensor({steps});
  return call.Apply(Native::kLess, ListTensor({step}), AlongAxis(lengths, 0, 2));
}

// The kernel for the usual cells. A large batch of wide states is better off with matrix products.
std::optional<kernels::Cell> QuickCell(const Layer& layer, const Network& kind, int64_t batch) {
  using enum kernels::CellKind;
  const Call& call = layer.call;
  const bool is_usual = std::ranges::equal(layer.activations.first(kind.activations.size()),
                                           kind.activations, {}, &Activation::op_type);
  if (!is_usual || call[0].type() != kFloat32 || HasQuantizedWeights(call) || call.Has(7) ||
      call.HasAttribute("clip") || call.Int("input_forget", 0) != 0 ||
      layer.hidden > kernels::kWidestCell || batch > INT32_MAX || (batch > 16 && layer.hidden > 64))
    return std::nullopt;
  return kernels::Cell(kind.gates == 1                    ? kRnn
                       : kind.states == 2                 ? kLstm
                       : call.Flag("linear_before_reset") ? kGruLinearBeforeReset
                                                          : kGru,
                       layer.recurrence, layer.recurrence_bias, call.environment().context);
}

bool TryQuickStep(const kernels::Cell& cell, const View& inputs, int64_t step, const Tensors& state,
                  Tensors& next, View& y) {
  const int64_t hidden = y.shape[2];
  kernels::CellStep rows{static_cast<int>(y.shape[1]),
                         &inputs.tensor.values<float>()[step * inputs.strides[0]],
                         inputs.strides[1]};
  for (size_t s = 0; s < state.size(); ++s) {
    rows.state[s] = state[s].values<float>().data();
    rows.next[s] = next[s].mutable_values<float>().data();
  }
  if (!cell.Step(rows)) return false;
  float* outputs = &y.tensor.mutable_values<float>()[y.offset + step * y.strides[0]];
  for (int64_t row = 0; row < y.shape[1]; ++row)
    std::copy_n(rows.next[0] + row * hidden, hidden, outputs + row * y.strides[1]);
  return true;
}

// `inputs` is [steps, batch, gates] and `y` is [steps, batch, hidden]. A sequence that has ended
// keeps its state and gives zeros.
Tensors RunDirection(const Layer& layer, const Network& kind, const View& inputs, bool backwards,
                     Tensors state, View y) {
  const Call& call = layer.call;
  const int64_t steps = inputs.shape[0];
  Context& context = call.environment().context;
  const std::optional<kernels::Cell> quick = QuickCell(layer, kind, y.shape[1]);
  const int64_t shortest = call.Has(4) ? std::ranges::min(call.Integers(4)) : steps;
  Tensors spare;
  for (Tensor& part : state) spare.push_back((part = part.Clone()).Clone());
  for (int64_t i = 0; i < steps; ++i) {
    if (i % 64 == 63) context.ThrowIfCancelled();
    const int64_t step = backwards ? steps - 1 - i : i;
    if (quick && step < shortest && TryQuickStep(*quick, inputs, step, state, spare, y)) {
      ++context.counters.cell_steps;
      state.swap(spare);
      continue;
    }
    Tensors next = kind.cell(layer, call.Copy(inputs.At(0, step)), state);
    Tensor output = next[0];
    if (call.Has(4)) {
      const Tensor active = IsWithin(call, step, steps);
      output = call.Run("Where", {active, output, ScalarOf(output.type(), 0)});
      for (size_t s = 0; s < next.size(); ++s)
        next[s] = call.Run("Where", {active, next[s], state[s]});
    }
    Copy(output, y.At(0, step), context);
    state = std::move(next);
  }
  if (call.TakesOther("empty_sequence")) {
    for (Tensor& part : state)
      part = call.Run("Where", {IsWithin(call, 0, steps), part, ScalarOf(part.type(), 0)});
  }
  return state;
}

Tensors Recurrent(const Call& call, const Network& kind) {
  const bool batch_first = call.Flag("layout");
  const auto swapped = [&](const View& view) {
    return batch_first ? view.Permuted({1, 0, 2}) : view;
  };
  const View x = swapped(call.OfRank(0, "X", 3, 3));
  const DataType type = x.type();
  const int64_t steps = x.shape[0];
  const int64_t batch = x.shape[1];
  const std::string direction = call.Choice("direction");
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const bool is_quantized = HasQuantizedWeights(call);
  const int64_t hidden =
      call.Int("hidden_size", call.OfRank(2, "R", 3, 3).shape()[is_quantized ? 1 : 2]);
  const int64_t width = CheckedMul(kind.gates, hidden);
  const auto weights = [&](int64_t depth) {
    return is_quantized ? Shape{directions, depth, width} : Shape{directions, width, depth};
  };
  call.OfShape(1, "W", weights(x.shape[2]));
  call.OfShape(2, "R", weights(hidden));
  call.OfShape(3, "B", {directions, 2 * width});
  call.OfShape(4, "sequence_lens", {batch});
  const Shape state_shape =
      batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  call.OfShape(5, "initial_h", state_shape);
  call.OfShape(6, "initial_c", state_shape);
  call.OfShape(7, "P", {directions, 3 * hidden});
  const std::vector<Activation> activations = ReadActivations(call, kind.activations, directions);

  const auto make = [&](const Shape& shape) {
    return call.environment().infers_shapes ? Placeholder({type, shape}) : Tensor(type, shape);
  };
  Tensors outputs = {make(batch_first ? Shape{batch, steps, directions, hidden}
                                      : Shape{steps, directions, batch, hidden})};
  for (size_t s = 0; s < kind.states; ++s) outputs.push_back(make(state_shape));
  if (call.environment().infers_shapes || outputs[1].size() == 0) return outputs;
  const Shape lengths = call.Has(4) ? call.Integers(4) : Shape{steps};
  ASSAY_REQUIRE(std::ranges::min(lengths) >= 0 && std::ranges::max(lengths) <= steps,
                "expected sequence_lens in [0, {}], got {}", steps, ListText(lengths));
  call.WarnOfReadings([&](std::string_view convention) {
    return convention == "clipped" ? call.HasAttribute("clip")
                                   : std::ranges::min(lengths) == 0 && (call.Has(5) || call.Has(6));
  });

  const View y = batch_first ? View(outputs[0]).Permuted({1, 2, 0, 3}) : outputs[0];
  const Tensor rows = call.Copy(x).Reshaped({steps * batch, x.shape[2]});
  for (int64_t d = 0; d < directions; ++d) {
    const auto own = [&](size_t index) {
      return call.Has(index)
                 ? RememberedDense(View(call[index]).At(0, d), call.environment().context)
                 : Tensor();
    };
    Layer layer{call,
                d,
                hidden,
                own(2),
                {},
                own(7),
                std::span(activations).subspan(d * kind.activations.size())};
    layer.recurrence_bias = layer.Gates(own(3), 0, kind.gates, kind.gates);
    const Tensor bias = layer.Gates(own(3), 0, 0, kind.gates);
    const Tensor inputs = is_quantized
                              ? QuantizedProduct(call, rows, 1, d, bias)
                              : call.Run("Gemm", {rows, own(1), bias}, {{"transB", int64_t{1}}});
    Tensors state;
    for (size_t s = 0; s < kind.states; ++s) {
      state.push_back(call.Has(5 + s) ? call.Copy(swapped(call[5 + s]).At(0, d))
                                      : call.Filled({batch, hidden}, type, 0));
    }
    state = RunDirection(layer, kind, inputs.Reshaped({steps, batch, width}),
                         d == 1 || direction == "reverse", state, y.At(1, d));
    for (size_t s = 0; s < kind.states; ++s)
      Copy(state[s], swapped(outputs[1 + s]).At(0, d), call.environment().context);
  }
  return outputs;
}

Tensors Rnn(const Call& call) { return Recurrent(call, {1, 1, {"Tanh"}, RnnCell}); }
Tensors Gru(const Call& call) { return Recurrent(call, {3, 1, {"Sigmoid", "Tanh"}, GruCell}); }

}  // namespace

Tensors Lstm(const Call& call) {
  return Recurrent(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, LstmCell});
}

AttributeSpecs RecurrentAttributes() {
  return {Of(Kind::kFloats, "activation_alpha"),
          Of(Kind::kFloats, "activation_beta"),
          Of(Kind::kStrings, "activations"),
          Float("clip"),
          Choice("direction", "forward reverse bidirectional"),
          Int("hidden_size"),
          Flag("layout").Since(14),
          Flag("output_sequence").Until(7),
          Convention("empty_sequence", "initial_state zeros", kByOnnxRuntime)};
}

Operators RecurrentOperators() {
  const AttributeSpecs common = RecurrentAttributes();
  return {
      {"GRU", 3, kComposed, Signature("FFFF?i?F?", "X W R B sequence_lens initial_h initial_c P"),
       Gru, kKeepsFinite, common + AttributeSpecs{Flag("linear_before_reset")},
       "z and r as RNN's H. h = g(Add(Gemm(X, Wh, Wbh), Gemm(Mul(r, H), Rh, Rbh))), or with Mul(r, "
       "Gemm(H, Rh, Rbh)) under linear_before_reset. H = Add(Mul(Sub(1, z), h), Mul(z, H))."},
      {"LSTM", 1, kComposed,
       Signature("FFFF?i?F?F?F?", "X W R B sequence_lens initial_h initial_c P"), Lstm,
       kKeepsFinite,
       common + AttributeSpecs{Flag("input_forget"),
                               Convention("clipped", "gates gates_and_cell", kByText)},
       "Each gate as RNN's H, with Mul(P, C) added last. C = Add(Mul(f, C), Mul(i, c)). H = Mul(o, "
       "h(C))."},
      {"RNN", 1, kComposed, Signature("FFFF?i?F?", "X W R B sequence_lens initial_h initial_c P"),
       Rnn, kKeepsFinite, common, "H = f(Clip(Add(Gemm(X, W, Wb), Gemm(H, R, Rb))))."},
  };
}

}  // namespace assay::runtime
