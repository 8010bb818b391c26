#include "workflows/check.h"

#include "formats/value_proto.h"
#include "runtime/ir/load.h"

namespace assay::workflows {
namespace {

constexpr const char* kModel = "model.onnx";

Tolerance ToleranceOf(const fs::path& folder, DataType type) {
  const fs::path path = folder / "data.json";
  const Json given = fs::exists(path) ? formats::ReadJson(path) : Json::object();
  return formats::InterpretJson(PathText(path), "rtol and atol", [&] {
    // ONNX's runner allows bfloat16 two units in the last place.
    return Tolerance{given.value("atol", 1e-7),
                     std::max(given.value("rtol", 1e-3), type == DataType::kBfloat16 ? 0x1p-6 : 0)};
  });
}

// Old test data stores bfloat16 as uint16.
Tensor LoadAs(const fs::path& path, const runtime::ValueInfo& declared) {
  const Tensor tensor = formats::ReadValuePb(path, {declared.is_sequence, declared.is_optional},
                                             declared.type.value_or(DataType::kFloat32));
  return tensor.is_array() && tensor.type() == DataType::kUint16 &&
                 declared.type == DataType::kBfloat16
             ? tensor.Reinterpreted(DataType::kBfloat16)
             : tensor;
}

void CheckOutput(const std::string& name, const Tensor& expected, const Tensor& actual,
                 const Tolerance& tolerance) {
  if (!expected.is_array() || !actual.is_array()) {
    const bool alike = expected.is_sequence() && actual.is_sequence()
                           ? expected.items().size() == actual.items().size()
                           : expected.is_none() && actual.is_none();
    ASSAY_REQUIRE(alike, "output {}: expected {}, got {}", Quoted(name), ValueText(expected),
                  ValueText(actual));
    for (size_t i = 0; expected.is_sequence() && i < expected.items().size(); ++i)
      CheckOutput(ItemName(name, i), expected.items()[i], actual.items()[i], tolerance);
    return;
  }
  ASSAY_REQUIRE(expected.type() == actual.type(), "output {}: expected {}, got {}", Quoted(name),
                NameOf(expected.type()), NameOf(actual.type()));
  const Comparison comparison = Compare(expected, actual, tolerance);
  ASSAY_REQUIRE(comparison.passed, "output {}: {}", Quoted(name), comparison.Summary());
}

void CheckDataSet(const runtime::Executor& executor, const fs::path& data, bool exact,
                  const Monitor& monitor) {
  const runtime::Graph& graph = executor.model().graph;
  const auto file = [&](std::string_view role, size_t index) {
    return data / fmt::format("{}_{}.pb", role, index);
  };
  runtime::RunRequest request{.wanted = executor.OutputNames(), .cancelled = monitor.cancelled};
  // This fails on an unsupported node, which says more than a later complaint about an input file.
  executor.RequiredInputs(request);
  const bool gives_defaults = fs::exists(file("input", graph.inputs.size() - 1));
  for (size_t index = 0; const runtime::ValueInfo& input : graph.inputs) {
    if (!gives_defaults && graph.initializers.contains(input.name)) continue;
    if (const fs::path path = file("input", index++); fs::exists(path))
      request.inputs[input.name] = LoadAs(path, input);
  }
  const TensorMap results = executor.Run(request);
  ASSAY_REQUIRE(!graph.outputs.empty() && !fs::exists(file("output", graph.outputs.size())),
                "the model's {} outputs do not match the files", graph.outputs.size());
  for (size_t index = 0; const runtime::ValueInfo& output : graph.outputs) {
    const Tensor expected = LoadAs(file("output", index++), output);
    const Tensor& actual = results.at(output.name);
    CheckOutput(
        output.name, expected, actual,
        exact ? Tolerance{.same_bits = true} : ToleranceOf(data.parent_path(), actual.type()));
  }
}

// Every folder below `root` that holds a model.onnx, in order.
std::vector<fs::path> FindCases(const fs::path& root) {
  ASSAY_REQUIRE(fs::is_directory(root), "{} is not a folder", PathText(root));
  if (fs::exists(root / kModel)) return {root};
  std::vector<fs::path> cases;
  for (const fs::path& entry : formats::SortedEntries(root)) {
    if (!fs::is_directory(entry) || (fs::is_symlink(entry) && !fs::exists(entry / kModel)))
      continue;
    for (const fs::path& found : FindCases(entry)) cases.push_back(found);
  }
  return cases;
}

// Why the case fails, or nothing.
std::string CheckCase(const fs::path& folder, bool exact, const runtime::ExecutorOptions& options,
                      const Monitor& monitor) {
  try {
    const runtime::Executor executor(runtime::LoadModel(folder / kModel), options);
    std::vector<fs::path> sets = formats::SortedEntries(folder);
    std::erase_if(sets, [](const fs::path& path) {
      return !fs::is_directory(path) || !path.filename().string().starts_with("test_data_set_");
    });
    ASSAY_REQUIRE(!sets.empty(), "it has no test_data_set_N folder");
    for (const fs::path& data : sets)
      WithErrorContext(data.filename().string(),
                       [&] { CheckDataSet(executor, data, exact, monitor); });
    return "";
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

CheckReport Perform(const commands::Check& request, const Monitor& monitor) {
  ASSAY_REQUIRE(!request.folders.empty(), "expected a folder to check");
  const runtime::ExecutorOptions options =
      runtime::OptionsOf(request.machine, request.max_loop_iterations);
  CheckReport report;
  for (const fs::path& root : request.folders) {
    const std::vector<fs::path> found = FindCases(root);
    ASSAY_REQUIRE(!found.empty(), "{} holds no case: no folder in it has a model.onnx",
                  PathText(root));
    for (const fs::path& folder : found) report.cases.push_back({folder});
  }
  for (int64_t done = 0; auto& [folder, problem] : report.cases) {
    ShowProgress(monitor, done++, std::ssize(report.cases), folder.filename());
    problem = CheckCase(folder, request.exact, options, monitor);
    report.failed += problem.empty() ? 0 : 1;
  }
  return report;
}

std::string ToText(const CheckReport& report) {
  std::string text;
  for (const auto& [folder, problem] : report.cases) {
    if (!problem.empty()) text += fmt::format("FAILED {}: {}\n", PathText(folder), problem);
  }
  return fmt::format("{}{} passed, {} failed\n", text, std::ssize(report.cases) - report.failed,
                     report.failed);
}

Json ToJson(const CheckReport& report) {
  Json cases = Json::array();
  for (const auto& [folder, problem] : report.cases)
    cases.push_back({{"name", folder.string()},
                     {"status", problem.empty() ? "passed" : "failed"},
                     {"message", problem}});
  return {
      {"passed", std::ssize(cases) - report.failed}, {"failed", report.failed}, {"cases", cases}};
}

}  // namespace assay::workflows
