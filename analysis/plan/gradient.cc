#include "analysis/plan/gradient.h"

#include "analysis/simulation.h"
#include "base/attempt.h"
#include "base/text.h"
#include "runtime/exec/lone_node.h"
#include "runtime/exec/random.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Attributes;
using runtime::Node;

// Differences are taken over this share of a value: far above float32's rounding, and about the
// size of the narrow roundings whose effect is wanted.
constexpr float kDifference = 0x1p-8F;

template <class Change>
Tensor Zipped(const Tensor& a, const Tensor& b, const Change& change) {
  Tensor out(DataType::kFloat32, a.shape());
  std::ranges::transform(a.values<float>(), b.values<float>(), out.mutable_values<float>().begin(),
                         change);
  return out;
}

template <class Change>
Tensor Mapped(const Tensor& x, const Change& change) {
  return Zipped(x, x, [&](float value, float) { return change(value); });
}

Tensor Times(const Tensor& x, double factor) {
  return Mapped(x, [factor = static_cast<float>(factor)](float value) { return value * factor; });
}

Tensor Filled(const Shape& shape, float value) {
  Tensor out(DataType::kFloat32, shape);
  std::ranges::fill(out.mutable_values<float>(), value);
  return out;
}

float Finite(float value) { return std::abs(value) < INFINITY ? value : 0; }

// Of a few thousand of its finite elements.
double Rms(const Tensor& x) {
  const std::span<const float> values = x.values<float>();
  double sum = 0;
  double count = 0;
  for (size_t i = 0; i < values.size(); i += (values.size() >> 14) | 1, ++count)
    sum += std::pow(static_cast<double>(Finite(values[i])), 2);
  return count > 0 ? std::sqrt(sum / count) : 0;
}

Tensor Compute(std::string_view op_type, Tensors inputs, Attributes attributes = {}) {
  Node node = runtime::NodeOfType(op_type);
  node.inputs.assign(inputs.size(), "x");
  node.outputs = {"y"};
  node.attributes = std::move(attributes);
  return runtime::RunNode(std::move(node), std::move(inputs)).at(0);
}

Tensor Expanded(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : Compute("Expand", {x, runtime::ListTensor(shape)});
}

// Undoes broadcasting.
Tensor SummedTo(const Tensor& x, const Shape& shape) {
  if (x.size() == ElementCount(shape)) return x.Reshaped(shape);
  const Shape padded = Joined(Shape(x.rank() - shape.size(), 1), shape);
  Shape axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (padded[axis] == 1) axes.push_back(axis);
  }
  return Compute("ReduceSum", {x, runtime::ListTensor(axes)}).Reshaped(shape);
}

Tensor Transposed(const Tensor& x) {
  Shape order = Iota(0, x.rank());
  std::swap(order.at(x.rank() - 2), order.back());
  return Compute("Transpose", {x}, {{"perm", order}});
}

// The gradient at one input of a node, from that at one of its outputs.
class Backward {
 public:
  Backward(const Node& node, const Tensors& inputs, size_t input, size_t output, Tensor y, Tensor g)
      : node_(node),
        inputs_(inputs),
        input_(input),
        output_(output),
        x_(inputs[input]),
        y_(std::move(y)),
        g_(std::move(g)) {}

  // Absent if no rule fits.
  Tensor ByRule() const {
    const auto is = [&](std::string_view op_types) { return IsAmong(node_.op_type, op_types); };
    if (Is(node_, runtime::kReshapes) || is("Dropout Identity")) return g_.Reshaped(x_.shape());
    if (is("MatMul Gemm") && input_ < 2) return ThroughProduct();
    if (KeepsScale(node_) && !is("MaxPool")) return ByTracing();
    if (Is(node_, runtime::kElementwise)) return SummedTo(ThroughElements(), x_.shape());
    if (input_ > 0 || output_ > 0) return {};
    if (Is(node_, runtime::kSamples)) return ByTracing();
    if (is("Conv")) return Spread(inputs_[1], IntOf(node_, "group", 1));
    if (is("ConvTranspose")) return ThroughConvTranspose();
    if (is("AveragePool")) {
      const Shape kernel = List("kernel_shape", 1);
      const float share = 1 / static_cast<float>(ElementCount(kernel));
      return Spread(Filled(Joined({x_.shape()[1], 1}, kernel), share), x_.shape()[1]);
    }
    if (is("MaxPool")) return ThroughMaxPool();
    if (is("GlobalAveragePool GlobalMaxPool ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum "
           "ReduceSumSquare"))
      return ThroughReduction();
    // Their Jacobians are symmetric, or nearly so, and the forward derivative serves.
    if (is("BatchNormalization GroupNormalization InstanceNormalization LayerNormalization LRN "
           "LogSoftmax LpNormalization RMSNormalization SimplifiedLayerNormalization Softmax"))
      return Derivative(g_);
    return {};
  }

  // How the result changes as the input moves along `direction`.
  Tensor Derivative(const Tensor& direction) const {
    const double size = Rms(direction);
    if (size == 0 || Rms(x_) == 0) return Filled(y_.shape(), 0);
    const auto step = static_cast<float>(kDifference * Rms(x_) / size);
    const Tensor moved =
        With(Zipped(x_, direction, [=](float x, float d) { return x + step * d; }));
    return Zipped(moved, y_, [=](float after, float y) { return Finite((after - y) / step); });
  }

 private:
  Tensor With(const Tensor& x) const {
    Tensors inputs = inputs_;
    inputs[input_] = x;
    const Tensor y = runtime::RunNode(node_, std::move(inputs)).at(output_);
    ASSAY_REQUIRE(y.shape() == y_.shape(), "the result's shape depends on the values");
    return y;
  }

  // An attribute with a number, or with `times` numbers, for each spatial axis.
  Shape List(std::string_view name, int64_t otherwise, int times = 1) const {
    const auto found = node_.attributes.find(name);
    if (found != node_.attributes.end()) return std::get<Shape>(found->second);
    return Shape(static_cast<size_t>(times) * (x_.rank() - 2), otherwise);
  }

  Tensor ThroughElements() const {
    if (IsAmong(node_.op_type, "Add Sum Sub"))
      return node_.op_type == "Sub" && input_ == 1 ? Times(g_, -1) : g_;
    if (node_.op_type == "Mul")
      return Zipped(g_, Expanded(inputs_[1 - input_], g_.shape()), std::multiplies<>());
    const auto least = static_cast<float>(std::max(Rms(x_) / 64, 0x1p-100));
    const Tensor steps =
        Mapped(x_, [=](float x) { return kDifference * std::max(std::abs(x), least); });
    const Tensor rises = Zipped(With(Zipped(x_, steps, std::plus<>())), y_, std::minus<>());
    return Zipped(Zipped(rises, Expanded(steps, g_.shape()), std::divides<>()), g_,
                  [](float slope, float g) { return Finite(slope * g); });
  }

  Tensor ThroughProduct() const {
    if (inputs_[0].rank() < 2 || inputs_[1].rank() < 2) return {};
    const bool flips[] = {IntOf(node_, "transA", 0) != 0, IntOf(node_, "transB", 0) != 0};
    const Tensor& other = inputs_[1 - input_];
    const Tensor factor = flips[1 - input_] ? other : Transposed(other);
    Tensor own = Compute("MatMul", input_ == 0 ? Tensors{g_, factor} : Tensors{factor, g_});
    if (node_.attributes.contains("alpha"))
      own = Times(own, std::get<float>(node_.attributes.at("alpha")));
    return SummedTo(flips[input_] ? Transposed(own) : own, x_.shape());
  }

  // The pads of a window that slides over `wide` and gives `narrow`. The last ones are negative if
  // it stops short of the end.
  Shape PadsBetween(const Shape& wide, const Shape& narrow, const Shape& weights) const {
    const Shape strides = List("strides", 1);
    const Shape dilations = List("dilations", 1);
    const std::string rule = TextOf(node_, "auto_pad");
    Shape pads = List("pads", 0, 2);
    for (size_t i = 0; i < strides.size(); ++i) {
      const int64_t total =
          (narrow[i + 2] - 1) * strides[i] + (weights[i + 2] - 1) * dilations[i] + 1 - wide[i + 2];
      if (rule.starts_with("SAME"))
        pads[i] = (std::max<int64_t>(total, 0) + (rule == "SAME_LOWER" ? 1 : 0)) / 2;
      pads[i + strides.size()] = total - pads[i];
    }
    return pads;
  }

  Attributes Window(Shape pads, int64_t groups) const {
    for (int64_t& pad : pads) pad = std::max<int64_t>(pad, 0);
    return {{"strides", List("strides", 1)},
            {"dilations", List("dilations", 1)},
            {"pads", pads},
            {"group", groups}};
  }

  Tensor Spread(const Tensor& weights, int64_t groups) const {
    const Shape pads = PadsBetween(x_.shape(), y_.shape(), weights.shape());
    Shape unread(pads.begin() + std::ssize(pads) / 2, pads.end());
    for (int64_t& length : unread) length = std::max<int64_t>(-length, 0);
    Attributes attributes = Window(pads, groups);
    attributes["output_padding"] = unread;
    return Compute("ConvTranspose", {g_, weights}, attributes);
  }

  Tensor ThroughConvTranspose() const {
    const Shape pads = PadsBetween(y_.shape(), x_.shape(), inputs_[1].shape());
    return Compute("Conv", {g_, inputs_[1]}, Window(pads, IntOf(node_, "group", 1)));
  }

  template <class Place>
  Tensor Scattered(std::span<const Place> places, Place first) const {
    Tensor sums = Filled(x_.shape(), 0);
    const std::span<float> out = sums.mutable_values<float>();
    const std::span<const float> g = g_.values<float>();
    for (size_t i = 0; i < g.size(); ++i) {
      if (places[i] >= first && places[i] - first < static_cast<Place>(out.size()))
        out[static_cast<size_t>(places[i] - first)] += g[i];
    }
    return sums;
  }

  Tensor ThroughMaxPool() const {
    Node node = node_;
    node.outputs = {"y", "places"};
    node.opset = std::max(node.opset, 8);
    node.attributes.erase("storage_order");
    return Scattered<int64_t>(runtime::RunNode(node, inputs_).at(1).values<int64_t>(), 0);
  }

  // Runs the node on the numbers of the input's elements, which shows where each one goes. An
  // interpolation counts as taking the nearest.
  Tensor ByTracing() const {
    const size_t operands =
        Is(node_, runtime::kSamples) ? 1 : std::min(SchemaOf(node_)->DataInputs(), inputs_.size());
    if (x_.size() >= 1 << 24 || input_ >= operands) return {};
    Tensors inputs = inputs_;
    for (size_t i = 0; i < operands; ++i) {
      if (IsFloatArray(inputs[i])) inputs[i] = Filled(inputs[i].shape(), 0);
    }
    const std::span<float> numbers = inputs[input_].mutable_values<float>();
    std::iota(numbers.begin(), numbers.end(), 1.0F);
    Node node = node_;
    if (Is(node, runtime::kResizes) || Is(node, runtime::kSamples)) {
      node.attributes["mode"] = std::string("nearest");
      node.attributes.erase("antialias");
    }
    return Scattered<float>(runtime::RunNode(node, inputs).at(output_).values<float>(), 1);
  }

  Tensor ThroughReduction() const {
    Shape kept = y_.shape();
    if (y_.rank() != x_.rank()) {
      Node node = node_;
      node.attributes["keepdims"] = int64_t{1};
      kept = runtime::RunNode(node, inputs_).at(0).shape();
    }
    Tensor g = Expanded(g_.Reshaped(kept), x_.shape());
    const auto is = [&](std::string_view op_types) { return IsAmong(node_.op_type, op_types); };
    if (is("ReduceSum")) return g;
    if (is("GlobalAveragePool ReduceMean"))
      return Times(g, static_cast<double>(y_.size()) / static_cast<double>(x_.size()));
    const bool is_length = is("ReduceL2");
    const bool is_square = is("ReduceSumSquare");
    const auto slope = [=](float x, float y) {
      if (is_length) return Finite(x / y);
      return is_square ? 2 * x : static_cast<float>(x == y);
    };
    return Zipped(g, Zipped(x_, Expanded(y_.Reshaped(kept), x_.shape()), slope),
                  std::multiplies<>());
  }

  const Node& node_;
  const Tensors& inputs_;
  size_t input_;
  size_t output_;
  const Tensor& x_;
  Tensor y_;
  Tensor g_;
};

// For noise n of variance 1, |Jn|^2 estimates the sum of the squares of the Jacobian J. A gradient
// of independent elements comes out with that sum times their mean square.
Tensor RandomGradient(const Tensor& noise, const Tensor& g, double response) {
  const double counts = static_cast<double>(g.size()) / static_cast<double>(noise.size());
  return Times(noise, Rms(g) * response * std::sqrt(counts));
}

}  // namespace

Tensor UnitNoise(const Shape& shape, uint64_t seed, const std::string& name) {
  const double reach = std::sqrt(3.0);
  return runtime::RandomTensor({DataType::kFloat32, shape}, seed, name, {{-reach, reach}});
}

Tensors ValuesOf(const std::vector<std::string>& names, const TensorMap& values) {
  Tensors tensors;
  for (const std::string& name : names)
    tensors.push_back(values.contains(name) ? values.at(name) : Tensor());
  return tensors;
}

void AddGradient(const std::string& tensor, const Tensor& term, TensorMap& gradients) {
  const auto [sum, is_first] = gradients.try_emplace(tensor, term);
  if (!is_first) sum->second = Zipped(sum->second, term, std::plus<>());
}

TensorMap PassBack(const Node& node, const std::vector<std::string>& sources,
                   const TensorMap& values, uint64_t seed, const TensorMap& gradients) {
  TensorMap terms;
  const std::vector<std::string> names = node.Subgraphs().empty() ? node.inputs : node.Reads();
  const Tensors inputs = ValuesOf(names, values);
  for (size_t output = 0; output < node.outputs.size(); ++output) {
    if (!gradients.contains(node.outputs[output])) continue;
    const Tensor& g = gradients.at(node.outputs[output]);
    const Tensor& y = values.at(node.outputs[output]);
    for (size_t input = 0; input < names.size(); ++input) {
      const Tensor& x = inputs[input];
      if (std::ranges::count(sources, names[input]) == 0 || x.size() == 0) continue;
      const Backward backward(node, inputs, input, output, y, g);
      Tensor term;
      if (!Succeeds([&] { term = backward.ByRule(); }) || !term || term.shape() != x.shape()) {
        const Tensor noise = UnitNoise(x.shape(), seed, names[input] + node.Label());
        // A node that cannot run alone is taken to pass a relative error on unchanged.
        double response = Rms(x) > 0 ? Rms(y) / Rms(x) : 0;
        if (node.Subgraphs().empty()) Succeeds([&] { response = Rms(backward.Derivative(noise)); });
        term = RandomGradient(noise, g, response);
      }
      AddGradient(names[input], term, terms);
    }
  }
  return terms;
}

}  // namespace assay::analysis
