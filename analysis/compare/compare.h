#pragma once

// `assay compare`: measures a vendor's tensors against the goldens. For a data set, results.h finds
// each sample's files. Within a sample, pairing.h matches the tensors by name, reading.h decides
// how each one's bytes are to be read, and metrics.h measures it.

#include "analysis/compare/reading.h"
#include "analysis/compare/results.h"
#include "analysis/task/task.h"
#include "formats/golden_reader.h"

namespace assay::analysis {

// For class scores: the share of rows with the same best class, and of the best k that are shared.
struct TopAgreement {
  int64_t k;
  double top_1;
  double top_k;
};

struct TensorReport {
  std::string sample;  // Its golden's folder. Empty unless a data set is compared.
  formats::GoldenTensor golden;
  std::optional<Reading> reading;  // Nothing without a partner.
  std::string vendor_name;
  Comparison comparison;
  std::optional<TopAgreement> top;
  std::string source;  // The sample's input file.

  bool Fails() const { return reading ? !comparison.passed : golden.role == "output"; }
  // "identical", "passed", "failed" or "missing".
  std::string Status() const;
  // A sort key that puts first the tensors that a reader most wants to see: failures, then outputs,
  // then the noisiest.
  using Interest = std::tuple<bool, bool, bool, double>;
  Interest Rank() const;
};

struct CompareReport {
  std::vector<TensorReport> tensors;
  // The vendor's tensors that have no partner.
  std::vector<std::string> left_over;
  // For outputs without a partner, the vendor's tensors that fit them by shape and values.
  std::map<std::string, std::string> proposed_names;
  std::vector<std::string> sources;  // Of a data set's samples.
  std::optional<ResultPairing> pairing;
  std::optional<TaskResult> task;
  std::string suggested_task;
  std::string model;  // Its file, if the golden tells.
  bool is_stream = false;
  bool applies_tolerance = true;  // False if a task covers every output.

  // Null if there is none.
  const TensorReport* FirstFailure() const;
  bool Passed() const;
};

CompareReport CompareDumps(const std::filesystem::path& golden, const std::filesystem::path& vendor,
                           const CompareOptions& options, const commands::TaskOptions& task,
                           const std::function<void(size_t done, size_t total)>& on_progress);

const Tolerance& ToleranceOf(const std::string& tensor, const CompareOptions& options);

// Fills in the comparison of a report that has a golden and a reading.
void Measure(TensorReport& report, const Tolerance& tolerance);

// The one sample that `options` mean.
formats::Sample OpenOneSample(const std::filesystem::path& vendor, const VendorOptions& options);

}  // namespace assay::analysis
