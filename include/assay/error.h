#pragma once

#include <stdexcept>

#include "assay/export.h"

namespace assay {

/// Bad input of any kind. The message names the file or node, the rule and the values.
class ASSAY_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A run was stopped at the caller's request.
class ASSAY_API Cancelled : public Error {
 public:
  Cancelled() : Error("the run was cancelled") {}
};

}  // namespace assay
