#include "workflows/inputs/image.h"

#include "base/text.h"
#include "formats/layout.h"
#include "kernels/formula/evaluate.h"
#include "runtime/exec/lone_node.h"
#include "runtime/ops/family.h"

namespace assay::workflows {
namespace {

using namespace runtime;

// "1/255" stays an exact fraction.
Expr PerChannel(const std::string& text, double otherwise, int64_t channels,
                std::string_view flag) {
  if (text.empty()) return otherwise;
  std::vector<double> numerators;
  std::vector<double> denominators;
  for (const std::string& item : Split(text, ",")) {
    const size_t slash = item.find('/');
    numerators.push_back(ParseDouble(Trimmed(item.substr(0, slash))).value_or(NAN));
    denominators.push_back(slash == std::string::npos
                               ? 1
                               : ParseDouble(Trimmed(item.substr(slash + 1))).value_or(NAN));
    const double value = numerators.back() / denominators.back();
    ASSAY_REQUIRE(std::isfinite(value) && (value != 0 || otherwise == 0),
                  "expected {} to be {}numbers such as 0.5 or 1/255, got {}", flag,
                  otherwise == 0 ? "" : "nonzero ", Quoted(text));
  }
  const Shape shape = {std::ssize(numerators), 1, 1};
  ASSAY_REQUIRE(shape[0] == 1 || shape[0] == channels, "expected 1 or {} values in {}, got {}",
                channels, flag, shape[0]);
  return Expr(Tensor::From(shape, numerators)) / Tensor::From(shape, denominators);
}

// The last three declared lengths; zero where one is dynamic.
Shape ImageLengths(const ValueInfo& input) {
  Shape lengths;
  for (const Dimension& dimension : input.dimensions.value_or(std::vector<Dimension>(4)))
    lengths.push_back(dimension.length.value_or(0));
  ASSAY_REQUIRE(lengths.size() == 3 || lengths.size() == 4,
                "an image needs an input of rank 3 or 4, but {} is {}", Quoted(input.name),
                input.TypeText());
  return {lengths.end() - 3, lengths.end()};
}

bool IsChannelsLast(const Shape& lengths, const ValueInfo& input, const std::string& layout) {
  if (!layout.empty()) return formats::IsChannelsLast(layout, "--layout");
  const auto is_colour = [](int64_t length) { return length == 1 || length == 3; };
  ASSAY_REQUIRE(is_colour(lengths[0]) != is_colour(lengths[2]),
                "cannot tell the channel axis of {} ({}); give --layout nchw or --layout nhwc",
                Quoted(input.name), input.TypeText());
  return is_colour(lengths[2]);
}

// Whether a 16-bit image keeps its values, and is not scaled to 255 first. It does if the input's
// type can hold them, or if --scale divides by their white.
bool TakesRawSamples(const ValueInfo& input, const std::string& scale, int white) {
  const DataType type = input.type.value_or(kFloat32);
  return (!IsFloat(type) && SizeOf(type) > 1) || scale == fmt::format("1/{}", white);
}

}  // namespace

Tensor ImageAsInput(const Tensor& pixels, int white, const ValueInfo& input,
                    const commands::InputOptions& options) {
  Shape wanted = ImageLengths(input);
  const bool channels_last = IsChannelsLast(wanted, input, options.layout);
  if (channels_last) std::rotate(wanted.begin(), wanted.begin() + 2, wanted.end());
  for (int axis = 0; axis < 3; ++axis)
    wanted[axis] = wanted[axis] == 0 ? pixels.shape()[axis] : wanted[axis];
  const Shape sized = WithLength(wanted, 0, pixels.shape()[0]);
  ASSAY_REQUIRE(sized == wanted || sized[0] == 1, "the image has {} channels, but {} is {}",
                sized[0], Quoted(input.name), input.TypeText());
  ASSAY_REQUIRE(options.resize || sized == pixels.shape(),
                "the image is {}x{} (height x width), but {} is {}; add --resize to make it fit",
                pixels.shape()[1], pixels.shape()[2], Quoted(input.name), input.TypeText());

  Context context;
  const Node resize{
      .op_type = "Resize",
      .outputs = {"y"},
      .attributes = {
          {"mode", "linear"}, {"antialias", int64_t{1}}, {"exclude_outside", int64_t{1}}}};
  View image =
      View(RunNode(resize, {Cast(pixels, kFloat32, context), {}, {}, ListTensor(sized)})[0])
          .BroadcastTo(wanted);
  const std::string order = Lowercase(options.channel_order);
  ASSAY_REQUIRE(order.empty() || order == "rgb" || order == "bgr",
                "expected --channel-order rgb or bgr, got {}", Quoted(order));
  if (order == "bgr") image = image.Sliced(0, wanted[0] - 1, wanted[0], -1);
  const Expr pixel = white == 255 || TakesRawSamples(input, options.scale, white)
                         ? Expr(image)
                         : Expr(image) * 255.0 / static_cast<double>(white);
  const Expr value = (pixel * PerChannel(options.scale, 1, wanted[0], "--scale") -
                      PerChannel(options.mean, 0, wanted[0], "--mean")) /
                     PerChannel(options.deviation, 1, wanted[0], "--std");
  Tensor result =
      Evaluate(value, {input.type.value_or(kFloat32), kernels::ToInteger::kNearestEven}, context);
  if (channels_last) result = Dense(View(result).Permuted({1, 2, 0}), context);
  return input.dimensions && input.dimensions->size() == 3
             ? result
             : result.Reshaped(Joined({1}, result.shape()));
}

}  // namespace assay::workflows
