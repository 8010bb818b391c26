#include "analysis/cures/channel_flow.h"

#include "base/text.h"
#include "runtime/ir/index.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Node;
using Channels = ChannelFlow::Channels;
using Numbers = ChannelFlow::Numbers;
using enum ChannelFlow::Use::Kind;

class Tracer {
 public:
  explicit Tracer(const Patient& patient) : patient_(patient), index_(patient.model().graph) {
    const runtime::Graph& graph = patient.model().graph;
    for (const Node& node : graph.nodes) {
      passed_.clear();
      if (node.domain.empty() && node.problem.empty() && !node.inputs.empty() &&
          patient.ShapeOf(node.inputs[0]) != nullptr && patient.ShapeOf(node.outputs[0]) != nullptr)
        Trace(node);
      // Whatever a rule has not accounted for keeps its scale.
      const std::vector<std::string> reads = node.Subgraphs().empty() ? node.inputs : node.Reads();
      for (size_t i = 0; i < reads.size(); ++i) {
        if (!passed_.contains(i)) Pin(reads[i]);
      }
    }
    for (const runtime::ValueInfo& output : graph.outputs) Pin(output.name);
  }

  ChannelFlow Result() && {
    const auto resolve = [&](Numbers& numbers) {
      for (size_t& number : numbers) number = Root(number);
    };
    for (auto& [name, channels] : flow_.tensors) resolve(channels.numbers);
    for (ChannelFlow::Use& use : flow_.uses) resolve(use.numbers);
    return std::move(flow_);
  }

 private:
  void Trace(const Node& node) {
    const auto is = [&](std::string_view op_types) { return IsAmong(node.op_type, op_types); };
    if (const std::optional<Layer> layer = LayerOf(node, patient_)) {
      Read(node, *layer);
      Make(node, layer->axis, layer->made_view);
    } else if (is("BatchNormalization InstanceNormalization")) {
      MakeByScaleAndBias(node, 1);
    } else if (is("LayerNormalization RMSNormalization")) {
      MakeByScaleAndBias(node, RankOf(node.outputs[0]) - 1);
    } else if (is("Add Sub") && node.opset >= 7) {
      TraceSum(node);
    } else if (is("Mul") && node.opset >= 7) {
      TraceMul(node);
    } else if (is("Concat")) {
      TraceConcat(node);
    } else if (const Channels* in = ChannelsOf(node.inputs[0])) {
      if (const std::optional<int> axis = AxisBehind(node, *in)) Pass(node, 0, *axis);
    }
  }

  // Where the channels of the first input lie in the result, if they pass through the node.
  std::optional<int> AxisBehind(const Node& node, const Channels& in) {
    const auto is = [&](std::string_view op_types) { return IsAmong(node.op_type, op_types); };
    const Shape& x = *patient_.ShapeOf(node.inputs[0]);
    const Shape& y = *patient_.ShapeOf(node.outputs[0]);
    if (is("Abs Identity LeakyRelu Neg PRelu Relu")) return in.axis;
    if (is("AveragePool GlobalAveragePool GlobalMaxPool MaxPool") && in.axis == 1) return 1;
    if (is("Clip") && LimitByClip(node, in)) return in.axis;
    const bool keeps_channels = x.size() == y.size() && x[in.axis] == y[in.axis];
    if (is("ReduceMax ReduceMean ReduceSum") && keeps_channels) return in.axis;
    // A region of interest can shift an axis whose length stays, and fill in a constant.
    if (is("Resize Upsample") && keeps_channels && in.axis == 1 && ScalesOnlySpace(node)) return 1;
    if (is("Transpose") && node.attributes.contains("perm")) {
      const auto& order = std::get<Shape>(node.attributes.at("perm"));
      return static_cast<int>(std::ranges::find(order, in.axis) - order.begin());
    }
    for (int axis = 0; axis < std::ssize(y) && Is(node, runtime::kReshapes); ++axis) {
      if (runtime::AroundAxis(y, axis) == runtime::AroundAxis(x, in.axis)) return axis;
    }
    return std::nullopt;
  }

  // A scale such as 1.01 leaves the length of the channels' axis as it is, but mixes them.
  bool ScalesOnlySpace(const Node& node) const {
    if (TextOf(node, "coordinate_transformation_mode") == "tf_crop_and_resize" ||
        node.attributes.contains("axes") || node.attributes.contains("keep_aspect_ratio_policy"))
      return false;
    const size_t place = node.op_type == "Resize" && node.opset >= 11 ? 2 : 1;
    if (place >= node.inputs.size()) return false;
    const Tensor* scales = patient_.ConstantOf(node.inputs[place]);
    if (scales == nullptr) return node.inputs[place].empty();
    return scales->size() == 0 || scales->values<float>()[1] == 1;
  }

  // The ends of a Clip, if they are constants.
  std::optional<runtime::Range> EndsOf(const Node* clip) const {
    if (clip == nullptr || clip->QualifiedType() != "Clip") return std::nullopt;
    double ends[] = {-INFINITY, INFINITY};
    for (size_t i = 0; i < 2; ++i) {
      const auto attribute = clip->attributes.find(i == 0 ? "min" : "max");
      if (attribute != clip->attributes.end()) ends[i] = std::get<float>(attribute->second);
      if (i + 1 >= clip->inputs.size() || clip->inputs[i + 1].empty()) continue;
      const Tensor* value = patient_.ConstantOf(clip->inputs[i + 1]);
      if (value == nullptr || value->size() != 1) return std::nullopt;
      ends[i] = value->values<float>()[0];
    }
    return runtime::Range{ends[0], ends[1]};
  }

  // Clip(x, 0, m) is a Relu for a channel that cannot reach m. That is known of a Conv whose input
  // is clipped too: no result exceeds the bias plus the most that each weight can add.
  bool LimitByClip(const Node& clip, const Channels& in) {
    const std::optional<runtime::Range> ends = EndsOf(&clip);
    if (!ends || ends->low != 0 || !(ends->high > 0)) return false;
    if (std::isinf(ends->high)) return true;
    const Node* conv = index_.ProducerOf(clip.inputs[0]);
    if (conv->op_type != "Conv") return false;
    const std::optional<runtime::Range> operand = EndsOf(index_.ProducerOf(conv->inputs[0]));
    if (!operand || operand->low != 0 || !(operand->high > 0) || std::isinf(operand->high))
      return false;
    const std::span<const float> weights = patient_.ConstantOf(conv->inputs[1])->values<float>();
    const Tensor* bias = conv->inputs.size() > 2 ? patient_.ConstantOf(conv->inputs[2]) : nullptr;
    const size_t length = weights.size() / in.numbers.size();
    for (size_t c = 0; c < in.numbers.size(); ++c) {
      double most = bias != nullptr ? bias->values<float>()[c] : 0;
      for (const float w : weights.subspan(c * length, length))
        most += std::max(w, 0.0F) * operand->high;
      if (most > 0) Limit(in.numbers[c], std::max(ends->high / most, 1.0));
    }
    return true;
  }

  void MakeByScaleAndBias(const Node& node, int axis) {
    const bool has_one_result =
        std::ranges::all_of(std::span(node.outputs).subspan(1), &std::string::empty);
    const Tensor* scale = patient_.ConstantOf(node.inputs.at(1));
    if (has_one_result && scale != nullptr && scale->rank() == 1 &&
        axis < RankOf(node.outputs[0]) &&
        scale->size() == (*patient_.ShapeOf(node.outputs[0]))[axis])
      Make(node, axis, {1, 1, scale->size(), 1});
  }

  void TraceSum(const Node& node) {
    for (const size_t own : {0, 1}) {
      const Channels* in = FullOperand(node, own);
      if (in == nullptr) continue;
      const Channels* other = FullOperand(node, 1 - own);
      if (other != nullptr && other->axis == in->axis) {
        for (size_t c = 0; c < in->numbers.size(); ++c) Join(in->numbers[c], other->numbers[c]);
        passed_.insert(1 - own);
      } else if (AxisOfVector(node, 1 - own) == in->axis) {
        flow_.uses.push_back(
            {&node, 1 - own, kMakes, {1, 1, std::ssize(in->numbers), 1}, in->numbers});
      } else {
        return;
      }
      return Pass(node, own, in->axis);
    }
  }

  // One operand carries the factor, and a gate does not.
  void TraceMul(const Node& node) {
    const auto is_free = [&](size_t number) { return flow_.limits[Root(number)] > 1; };
    for (const size_t own : {0, 1}) {
      const Channels* in = FullOperand(node, own);
      if (in != nullptr && std::ranges::any_of(in->numbers, is_free))
        return Pass(node, own, in->axis);
    }
    for (const size_t own : {0, 1}) {
      if (const std::optional<int> axis = AxisOfVector(node, own)) {
        const Numbers numbers = Start(node, *axis);
        return flow_.uses.push_back({&node, own, kMakes, {1, 1, std::ssize(numbers), 1}, numbers});
      }
    }
  }

  void TraceConcat(const Node& node) {
    Channels joined{runtime::NormalizedAxis(IntOf(node, "axis"), RankOf(node.outputs[0]))};
    for (const std::string& name : node.inputs) {
      if (patient_.ShapeOf(name) == nullptr) return;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Channels* in = ChannelsOf(node.inputs[i]);
      const bool passes = in != nullptr && in->axis == joined.axis;
      if (passes) passed_.insert(i);
      const Numbers own =
          passes ? in->numbers : NewNumbers((*patient_.ShapeOf(node.inputs[i]))[joined.axis], 1);
      joined.numbers.insert(joined.numbers.end(), own.begin(), own.end());
    }
    flow_.tensors[node.outputs[0]] = joined;
  }

  // The weights are the node's second input, and any bias is its third.
  void Make(const Node& node, int axis, const Shape& view) {
    const bool has_bias = node.inputs.size() > 2 && !node.inputs[2].empty();
    const Tensor* bias = has_bias ? patient_.ConstantOf(node.inputs[2]) : nullptr;
    if (has_bias && (bias == nullptr || bias->rank() == 0 || bias->size() != view[2] ||
                     bias->shape().back() != view[2]))
      return;
    const Numbers numbers = Start(node, axis);
    flow_.uses.push_back({&node, 1, kMakes, view, numbers});
    if (has_bias) flow_.uses.push_back({&node, 2, kMakes, {1, 1, view[2], 1}, numbers});
  }

  void Read(const Node& node, const Layer& layer) {
    const Channels* in = ChannelsOf(node.inputs[0]);
    if (in == nullptr || in->axis != layer.axis) return;
    flow_.uses.push_back({&node, 1, layer.reading, layer.read_view, in->numbers});
    passed_.insert(0);
  }

  void Pass(const Node& node, size_t input, int axis) {
    flow_.tensors[node.outputs[0]] = {axis, ChannelsOf(node.inputs[input])->numbers};
    passed_.insert(input);
  }

  Numbers Start(const Node& node, int axis) {
    Numbers numbers = NewNumbers((*patient_.ShapeOf(node.outputs[0]))[axis], INFINITY);
    flow_.tensors[node.outputs[0]] = {axis, numbers};
    return numbers;
  }

  // Null unless it has channels, and broadcasting leaves them in their place.
  const Channels* FullOperand(const Node& node, size_t input) const {
    const Channels* in = ChannelsOf(node.inputs[input]);
    const Shape& y = *patient_.ShapeOf(node.outputs[0]);
    const bool is_full = in != nullptr && RankOf(node.inputs[input]) == std::ssize(y) &&
                         y[in->axis] == std::ssize(in->numbers);
    return is_full ? in : nullptr;
  }

  // The axis of the result along which a constant operand lies, if it has just one.
  std::optional<int> AxisOfVector(const Node& node, size_t input) const {
    const Tensor* constant = patient_.ConstantOf(node.inputs[input]);
    if (constant == nullptr || constant->size() < 2) return std::nullopt;
    const auto found = std::ranges::find(constant->shape(), constant->size());
    if (found == constant->shape().end()) return std::nullopt;
    return RankOf(node.outputs[0]) - static_cast<int>(constant->shape().end() - found);
  }

  int RankOf(const std::string& tensor) const {
    return static_cast<int>(patient_.ShapeOf(tensor)->size());
  }

  const Channels* ChannelsOf(const std::string& tensor) const {
    const auto found = flow_.tensors.find(tensor);
    return found != flow_.tensors.end() ? &found->second : nullptr;
  }

  Numbers NewNumbers(int64_t count, double limit) {
    Numbers numbers(count);
    std::iota(numbers.begin(), numbers.end(), parents_.size());
    parents_.insert(parents_.end(), numbers.begin(), numbers.end());
    flow_.limits.resize(parents_.size(), limit);
    return numbers;
  }

  size_t Root(size_t number) {
    for (; parents_[number] != number; number = parents_[number])
      parents_[number] = parents_[parents_[number]];
    return number;
  }

  void Join(size_t a, size_t b) {
    Limit(a, flow_.limits[Root(b)]);
    const size_t root = Root(a);
    parents_[Root(b)] = root;
  }

  void Limit(size_t number, double limit) {
    double& own = flow_.limits[Root(number)];
    own = std::min(own, limit);
  }

  void Pin(const std::string& tensor) {
    if (const Channels* channels = ChannelsOf(tensor)) {
      for (const size_t number : channels->numbers) Limit(number, 1);
    }
  }

  const Patient& patient_;
  runtime::GraphIndex index_;
  ChannelFlow flow_;
  std::vector<size_t> parents_;  // A forest, whose trees are the numbers that were joined.
  std::set<size_t> passed_;      // The current node's inputs whose factors are accounted for.
};

}  // namespace

ChannelFlow TraceChannels(const Patient& patient) { return Tracer(patient).Result(); }

std::optional<Layer> LayerOf(const Node& node, const Patient& patient) {
  if (!IsAmong(node.QualifiedType(), "Conv Gemm MatMul") || !node.problem.empty()) return {};
  const Tensor* weights = patient.ConstantOf(node.inputs[1]);
  const Shape* result = patient.ShapeOf(node.outputs[0]);
  if (weights == nullptr || result == nullptr || patient.ShapeOf(node.inputs[0]) == nullptr)
    return {};
  const Shape& w = weights->shape();
  if (node.op_type == "Conv") {
    const int64_t groups = IntOf(node, "group");
    const int64_t taps = weights->size() / w[0] / w[1];
    return Layer{1, kReadsInRows, {groups, w[0] / groups, w[1], taps}, {1, 1, w[0], w[1] * taps}};
  }
  if (w.size() != 2 || IntOf(node, "transA") != 0) return {};
  const Shape by_columns = {1, w[0], w[1], 1};
  const Shape by_rows = {1, 1, w[0], w[1]};
  const int last = static_cast<int>(result->size()) - 1;
  if (IntOf(node, "transB") != 0) return Layer{last, kReadsInRows, by_columns, by_rows};
  return Layer{last, kReadsInColumns, by_rows, by_columns};
}

}  // namespace assay::analysis
