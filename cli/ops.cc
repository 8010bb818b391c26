#include "base/table.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/shared_flags.h"
#include "formats/json.h"

namespace assay::cli {
namespace {

constexpr std::string_view kPreface = R"(# Operators

`assay ops --markdown` writes this page. [numerics.md](numerics.md) defines the classes.

Types are those of the first input. "float" is float16, bfloat16, float32 and float64; "integer" is
signed and unsigned, of 8 to 64 bits; "numeric" is both; "any" adds bool. Model-local functions are
inlined, and so are composed of their nodes.

Not supported: strings, sequences, optionals, complex numbers, float8 and narrower types, random
operators, training, the two loss operators, window and mel generators, Det and TensorScatter.

)";

struct Arguments {
  bool json = false;
  bool markdown = false;

  void Declare(Flags& flags) {
    DeclareJson(flags, json);
    flags.Switch("--markdown", markdown,
                 "Print the manual's page, with each composed operator's definition");
  }
};

int Ops(const Arguments& arguments) {
  Table table(
      {"Operator", "Opsets", "Types", "Class", arguments.markdown ? "Definition or note" : ""});
  formats::Json json = formats::Json::array();
  for (const runtime::Operator* op : runtime::AllOperators()) {
    const bool is_onnx = op->name.find('.') == std::string_view::npos;
    const int last_opset = is_onnx ? runtime::kLatestOpset : 1;
    table.Add({std::string(op->name),
               !is_onnx               ? "1"
               : op->first_opset == 1 ? "all"
                                      : fmt::format("from {}", op->first_opset),
               std::string(TypesOf(*op)), std::string(NameOf(op->rounding)),
               std::string(arguments.markdown ? op->note : "")});
    json.push_back({{"name", op->name},
                    {"first_opset", op->first_opset},
                    {"last_opset", last_opset},
                    {"types", TypesOf(*op)},
                    {"class", NameOf(op->rounding)},
                    {"note", op->note}});
  }
  Print(arguments.json       ? formats::JsonText({{"operators", json}})
        : arguments.markdown ? std::string(kPreface) + table.Markdown()
                             : table.Text());
  return 0;
}

}  // namespace

Action DeclareOps(Flags& flags) { return ActionOn(flags, Ops); }

}  // namespace assay::cli
