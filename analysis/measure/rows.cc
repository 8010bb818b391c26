#include "analysis/measure/rows.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "analysis/measure/elements.h"
#include "base/text.h"
#include "base/types.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

// These three only limit the work. A row that cannot find its partner within them counts as wrong.
constexpr int64_t kFarthestMove = 300;
constexpr int64_t kMostRows = 10'000;
constexpr int64_t kMostColumns = 16;

// A tensor and its reference, as [batches, rows, columns].
struct Member {
  size_t index;
  int64_t columns;
  Elements own;
  Elements other;
  double unit;  // Zero for integers, which are equal or not.
};

class Group {
 public:
  Group(int64_t rows, int64_t other_rows) : rows_(rows), other_rows_(other_rows) {}

  void Add(size_t index, int64_t columns, const Tensor& own, const Tensor& other) {
    Member& member =
        members_.emplace_back(Member{index, columns, Elements(own), Elements(other), 0});
    for (int64_t i = 0; IsFloat(own.type()) && i < own.size(); ++i)
      member.unit += std::isfinite(member.own[i]) ? std::abs(member.own[i]) : 0;
    member.unit /= static_cast<double>(own.size());
  }

  void Align(int64_t batches, const Tensors& references, const Tensors& others, RowOrder order,
             Alignment& result) {
    bool is_sorted = false;
    for (int64_t batch = 0; batch < batches; ++batch) {
      if (!KeepsOrder(batch, is_sorted) && order == RowOrder::kSorted) return;
    }
    for (const Member& member : members_) {
      kernels::Context context;
      result.tensors[member.index] =
          Cast(references[member.index], others[member.index].type(), context).Clone();
    }
    result.surplus = std::max(result.surplus, std::abs(rows_ - other_rows_));
    for (int64_t batch = 0; batch < batches; ++batch) {
      for (int64_t row = 0; const int64_t partner : Partners(batch)) {
        for (size_t k = 0; partner >= 0 && k < members_.size(); ++k) {
          const auto& [index, columns, own, other, unit] = members_[k];
          std::memcpy(
              kernels::MutableElementAt(result.tensors[index], (batch * rows_ + row) * columns),
              kernels::ElementAt(others[index], (batch * other_rows_ + partner) * columns),
              columns * SizeOf(others[index].type()));
        }
        if (!is_sorted && partner >= 0)
          result.farthest = std::max(result.farthest, std::abs(partner - row));
        ++row;
      }
    }
  }

 private:
  // 1 if the column only rises, -1 if it only falls, 0 if it is constant, and else nothing.
  static std::optional<int> Trend(const Elements& x, int64_t first, int64_t rows, int64_t step) {
    int trend = 0;
    for (int64_t i = first + step; i < first + rows * step; i += step) {
      const int change = int{x[i] > x[i - step]} - int{x[i] < x[i - step]};
      if (change * trend < 0) return std::nullopt;
      trend = change != 0 ? change : trend;
    }
    return trend;
  }

  // Whether the vendor's rows are still sorted, if the golden's are. A short column may be sorted
  // by chance, so it is enough that one sorted column stays sorted.
  bool KeepsOrder(int64_t batch, bool& is_sorted) const {
    bool has_sorted = false;
    for (const auto& [index, columns, own, other, unit] : members_) {
      for (int64_t c = 0; unit > 0 && c < std::min(columns, kMostColumns); ++c) {
        const int trend = Trend(own, batch * rows_ * columns + c, rows_, columns).value_or(0);
        const auto theirs = Trend(other, batch * other_rows_ * columns + c, other_rows_, columns);
        has_sorted |= trend != 0;
        if (trend != 0 && theirs && *theirs != -trend) {
          is_sorted = true;
          return true;
        }
      }
    }
    return !has_sorted;
  }

  double Cost(int64_t row, int64_t other_row) const {
    double cost = 0;
    for (const auto& [index, columns, own, other, unit] : members_) {
      for (int64_t c = 0; c < columns; c += 1 + columns / kMostColumns) {
        const double distance = Distance(own[row * columns + c], other[other_row * columns + c]);
        if (distance > 0) cost += unit > 0 ? std::min(distance / unit, 1.0) : 1;
      }
    }
    return cost;
  }

  // For each of the golden's rows, the vendor's that is its partner, or -1. The match is greedy:
  // the closest pairs go first, and among equally close ones those that move least.
  runtime::IntList Partners(int64_t batch) const {
    std::vector<std::tuple<float, int32_t, int32_t, int32_t>> pairs;
    for (int64_t i = 0; i < rows_; ++i) {
      for (int64_t j = std::max<int64_t>(0, i - kFarthestMove);
           j < std::min(other_rows_, i + kFarthestMove); ++j)
        pairs.emplace_back(Cost(batch * rows_ + i, batch * other_rows_ + j), std::abs(i - j), i, j);
    }
    std::ranges::sort(pairs);
    runtime::IntList partners(rows_, -1);
    std::vector<bool> is_taken(other_rows_);
    for (const auto& [cost, move, i, j] : pairs) {
      if (partners[i] >= 0 || is_taken[j]) continue;
      partners[i] = j;
      is_taken[j] = true;
    }
    for (int64_t i = 0, j = 0; i < rows_; ++i) {
      while (j < other_rows_ && is_taken[j]) ++j;
      if (partners[i] < 0 && j < other_rows_) partners[i] = j++;
    }
    return partners;
  }

  int64_t rows_;
  int64_t other_rows_;
  std::vector<Member> members_;
};

}  // namespace

void NoteRowCount(const runtime::NodeRun& run, RowCounts& counts) {
  const std::string& type = run.node.op_type;
  if (type != "TopK" && !Is(run.node, runtime::kShapeFromData)) return;
  const int64_t axis = type == "NonZero" ? 1 : ParseInteger(TextOf(run.node, "axis")).value_or(0);
  counts.insert(run.outputs[0].shape()[FloorMod(axis, run.outputs[0].rank())]);
}

Alignment AlignRows(const Tensors& references, const Tensors& others, const RowCounts& counts,
                    RowOrder order) {
  Alignment result{others};
  std::map<std::array<int64_t, 3>, Group> groups;
  for (size_t k = 0; !counts.empty() && k < std::min(references.size(), others.size()); ++k) {
    const Tensor& own = references[k];
    const Tensor& other = others[k];
    if (own.size() == 0 || own.rank() != other.rank()) continue;
    int axis = -1;
    for (int a = own.rank() - 1; a >= 0; --a) {
      const int64_t length = own.shape()[a];
      if (counts.contains(length) && length <= kMostRows &&
          (length > 1 || own.shape() != other.shape()) &&
          runtime::WithLength(other.shape(), a, length) == own.shape())
        axis = a;
    }
    if (axis < 0) continue;
    const Shape around = runtime::AroundAxis(own.shape(), axis);
    const int64_t other_rows = other.shape()[axis];
    groups.try_emplace({around[0], around[1], other_rows}, around[1], other_rows)
        .first->second.Add(k, around[2], own, other);
  }
  for (auto& [key, group] : groups) group.Align(key[0], references, others, order, result);
  return result;
}

}  // namespace assay::analysis
