#pragma once

// One conversion of a model by an SDK, calibrated on some samples and run on others.

#include "workflows/samples.h"
#include "workflows/sdk/trial.h"

namespace assay::workflows {

// The samples' inputs as files, which serve any model with those inputs. It must not outlive the
// backend.
class SavedSamples {
 public:
  SavedSamples(vendors::Backend& backend, const runtime::Executor& executor, const Samples& samples,
               const Monitor& monitor);
  SavedSamples(const SavedSamples&) = delete;
  SavedSamples& operator=(const SavedSamples&) = delete;
  ~SavedSamples();

  const std::vector<fs::path>& files() const { return files_; }
  const std::map<std::string, std::string>& feed() const { return feed_; }

 private:
  std::vector<fs::path> files_;
  std::map<std::string, std::string> feed_;
};

struct ConversionOptions {
  bool is_as_saved = false;  // The SDK gets a copy of the model's own files.
  bool keeps_files = false;  // It saves the converted model, and tells its encodings.
};

vendors::Outcome Convert(vendors::Backend& backend, const Trial& trial,
                         const SavedSamples& calibrating, const SavedSamples& judging,
                         const ConversionOptions& options = {});

// Of an outcome that ran. With the trial, an output that the SDK has flattened gets its shape back.
TensorMap OutputsOf(const vendors::Outcome& outcome, size_t sample, const Trial* trial = nullptr);

}  // namespace assay::workflows
