#include "analysis/task/box_layout.h"

#include "analysis/task/boxes.h"
#include "base/fail.h"
#include "base/text.h"

namespace assay::analysis {
namespace {

// The number of boxes that tells corners from a centre and a size. Misread as corners, most boxes
// run backwards: all but those that cover about the image's top left quarter.
constexpr int64_t kMinRowsForForm = 32;
// A model that has done its own NMS returns a few hundred rows at most.
constexpr int64_t kMaxFinalRows = 1000;

class LayoutReader {
 public:
  LayoutReader(const commands::TaskOptions& options, Goldens goldens)
      : options_(options),
        goldens_(goldens),
        outputs_(*std::ranges::max_element(goldens, {}, SizeOfAll)) {}

  BoxLayout Read() {
    const size_t place = FindBoxes();
    const Shape& shape = outputs_[place].second.shape();
    const bool has_four = shape.back() == 4 || (shape.end()[-2] == 4 && shape.size() == 3 &&
                                                outputs_.size() > 1 && !CouldBePacked(place));
    layout_.boxes = {place, 0, has_four ? 4 : shape.back(), has_four && shape.back() != 4};
    if (has_four) {
      ReadSeparate();
    } else {
      ReadPacked(place);
    }
    ReadForm();
    RequireBoxes(layout_, goldens_);
    return layout_;
  }

 private:
  static int64_t SizeOfAll(const NamedTensors& outputs) {
    int64_t size = 0;
    for (const auto& [name, x] : outputs) size += x.size();
    return size;
  }

  // How many rows of all goldens pass a test, which is given a function from an offset to a value.
  template <class Test>
  int64_t Count(const Column& column, const Test& test) const {
    int64_t count = 0;
    for (const NamedTensors& golden : goldens_) {
      const Rows rows(column, golden);
      for (int64_t row = 0; row < rows.size(); ++row)
        count += test([&](int64_t offset) { return rows.At(row, offset); }) ? 1 : 0;
    }
    return count;
  }
  int64_t RowCount(const Column& column) const {
    return Count(column, [](const auto&) { return true; });
  }
  bool HoldsIntegers(const Column& column) const {
    return Count(column, [](const auto& at) { return at(0) != std::rint(at(0)); }) == 0;
  }
  bool HoldsProbabilities(const Column& column) const {
    return Count(column, [](const auto& at) { return at(0) < 0 || at(0) > 1; }) == 0;
  }
  static Column AtColumn(Column column, int64_t index) {
    column.index = index;
    return column;
  }

  // Whether an output of 4 x N could be four packed rows of up to 7 numbers, and not N transposed
  // boxes.
  bool CouldBePacked(size_t place) const {
    const int64_t width = outputs_[place].second.shape().back();
    return width <= 7 && !RoleOf(options_, "scores", outputs_);
  }

  size_t FindBoxes() const {
    std::vector<size_t> places;
    if (const auto stated = RoleOf(options_, "boxes", outputs_)) places = {*stated};
    const auto gather = [&](const auto& fits) {
      if (!places.empty()) return;
      for (size_t k = 0; k < outputs_.size(); ++k) {
        const Tensor& x = outputs_[k].second;
        const bool has_role =
            k == RoleOf(options_, "scores", outputs_) || k == RoleOf(options_, "labels", outputs_);
        if (x.rank() >= 2 && (!has_role || outputs_.size() == 1) && fits(x)) places.push_back(k);
      }
    };
    gather([](const Tensor& x) { return IsFloat(x.type()) && x.shape().back() == 4; });
    gather([](const Tensor& x) {
      return IsFloat(x.type()) && x.shape().back() > 4 &&
             x.rank() == 3 + (x.rank() > 3 && x.shape()[1] == 1 ? 1 : 0);
    });
    gather([](const Tensor& x) { return x.rank() <= 3 && x.shape().back() == 4; });
    gather(
        [](const Tensor& x) { return IsFloat(x.type()) && x.rank() == 2 && x.shape().back() > 4; });
    places = Preferring("box", places, outputs_);
    // Of boxes and scores that both have rows of four, only scores stay within 0 and 1.
    const auto is_probability = [&](size_t k) { return HoldsProbabilities({k}); };
    if (!std::ranges::all_of(places, is_probability)) std::erase_if(places, is_probability);
    ASSAY_REQUIRE(places.size() == 1,
                  "--task detect needs one output with rows of boxes, and {} fit; name it with "
                  "--role boxes=NAME. A raw head still needs its grid, strides or anchors: name a "
                  "YOLO's with --head, or decode it in --metric",
                  places.size());
    const auto& [name, x] = outputs_[places[0]];
    ASSAY_REQUIRE(x.rank() >= 2 && x.shape().back() >= 4, "expected rows of boxes in {}, got {}",
                  Quoted(name), ShapeText(x.shape()));
    return places[0];
  }

  // Reads the layout of a model whose boxes, scores and labels each have an output.
  void ReadSeparate() {
    const auto& [boxes_name, boxes] = outputs_[layout_.boxes.output];
    const int64_t rows = boxes.size() / 4;
    std::optional<size_t> scores = RoleOf(options_, "scores", outputs_);
    std::optional<size_t> labels = RoleOf(options_, "labels", outputs_);
    std::vector<size_t> for_scores;
    std::vector<size_t> for_labels;
    for (size_t k = 0; k < outputs_.size(); ++k) {
      const auto& [name, x] = outputs_[k];
      if (k == layout_.boxes.output || k == scores || k == labels) continue;
      if (NameHas(name, "num count valid") &&
          x.size() == (boxes.rank() > 2 ? boxes.shape()[0] : 1)) {
        layout_.counts = {k};
      } else if (x.size() == rows && (!IsFloat(x.type()) ||
                                      (!NameHas(name, "score conf prob") && HoldsIntegers({k})))) {
        for_labels.push_back(k);
      } else if (x.size() == rows || (rows > 0 && x.size() % rows == 0 && x.rank() <= 3)) {
        for_scores.push_back(k);
      }
    }
    // Scores that are all 0 or 1 look like labels.
    const auto whole_scores = std::ranges::find_if(for_labels, [&](size_t k) {
      return IsFloat(outputs_[k].second.type()) && HoldsProbabilities({k}) &&
             !NameHas(outputs_[k].first, "label class");
    });
    if (for_scores.empty() && whole_scores != for_labels.end()) {
      for_scores.push_back(*whole_scores);
      for_labels.erase(whole_scores);
    }
    if (!scores)
      scores = OnlyOne("scores", Preferring("score conf prob logit cls", for_scores, outputs_));
    if (!labels) labels = OnlyOne("labels", Preferring("label class cls", for_labels, outputs_));
    if (labels) {
      ASSAY_REQUIRE(outputs_[*labels].second.size() == rows,
                    "expected a label for each of the boxes {} in {}, got {}",
                    ShapeText(boxes.shape()), Quoted(outputs_[*labels].first),
                    ShapeText(outputs_[*labels].second.shape()));
      layout_.labels = {*labels};
    }
    if (scores) ReadScores(*scores, rows);
  }

  std::optional<size_t> OnlyOne(std::string_view role, const std::vector<size_t>& places) const {
    ASSAY_REQUIRE(places.size() <= 1,
                  "{} or {} may hold the boxes' {}; say which with --role {}=NAME",
                  Quoted(outputs_[places[0]].first), Quoted(outputs_[places[1]].first), role, role);
    return places.empty() ? std::nullopt : std::optional(places[0]);
  }

  void ReadScores(size_t place, int64_t rows) {
    const auto& [name, x] = outputs_[place];
    const int64_t classes = layout_.classes = rows > 0 ? x.size() / rows : 1;
    const bool is_transposed = classes > 1 && x.rank() > 1 && x.shape().back() != classes;
    ASSAY_REQUIRE(classes > 0 && classes * rows == x.size() &&
                      (!is_transposed || x.shape().end()[-2] == classes),
                  "expected scores for each of the {} boxes in {}, got {}", rows, Quoted(name),
                  ShapeText(x.shape()));
    const Column scores = {place, 0, classes, is_transposed};
    layout_.scores = scores;
    if (classes == 1) return;
    layout_.is_raw = true;
    const auto sums_to_one = [&](const auto& at) {
      double sum = 0;
      for (int64_t c = 0; c < classes; ++c) sum += at(c);
      return std::abs(sum - 1) < 0.01;
    };
    const bool are_logits = !HoldsProbabilities({place});
    const int64_t all = RowCount(scores);
    if (!are_logits && Count(scores, sums_to_one) < all) return;
    // Most candidates are no object, which a softmax makes its first or its last class.
    for (const int64_t end : {classes - 1, int64_t{0}}) {
      const auto wins = [&](const auto& at) {
        for (int64_t c = 0; c < classes; ++c) {
          if (at(c) > at(end)) return false;
        }
        return !are_logits || at(end) > 0;
      };
      if (2 * Count(scores, wins) > all) layout_.background = end;
    }
    if (are_logits)
      layout_.activation =
          layout_.background ? BoxLayout::Activation::kSoftmax : BoxLayout::Activation::kSigmoid;
  }

  // How many columns from the fifth on lie within 0 and 1. Key points or masks may follow them.
  int64_t ProbabilityColumns(const Column& table) const {
    int64_t end = 4;
    while (end < table.width && HoldsProbabilities(AtColumn(table, end))) ++end;
    return end - 4;
  }

  // Reads the layout of a single output whose rows hold the boxes together with their scores.
  void ReadPacked(size_t place) {
    const Shape& shape = outputs_[place].second.shape();
    const Column plain = layout_.boxes;
    const Column transposed = {place, 0, shape.end()[-2], true};
    if (transposed.width > 4 && plain.width > 7) {
      const int64_t plain_scores = ProbabilityColumns(plain);
      const int64_t transposed_scores = ProbabilityColumns(transposed);
      if (transposed_scores > 0 && (plain_scores == 0 || plain.width > transposed.width)) {
        ReadCandidates(transposed, transposed_scores);
        return;
      }
    }
    const auto is_integer = [&](int64_t index) { return HoldsIntegers(AtColumn(plain, index)); };
    const auto read = [&](int64_t boxes, int64_t score, std::optional<int64_t> label) {
      layout_.boxes.index = boxes;
      layout_.scores = AtColumn(plain, score);
      if (label) layout_.labels = AtColumn(plain, *label);
    };
    // Padding is often -1.
    const auto is_score = [&](int64_t index) {
      return Count(AtColumn(plain, index), [](const auto& at) { return at(0) > 1; }) == 0;
    };
    const int64_t width = plain.width;
    const int64_t images = shape.size() > 2 ? shape[0] : 1;
    const bool starts_with_image = width == 7 && is_integer(0) && (is_score(0) || !is_score(4));
    if (width == 7 && is_integer(0) && is_integer(1) && is_score(2) && !is_integer(2)) {
      layout_.images = plain;
      read(3, 2, 1);
    } else if (starts_with_image && is_integer(5) && is_score(6)) {
      layout_.images = plain;
      read(1, 6, 5);
    } else if (width == 5) {
      read(0, 4, std::nullopt);
      FindLabelsBeside(plain);
    } else if (is_integer(5) && is_score(4) && (width == 6 || !is_score(5))) {
      read(0, 4, 5);
    } else if (width == 6 && is_integer(4) && is_score(5)) {
      read(0, 5, 4);
    } else if (width == 6 && is_integer(0) && is_score(1) && !is_integer(1)) {
      read(2, 1, 0);
    } else {
      ReadCandidates(plain, ProbabilityColumns(plain));
      return;
    }
    layout_.is_raw = images > 0 && Rows(plain, outputs_).size() > kMaxFinalRows * images;
  }

  // Rows of a box and a score may have their classes in another output.
  void FindLabelsBeside(const Column& table) {
    const int64_t rows = Rows(table, outputs_).size();
    std::vector<size_t> places;
    for (size_t k = 0; k < outputs_.size(); ++k) {
      if (k != table.output && outputs_[k].second.size() == rows && HoldsIntegers({k}))
        places.push_back(k);
    }
    std::optional<size_t> labels = RoleOf(options_, "labels", outputs_);
    if (!labels) labels = OnlyOne("labels", Preferring("label class cls", places, outputs_));
    if (labels) layout_.labels = {*labels};
  }

  // YOLO's head: a box, maybe the chance that it is an object, and a score for each class.
  void ReadCandidates(const Column& table, int64_t scores) {
    const auto& [name, x] = outputs_[table.output];
    ASSAY_REQUIRE(
        scores > 0,
        "the rows of {}, {}, are in no form of box that assay knows: no score from 0 to 1 follows "
        "the first four numbers. Name a YOLO's raw head with --head, or decode it in --metric",
        Quoted(name), ShapeText(x.shape()));
    const auto best_class = [&](const auto& at) {
      double best = 0;
      for (int64_t c = 5; c < 4 + scores; ++c) best = std::max(best, at(c));
      return best;
    };
    // Is the fifth number YOLOv5's objectness, or the first of YOLOv8's class scores? YOLOv8's
    // output is usually transposed. If it is not, most of its rows have no high score at all, and
    // the fifth number is never high together with a class, as YOLOv5's is for each object.
    const int64_t all = RowCount(table);
    const int64_t low_rows = Count(table, [&](const auto& at) { return best_class(at) < 0.02; });
    const int64_t high_rows = Count(table, [&](const auto& at) { return best_class(at) > 0.5; });
    const int64_t together =
        Count(table, [&](const auto& at) { return at(4) > 0.5 && best_class(at) > 0.5; });
    const bool has_objectness = scores > 1 && !table.is_transposed &&
                                (together > 0 || high_rows == 0 || 2 * low_rows < all);
    layout_.boxes = table;
    layout_.is_raw = true;
    layout_.form = BoxLayout::Form::kCentre;
    if (has_objectness) layout_.objectness = AtColumn(table, 4);
    layout_.scores = AtColumn(table, has_objectness ? 5 : 4);
    layout_.classes = scores - (has_objectness ? 1 : 0);
  }

  // Tells corners from a centre and a size. A centre's coordinate usually exceeds the side, while a
  // first corner hardly ever exceeds the second.
  void ReadForm() {
    const int64_t rows =
        Count(layout_.boxes, [](const auto& at) { return at(2) > 0 || at(3) > 0; });
    const int64_t backwards =
        Count(layout_.boxes, [](const auto& at) { return at(2) < at(0) || at(3) < at(1); });
    layout_.is_sure = rows >= kMinRowsForForm;
    if (3 * backwards > rows) {
      layout_.form = BoxLayout::Form::kCentre;
    } else if (layout_.is_sure) {
      layout_.form = BoxLayout::Form::kCorners;
    }
    const std::string& stated = options_.box_form;
    if (stated == "corners") {
      layout_.form = BoxLayout::Form::kCorners;
    } else if (stated == "corner-size") {
      layout_.form = BoxLayout::Form::kCornerAndSize;
    } else if (!stated.empty()) {
      layout_.form = BoxLayout::Form::kCentre;
    }
  }

  const commands::TaskOptions& options_;
  Goldens goldens_;
  const NamedTensors& outputs_;  // The sample with the most rows, whose shapes tell most.
  BoxLayout layout_;
};

}  // namespace

Rows::Rows(const Column& column, const NamedTensors& outputs)
    : column_(column),
      values_(outputs[column.output].second),
      run_(column.is_transposed && values_.size() > 0 ? outputs[column.output].second.shape().back()
                                                      : 1) {}

int64_t BoxLayout::RowsPerImage(const NamedTensors& outputs) const {
  const Tensor& x = outputs[boxes.output].second;
  return x.size() / boxes.width / std::max<int64_t>(x.rank() > 2 ? x.shape()[0] : 1, 1);
}

std::string BoxLayout::Text() const {
  std::string text = "corners";
  if (form == Form::kCentre) text = "centre and size";
  if (form == Form::kCornerAndSize) text = "corner and size";
  if (!scores) text += ", without scores";
  if (classes > 1) text += fmt::format(", with {} class scores", classes);
  if (objectness) text += " times objectness";
  if (activation != Activation::kNone)
    text += activation == Activation::kSigmoid ? " after a sigmoid" : " after a softmax";
  if (background) text += fmt::format(", class {} as background", *background);
  return is_raw ? text + ", through NMS" : text;
}

BoxLayout ReadBoxLayout(const commands::TaskOptions& options, Goldens goldens) {
  return LayoutReader(options, goldens).Read();
}

}  // namespace assay::analysis
