#include "analysis/report/pictures.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/compare/metrics.h"
#include "analysis/measure/moments.h"
#include "analysis/report/compare_report.h"
#include "formats/text_file.h"

namespace assay::analysis {
namespace {

using formats::Json;

constexpr int kDecades = 18;
constexpr size_t kChannelsShown = 8;

// The plane of the tensor that holds its worst element, along its last two axes that are longer
// than 1. Where a pixel covers several elements, it shows the one with the largest error.
class Picture {
 public:
  Picture(const TensorReport& tensor, int64_t side)
      : shape_(tensor.golden.stored.type.value().shape) {
    const std::vector<int64_t>& worst = tensor.comparison.worst_index;
    // Axes of length 1 would leave a picture of one column, or of one pixel.
    int first = static_cast<int>(shape_.size());
    for (int64_t* length : {&columns_, &rows_}) {
      while (first > 0 && *length == 1) *length = shape_[--first];
    }
    for (int axis = 0; axis < std::ssize(shape_); ++axis)
      plane_text_.push_back(axis < first || shape_[axis] == 1 ? std::to_string(worst[axis]) : ":");
    channels_ = tensor.reading.value().channels_last ? shape_[1] : 1;
    height_ = std::min(rows_, side);
    width_ = std::min(columns_, side * side / std::max<int64_t>(height_, side / 4));
    pixels_.assign(height_ * width_, {0, 0, -1});
    plane_ = Dot(worst, RowMajorStrides(shape_)) / (rows_ * columns_);
  }

  // `index` counts in the vendor's order.
  void Add(int64_t index, double golden, double vendor, double error) {
    if (channels_ > 1) {
      const int64_t image = ElementCount(shape_, 2, static_cast<int>(shape_.size()));
      index = (index / (image * channels_) * channels_ + index % channels_) * image +
              index / channels_ % image;
    }
    index -= plane_ * rows_ * columns_;
    if (index < 0 || index >= rows_ * columns_) return;
    auto& pixel =
        pixels_[index / columns_ * height_ / rows_ * width_ + index % columns_ * width_ / columns_];
    if (error > pixel[2]) pixel = {golden, vendor, error};
  }

  // A byte per pixel: 0 to 254 across the range, and 255 where it is not finite.
  Json ToJson() const {
    Json json = {{"width", width_},
                 {"height", height_},
                 {"plane", plane_text_},
                 {"rows", rows_},
                 {"columns", columns_}};
    for (int layer = 0; const char* name : {"golden", "vendor", "difference"}) {
      const auto [low, high] = layer == 2 ? std::pair{0.0, Range(2).second} : SharedRange();
      std::string bytes;
      for (const auto& pixel : pixels_) {
        const double level =
            high > low ? std::clamp((pixel[layer] - low) / (high - low), 0.0, 1.0) : 0;
        bytes += static_cast<char>(std::isfinite(pixel[layer]) ? std::lround(254 * level) : 255);
      }
      const auto [least, most] = Range(layer);
      json[name] = {{"low", least}, {"high", most}, {"pixels", formats::EncodeBase64(bytes)}};
      ++layer;
    }
    return json;
  }

 private:
  std::pair<double, double> Range(int layer) const {
    double low = INFINITY;
    double high = -INFINITY;
    for (const auto& pixel : pixels_) {
      if (!std::isfinite(pixel[layer])) continue;
      low = std::min(low, pixel[layer]);
      high = std::max(high, pixel[layer]);
    }
    return low <= high ? std::pair{low, high} : std::pair{0.0, 0.0};
  }

  // Both pictures share one grey scale. The vendor's values may extend it only so far, or a wild
  // one would leave the golden's picture blank.
  std::pair<double, double> SharedRange() const {
    const auto [low, high] = Range(0);
    const auto [least, most] = Range(1);
    const double room = high > low ? high - low : INFINITY;
    return {std::clamp(least, low - room, low), std::clamp(most, high, high + room)};
  }

  Shape shape_;
  std::vector<std::string> plane_text_;
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  int64_t channels_;
  int64_t height_;
  int64_t width_;
  int64_t plane_;
  std::vector<std::array<double, 3>> pixels_;
};

int BinOf(double error) {
  if (error == 0) return 0;
  if (std::isinf(error)) return kDecades + 1;
  const auto decade = static_cast<int>(std::floor(std::log10(error)));
  return 1 + std::clamp(decade - kLowestDecade, 0, kDecades - 1);
}

}  // namespace

void AddPictures(const TensorReport& tensor, int64_t side, Json& json) {
  Picture picture(tensor, side);
  std::vector<int64_t> bins(kDecades + 2);
  const Shape& shape = tensor.golden.stored.type.value().shape;
  const std::vector<int> axes = ChannelAxes(shape);
  const bool channels_last = tensor.reading.value().channels_last;
  const int likeliest = axes.empty() ? 0 : axes[0];
  const int axis = channels_last ? 1 : likeliest;
  const bool has_channels = !axes.empty() && shape[axis] > 1 && ElementCount(shape) > shape[axis];
  AxisMoments sums(has_channels ? shape[axis] : 1,
                   has_channels && !channels_last ? RowMajorStrides(shape)[axis] : 1);
  ForEachBlock(tensor.reading.value().Aligned(tensor.golden.stored), tensor.reading.value().vendor,
               [&](const BlockPair& block) {
                 const auto count = static_cast<size_t>(block.count);
                 sums.Add(block.first, {block.golden, count}, {block.actual, count});
                 for (int i = 0; i < block.count; ++i) {
                   const double error = Distance(block.golden[i], block.actual[i]);
                   ++bins[BinOf(error)];
                   picture.Add(block.first + i, block.golden[i], block.actual[i], error);
                 }
               });
  std::vector<std::pair<double, size_t>> channels;
  for (size_t c = 0; has_channels && c < sums.moments().size(); ++c) {
    if (const double sqnr = sums.moments()[c].Sqnr(); sqnr < INFINITY)
      channels.emplace_back(sqnr, c);
  }
  std::ranges::sort(channels);
  channels.resize(std::min<size_t>(channels.size(), kChannelsShown));
  for (const auto& [sqnr, c] : channels) json["channels"].push_back({c, JsonNumber(sqnr)});
  json["channel_axis"] = axis;
  json["histogram"] = bins;
  json["picture"] = picture.ToJson();
}

}  // namespace assay::analysis
