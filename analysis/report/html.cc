#include "analysis/report/html.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/compare/metrics.h"
#include "analysis/report/compare_report.h"
#include "formats/text_file.h"

namespace assay::analysis {
namespace {

using formats::Json;

constexpr std::string_view kPage =
#include "report_page.inc"
    ;

constexpr int kLowestDecade = -12;
constexpr int kDecades = 18;
constexpr size_t kMostPictures = 600;

// The last two axes at the worst element. A pixel shows the worst of the elements that it covers.
class Picture {
 public:
  Picture(const TensorReport& tensor, int64_t side)
      : shape_(tensor.golden.stored.type->shape), worst_(tensor.comparison.worst_index) {
    while (shape_.size() < 2) {
      shape_.insert(shape_.begin(), 1);
      worst_.insert(worst_.begin(), 0);
    }
    rows_ = shape_[shape_.size() - 2];
    columns_ = shape_.back();
    channels_ = tensor.reading->channels_last ? shape_[1] : 1;
    height_ = std::min(rows_, side);
    width_ = std::min(columns_, side * side / std::max<int64_t>(height_, side / 4));
    pixels_.assign(height_ * width_, {0, 0, -1});
    plane_ = Dot(worst_, RowMajorStrides(shape_)) / (rows_ * columns_);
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
                 {"plane", SubShape(worst_, 0, static_cast<int>(worst_.size()) - 2)}};
    for (int layer = 0; const char* name : {"golden", "vendor", "difference"}) {
      const auto [low, high] = layer == 2 ? std::pair{0.0, Range(2).second} : Range(0);
      std::string bytes;
      for (const auto& pixel : pixels_) {
        const double level =
            high > low ? std::clamp((pixel[layer] - low) / (high - low), 0.0, 1.0) : 0;
        bytes += static_cast<char>(std::isfinite(pixel[layer]) ? std::lround(254 * level) : 255);
      }
      json[name] = {{"low", low}, {"high", high}, {"pixels", formats::EncodeBase64(bytes)}};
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

  Shape shape_;
  Shape worst_;
  int64_t rows_;
  int64_t columns_;
  int64_t channels_;
  int64_t height_;
  int64_t width_;
  int64_t plane_;
  std::vector<std::array<double, 3>> pixels_;
};

// The histogram has a bin for zero, one per decade, and one for errors that are not finite.
int BinOf(double error) {
  if (error == 0) return 0;
  if (std::isinf(error)) return kDecades + 1;
  const auto decade = static_cast<int>(std::floor(std::log10(error)));
  return 1 + std::clamp(decade - kLowestDecade, 0, kDecades - 1);
}

void AddDetails(const TensorReport& tensor, int64_t side, Json& json) {
  Picture picture(tensor, side);
  std::vector<int64_t> bins(kDecades + 2);
  ForEachBlock(tensor.reading->Aligned(tensor.golden.stored), tensor.reading->vendor,
               [&](const BlockPair& block) {
                 for (int i = 0; i < block.count; ++i) {
                   const double golden = block.golden[i];
                   const double vendor = block.actual[i];
                   const double error = Distance(golden, vendor);
                   ++bins[BinOf(error)];
                   picture.Add(block.first + i, golden, vendor, error);
                 }
               });
  json["histogram"] = bins;
  json["picture"] = picture.ToJson();
}

}  // namespace

std::string ToHtml(const CompareReport& report, bool passed, const std::string& headline,
                   const std::vector<std::string>& details) {
  Json json = ToJson(report);
  json.update({{"passed", passed},
               {"summary", headline},
               {"details", details},
               {"lowest_decade", kLowestDecade}});
  // With too many tensors for pictures of all, those that fail come first.
  std::vector<size_t> order;
  for (size_t i = 0; i < report.tensors.size(); ++i) {
    if (report.tensors[i].comparison.count > 0) order.push_back(i);
  }
  std::stable_partition(order.begin(), order.end(),
                        [&](size_t i) { return report.tensors[i].Fails(); });
  order.resize(std::min(order.size(), kMostPictures));
  for (const size_t i : order)
    AddDetails(report.tensors[i], order.size() <= 40 ? 160 : 56, json["tensors"][i]);
  // No name can end the script element or open a comment.
  const std::string data =
      Join(Split(json.dump(-1, ' ', true, Json::error_handler_t::replace), "<"), "\\u003c");
  constexpr std::string_view kMark = "REPORT_DATA";
  return std::string(kPage).replace(kPage.find(kMark), kMark.size(), data);
}

}  // namespace assay::analysis
