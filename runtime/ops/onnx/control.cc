// Operators that run subgraphs.

#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

const Graph& Subgraph(const Call& call, std::string_view name, size_t inputs,
                      size_t least_outputs) {
  const Graph& graph = *call.Get<std::shared_ptr<const Graph>>(name);
  ASSAY_REQUIRE(graph.inputs.size() == inputs && graph.outputs.size() >= least_outputs,
                "expected {} to have {} inputs and {} outputs, got {} and {}", name, inputs,
                least_outputs, graph.inputs.size(), graph.outputs.size());
  return graph;
}

Tensors If(const Call& call) {
  const char* branch = call.Integer(0, "cond") != 0 ? "then_branch" : "else_branch";
  return call.environment().RunSubgraph(Subgraph(call, branch, 0, call.node().outputs.size()), {},
                                        -1);
}

// Joins each iteration's value along a new first axis. With none, the declared type decides.
class Stack {
 public:
  void push_back(const Tensor& value) {
    if (count_++ == 0) type_ = TypeOf(value);
    ASSAY_REQUIRE(TypeOf(value) == type_, "expected each iteration to give {}, got {}",
                  TypeText(type_), TypeText(TypeOf(value)));
    // Small values share a piece, since a tensor of its own would take many times their size.
    const int64_t most = std::max<int64_t>(1, (1 << 14) / (value.size() + 1));
    if (pieces_.empty() || used_ == pieces_.back().shape()[0]) {
      pieces_.emplace_back(type_.type, Joined({std::min(count_, most)}, type_.shape));
      used_ = 0;
    }
    std::copy_n(value.bytes(), value.byte_size(),
                kernels::MutableElementAt(pieces_.back(), used_++ * value.size()));
  }

  Tensor Result(const Call& call, const ValueInfo& declared) const {
    if (count_ > 0) {
      Tensors pieces = pieces_;
      pieces.back() = call.Copy(View(pieces.back()).Sliced(0, 0, used_));
      return call.Run("Concat", std::move(pieces), {{"axis", int64_t{0}}});
    }
    Shape shape = {0};
    for (const Dimension& dimension : declared.dimensions.value_or(std::vector<Dimension>()))
      shape.push_back(dimension.length.value_or(0));
    return {declared.type.value_or(kFloat32), shape};
  }

 private:
  TensorType type_;
  Tensors pieces_;
  int64_t count_ = 0;
  int64_t used_ = 0;  // Of the last piece.
};

// Runs a body whose first outputs are fed back to it, and collects the others.
template <class Collection = Stack>
class Iterations {
 public:
  Iterations(const Call& call, const Graph& body, Tensors state)
      : call_(call),
        body_(body),
        state_(std::move(state)),
        collected_(body.outputs.size() - state_.size()) {
    if (call.environment().infers_shapes) throw UnknownValue();
  }

  const Tensors& state() const { return state_; }
  const std::vector<Collection>& collected() const { return collected_; }

  void Step(int64_t iteration, const Tensors& inputs) {
    const int64_t limit = call_.environment().max_loop_iterations;
    ASSAY_REQUIRE(
        limit == 0 || iteration < limit,
        "it has not ended after {} iterations; raise the limit with --max-loop-iterations", limit);
    const Tensors outputs = call_.environment().RunSubgraph(body_, inputs, iteration);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (i < state_.size()) {
        state_[i] = outputs[i];
      } else {
        ASSAY_REQUIRE(outputs[i].is_array(), "expected the body's output {} to be a tensor, got {}",
                      i, ValueText(outputs[i]));
        collected_[i - state_.size()].push_back(outputs[i]);
      }
    }
  }

  Tensors Results() const {
    Tensors results = state_;
    for (const Stack& stack : collected_)
      results.push_back(stack.Result(call_, body_.outputs[results.size()]));
    return results;
  }

 private:
  const Call& call_;
  const Graph& body_;
  Tensors state_;
  std::vector<Collection> collected_;
};

Tensors Loop(const Call& call) {
  Tensors state = {call.Has(1) ? call[1] : ScalarOf(kBool, 1)};
  for (size_t i = 2; i < call.inputs().size(); ++i) state.push_back(call[i]);
  ASSAY_REQUIRE(std::ranges::all_of(state, &Tensor::operator bool), "a carried value is missing");
  const int64_t trips = call.Has(0) ? call.Integer(0, "M") : INT64_MAX;
  Iterations iterations(call, Subgraph(call, "body", state.size() + 1, state.size()), state);
  for (int64_t i = 0; i < trips; ++i) {
    const Tensor& condition = iterations.state()[0];
    ASSAY_REQUIRE(condition.size() == 1, "expected one element in the condition, got {}",
                  ShapeText(condition.shape()));
    if (kernels::ReadDouble(condition, 0) == 0) break;
    Tensors inputs = iterations.state();
    inputs.insert(inputs.begin(), ListTensor({i}).Reshaped({}));
    iterations.Step(i, inputs);
  }
  const Tensors results = iterations.Results();
  return {results.begin() + 1, results.end()};
}

int64_t Entry(const Call& call, std::string_view list, size_t index) {
  const Shape values = call.Ints(list, Shape(index + 1));
  ASSAY_REQUIRE(index < values.size(), "expected more than {} values in {}", values.size(), list);
  return values[index];
}

View Directed(const View& view, int axis, int64_t count, bool backwards) {
  return backwards ? view.Sliced(axis, count - 1, count, -1) : view.Sliced(axis, 0, count);
}

size_t StateCount(const Call& call, const Tensors& inputs) {
  const int64_t scanned = call.Int("num_scan_inputs");
  ASSAY_REQUIRE(scanned > 0 && scanned <= std::ssize(inputs),
                "expected num_scan_inputs in [1, {}], got {}", inputs.size(), scanned);
  ASSAY_REQUIRE(std::ranges::all_of(inputs, &Tensor::operator bool), "an input is missing");
  return inputs.size() - scanned;
}

Tensors ScanOver(const Call& call, const Tensors& inputs) {
  const size_t states = StateCount(call, inputs);
  std::vector<std::pair<View, int>> scanned;
  int64_t length = 0;
  for (size_t i = 0; states + i < inputs.size(); ++i) {
    const Tensor& input = inputs[states + i];
    const int axis = NormalizedAxis(Entry(call, "scan_input_axes", i), input.rank());
    ASSAY_REQUIRE(i == 0 || input.shape()[axis] == length,
                  "expected scan inputs of one length, got {} and {}", length, input.shape()[axis]);
    length = input.shape()[axis];
    const bool backwards =
        Entry(call, call.opset() < 9 ? "directions" : "scan_input_directions", i) != 0;
    scanned.emplace_back(Directed(input, axis, length, backwards), axis);
  }
  Iterations iterations(call, Subgraph(call, "body", inputs.size(), states),
                        {inputs.begin(), inputs.begin() + static_cast<int64_t>(states)});
  for (int64_t step = 0; step < length; ++step) {
    Tensors arguments = iterations.state();
    for (const auto& [view, axis] : scanned) arguments.push_back(call.Copy(view.At(axis, step)));
    iterations.Step(step, arguments);
  }
  Tensors results = iterations.Results();
  for (size_t i = 0; states + i < results.size(); ++i) {
    Tensor& result = results[states + i];
    Shape order = Iota(1, result.rank());
    order.insert(order.begin() + NormalizedAxis(Entry(call, "scan_output_axes", i), result.rank()),
                 0);
    result = call.Copy(
        Directed(result, 0, length, Entry(call, "scan_output_directions", i) != 0).Permuted(order));
  }
  return results;
}

// Opset 8 scans each sample of a batch, up to its own length, and pads the outputs with zeros.
Tensors ScanBatch(const Call& call) {
  const Tensors inputs(call.inputs().begin() + 1, call.inputs().end());
  const size_t states = StateCount(call, inputs);
  const Shape& shape = call.OfRank(inputs.size(), "a scan input", 2, kMaxRank).shape();
  call.OfShape(0, "sequence_lens", {shape[0]});
  const Graph& body = Subgraph(call, "body", inputs.size(), states);
  std::vector<Stack> collected(body.outputs.size());
  for (int64_t sample = 0; sample < shape[0]; ++sample) {
    const int64_t length = call.Has(0) ? call.Integers(0)[sample] : shape[1];
    Tensors own;
    for (const Tensor& input : inputs) {
      own.push_back(call.Run("Gather", {input, ListTensor({sample}).Reshaped({})}));
      if (own.size() > states)
        own.back() = call.Run("Slice", {own.back(), ListTensor({0}), ListTensor({length})});
    }
    for (size_t i = 0; const Tensor& result : ScanOver(call, own)) {
      collected[i].push_back(
          i < states
              ? result
              : call.Run(
                    "Pad",
                    {result, ListTensor({0, shape[1] - result.shape()[0]}), {}, ListTensor({0})}));
      ++i;
    }
  }
  Tensors results;
  for (const Stack& stack : collected)
    results.push_back(stack.Result(call, body.outputs[results.size()]));
  return results;
}

Tensors Scan(const Call& call) {
  ASSAY_REQUIRE(!call.inputs().empty(), "it has no inputs");
  return call.opset() < 9 ? ScanBatch(call) : ScanOver(call, call.inputs());
}

Tensors SequenceMap(const Call& call) {
  const Graph& body = Subgraph(call, "body", call.inputs().size(), call.node().outputs.size());
  const size_t length = call[0].items().size();
  for (const Tensor& input : call.inputs()) {
    ASSAY_REQUIRE(input.is_array() || (input.is_sequence() && input.items().size() == length),
                  "expected each input to be a tensor or a sequence of {}, got {}", length,
                  ValueText(input));
  }
  Iterations<Tensors> iterations(call, body, {});
  for (size_t i = 0; i < length; ++i) {
    Tensors arguments;
    for (const Tensor& input : call.inputs())
      arguments.push_back(input.is_sequence() ? input.items()[i] : input);
    iterations.Step(static_cast<int64_t>(i), arguments);
  }
  Tensors results;
  for (const Tensors& items : iterations.collected()) {
    const DataType declared = body.outputs[results.size()].type.value_or(call[0].type());
    results.push_back(Tensor::Sequence(items.empty() ? declared : items[0].type(), items));
  }
  return results;
}

constexpr std::string_view kSubgraphNote = "The nodes of its subgraph.";

}  // namespace

Operators ControlOperators() {
  const AttributeSpec body = Of(Kind::kGraph, "body");
  return {
      {"If",
       1,
       kComposed,
       Signature("b", "cond"),
       If,
       kPlain,
       {Of(Kind::kGraph, "else_branch"), Of(Kind::kGraph, "then_branch")},
       kSubgraphNote},
      {"Loop", 1, kComposed, Signature("i?b?v?*", "M cond"), Loop, kPlain, {body}, kSubgraphNote},
      {"Scan",
       8,
       kComposed,
       "t?*",
       Scan,
       kPlain,
       {body, Ints("directions").Until(9), Int("num_scan_inputs"), Ints("scan_input_axes").Since(9),
        Ints("scan_input_directions").Since(9), Ints("scan_output_axes").Since(9),
        Ints("scan_output_directions").Since(9)},
       kSubgraphNote},
      {"SequenceMap", 17, kComposed, "sv?*", SequenceMap, kOnSequences, {body}, kSubgraphNote},
  };
}

}  // namespace assay::runtime
