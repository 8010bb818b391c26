#pragma once

#include "assay/compare.h"
#include "assay/executor.h"

namespace assay {

struct DiagnoseOptions {
  double budget_seconds = 40;  ///< No more guesses are tried after this long.
  VendorOptions vendor{};
  std::function<bool()> cancelled{};
  std::filesystem::path html{};  ///< Where to write a page with charts and images.
  double sqnr = 20;              ///< In dB: what a usable output has, and its channels 6 less.
  std::string mode{};            ///< What the SDK was asked to compute in, if that is known.
  std::string arithmetic{};      ///< The integer arithmetic whose very bits are expected.
  std::string sdk{};             ///< The backend whose known habits to allow for, such as "qnn".
};

/// What `assay diagnose` does. The report passes if the verdict is "identical" or "rounding".
ASSAY_API results::Diagnosis Diagnose(const Executor& executor, const TensorMap& inputs,
                                      const TensorMap& vendor, const DiagnoseOptions& options = {});
ASSAY_API results::Diagnosis DiagnoseFiles(const Executor& executor, const TensorMap& inputs,
                                           const std::filesystem::path& vendor,
                                           const DiagnoseOptions& options = {});

}  // namespace assay
