// Writes a node of the latest opset in an older one, with the same meaning, or declines.

#include "runtime/passes/rewrites/opsets.h"
#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/rewrites/rules/windows.h"

namespace assay::runtime::rewrites {
namespace {

// Whether ONNX's formula for the output's lengths, with these pads, gives the number of windows
// that is really computed.
bool InferenceAgrees(const Sliding& sliding, const Shape& lengths, bool rounds_up) {
  for (size_t i = 0; i < lengths.size(); ++i) {
    const kernels::WindowAxis& axis = sliding.window[i];
    const int64_t room = lengths[i] + sliding.pads_after[i] - axis.Source(0, axis.taps - 1) - 1;
    if ((rounds_up ? CeilDiv : FloorDiv)(room, axis.stride) + 1 != axis.outputs) return false;
  }
  return true;
}

class Downgrader {
 public:
  explicit Downgrader(Formula& f)
      : f_(f), node_(f.node()), inputs_(f.inputs()), opset_(f.opset()) {}

  Terms Run() {
    if (!node_.domain.empty()) return f_.Emit(node_, inputs_);
    inputs_.resize(std::max<size_t>(inputs_.size(), 5));
    if (f_.Is("Resize")) Resize();
    if (f_.Is("ScatterElements") && opset_ < 11) node_.op_type = "Scatter";
    NeedOpset(opset_ >= SchemaOf(node_)->first_opset, node_.op_type);
    AdaptInputs();
    DropIdleAttributes();
    NeedSupportedForm();
    if (f_.Is("AveragePool LpPool MaxPool") && opset_ < 22 && f_.call().Flag("ceil_mode") &&
        f_[0].has_fixed_shape())
      TrimPadding();
    InputsToAttributes();
    for (const AttributeSpec& spec : SchemaOf(f_.node())->attributes) Respell(spec);
    if (opset_ < 11) MakeAxesNonNegative();
    node_.opset = opset_;
    return f_.Emit(node_, inputs_);
  }

 private:
  void NeedOpset(bool holds, const std::string& what) const {
    if (!holds) throw Declined{fmt::format("opset {} has no {}", opset_, what), Declined::kOpset};
  }

  IntList Integers(size_t input) const {
    IntList values;
    const Tensor wide = Cast(inputs_[input], kInt64).constant();
    std::ranges::copy(wide.values<int64_t>(), std::back_inserter(values));
    return values;
  }

  static bool IsGiven(const Term& input) {
    return input && (!input.is_constant() || input.size() > 0);
  }

  void Resize() {
    const Node& given = f_.node();
    const bool is_nearest = TextOf(given, "mode") == "nearest";
    const bool crops = TextOf(given, "coordinate_transformation_mode") == "tf_crop_and_resize";
    for (size_t i = 1; i < 4; ++i) {
      if (!IsGiven(inputs_[i]) || (i == 1 && !crops)) inputs_[i] = {};
      // Opsets 11 and 12 want an empty tensor for each of the two.
      if (!inputs_[i] && i < 3 && opset_ >= 11 && opset_ < 13)
        inputs_[i] = f_.Numbers(kFloat32, {0}, {});
    }
    if (!is_nearest || opset_ < 11) node_.attributes.erase("nearest_mode");
    if (TextOf(given, "mode") != "cubic") node_.attributes.erase("cubic_coeff_a");
    if (!crops) node_.attributes.erase("extrapolation_value");
    if (opset_ >= 11) return;
    NeedOpset(!inputs_[3], "Resize by sizes");
    NeedOpset(!is_nearest || TextOf(given, "nearest_mode") == "floor",
              "nearest_mode=" + TextOf(given, "nearest_mode"));
    // Runtimes differ on where the first Resize picks when it shrinks, and Upsample cannot.
    if (is_nearest || opset_ < 10)
      NeedOpset(std::ranges::min(kernels::ReadDoubles(inputs_[2].constant())) >= 1,
                "Resize that shrinks in this way");
    inputs_ = {inputs_[0], inputs_[2]};
    if (opset_ < 10) node_.op_type = "Upsample";
  }

  // Adds, removes or converts the inputs that the opset takes in another form.
  void AdaptInputs() {
    if (f_.Is("Gemm") && opset_ < 11 && !f_[2]) inputs_[2] = f_.Numbers(f_[0].type(), {1}, {0});
    if (f_.Is("Slice") && opset_ < 10 && f_[4]) {
      NeedOpset(Integers(4) == IntList(f_[4].size(), 1), "Slice with steps");
      inputs_[4] = {};
    }
    if (f_.Is("Pad") && opset_ < 18 && f_[3]) {
      const IntList axes = NormalizedAxes(Integers(3), f_[0].rank());
      const IntList given = Integers(1);
      IntList pads(2 * int64_t{f_[0].rank()});
      for (size_t i = 0; i < given.size(); ++i)
        pads[axes[i % axes.size()] + (i < axes.size() ? 0 : f_[0].rank())] = given[i];
      inputs_ = {f_[0], f_.List(pads), f_[2]};
    }
    // ONNX's shape inference misreads int32 axes.
    if (f_.Is("Pad") && opset_ >= 18) inputs_[3] = Cast(f_[3], kInt64);
    if (f_.Is("GatherND ScatterND") && opset_ < 29) inputs_[1] = Cast(f_[1], kInt64);
    if (f_.Is("Split") && opset_ < 18 && node_.attributes.erase("num_outputs") > 0) {
      Shape lengths;
      for (size_t i = 0; i < node_.outputs.size(); ++i)
        lengths.push_back(f_.output(i).length(f_.call().Int("axis")));
      inputs_[1] = f_.List(lengths);
    }
  }

  // Removes attributes that change nothing in this node, since the opset may not have them.
  void DropIdleAttributes() {
    const Call& call = f_.call();
    if (f_.Is("Reshape") && opset_ < 14 && call.Flag("allowzero") &&
        std::ranges::count(Integers(1), 0) == 0)
      node_.attributes.erase("allowzero");
    if (f_[1].is_constant() && f_[1].size() > 0) node_.attributes.erase("noop_with_empty_axes");
    if (f_.Is("QuantizeLinear DequantizeLinear") && opset_ < 13) node_.attributes.erase("axis");
    if (f_.Is("Cast") && opset_ < 24 && !IsSmall(call.Type("to")))
      node_.attributes = {{"to", call.Int("to")}};
    if (const IntList dilations = call.Ints("dilations", IntList());
        dilations == IntList(dilations.size(), 1) && !Is(node_, kConvolves))
      node_.attributes.erase("dilations");
  }

  // Declines the forms that the opset cannot express, though it has the operator.
  void NeedSupportedForm() {
    const Call& call = f_.call();
    if (f_.Is("Softmax LogSoftmax Hardmax") && opset_ < 13)
      NeedOpset(call.Int("axis") == -1 || call.Int("axis") == f_[0].rank() - 1,
                node_.op_type + " along an inner axis");
    if (f_.Is("Clip") && opset_ < 11 && f_[1] && f_[2])
      NeedOpset(
          kernels::ReadDouble(f_[1].constant(), 0) <= kernels::ReadDouble(f_[2].constant(), 0),
          "Clip with min above max");
    if (f_.Is("Attention") && opset_ < 24 && f_[3])
      NeedOpset(f_[3].length(-1) == f_[1].length(-2) + (f_[4] ? f_[4].length(-2) : 0),
                "mask that is shorter than the keys");
    // These did not broadcast. WhyNotInOpset checks that on the example's shapes, so those must
    // hold.
    if (f_.Is("Max Mean Min Sum") && opset_ < 8) f_.NeedFixedShapes();
    if (f_.Is("QuantizeLinear DequantizeLinear") && opset_ < 13)
      NeedOpset(f_[1].size() == 1, "scales for each channel");
    if (f_.Is("GridSample") && opset_ < 20) NeedOpset(f_[0].rank() == 4, "GridSample of this rank");
    if (f_.Is("OneHot") && opset_ < 11) NeedOpset(f_[0].bounds().low >= 0, "negative indices");
    NeedOpset(!f_.Is("Dropout") || opset_ >= 12, "Dropout with a mask of this kind");
    NeedOpset(!f_.Is("Scan") || opset_ >= 9, "such Scan");
  }

  // Removes the padding that no window reaches. See HasSurplusWindow.
  void TrimPadding() {
    const Shape lengths = SubShape(f_[0].shape(), 2, f_[0].rank());
    Sliding sliding = SlidingOf(f_);
    if (InferenceAgrees(sliding, lengths, /*rounds_up=*/true)) return;
    IntList pads;
    for (size_t i = 0; const kernels::WindowAxis& axis : sliding.window) {
      const int64_t reach = axis.Source(axis.outputs - 1, axis.taps - 1) + 1 - lengths[i];
      sliding.pads_after[i] = std::clamp<int64_t>(reach, 0, sliding.pads_after[i]);
      pads.push_back(axis.pad_before);
      ++i;
    }
    node_.attributes.erase("auto_pad");
    node_.attributes["pads"] = Joined(pads, sliding.pads_after);
    if (InferenceAgrees(sliding, lengths, /*rounds_up=*/false)) {
      node_.attributes.erase("ceil_mode");
    } else {
      NeedOpset(InferenceAgrees(sliding, lengths, /*rounds_up=*/true), "such a last window");
    }
  }

  Attribute AsAttribute(size_t input, Kind kind, const std::vector<double>& numbers) const {
    if (kind == Kind::kFloat) return static_cast<float>(numbers[0]);
    if (kind == Kind::kFloats) return std::vector<float>(numbers.begin(), numbers.end());
    if (kind == Kind::kInt) return Integers(input)[0];
    return Integers(input);
  }

  void InputsToAttributes() {
    for (const auto& [name, input, is_scalar] : MovedAttributes(node_)) {
      const AttributeSpec& spec = *SpecOf(node_, name);
      if (opset_ >= spec.until || !inputs_[input]) continue;
      const std::vector<double> numbers = kernels::ReadDoubles(inputs_[input].constant());
      if (!numbers.empty()) {
        NeedOpset(spec.kind != Kind::kFloat || kernels::IsFloat32Value(numbers[0]),
                  "float64 attributes");
        node_.attributes[std::string(name)] = AsAttribute(input, spec.kind, numbers);
      }
      inputs_[input] = {};
    }
  }

  // Drops an attribute that the opset does not have yet, provided that this keeps the meaning, and
  // writes out one whose default or spelling was different then.
  void Respell(const AttributeSpec& spec) {
    const std::string name(spec.name);
    const std::optional<Attribute> value = ValueOf(node_, name);
    if (!value || spec.origin != Origin::kOnnx || opset_ >= spec.until) return;
    if (opset_ < spec.since) {
      const std::optional<Attribute> old = spec.DefaultAt(opset_);
      const bool is_moot = !old && !node_.attributes.contains(name);
      NeedOpset(is_moot || (old && AttributeText(*old) == AttributeText(*value)),
                name + '=' + AttributeText(*value));
      node_.attributes.erase(name);
    } else if (opset_ < spec.changed_at) {
      const std::string longer = "bi" + AttributeText(*value);
      node_.attributes[name] = IsAmong(longer, spec.old_spellings) ? longer : *value;
    }
  }

  // Negative axes and indices came with opset 11.
  void MakeAxesNonNegative() {
    for (auto& [name, value] : node_.attributes) {
      if (name != "axis" && name != "axes") continue;
      auto* list = std::get_if<IntList>(&value);
      for (int64_t& axis :
           list != nullptr ? std::span(*list) : std::span(&std::get<int64_t>(value), 1)) {
        if (axis < 0) axis += (f_.Is("Unsqueeze OneHot") ? f_.output() : f_[0]).rank();
      }
    }
    if (!f_.Is("Gather") || !f_[1].is_constant() || f_[1].size() == 0) return;
    IntList indices = Integers(1);
    if (std::ranges::min(indices) >= 0) return;
    for (int64_t& index : indices) index += index < 0 ? f_[0].length(f_.call().Int("axis")) : 0;
    inputs_[1] = f_.Constant(ListTensor(indices).Reshaped(f_[1].shape()));
  }

  Formula& f_;
  Node node_;
  Terms inputs_;
  int opset_;
};

}  // namespace

bool HasSurplusWindow(const Site& site, int opset) {
  const Node& node = site.node;
  if (opset >= 22 || !IsAmong(node.QualifiedType(), "AveragePool LpPool MaxPool") ||
      TextOf(node, "ceil_mode") != "1" || !site.HasFixedShapes())
    return false;
  Environment environment;
  const Call call(*SchemaOf(node), node, {}, environment, /*warns=*/false);
  const Shape lengths = SpatialShape(site.Input(0)->example);
  return !InferenceAgrees(ReadSliding(call, lengths, call.Ints("kernel_shape")), lengths, true);
}

Terms Downgraded(Formula& f) { return Downgrader(f).Run(); }

}  // namespace assay::runtime::rewrites
