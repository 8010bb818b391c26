#include "analysis/report/junit.h"

#include "analysis/report/compare_report.h"
#include "base/text.h"

namespace assay::analysis {
namespace {

// Escapes the text for use inside an element or an attribute.
std::string XmlText(const std::string& text) {
  std::string escaped;
  for (const char c : Printable(text)) {
    escaped += std::string_view("<>&\"'").find(c) == std::string_view::npos
                   ? std::string(1, c)
                   : fmt::format("&#{};", int{c});
  }
  return escaped;
}

struct JunitSuite {
  std::string cases;
  int64_t tests = 0;
  int64_t failures = 0;

  void Add(const std::string& name, std::string_view outcome, const std::string& message) {
    ++tests;
    failures += outcome == "failure" ? 1 : 0;
    cases += fmt::format(
        "  <testcase classname=\"assay.compare\" name=\"{}\">{}</testcase>\n", XmlText(name),
        outcome.empty() ? "" : fmt::format("<{} message=\"{}\"/>", outcome, XmlText(message)));
  }

  std::string Text() const {
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"assay compare\" "
        "tests=\"{}\" "
        "failures=\"{}\">\n{}</testsuite>\n",
        tests, failures, cases);
  }
};

}  // namespace

std::string ToJunit(const CompareReport& report) {
  JunitSuite suite;
  if (report.task) {
    suite.Add(report.task->name, report.Passed() ? "" : "failure", VerdictOf(report));
    return suite.Text();
  }
  for (const TensorReport& tensor : report.tensors) {
    const char* otherwise = tensor.reading ? "" : "skipped";
    suite.Add(Label(tensor), tensor.Fails() ? "failure" : otherwise, Explanation(tensor));
  }
  if (suite.failures == 0 && !report.Passed())
    suite.Add("comparison", "failure", VerdictOf(report));
  return suite.Text();
}

std::string ErrorAsJunit(const std::string& message) {
  JunitSuite suite;
  suite.Add("comparison", "failure", message);
  return suite.Text();
}

bool IsJunit(std::string_view start) {
  return start.starts_with('<') && start.find("<testsuite") != std::string_view::npos;
}

}  // namespace assay::analysis
