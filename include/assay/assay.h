#pragma once

// The whole C++ API. Bad input of any kind throws assay::Error. No call changes the caller's
// floating-point modes or flags, and none depends on them.

#include "assay/commands.h"
#include "assay/compare.h"
#include "assay/custom.h"
#include "assay/diagnose.h"
#include "assay/error.h"
#include "assay/executor.h"
#include "assay/files.h"
#include "assay/interop.h"
#include "assay/operators.h"
#include "assay/results.h"
#include "assay/rounding.h"
#include "assay/tensor.h"
