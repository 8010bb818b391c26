#pragma once

// From any request to its report as text and JSON.

#include "api/core/internals.h"
#include "workflows/backends.h"
#include "workflows/bench.h"
#include "workflows/check.h"
#include "workflows/compare.h"
#include "workflows/diagnose.h"
#include "workflows/extract.h"
#include "workflows/inspect.h"
#include "workflows/plan.h"
#include "workflows/port.h"
#include "workflows/probe.h"
#include "workflows/reduce.h"
#include "workflows/rewrite.h"
#include "workflows/run.h"
#include "workflows/verify_parts.h"

namespace assay::commands {

template <class Result>
Report Rendered(const Result& result) {
  return {result.Passed(), ToText(result), formats::JsonText(ToJson(result))};
}

template <class Request>
Report Performed(const Request& request, const Monitor& monitor) {
  return Guarded([&] {
    if constexpr (std::is_same_v<Request, Verify>) {
      if (!request.model.loaded && workflows::HoldsParts(request.model.path))
        return Rendered(workflows::VerifyParts(request, monitor));
    }
    return Rendered(workflows::Perform(request, monitor));
  });
}

}  // namespace assay::commands
