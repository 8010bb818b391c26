// The fields of `assay bench`, which times either a model or the variants of an operator.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "analysis/declared_inputs.h"
#include "api/tools/perform.h"
#include "api/tools/table.h"
#include "base/fail.h"
#include "base/text.h"

namespace assay {
namespace {

using workflows::WarnIfIdle;

// The first argument decides which of the two is meant.
struct BenchFields {
  commands::Bench model;
  commands::BenchOperator op;
};

// With commas between its values.
template <class T>
void AddList(Fields& fields, const std::string& name, std::vector<T>& values,
             const std::string& help, const std::string& standard = "") {
  const auto parse = [&values](const std::string& text) {
    if constexpr (std::is_same_v<T, int64_t>) {
      values = analysis::ParseShape(text);
    } else {
      values = Split(text, ",");
      std::erase(values, "");
    }
  };
  const std::string listed = fmt::format("{}", fmt::join(values, ","));
  Field& field =
      fields.Add(name, "A,B", values,
                 fmt::format("{} (default: {})", help, values.empty() ? standard : listed));
  field.ParsedBy(parse).InPython(std::is_same_v<T, int64_t> ? "IntegerList" : "NameList");
  field.repeats = false;
}

void DeclareBench(Fields& fields, BenchFields& arguments) {
  commands::BenchOperator& op = arguments.op;
  DeclareModel(fields, arguments.model.model,
               "resize, gridsample, or a model to profile node by node");
  fields.Append("--size", "256x256", "The spatial lengths of the result; --shape is the input's")
      .ParsedBy([&op](const std::string& text) { op.size = analysis::ParseShape(text); })
      .InPython("IntegerList");
  AddList(fields, "--mode", op.mode, "The interpolation modes to time");
  AddList(fields, "--coordinates", op.coordinates, "Resize's coordinate transformations");
  AddList(fields, "--antialias", op.antialias, "Resize's antialias settings");
  AddList(fields, "--padding", op.padding, "GridSample's padding modes");
  AddList(fields, "--align-corners", op.align_corners, "GridSample's align_corners settings");
  AddList(fields, "--type", op.type, "The element types");
  AddList(fields, "--isa", op.isa, "The instruction sets",
          "each vector one here; for a model, the fastest");
  AddList(fields, "--threads", op.threads, "The numbers of threads",
          "1 and every core; for a model, every core");
  fields.Add("--seconds", "S", op.seconds,
             fmt::format("How long to time each variant (default: {})", op.seconds));
  fields.Add("--csv", "FILE", op.csv, "Also write the table here");
  fields.Switch("--variants", arguments.model.variants,
                "For a model: time the other modes of its Resize and GridSample nodes");
  fields.Add("--html", "FILE", op.html, "Draw each variant's time against its distance");
  DeclareBackend(fields, op.backend, "--backend-mode");
  DeclareInputs(fields, arguments.model.inputs);
}

Report Performed(BenchFields arguments, const commands::Monitor& monitor) {
  auto& [model, op] = arguments;
  op.name = model.model.path;
  // In the other commands, that is what --mode means.
  if (op.backend.IsGiven() && op.backend.mode.empty() && op.mode.size() == 1 &&
      op.mode[0].find_first_of("0123456789") != std::string::npos)
    op.backend.mode = std::exchange(op.mode, commands::BenchOperator().mode)[0];
  if (op.name == "resize" || op.name == "gridsample") {
    if (model.inputs.shapes.size() == 1) op.shape = analysis::ParseShape(model.inputs.shapes[0]);
    for (const auto& [flag, is_given] : {std::pair{"--set", !model.model.set.empty()},
                                         {"--conventions", !model.model.conventions.empty()},
                                         {"--variants", model.variants}})
      WarnIfIdle(monitor, is_given, flag, "on " + op.name);
    op.inputs = model.inputs;
    return commands::Performed(op, monitor);
  }
  ASSAY_REQUIRE(op.threads.size() <= 1, "expected one value in --threads for a model, got {}",
                ListText(op.threads));
  model.machine = {op.threads.empty() ? 0 : static_cast<int>(op.threads[0]), Join(op.isa, ",")};
  model.seconds = op.seconds;
  model.csv = op.csv;
  model.html = op.html;
  model.backend = op.backend;
  const commands::BenchOperator plain;
  for (const auto& [flag, is_given] : {std::pair{"--size", !op.size.empty()},
                                       {"--mode", op.mode != plain.mode},
                                       {"--coordinates", op.coordinates != plain.coordinates},
                                       {"--antialias", op.antialias != plain.antialias},
                                       {"--padding", op.padding != plain.padding},
                                       {"--align-corners", op.align_corners != plain.align_corners},
                                       {"--type", op.type != plain.type}})
    WarnIfIdle(monitor, is_given, flag,
               "on a model; --variants times its variants, and --backend-mode is an SDK's");
  return commands::Performed(model, monitor);
}

}  // namespace

Invocation PrepareBench() { return InvocationOf(DeclareBench); }

}  // namespace assay
