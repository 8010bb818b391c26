#include "analysis/task/yolo.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"

namespace assay::analysis {
namespace {

using Family = YoloHead::Family;

constexpr std::string_view kNames[] = {"yolov5", "yolov8", "yolox"};
constexpr int64_t kFinestStride = 8;
// YOLOv8 gives each side of a box as a distribution over this many distances.
constexpr int64_t kBins = 16;
constexpr int64_t kCocoClasses = 80;
constexpr double kCocoAnchors[] = {10, 13, 16,  30,  33, 23,  30,  61,  62,
                                   45, 59, 119, 116, 90, 156, 198, 373, 326};

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// How many of an anchor's channels come before the classes.
int64_t FirstClass(Family family) { return family == Family::kV8 ? 4 * kBins : 5; }

// The height and width of the input that is an image.
std::optional<std::pair<int64_t, int64_t>> ImageSize(const TensorMap& inputs) {
  for (const auto& [name, x] : inputs) {
    if (!x.is_array() || x.rank() != 4) continue;
    if (x.shape()[1] <= 4) return std::pair{x.shape()[2], x.shape()[3]};
    if (x.shape()[3] <= 4) return std::pair{x.shape()[1], x.shape()[2]};
  }
  return std::nullopt;
}

}  // namespace

class YoloHead::Reader {
 public:
  Reader(const commands::TaskOptions& options, Goldens goldens, const FirstInputs& inputs)
      : options_(options), goldens_(goldens), inputs_(inputs) {
    for (const auto& [name, x] : goldens[0]) head_.shapes_.push_back(x.shape());
  }

  std::optional<YoloHead> Read() {
    const std::string stated = Lowercase(options_.head);
    std::optional<Family> family;
    if (!stated.empty()) family = static_cast<Family>(std::ranges::find(kNames, stated) - kNames);
    const bool has_grids = ReadMaps(/*are_channels_last=*/false) || ReadMaps(true) ||
                           ReadRows(family == Family::kV5 ? 3 : 1);
    if (has_grids && !family) family = RecognizedFamily();
    if (has_grids && family && ReadChannels(*family)) return head_;
    std::vector<std::string> shapes;
    for (const Shape& shape : head_.shapes_) shapes.push_back(ShapeText(shape));
    ASSAY_REQUIRE(stated.empty(),
                  "outputs of the shapes {} are no raw head of {}; --metric can decode any other",
                  Join(shapes, ", "), stated);
    return std::nullopt;
  }

 private:
  // Each output is a map of one grid, and each grid is half as fine as the one before.
  bool ReadMaps(bool are_channels_last) {
    std::map<std::pair<int64_t, int64_t>, std::vector<Map>, std::greater<>> grids;
    for (size_t k = 0; k < head_.shapes_.size(); ++k) {
      const Shape& s = head_.shapes_[k];
      if (s.size() != 4 && s.size() != 5) return false;
      const int64_t size = ElementCount(s, 1, static_cast<int>(s.size()));
      if (s.size() == 5) {
        grids[{s[2], s[3]}].push_back({k, s[1] * s[4], size, s[4], 1, 0, s[2] * s[3] * s[4]});
      } else if (are_channels_last) {
        grids[{s[1], s[2]}].push_back({k, s[3], size, s[3], 1});
      } else {
        grids[{s[2], s[3]}].push_back({k, s[1], size, 1, s[2] * s[3]});
      }
    }
    std::vector<Level> levels;
    for (const auto& [grid, maps] : grids) {
      if (!levels.empty() &&
          grid != std::pair{(levels.back().height + 1) / 2, (levels.back().width + 1) / 2})
        return false;
      levels.push_back({grid.first, grid.second, 0, maps});
    }
    if (levels.size() < 2 || levels[0].width == 0) return false;
    const auto image = ImageSize(inputs_());
    double stride = kFinestStride;
    if (image)
      stride = std::rint(static_cast<double>(image->second) / static_cast<double>(levels[0].width));
    for (Level& level : levels) level.stride = std::exchange(stride, 2 * stride);
    head_.levels_ = levels;
    return true;
  }

  // The one output has the cells of three or four grids in turn, as its rows or its columns.
  bool ReadRows(int64_t anchors) {
    if (head_.shapes_.size() != 1 || head_.shapes_[0].size() != 3) return false;
    const Shape& shape = head_.shapes_[0];
    const auto image = ImageSize(inputs_());
    for (const int axis : {1, 2}) {
      const int64_t rows = shape[axis];
      const int64_t width = shape[3 - axis];
      const int64_t per_row = axis == 1 ? width : 1;
      for (const int count : {3, 4}) {
        // Without the input, a square: its grids have 1 + 4 + 16 + ... times the coarsest's cells.
        const int64_t coarsest = rows / anchors / (count == 3 ? 21 : 85);
        const int64_t side = std::llround(std::sqrt(coarsest)) * (kFinestStride << (count - 1));
        const auto [tall, wide] = image.value_or(std::pair{side, side});
        std::vector<Level> levels;
        int64_t row = 0;
        for (int64_t stride = kFinestStride; std::ssize(levels) < count; stride *= 2) {
          Level& level =
              levels.emplace_back(Level{(tall + stride - 1) / stride, (wide + stride - 1) / stride,
                                        static_cast<double>(stride)});
          const int64_t cells = level.height * level.width;
          level.maps = {{0, anchors * width, rows * width, per_row, axis == 1 ? 1 : rows,
                         row * per_row, cells * per_row}};
          row += anchors * cells;
        }
        if (row != rows || rows == 0) continue;
        head_.levels_ = levels;
        return true;
      }
    }
    return false;
  }

  // The family that the outputs' form shows beyond doubt, if any. Other detectors have such grids
  // too.
  std::optional<Family> RecognizedFamily() {
    const std::vector<Map>& maps = head_.levels_[0].maps;
    const int64_t channels = maps[0].channels;
    if (head_.shapes_[0].size() == 5) return Family::kV5;
    if (maps.size() > 1) return Family::kV8;  // ReadChannels asks for its 64 channels of boxes.
    if (channels == FirstClass(Family::kV8) + kCocoClasses && !LieWithin(0, 4, channels, 1))
      return Family::kV8;
    if (head_.shapes_[0].size() == 3) {
      // Other heads give distances to a box's sides, which are never negative.
      const bool has_offsets = channels > 5 && !LieWithin(0, 0, 4, INFINITY);
      return has_offsets && LieWithin(0, 4, channels, 1) ? std::optional(Family::kX) : std::nullopt;
    }
    if (channels == 3 * (FirstClass(Family::kV5) + kCocoClasses)) return Family::kV5;
    if (channels == FirstClass(Family::kX) + kCocoClasses) return Family::kX;
    return std::nullopt;
  }

  bool ReadChannels(Family family) {
    head_.family_ = family;
    head_.anchors_per_cell_ = family == Family::kV5 ? 3 : 1;
    for (Level& level : head_.levels_) {
      std::vector<Map>& maps = level.maps;
      // Rockchip's export adds the sum of the scores, which only speeds up the search.
      const bool is_apart = family == Family::kV8 && maps[0].channels == FirstClass(family) &&
                            (maps.size() == 2 || (maps.size() == 3 && maps[2].channels == 1));
      if (maps.size() > 1 && !is_apart) return false;
      const int64_t width = maps[0].channels / head_.anchors_per_cell_;
      const int64_t classes = is_apart ? maps[1].channels : width - FirstClass(family);
      if (classes < 1 || width * head_.anchors_per_cell_ != maps[0].channels ||
          (head_.classes_ > 0 && classes != head_.classes_))
        return false;
      head_.classes_ = classes;
      if (maps[0].per_anchor == 0) maps[0].per_anchor = width * maps[0].per_channel;
    }
    const int64_t first = FirstClass(family);
    head_.are_logits_ = head_.levels_[0].maps.size() > 1
                            ? !LieWithin(1, 0, head_.classes_, 1)
                            : !LieWithin(0, first, first + head_.classes_, 1);
    if (family == Family::kV5) ReadAnchors();
    return true;
  }

  // Whether those channels of a map of the finest grid lie from 0 to `high` in all goldens.
  bool LieWithin(size_t place, int64_t first, int64_t end, double high) const {
    const Level& level = head_.levels_[0];
    const Map& map = level.maps[place];
    for (const NamedTensors& golden : goldens_) {
      if (golden[map.output].second.shape() != head_.shapes_[map.output]) continue;
      const Elements values(golden[map.output].second);
      for (int64_t cell = 0; cell < level.height * level.width && values.size() > 0; ++cell) {
        for (int64_t c = first; c < end; ++c) {
          const double value = values[map.first + cell * map.per_cell + c * map.per_channel];
          if (value < 0 || value > high) return false;
        }
      }
    }
    return true;
  }

  void ReadAnchors() {
    head_.has_own_anchors_ = !options_.anchors.empty();
    if (!head_.has_own_anchors_) head_.anchors_.assign(kCocoAnchors, std::end(kCocoAnchors));
    for (const std::string& word : Split(options_.anchors, ", ;[]")) {
      if (word.empty()) continue;
      const double length = head_.anchors_.emplace_back(ParseDouble(word).value_or(0));
      ASSAY_REQUIRE(length > 0, "expected lengths in pixels in --anchors, got {}", Quoted(word));
    }
    ASSAY_REQUIRE(head_.anchors_.size() == 6 * head_.levels_.size(),
                  "a YOLOv5 head with {} grids needs --anchors with {} numbers: three widths and "
                  "heights for each grid, the finest first",
                  head_.levels_.size(), 6 * head_.levels_.size());
  }

  const commands::TaskOptions& options_;
  Goldens goldens_;
  const FirstInputs& inputs_;
  YoloHead head_;
};

std::optional<YoloHead> YoloHead::Read(const commands::TaskOptions& options, Goldens goldens,
                                       const FirstInputs& inputs) {
  return Reader(options, goldens, inputs).Read();
}

std::vector<size_t> YoloHead::Reads() const {
  std::vector<size_t> places(shapes_.size());
  std::iota(places.begin(), places.end(), 0);
  return places;
}

std::array<double, 4> YoloHead::CornersOf(size_t level, int64_t cell, int64_t anchor,
                                          const std::function<double(int64_t)>& number) const {
  const auto& [height, width, stride, maps] = levels_[level];
  const auto expected_distance = [&](int64_t side) {
    double top = -INFINITY;
    for (int64_t bin = 0; bin < kBins; ++bin) top = std::max(top, number(side * kBins + bin));
    double sum = 0;
    double weighted = 0;
    for (int64_t bin = 0; bin < kBins; ++bin) {
      const double weight = std::exp(number(side * kBins + bin) - top);
      sum += weight;
      weighted += weight * static_cast<double>(bin);
    }
    return weighted / sum;
  };
  const auto share = [&](int64_t c) { return are_logits_ ? Sigmoid(number(c)) : number(c); };
  std::array<double, 4> corners;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t place = axis == 0 ? cell % width : cell / width;
    auto centre = static_cast<double>(place);
    double before;  // From the centre to the box's sides, in cells.
    double after;
    if (family_ == Family::kV8) {
      centre += 0.5;
      before = expected_distance(axis);
      after = expected_distance(axis + 2);
    } else if (family_ == Family::kX) {
      centre += number(axis);
      before = after = std::exp(number(axis + 2)) / 2;
    } else {
      centre += 2 * share(axis) - 0.5;
      const double length = anchors_[6 * level + 2 * anchor + axis] / stride;
      before = after = std::pow(2 * share(axis + 2), 2) * length / 2;
    }
    corners[axis] = (centre - before) * stride;
    corners[axis + 2] = (centre + after) * stride;
  }
  return corners;
}

std::vector<Box> YoloHead::Decode(const NamedTensors& outputs, double min_score) const {
  for (size_t k = 0; k < outputs.size(); ++k) {
    ASSAY_REQUIRE(outputs[k].second.shape() == shapes_[k],
                  "a raw head is decoded on one size of image, but {} is {} and then {}; give "
                  "--resize, or use --metric",
                  Quoted(outputs[k].first), ShapeText(shapes_[k]),
                  ShapeText(outputs[k].second.shape()));
  }
  const auto chance = [&](double x) { return are_logits_ ? Sigmoid(x) : x; };
  std::vector<Box> boxes;
  for (size_t level = 0; level < levels_.size(); ++level) {
    const std::vector<Map>& maps = levels_[level].maps;
    const Map& box_map = maps[0];
    const Map& score_map = maps[maps.size() > 1 ? 1 : 0];
    const int64_t first_class = maps.size() > 1 ? 0 : FirstClass(family_);
    const Elements box_values(outputs[box_map.output].second);
    const Elements score_values(outputs[score_map.output].second);
    const int64_t cells = levels_[level].height * levels_[level].width;
    for (int64_t i = 0; i < shapes_[0][0] * anchors_per_cell_ * cells; ++i) {
      const int64_t cell = i % cells;
      const int64_t anchor = i / cells % anchors_per_cell_;
      const int64_t image = i / cells / anchors_per_cell_;
      const auto at = [&](const Map& map, int64_t channel) {
        return map.first + image * map.per_image + anchor * map.per_anchor + cell * map.per_cell +
               channel * map.per_channel;
      };
      const auto number = [&](int64_t c) { return box_values[at(box_map, c)]; };
      const auto class_score = [&](int64_t c) {
        return score_values[at(score_map, first_class + c)];
      };
      int64_t best = 0;
      for (int64_t c = 1; c < classes_; ++c) best = class_score(c) > class_score(best) ? c : best;
      const double objectness = family_ == Family::kV8 ? 1 : chance(number(4));
      const double score = objectness * chance(class_score(best));
      if (!(score >= min_score)) continue;
      Decision slopes = {{score_map.output, at(score_map, first_class + best),
                          SlopeOf(score, score / objectness, are_logits_)}};
      if (family_ != Family::kV8)
        slopes.push_back({box_map.output, at(box_map, 4), SlopeOf(score, objectness, are_logits_)});
      boxes.push_back({CornersOf(level, cell, anchor, number), score, best, image, slopes});
    }
  }
  return Suppressed(boxes);
}

std::string YoloHead::Text() const {
  std::vector<std::string> strides;
  for (const Level& level : levels_) strides.push_back(fmt::format("{}", level.stride));
  std::string text =
      fmt::format("a raw {} head, with {} class score{}{}, strides of {}",
                  kNames[static_cast<int>(family_)], classes_, classes_ == 1 ? "" : "s",
                  are_logits_ ? " after a sigmoid" : "", Join(strides, ", "));
  if (family_ == Family::kV5)
    text += has_own_anchors_ ? " and your anchors" : " and COCO's anchors (--anchors gives others)";
  return text + ", through NMS";
}

}  // namespace assay::analysis
