#include "base/table.h"
#include "base/text.h"
#include "cli/program.h"
#include "formats/json.h"
#include "runtime/exec/executor.h"

namespace assay::cli {
namespace {

constexpr std::string_view kOperatorsPreface = R"(# Operators

`assay ops --markdown` writes this page. [numerics.md](numerics.md) defines the classes.

Types are those of the first input. "float" is float16, bfloat16, float32 and float64; "integer" is
signed and unsigned, of 8 to 64 bits; "numeric" is both; "any" adds bool and the
[small types](small-types.md). Model-local functions are inlined, and so are composed of their nodes.

A "supplied" operator is random, so its result has to be given as an input.

Not supported: strings, complex numbers, maps, `ai.onnx.ml`, training and ImageDecoder. You can
[add operators of your own](embedding.md#operators-of-your-own).

)";

bool IsOnnxs(const runtime::Operator& op) { return runtime::NodeOfType(op.name).domain.empty(); }
int LastOpset(const runtime::Operator& op) { return IsOnnxs(op) ? runtime::kLatestOpset : 1; }

struct Ops {
  bool markdown = false;
};

void Declare(Fields& fields, Ops& request) {
  fields.Switch("--markdown", request.markdown,
                "Print the manual's page, with each composed operator's definition");
}

formats::Json AttributesOf(const runtime::Operator& op) {
  formats::Json list = formats::Json::array();
  for (const runtime::AttributeSpec& spec : op.attributes) {
    const auto standard = spec.DefaultAt(runtime::kLatestOpset);
    std::vector<std::string> values = Split(fmt::format("{} {}", spec.words, spec.rare_words), " ");
    std::erase(values, "");
    list.push_back(
        {{"name", spec.name},
         {"type", NameOf(spec.kind)},
         {"default", standard ? formats::Json(runtime::AttributeText(*standard)) : nullptr},
         {"values", values},
         {"first_opset", std::max(spec.since, op.first_opset)},
         {"last_opset", std::min(spec.until - 1, LastOpset(op))},
         {"in_onnx", spec.origin == runtime::Origin::kOnnx}});
  }
  return list;
}

Report Performed(const Ops& request, const commands::Monitor& /*monitor*/) {
  Table table(
      {"Operator", "Opsets", "Types", "Class", request.markdown ? "Definition or note" : ""});
  formats::Json json = formats::Json::array();
  for (const runtime::Operator* op : runtime::AllOperators()) {
    table.Add({op->name,
               !IsOnnxs(*op)          ? "1"
               : op->first_opset == 1 ? "all"
                                      : fmt::format("from {}", op->first_opset),
               std::string(op->Types()), std::string(NameOf(op->rounding)),
               std::string(request.markdown ? op->note : "")});
    json.push_back({{"name", op->name},
                    {"first_opset", op->first_opset},
                    {"last_opset", LastOpset(*op)},
                    {"types", op->Types()},
                    {"class", NameOf(op->rounding)},
                    {"note", op->note},
                    {"traits", runtime::NamesOfTraits(op->traits)},
                    {"attributes", AttributesOf(*op)}});
  }
  return {
      .passed = true,
      .text = request.markdown ? std::string(kOperatorsPreface) + table.Markdown() : table.Text(),
      .json = formats::JsonText({{"operators", json}})};
}

}  // namespace

Invocation PrepareOps() { return InvocationOf(Declare); }

}  // namespace assay::cli
