#pragma once

// Collects where the time of a run goes, by node, and how many elements were so close to a rounding
// boundary that float64 could not settle them.

#include <unordered_map>

#include "base/table.h"
#include "formats/json.h"
#include "runtime/exec/executor.h"

namespace assay::analysis {

class Profile {
 public:
  void Add(const runtime::NodeRun& run);
  // Makes the figures those of one run, out of `runs` equal ones.
  void Average(int64_t runs);

  Table ByNode() const;
  // These two begin with the slowest.
  Table ByOperator() const;
  Table SlowestNodes(size_t count) const;
  formats::Json ToJson() const;

 private:
  struct Entry {
    std::string label;
    std::string op_type;
    std::string shape;
    double seconds = 0;
    int64_t elements = 0;
    int64_t second_tier = 0;
    int64_t exact_tier = 0;
    int64_t assumed_ties = 0;

    void Add(const Entry& other);
  };

  // Each share is of the whole run.
  Table TableOf(const std::vector<Entry>& entries, bool with_total = true) const;

  std::vector<Entry> entries_;
  std::unordered_map<const runtime::Node*, size_t> places_;
};

}  // namespace assay::analysis
