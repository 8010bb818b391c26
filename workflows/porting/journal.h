#pragma once

// What a port has found out so far, in a hidden folder of its result, so that a run which was
// stopped need not ask the SDK again. Entries only steer: the final check is never taken from here.

#include "workflows/workflow.h"

namespace assay::workflows {

class Journal {
 public:
  // Without a folder it lasts only for this run. `context` is all that every entry depends on.
  Journal(const fs::path& result, std::string context);

  // The entry for `key`, which `make` gives if there is none yet.
  Json Remembered(const std::string& key, const std::function<Json()>& make);
  // A name for a folder that goes with an entry.
  fs::path PlaceFor(const std::string& key) const;
  // How many entries came from an earlier run.
  int64_t resumed() const { return resumed_; }
  // Removes the entries of all runs.
  void Clear() const;

 private:
  fs::path folder_;
  std::string context_;
  std::map<std::string, Json> entries_;
  int64_t resumed_ = 0;
};

}  // namespace assay::workflows
