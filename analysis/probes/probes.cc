#include "analysis/probes/probes.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/exec/random.h"
#include "runtime/ir/inference.h"
#include "runtime/ir/schema.h"

namespace assay::analysis {
namespace {

using runtime::Node;

// The lengths are odd and all different, since many wrong variants agree with the right one on
// square images, at a scale of 2, or with few channels.
const Shape& Image() {
  static const Shape kShape = {1, 5, 7, 11};
  return kShape;
}

const Shape& Volume() {
  static const Shape kShape = {1, 5, 5, 7, 9};
  return kShape;
}

Tensor Random(const Shape& shape, std::string_view name, double low = -1, double high = 1) {
  return runtime::RandomTensor({DataType::kFloat32, shape}, 1, name, {{low, high}});
}

Tensor Floats(const std::vector<float>& values) {
  return Tensor::From({std::ssize(values)}, values);
}

class Catalogue {
 public:
  std::vector<Probe> Make() {
    AddResizes();
    AddGridSamples();
    AddConvolutions();
    AddPools();
    AddOpsetChanges();
    AddNarrowArithmetic();
    for (const Shape& shape : {Image(), Volume()}) {
      for (const std::string epsilon : {"1e-07", "0.001"}) {
        Add(fmt::format("batchnorm_{}d_epsilon_{}", shape.size() - 2, epsilon),
            "BatchNormalization", 15, "epsilon=" + epsilon, {{"x", Random(shape, "x")}},
            {{"scale", Random({5}, "scale", 0.5, 2)},
             {"bias", Random({5}, "bias")},
             {"mean", Random({5}, "mean")},
             {"var", Floats({1e-4F, 1e-3F, 0.01F, 0.3F, 2})}},
            {"x", "scale", "bias", "mean", "var"});
      }
    }
    return probes_;
  }

 private:
  void Add(const std::string& name, const std::string& op_type, int opset,
           const std::string& attributes, const TensorMap& inputs, const TensorMap& constants,
           const std::vector<std::string>& operands) {
    const Node node{"probe",
                    op_type,
                    "",
                    opset,
                    operands,
                    {"y"},
                    runtime::ParseAttributes(op_type, attributes)};
    probes_.push_back({name, ModelOf(node, inputs, constants), inputs});
  }

  void AddResize(const std::string& name, int opset, const std::string& attributes,
                 const Tensor& lengths, const Shape& shape = Image()) {
    const bool has_sizes = lengths.type() == DataType::kInt64;
    Add("resize_" + name, "Resize", opset, attributes, {{"x", Random(shape, "x")}},
        {{"lengths", lengths}},
        opset == 10 ? Split("x,lengths", ",")
                    : Split(has_sizes ? "x,,,lengths" : "x,,lengths", ","));
  }

  void AddResizes() {
    const Tensor sizes = runtime::ListTensor({1, 5, 12, 8});
    const Tensor scales = Floats({1, 1, 1.7F, 0.77F});
    for (const std::string mode : {"linear", "cubic"}) {
      for (const std::string coordinates :
           {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"}) {
        AddResize(fmt::format("{}_{}", mode, coordinates), 13,
                  fmt::format("mode={} coordinate_transformation_mode={}", mode, coordinates),
                  sizes);
      }
      AddResize(mode + "_scales", 13, "mode=" + mode, scales);
      AddResize(mode + "_antialias", 18, "antialias=1 mode=" + mode,
                runtime::ListTensor({1, 5, 3, 4}));
    }
    AddResize("linear_half_pixel_symmetric", 19,
              "mode=linear coordinate_transformation_mode=half_pixel_symmetric", scales);
    AddResize("linear_align_corners_scales", 13,
              "mode=linear coordinate_transformation_mode=align_corners", scales);
    AddResize("linear_opset10", 10, "mode=linear", Floats({1, 1, 2, 3}));
    AddResize("linear_3d", 13, "mode=linear", runtime::ListTensor({1, 5, 8, 12, 7}), Volume());
    AddResize("cubic_a_-0.5", 13, "mode=cubic cubic_coeff_a=-0.5", sizes);
    AddResize("cubic_exclude_outside", 13, "mode=cubic exclude_outside=1", sizes);
    // The forms that exporters write most, at the opsets that changed them.
    AddResize("linear_double", 13, "mode=linear", Floats({1, 1, 2, 2}));
    AddResize("linear_half", 13, "mode=linear", Floats({1, 1, 0.5F, 0.5F}), {1, 5, 8, 12});
    AddResize("linear_batch", 13, "mode=linear", runtime::ListTensor({3, 5, 12, 8}), {3, 5, 7, 11});
    AddResize("linear_1d", 13, "mode=linear", runtime::ListTensor({1, 5, 17}), {1, 5, 11});
    AddResize("linear_axes_opset18", 18, "mode=linear axes=2,3", runtime::ListTensor({12, 8}));
    AddResize("nearest_opset10", 10, "mode=nearest", Floats({1, 1, 2, 3}));
    Add("resize_nearest_empty_scales_opset11", "Resize", 11,
        "mode=nearest nearest_mode=floor coordinate_transformation_mode=asymmetric",
        {{"x", Random(Image(), "x")}},
        {{"empty", Floats({})}, {"lengths", runtime::ListTensor({1, 5, 14, 22})}},
        {"x", "empty", "empty", "lengths"});
    // Scales that are powers of two put ties where every arithmetic finds them.
    for (const std::string rule : {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}) {
      for (const std::string coordinates : {"half_pixel", "asymmetric"}) {
        AddResize(fmt::format("nearest_{}_{}", coordinates, rule), 13,
                  fmt::format("mode=nearest nearest_mode={} coordinate_transformation_mode={}",
                              rule, coordinates),
                  runtime::ListTensor({1, 5, 28, 5}), {1, 5, 7, 10});
      }
    }
  }

  void AddGridSample(const Shape& shape, int opset, const std::string& mode,
                     const std::string& padding, int aligns) {
    const Shape points = shape.size() == 4 ? Shape{1, 9, 13, 2} : Shape{1, 3, 5, 7, 3};
    Add(fmt::format("gridsample_{}d_{}_{}{}{}", shape.size() - 2, mode, padding,
                    aligns != 0 ? "_align_corners" : "",
                    opset == 20 && shape.size() == 4 ? "_opset20" : ""),
        "GridSample", opset,
        fmt::format("mode={} padding_mode={} align_corners={}", mode, padding, aligns),
        {{"x", Random(shape, "x")}, {"grid", Random(points, "grid", -1.4, 1.4)}}, {},
        {"x", "grid"});
  }

  void AddGridSamples() {
    for (const char* padding : {"zeros", "border", "reflection"}) {
      for (const char* mode : {"bilinear", "nearest", "bicubic"})
        AddGridSample(Image(), 16, mode, padding, 0);
      AddGridSample(Volume(), 20, "linear", padding, 0);
    }
    for (const char* mode : {"bilinear", "bicubic"}) AddGridSample(Image(), 16, mode, "zeros", 1);
    for (const char* mode : {"linear", "cubic"}) AddGridSample(Image(), 20, mode, "zeros", 0);
    AddGridSample(Volume(), 20, "nearest", "zeros", 0);
  }

  void AddConvolutions() {
    const auto add = [&](const std::string& name, const Shape& weights,
                         const std::string& attributes) {
      Add("conv3d_" + name, "Conv", 13,
          attributes + " kernel_shape=" + runtime::AttributeText(SubShape(weights, 2, 5)),
          {{"x", Random(Volume(), "x")}},
          {{"w", Random(weights, "w")}, {"b", Random({weights[0]}, "b")}}, {"x", "w", "b"});
    };
    add("3x3x3", {6, 5, 3, 3, 3}, "pads=1,1,1,1,1,1");
    add("uneven_pads", {6, 5, 3, 2, 3}, "pads=2,0,1,0,1,1 strides=1,2,2");
    add("same_upper", {6, 5, 2, 2, 4}, "auto_pad=SAME_UPPER");
    add("same_lower", {6, 5, 2, 2, 4}, "auto_pad=SAME_LOWER");
    add("dilated", {6, 5, 2, 3, 3}, "dilations=2,1,3");
    add("depthwise", {5, 1, 3, 3, 3}, "group=5 pads=1,1,1,1,1,1");
  }

  void AddPools() {
    const auto add = [&](const std::string& name, const std::string& op_type,
                         const std::string& attributes) {
      Add(name, op_type, 13, "kernel_shape=3,4 strides=2,3 " + attributes,
          {{"x", Random(Image(), "x", -1, 0.25)}}, {}, {"x"});
    };
    add("averagepool", "AveragePool", "pads=1,1,1,1");
    add("averagepool_count_include_pad", "AveragePool", "pads=1,1,1,1 count_include_pad=1");
    add("averagepool_ceil_count_include_pad", "AveragePool",
        "pads=1,1,0,0 count_include_pad=1 ceil_mode=1");
    add("maxpool_uneven_pads", "MaxPool", "pads=0,2,2,0");
    add("maxpool_ceil", "MaxPool", "ceil_mode=1");
    add("maxpool_same_lower", "MaxPool", "auto_pad=SAME_LOWER dilations=1,1");
  }

  // Operators whose meaning changed with the opset, or whose settings converters tend to drop.
  void AddOpsetChanges() {
    const TensorMap x = {{"x", Random(Image(), "x", -4, 4)}};
    for (const int opset : {11, 13})
      Add(fmt::format("softmax_axis_1_opset{}", opset), "Softmax", opset, "axis=1", x, {}, {"x"});
    Add("hardsigmoid_sixth", "HardSigmoid", 13, "alpha=0.16666667", x, {}, {"x"});
    Add("upsample_linear_opset9", "Upsample", 9, "mode=linear", x,
        {{"lengths", Floats({1, 1, 2, 3})}}, {"x", "lengths"});
    Add("depthtospace_crd", "DepthToSpace", 13, "blocksize=2 mode=CRD",
        {{"x", Random({1, 12, 3, 5}, "x")}}, {}, {"x"});
    Add("convtranspose_output_padding", "ConvTranspose", 13,
        "kernel_shape=3,3 strides=2,2 pads=1,1,1,1 output_padding=1,1", x,
        {{"w", Random({5, 6, 3, 3}, "w")}}, {"x", "w"});
  }

  // These are easy in float32. Their operands and results fit float16 and the integer modes too, so
  // there they show how many bits an SDK keeps inside an operator.
  void AddNarrowArithmetic() {
    // float16 counts only to 2048.
    AddResize("linear_wide", 13, "mode=linear", runtime::ListTensor({1, 2, 3, 3100}),
              {1, 2, 2, 2300});
    // Its largest number is 65504, which the sum, or each square, exceeds.
    Add("narrow_long_mean", "GlobalAveragePool", 13, "",
        {{"x", Random({1, 24, 48, 48}, "x", -20, 100)}}, {}, {"x"});
    Add("narrow_large_squares", "InstanceNormalization", 13, "",
        {{"x", Random(Image(), "x", -900, 900)}},
        {{"scale", Random({5}, "scale", 0.5, 2)}, {"bias", Random({5}, "bias")}},
        {"x", "scale", "bias"});
    // Pairs of 8-bit products near their limit overflow a 16-bit sum.
    Add("narrow_large_products", "Conv", 13, "kernel_shape=3,3 pads=1,1,1,1",
        {{"x", Random({1, 16, 7, 11}, "x", 0, 1)}}, {{"w", Random({6, 16, 3, 3}, "w", 0.5, 1)}},
        {"x", "w"});
  }

  std::vector<Probe> probes_;
};

}  // namespace

runtime::Model ModelOf(const Node& node, const TensorMap& inputs, const TensorMap& constants) {
  runtime::Model model{{.initializers = constants, .nodes = {node}}, {{node.domain, node.opset}}};
  std::map<std::string, TensorType> types;
  for (const std::string& name : node.inputs) {
    if (inputs.contains(name) && !types.contains(name))
      model.graph.inputs.push_back(runtime::Declared(name, types[name] = TypeOf(inputs.at(name))));
  }
  const runtime::Inference inference = InferShapes(model.graph, types);
  ASSAY_REQUIRE(inference.errors.empty(), "{}: {}", node.op_type, inference.errors[0].second);
  model.graph.outputs = {
      runtime::Declared(node.outputs[0], TypeOf(inference.tensors.at(node.outputs[0])))};
  return model;
}

std::vector<Probe> AllProbes() { return Catalogue().Make(); }

}  // namespace assay::analysis
