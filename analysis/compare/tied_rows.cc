#include "analysis/compare/tied_rows.h"

#include "analysis/measure/moments.h"
#include "analysis/measure/rows.h"
#include "analysis/task/box_layout.h"
#include "base/attempt.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

// Reordering needs the outputs in memory, so larger ones are left as they are.
constexpr int64_t kMaxElements = 1 << 23;

struct Ranking {
  Column scores;
  std::optional<Column> labels;
  int64_t rows;
};

std::optional<Ranking> RankingOf(const NamedTensors& golden) {
  // A TopK gives scores, and class numbers of their shape.
  const auto is_float = [&](size_t k) { return IsFloat(golden[k].second.type()); };
  if (golden.size() == 2 && golden[0].second.shape() == golden[1].second.shape() &&
      golden[0].second.rank() > 0 && is_float(0) != is_float(1))
    return Ranking{{is_float(0) ? size_t{0} : size_t{1}}, {}, golden[0].second.shape().back()};
  BoxLayout layout;
  if (!Succeeds([&] {
        layout = ReadBoxLayout({}, {&golden, 1});
      }) ||
      !layout.scores || layout.classes > 1)
    return std::nullopt;
  return Ranking{*layout.scores, layout.labels, layout.RowsPerImage(golden)};
}

// Rows may be reordered only if they are sorted by score. Otherwise a row's position may have a
// meaning, such as its anchor. NonMaxSuppression sorts each class by itself.
bool IsSorted(const Ranking& ranking, const NamedTensors& golden) {
  const Rows scores(ranking.scores, golden);
  const std::optional<Rows> labels =
      ranking.labels ? std::optional(Rows(*ranking.labels, golden)) : std::nullopt;
  if (ranking.rows < 2 || (labels && labels->size() != scores.size())) return false;
  double top = scores.At(0);
  for (int64_t row = 1; row < scores.size(); ++row) {
    top = std::max(top, scores.At(row));
    const bool starts_anew =
        row % ranking.rows == 0 || (labels && labels->At(row) > labels->At(row - 1));
    if (!starts_anew && !(scores.At(row) <= scores.At(row - 1))) return false;
  }
  // Faint scores would tie however the rows were ordered.
  return top >= kFaintScore;
}

Tensor ScoresOf(const Ranking& ranking, const NamedTensors& outputs) {
  const Rows rows(ranking.scores, outputs);
  std::vector<double> scores(rows.size());
  for (int64_t row = 0; row < rows.size(); ++row) scores[row] = rows.At(row);
  kernels::Context context;
  return Cast(Tensor::From({rows.size()}, scores), outputs[ranking.scores.output].second.type(),
              context);
}

}  // namespace

void AllowTiedRows(std::span<TensorReport> tensors, const CompareOptions& options) {
  std::vector<TensorReport*> outputs;
  int64_t size = 0;
  for (TensorReport& tensor : tensors) {
    if (tensor.golden.role != "output") continue;
    if (!tensor.reading || !tensor.reading->problem.empty() ||
        ToleranceOf(tensor.golden.stored.name, options).same_bits)
      return;
    outputs.push_back(&tensor);
    size += tensor.comparison.count;
  }
  if (size > kMaxElements || std::ranges::none_of(outputs, &TensorReport::Fails)) return;
  NamedTensors golden;
  for (const TensorReport* output : outputs)
    golden.emplace_back(output->golden.stored.name, output->golden.stored.Load());
  const std::optional<Ranking> ranking = RankingOf(golden);
  if (!ranking || !IsSorted(*ranking, golden)) return;

  NamedTensors vendor;
  Tensors own;
  Tensors theirs;
  for (size_t k = 0; k < outputs.size(); ++k) {
    own.push_back(golden[k].second);
    theirs.push_back(vendor.emplace_back("", outputs[k]->reading.value().Load()).second);
  }
  const Tolerance& tie = ToleranceOf(golden[ranking->scores.output].first, options);
  if (!Compare(ScoresOf(*ranking, golden), ScoresOf(*ranking, vendor), tie).passed) return;

  theirs = AlignRows(own, theirs, {ranking->rows}, RowOrder::kAny).tensors;
  std::vector<TensorReport> aligned;
  int64_t cured = 0;
  for (size_t k = 0; k < outputs.size(); ++k) {
    TensorReport& report = aligned.emplace_back(*outputs[k]);
    formats::StoredTensor& stored = report.reading.value().vendor;
    const formats::StoredTensor moved = formats::StoredInMemory("", "", theirs[k]);
    std::tie(stored.type, stored.byte_count, stored.open) =
        std::tie(moved.type, moved.byte_count, moved.open);
    report.reading.value().channels_last = false;
    report.reading.value().notes.emplace_back("rows whose scores tie have changed places");
    Measure(report, ToleranceOf(golden[k].first, options));
    if (report.Fails() && !outputs[k]->Fails()) return;
    cured += report.comparison.mean_abs_error < outputs[k]->comparison.mean_abs_error ? 1 : 0;
  }
  for (size_t k = 0; cured > 0 && k < outputs.size(); ++k) *outputs[k] = aligned[k];
}

}  // namespace assay::analysis
