// The fields of `assay compare`, whose limits may be for all tensors or for one.

#include <cmath>

#include "api/tools/perform.h"
#include "api/tools/table.h"

namespace assay {
namespace {

struct Limit {
  const char* flag;
  std::optional<double> Tolerance::*member;
  const char* help;
};

constexpr Limit kLimits[] = {
    {"--atol", &Tolerance::atol, "An element passes within atol + rtol * |golden|"},
    {"--rtol", &Tolerance::rtol,
     "The relative limit (default, if no limit is given: 1e-3, with an atol of 1e-4 of the "
     "tensor's RMS)"},
    {"--ulp", &Tolerance::ulp, "An element also passes within this many units in the last place"},
    {"--cosine", &Tolerance::cosine, "A tensor needs at least this cosine similarity"},
    {"--sqnr", &Tolerance::sqnr, "A tensor needs at least this signal-to-noise ratio, in dB"},
};

// A tensor's own tolerance holds only the limits that name it.
struct CompareFields : commands::Compare {};

void ParseLimit(const Limit& limit, const std::string& text, CompareOptions& options) {
  const size_t mark = text.find_last_of("=:");
  const double value = ParseDouble(text.substr(mark + 1)).value_or(NAN);
  ASSAY_REQUIRE(!std::isnan(value), "expected {} [NAME=]NUMBER, got {}", limit.flag, Quoted(text));
  Tolerance& tolerance =
      mark == std::string::npos ? options.tolerance : options.tolerances[text.substr(0, mark)];
  tolerance.*limit.member = value;
}

void DeclareCompare(Fields& fields, CompareFields& request) {
  CompareOptions& options = request.options;
  fields.Add("GOLDEN", "", request.golden, "A golden folder, a data set of them, or a tensor file");
  fields.Add("VENDOR", "", request.vendor, "The vendor's file or folder");
  for (const Limit& limit : kLimits) {
    fields.Append(limit.flag, "[NAME=]X", limit.help)
        .ParsedBy([&](const std::string& text) { ParseLimit(limit, text, options); })
        .InPython("Limit")
        .repeats = true;
  }
  fields.Append("", "", "Limits for single tensors, such as {\"y\": {\"atol\": 0}}")
      .Keyword("tolerances")
      .InPython("Tolerances", &options.tolerances);
  fields.Switch("--exact", options.tolerance.same_bits, "Require the same bits");
  DeclareTask(fields, request.task);
  DeclareVendor(fields, options.vendor, "--layout,--vendor-layout");
  fields.Add("--html", "FILE", request.html, "Write a page with charts and images");
  fields.Add("--csv", "FILE", request.csv, "Write a row per tensor");
  fields.Add("--junit", "FILE", request.junit, "Write JUnit XML").on_error =
      workflows::ReportErrorAsJunit;
}

// Where a tensor has no limit of its own, the general one holds.
Report Performed(const CompareFields& given, const commands::Monitor& monitor) {
  commands::Compare request = given;
  const Tolerance& general = request.options.tolerance;
  for (const Limit& limit : kLimits) {
    bool is_given = (general.*limit.member).has_value();
    for (auto& [name, own] : request.options.tolerances) {
      if (!(own.*limit.member)) own.*limit.member = general.*limit.member;
      is_given |= (own.*limit.member).has_value();
    }
    ASSAY_REQUIRE(!is_given || !general.same_bits, "--exact leaves no room for {}", limit.flag);
  }
  return commands::Performed(request, monitor);
}

}  // namespace

Invocation PrepareCompare() { return InvocationOf(DeclareCompare); }

}  // namespace assay
