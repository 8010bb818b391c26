#include "workflows/rewriting/further_inputs.h"

#include <algorithm>

#include "base/attempt.h"
#include "base/types.h"
#include "kernels/rounding/element.h"
#include "runtime/exec/lone_node.h"

namespace assay::workflows {
namespace {

using runtime::ValueInfo;
using Variation = std::function<Tensor(const Tensor&, const ValueInfo&)>;

// A data set adds no more than this, since each costs two runs.
constexpr size_t kMostSamples = 16;

Tensor Applied(std::string_view op_type, const runtime::Tensors& inputs) {
  runtime::Node node = runtime::NodeOfType(op_type);
  node.outputs = {"result"};
  return RunNode(node, inputs)[0];
}

Tensor Zeros(const Tensor& x) {
  Tensor zeros(x.type(), x.shape());
  std::fill_n(zeros.mutable_bytes(), zeros.byte_size(), std::byte{0});
  return zeros;
}

// The elements of `x` over and over. Each lap starts one further on, so that rows differ.
Tensor Refilled(const Tensor& x, const Shape& shape, int64_t first = 0) {
  Tensor y(x.type(), shape);
  const size_t size = SizeOf(x.type());
  for (int64_t done = 0, lap = first; done < y.size(); ++lap) {
    const int64_t start = lap % x.size();
    const int64_t count = std::min(x.size() - start, y.size() - done);
    std::copy_n(kernels::ElementAt(x, start), count * size, kernels::MutableElementAt(y, done));
    done += count;
  }
  return y;
}

// Integers are more often indices than numbers, so they only change places.
Tensor Opposite(const Tensor& x) {
  if (x.type() == DataType::kBool) return Applied("Not", {x});
  return IsFloat(x.type()) ? Applied("Neg", {x}) : Refilled(x, x.shape(), 1);
}

Variation Stepping(std::string_view op_type) {
  return [op_type](const Tensor& x, const ValueInfo&) {
    // A wide unsigned zero would wrap around to far beyond any real input.
    const bool is_integer =
        InfoOf(x.type()).kind == TypeKind::kSigned || x.type() == DataType::kUint8;
    return is_integer ? Applied(op_type, {x, kernels::ScalarOf(x.type(), 1)}) : x;
  };
}

// Axes of one length keep one length, since the model may need them equal.
Variation Stretching(bool is_batch, int64_t (*stretch)(int64_t)) {
  return [=](const Tensor& x, const ValueInfo& input) {
    Shape shape = x.shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool is_open = !input.dimensions || !input.dimensions->at(axis).length;
      if (is_open && (axis == 0) == is_batch) shape[axis] = stretch(shape[axis]);
    }
    return shape == x.shape() ? x : Refilled(x, shape);
  };
}

bool AreSame(const Tensor& a, const Tensor& b) {
  return TypeOf(a) == TypeOf(b) && std::equal(a.bytes(), a.bytes() + a.byte_size(), b.bytes());
}

TensorMap Varied(const Subject& subject, const runtime::Graph& graph, const Variation& vary,
                 bool varies_settings) {
  TensorMap inputs = subject.inputs();
  bool has_changed = false;
  for (const ValueInfo& input : graph.inputs) {
    const auto own = inputs.find(input.name);
    if (own == inputs.end() || !own->second.is_array() || own->second.size() == 0 ||
        IsSmall(own->second.type()) ||
        (!varies_settings && subject.settings().contains(input.name)))
      continue;
    own->second = vary(own->second, input);
    has_changed |= !AreSame(own->second, subject.inputs().at(input.name));
  }
  return has_changed ? inputs : TensorMap();
}

bool Accepts(const runtime::Graph& graph, const TensorMap& inputs, const Subject& subject) {
  return std::ranges::all_of(inputs, [&](const auto& input) {
    const auto declared = std::ranges::find(graph.inputs, input.first, &ValueInfo::name);
    if (declared != graph.inputs.end())
      return Succeeds([&] { runtime::CheckValue(*declared, input.second); });
    return !subject.settings().contains(input.first) ||
           AreSame(input.second, subject.inputs().at(input.first));
  });
}

}  // namespace

bool IsLikeFirst(const Subject& subject, const TensorMap& inputs) {
  return std::ranges::all_of(subject.inputs(), [&](const auto& input) {
    const auto& [name, first] = input;
    if (!inputs.contains(name)) return false;
    return subject.settings().contains(name) ? AreSame(first, inputs.at(name))
                                             : TypeOf(first) == TypeOf(inputs.at(name));
  });
}

std::vector<FurtherInput> FurtherInputs(const Subject& subject, const runtime::Graph& graph) {
  std::vector<FurtherInput> further;
  for (size_t i = 1; i < std::min(subject.samples().size(), kMostSamples); ++i) {
    further.push_back({"other samples", [&, i](const TensorMap& earlier) {
                         const TensorMap inputs = subject.samples().Inputs(i, earlier);
                         return Accepts(graph, inputs, subject) ? inputs : TensorMap();
                       }});
  }
  const auto add = [&](std::string description, const Variation& vary, bool varies_settings) {
    further.push_back({std::move(description), [&, vary, varies_settings](const TensorMap&) {
                         return Varied(subject, graph, vary, varies_settings);
                       }});
  };
  add(
      "zeros", [](const Tensor& x, const ValueInfo&) { return Zeros(x); }, false);
  add(
      "opposite values", [](const Tensor& x, const ValueInfo&) { return Opposite(x); }, false);
  add("other integers", Stepping("Add"), true);
  add("other integers", Stepping("Sub"), true);
  add("another batch", Stretching(true, [](int64_t n) -> int64_t { return n == 1 ? 2 : 1; }),
      false);
  add("other lengths", Stretching(false, [](int64_t n) { return n + 1; }), false);
  // Images often must be a multiple of 32, and a long axis has been more than 1 already.
  add("other lengths",
      Stretching(false,
                 [](int64_t n) -> int64_t {
                   if (n % 32 == 0 && n > 32) return n - 32;
                   return n > 1 ? 1 : 3;
                 }),
      false);
  return further;
}

}  // namespace assay::workflows
