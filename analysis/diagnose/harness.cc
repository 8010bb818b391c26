#include "analysis/diagnose/harness.h"

#include <algorithm>
#include <cmath>

#include "analysis/measure/elements.h"
#include "analysis/measure/quality.h"
#include "base/text.h"
#include "base/types.h"
#include "formats/layout.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

// A slip is confirmed if undoing it leaves a hundredth of the variance. Unrelated data leave all.
constexpr double kMaxResidual = 0.01;
constexpr int64_t kMaxPairs = 1 << 20;  // This only bounds the work.

// Accumulates pairs of an expected value and a found one, to test whether they are equal or lie on
// a line.
class Regression {
 public:
  Regression() = default;
  Regression(const Tensor& own, const Tensor& theirs, int64_t first = 0, int64_t other = 0,
             int64_t count = -1) {
    const Elements a(own);
    const Elements b(theirs);
    for (int64_t i = 0; i < (count < 0 ? a.size() : count); ++i) Add(a[first + i], b[other + i]);
  }

  void Add(double x, double y) {
    if (!std::isfinite(x)) return;
    ++count_;
    x_ += x;
    y_ += y;
    xx_ += x * x;
    xy_ += x * y;
    yy_ += y * y;
    errors_ += (x - y) * (x - y);
  }

  bool AreEqual() const { return count_ >= 2 && errors_ < kMaxResidual * Variance(); }
  // A line fits any two points, and four by chance.
  bool LieOnALine() const {
    return count_ >= 6 &&
           Covariance() * Covariance() >
               (1 - kMaxResidual) * Variance() * (yy_ - y_ * y_ / count_) &&
           Slope() > 0;
  }
  double Slope() const { return Covariance() / Variance(); }
  double Offset() const { return (y_ - Slope() * x_) / count_; }

 private:
  double Variance() const { return xx_ - x_ * x_ / count_; }
  double Covariance() const { return xy_ - x_ * y_ / count_; }

  double count_ = 0;
  double x_ = 0;
  double y_ = 0;
  double xx_ = 0;
  double xy_ = 0;
  double yy_ = 0;
  double errors_ = 0;
};

// A slip, with the words that follow "The output NAME". Each function below tests for one.
using FoundSlip = std::optional<std::pair<Slip, std::string>>;

FoundSlip AsQuantized(const Tensor& golden, const Tensor& vendor) {
  const Elements own(golden);
  const Elements theirs(vendor);
  for (int64_t i = 0; i < own.size(); ++i) {
    if (theirs[i] != std::rint(theirs[i]) || std::abs(theirs[i]) > 65535) return std::nullopt;
  }
  // The integers may also have been read with the wrong sign.
  for (const double lowest : {-INFINITY, 0.0F, -128.0F, -32768.0F}) {
    for (const double levels : {256.0, 65536.0}) {
      Regression regression;
      for (int64_t i = 0; i < own.size(); ++i)
        regression.Add(own[i],
                       std::isinf(lowest)
                           ? theirs[i]
                           : theirs[i] - levels * std::floor((theirs[i] - lowest) / levels));
      if (!regression.LieOnALine()) continue;
      return {
          {Slip::kOutputQuantized,
           fmt::format(
               "holds integers that were never dequantized{}. Apply the SDK's scale "
               "and zero point, which are about {:.6g} and {:.0f}, or give them with --dequantize",
               std::isinf(lowest) ? "" : ", read with the wrong sign", 1 / regression.Slope(),
               regression.Offset())}};
    }
  }
  return std::nullopt;
}

// `golden` has the order of the SDK's buffer, and so has `vendor`, which was cut from its start.
FoundSlip AsPadded(const Tensor& golden, const Tensor& vendor) {
  const Elements own(golden);
  const Elements theirs(vendor);
  for (int axis = golden.rank() - 1; axis > 0; --axis) {
    const Shape around = runtime::AroundAxis(golden.shape(), axis);
    const int64_t run = around[1] * around[2];
    for (int64_t multiple = 2; multiple <= 256; multiple *= 2) {
      const int64_t padded = RoundUp(around[1], multiple);
      // The first run is in its place whatever the padding, so it proves nothing.
      Regression regression;
      for (int64_t i = padded * around[2];
           padded > around[1] && i < std::min(own.size(), kMaxPairs); ++i) {
        if (i % (padded * around[2]) < run)
          regression.Add(own[i / (padded * around[2]) * run + i % (padded * around[2])], theirs[i]);
      }
      if (!regression.AreEqual()) continue;
      return {
          {Slip::kOutputStride,
           fmt::format("was read as if dense, but the SDK pads an axis of length {} to {}. Read it "
                       "with the strides that the SDK reports",
                       around[1], padded)}};
    }
  }
  return std::nullopt;
}

// NPUs keep images as N x C/B x H x W x B.
FoundSlip AsBlocked(const Tensor& golden, const Tensor& vendor) {
  if (golden.rank() < 3) return std::nullopt;
  const Shape around = runtime::AroundAxis(golden.shape(), 1);
  const Elements own(golden);
  const Elements theirs(vendor);
  for (int64_t block = 4; block <= 64; block *= 2) {
    const int64_t blocks = CeilDiv(around[1], block);
    Regression regression;
    for (int64_t i = 0; i < std::min(own.size(), kMaxPairs); ++i) {
      const int64_t plane = i / block / around[2];
      const int64_t channel = plane % blocks * block + i % block;
      if (channel < around[1])
        regression.Add(
            own[(plane / blocks * around[1] + channel) * around[2] + i / block % around[2]],
            theirs[i]);
    }
    if (!regression.AreEqual()) continue;
    return {{Slip::kOutputStride,
             fmt::format("is in the SDK's own layout, with the channels last in blocks of {}. Ask "
                         "the SDK for the model's layout",
                         block)}};
  }
  return std::nullopt;
}

FoundSlip AsPartOfBatch(const Tensor& golden, const Tensor& vendor) {
  const int64_t samples = golden.rank() > 1 ? golden.shape()[0] : 0;
  if (samples < 2 || samples > 256) return std::nullopt;
  const int64_t size = golden.size() / samples;
  const Elements theirs(vendor);
  int64_t right = 0;
  for (int64_t i = 0; i < samples; ++i) {
    const auto holds = [&](int64_t sample) {
      return Regression(golden, vendor, sample * size, i * size, size).AreEqual();
    };
    bool is_blank = i > 0;
    for (int64_t k = 1; is_blank && k < size; ++k)
      is_blank = theirs[i * size + k] == theirs[i * size] || std::isnan(theirs[i * size + k]);
    right += holds(i) ? 1 : 0;
    if (!is_blank && std::ranges::none_of(Iota(0, samples), holds)) return std::nullopt;
  }
  if (right == samples) return std::nullopt;
  return {{Slip::kBatch,
           fmt::format(
               "has {} of its {} samples right, and the others are blank or out of place. Convert "
               "the model for this batch size, or run the samples one by one",
               right, samples)}};
}

}  // namespace

std::optional<Finding> FindOutputSlip(const runtime::Graph& graph, const std::string& output,
                                      const TensorMap& goldens, const TensorMap& vendor) {
  const Tensor& golden = goldens.at(output);
  const Tensor& theirs = vendor.at(output);
  FoundSlip found;
  for (const auto& [other, its_golden] : goldens) {
    const Tensor& own = its_golden;  // Clang 14 captures no binding.
    // Two outputs may be alike by nature, so the vendor must not have the other one right too.
    const auto holds = [&](const Tensor& x) {
      return x.size() == own.size() && Regression(own, x).AreEqual();
    };
    if (other != output && holds(theirs) &&
        !(vendor.contains(other) && holds(vendor.at(other)) && holds(golden))) {
      found = {
          Slip::kOutputOrder,
          fmt::format(
              "holds the values of {}. The SDK has its own order of outputs: fetch them by name",
              Quoted(other))};
    }
  }
  if (golden.shape() == theirs.shape() && golden.size() > 0) {
    if (!found) found = AsPartOfBatch(golden, theirs);
    if (!found && IsFloat(golden.type())) found = AsQuantized(golden, theirs);
    if (!found) found = AsPadded(golden, theirs);
    if (!found) found = AsPadded(formats::ToChannelsLast(golden), formats::ToChannelsLast(theirs));
    if (!found) found = AsPadded(formats::ToChannelsLast(golden), theirs);
    if (!found) found = AsBlocked(golden, theirs);
  }
  if (!found) return std::nullopt;
  Finding finding = FindingAt(Verdict::kHarness, graph, output,
                              fmt::format("The output {} {}.", Quoted(output), found->second));
  finding.slip = found->first;
  return finding;
}

}  // namespace assay::analysis
