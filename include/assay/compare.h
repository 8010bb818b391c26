#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "assay/results.h"
#include "assay/tensor.h"

namespace assay {

/// What a tensor must meet to pass. An element passes within atol + rtol |golden|, or within `ulp`
/// units in the last place of the golden's type. NaN matches NaN, and an infinity only itself.
///
/// With no field set, floats pass within 1e-3 |golden| plus 1e-4 of the golden tensor's RMS, and
/// integers must be equal.
struct Tolerance {
  std::optional<double> atol{};
  std::optional<double> rtol{};
  std::optional<double> ulp{};
  std::optional<double> cosine{};  ///< The lowest cosine similarity.
  std::optional<double> sqnr{};    ///< The lowest signal-to-noise ratio, in dB.
  bool same_bits = false;          ///< Tells -0 from +0, NaNs apart, and one type from another.
};

/// How a tensor differs from its golden. The errors cover the elements that are finite in both.
struct Comparison {
  bool passed = false;
  bool identical = false;  ///< The same bits or, across types, the same values.
  std::string problem;     ///< Why no element could be compared.
  std::string tolerance;   ///< The rule that was applied, in words.
  int64_t count = 0;
  int64_t mismatches = 0;
  int64_t nan_mismatches = 0;
  int64_t inf_mismatches = 0;
  double max_abs_error = 0;
  double mean_abs_error = 0;
  double max_rel_error = 0;
  double mean_rel_error = 0;
  double max_ulps = 0;
  double cosine = 1;
  double sqnr = 0;  ///< In dB; infinite without any error.
  double rms = 0;   ///< Of the golden.
  /// The mismatch with the largest error or, if there is none, the largest error of all.
  Shape worst_index;
  double worst_golden = 0;
  double worst_actual = 0;

  /// One line, with the count, the worst index and both values.
  ASSAY_API std::string Summary() const;
};

ASSAY_API Comparison Compare(const Tensor& golden, const Tensor& actual,
                             const Tolerance& tolerance = {});

/// How to read a vendor's files. Each field is the flag of `assay compare` with that name.
struct VendorOptions {
  std::string layout{};  ///< "nchw" or "nhwc"; inferred if empty.
  std::string dtype{};   ///< Of raw files; inferred if empty.
  std::filesystem::path name_map{};
  std::filesystem::path encodings{};
  std::vector<std::string> dequantize{};  ///< [NAME=]SCALE,ZERO_POINT.
  std::string runner{};
  std::optional<int64_t> sample{};
};

struct CompareOptions {
  Tolerance tolerance{};
  std::map<std::string, Tolerance> tolerances{};  ///< For single tensors.
  VendorOptions vendor{};
};

/// What `assay compare` does.
ASSAY_API results::FileComparison CompareFiles(const std::filesystem::path& golden,
                                               const std::filesystem::path& vendor,
                                               const CompareOptions& options = {});

}  // namespace assay
