#include "analysis/profile.h"

#include <algorithm>

namespace assay::analysis {

void Profile::Entry::Add(const Entry& other) {
  seconds += other.seconds;
  elements += other.elements;
  second_tier += other.second_tier;
  exact_tier += other.exact_tier;
  assumed_ties += other.assumed_ties;
}

void Profile::Add(const runtime::NodeRun& run) {
  const auto [place, is_new] = places_.emplace(&run.node, entries_.size());
  if (is_new)
    entries_.push_back({run.node.Label(), run.node.op_type,
                        run.outputs.empty() ? "" : ShapeText(run.outputs[0].shape())});
  // The nodes of a subgraph report their own time.
  Entry own{.seconds = run.node.Subgraphs().empty() ? run.seconds : 0,
            .second_tier = run.counters.second_tier,
            .exact_tier = run.counters.exact_tier,
            .assumed_ties = run.counters.assumed_ties};
  for (const Tensor& output : run.outputs) own.elements += output.size();
  entries_[place->second].Add(own);
}

void Profile::Average(int64_t runs) {
  for (Entry& entry : entries_) {
    entry.seconds /= static_cast<double>(runs);
    for (int64_t* count :
         {&entry.elements, &entry.second_tier, &entry.exact_tier, &entry.assumed_ties})
      *count /= runs;
  }
}

Table Profile::TableOf(const std::vector<Entry>& entries, bool with_total) const {
  Entry total{"total"};
  for (const Entry& entry : entries_) total.Add(entry);
  Table table({"node", "operator", "shape", "ms", "share", "elements", "double-double", "exact",
               "assumed ties"});
  const auto add = [&](const Entry& entry) {
    table.Add({entry.label, entry.op_type, entry.shape, fmt::format("{:.3f}", 1e3 * entry.seconds),
               fmt::format("{:.1f}%", 100 * entry.seconds / std::max(total.seconds, 1e-12)),
               std::to_string(entry.elements), std::to_string(entry.second_tier),
               std::to_string(entry.exact_tier), std::to_string(entry.assumed_ties)});
  };
  std::ranges::for_each(entries, add);
  if (with_total) add(total);
  return table;
}

Table Profile::ByNode() const { return TableOf(entries_); }

Table Profile::ByOperator() const {
  std::vector<Entry> sums;
  for (const Entry& entry : entries_) {
    auto sum = std::ranges::find(sums, entry.op_type, &Entry::op_type);
    if (sum == sums.end()) sum = sums.insert(sum, {"all", entry.op_type});
    sum->Add(entry);
  }
  std::ranges::sort(sums, std::greater(), &Entry::seconds);
  return TableOf(sums);
}

Table Profile::SlowestNodes(size_t count) const {
  std::vector<Entry> slowest = entries_;
  std::ranges::stable_sort(slowest, std::greater(), &Entry::seconds);
  slowest.resize(std::min(count, slowest.size()));
  return TableOf(slowest, /*with_total=*/false);
}

formats::Json Profile::ToJson() const {
  formats::Json nodes = formats::Json::array();
  for (const Entry& entry : entries_) {
    nodes.push_back({{"node", entry.label},
                     {"operator", entry.op_type},
                     {"seconds", entry.seconds},
                     {"elements", entry.elements},
                     {"double_double", entry.second_tier},
                     {"exact", entry.exact_tier},
                     {"assumed_ties", entry.assumed_ties}});
  }
  return nodes;
}

}  // namespace assay::analysis
