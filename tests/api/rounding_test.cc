#include <numeric>

#include "assay/assay.h"
#include "assay/gtest.h"

namespace assay {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Tensor Random(const Shape& shape) { return RandomInput(DataType::kFloat32, shape, shape.back()); }

// A pointwise convolution of [1, points, channels], summed in float32.
Tensor PointwiseLast(const Tensor& x, const Tensor& weights, float gain) {
  const int64_t channels = x.shape()[2];
  std::vector<float> y;
  for (int64_t point = 0; point < x.shape()[1]; ++point) {
    const float* row = &x.values<float>()[point * channels];
    for (int64_t filter = 0; filter < weights.shape()[0]; ++filter) {
      y.push_back(gain * std::inner_product(row, row + channels,
                                            &weights.values<float>()[filter * channels], 0.0F));
    }
  }
  return Tensor::From({1, x.shape()[1], weights.shape()[0]}, y);
}

TEST(WithinRounding, AcceptsAChannelsLastKernelAndRefusesAGain) {
  const Tensor x = Random({1, 30, 2000});
  const Tensor weights = Random({4, 2000, 1});
  const OperatorCall call = ConvCall(x, weights, {}, {.channels_last = true});
  const Tensor honest = PointwiseLast(x, weights, 1);
  EXPECT_THAT(honest, Not(WithinUlps(Conv(x, weights, {}, {.channels_last = true}), 4)));
  EXPECT_THAT(honest, WithinRounding(call));
  EXPECT_THAT(honest, WithinRounding("Conv", {x, weights}, {.channels_last = true}));

  const Tensor wrong = PointwiseLast(x, weights, 1.0008F);
  EXPECT_THAT(wrong, Not(WithinRounding(call)));
  const RoundingCheck check = CheckRounding(wrong, call);
  EXPECT_EQ(check.mismatches, 120);
  EXPECT_THAT(check.explanation, HasSubstr("gain of 1.0008"));
  EXPECT_THAT(Tensor(), Not(WithinRounding(call)));
  EXPECT_THROW(CheckRounding(honest, call, 1), Error);
}

TEST(WithinRounding, NamesTheAttribute) {
  const Tensor x = Random({1, 1, 5, 7});
  const Tensor grid = Random({1, 4, 4, 2});
  ::testing::StringMatchResultListener listener;
  EXPECT_FALSE(ExplainMatchResult(WithinRounding(GridSampleCall(x, grid)),
                                  GridSample(x, grid, {.align_corners = true}), &listener));
  EXPECT_THAT(listener.str(), HasSubstr("it would pass with align_corners=1"));
}

#ifdef ASSAY_HAS_FLOAT16
TEST(WithinRounding, TakesTheCompilersHalfType) {
  const auto halves = [](const std::vector<float>& values) {
    std::vector<_Float16> narrow;
    for (const float value : values) narrow.push_back(static_cast<_Float16>(value));
    return Tensor::From({std::ssize(values)}, narrow);
  };
  const ResizeOptions options{
      .sizes = {4}, .mode = "linear", .coordinate_transformation_mode = "align_corners"};
  EXPECT_EQ(Resize(halves({0, 3}), options).values<_Float16>()[2], 2);
  EXPECT_THAT(halves({0, 0.3333F, 0.667F, 1}), WithinRounding(ResizeCall(halves({0, 1}), options)));
  EXPECT_THAT(halves({0, 0.34F, 0.667F, 1}),
              Not(WithinRounding(ResizeCall(halves({0, 1}), options))));
}
#endif

// As in dlpack.h.
struct DlTensor {
  void* data;
  struct {
    int32_t device_type, device_id;
  } device;
  int32_t ndim;
  struct {
    uint8_t code, bits;
    uint16_t lanes;
  } dtype;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

TEST(FromDlpack, FollowsStridesAndRefusesWhatItCannotRead) {
  uint16_t bits[] = {9, 1, 2, 3, 4, 5, 6};
  int64_t shape[] = {2, 3};
  int64_t strides[] = {1, 2};
  DlTensor foreign{bits, {1, 0}, 2, {4, 16, 1}, shape, nullptr, 2};
  EXPECT_EQ(FromDlpack(foreign).type(), DataType::kBfloat16);
  EXPECT_EQ(FromDlpack(foreign).bytes(), reinterpret_cast<std::byte*>(bits + 1));
  foreign.strides = strides;
  const Tensor copy = FromDlpack(foreign).Reinterpreted(DataType::kUint16);
  const auto values = copy.values<uint16_t>();
  EXPECT_THAT(std::vector(values.begin(), values.end()), ElementsAre(1, 3, 5, 2, 4, 6));

  foreign.dtype.lanes = 4;
  EXPECT_THROW(FromDlpack(foreign), Error);
  foreign.dtype.lanes = 1;
  foreign.device.device_type = 2;
  EXPECT_THROW(FromDlpack(foreign), Error);
  EXPECT_THROW(FromStrided(DataType::kUint16, {2, 3}, {1}, bits), Error);
}

}  // namespace
}  // namespace assay
