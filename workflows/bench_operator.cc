// `assay bench resize` and `assay bench gridsample`: times one operator in each combination of its
// modes, types, instruction sets and threads.

#include <algorithm>

#include "analysis/report/compare_report.h"
#include "formats/layout.h"
#include "formats/outputs.h"
#include "formats/tensor_file.h"
#include "workflows/bench.h"
#include "workflows/inputs/binding.h"

namespace assay::workflows {
namespace {

// The user's x, and perhaps a grid. --shape is needed only for an image or a raw file.
TensorMap DataOf(const commands::BenchOperator& request, const Monitor& monitor) {
  commands::InputOptions inputs = request.inputs;
  if (inputs.files.empty() && inputs.tensors.empty()) {
    for (const auto& [flag, is_given] : {std::pair{"--layout", !inputs.layout.empty()},
                                         {"--file-layout", !inputs.file_layout.empty()},
                                         {"--resize", inputs.resize},
                                         {"--cast", inputs.cast},
                                         {"--channel-order", !inputs.channel_order.empty()},
                                         {"--scale", !inputs.scale.empty()},
                                         {"--mean", !inputs.mean.empty()},
                                         {"--std", !inputs.deviation.empty()}})
      WarnIfIdle(monitor, is_given, flag, "without -i");
    if ((!inputs.random && inputs.ranges.empty()) || request.shape.empty()) return {};
    inputs = {.random = inputs.random.value_or(1), .ranges = inputs.ranges};
    if (inputs.ranges.empty()) inputs.ranges = {"x=0:255"};
  }
  for (std::string& range : inputs.ranges) {
    if (range.find('=') == std::string::npos) range.insert(0, "x=");
  }
  const bool has_grid =
      request.name == "gridsample" && (inputs.files.size() + inputs.tensors.size() > 1);
  // The one tensor of a file may have any name.
  if (inputs.files.size() == 1 && fs::exists(inputs.files[0])) inputs.files[0].insert(0, "x=");
  inputs.shapes.clear();
  inputs.cast = !inputs.files.empty() || !inputs.tensors.empty();
  const bool is_image = std::ranges::any_of(inputs.files, [](const std::string& file) {
    return IsAmong(formats::ExtensionOf(file), ".png .jpg .jpeg .pgm .ppm");
  });
  // The operators take channels first, so --layout can only describe the file.
  WarnIfIdle(monitor, is_image && !inputs.layout.empty(), "--layout",
             "on an image, whose layout is known");
  if (!is_image && inputs.file_layout.empty()) inputs.file_layout = inputs.layout;
  ASSAY_REQUIRE(!has_grid || !formats::IsChannelsLast(inputs.file_layout, "--layout"),
                "a grid has no channels; give x channels first");
  inputs.layout = is_image ? "nchw" : "";
  runtime::Graph graph{
      .inputs = {request.shape.empty()
                     ? runtime::ValueInfo{"x", DataType::kFloat32}
                     : runtime::Declared("x", {DataType::kFloat32, request.shape})}};
  if (has_grid) graph.inputs.push_back({"grid", DataType::kFloat32});
  return BindInputs(graph, {"x"}, inputs, {}, monitor);
}

analysis::Sweep SweepOf(const commands::BenchOperator& request, const TensorMap& data) {
  const bool resizes = request.name == "resize";
  ASSAY_REQUIRE(resizes || request.name == "gridsample", "expected resize or gridsample, got {}",
                Quoted(request.name));
  const Shape& shape = data.contains("x") ? data.at("x").shape() : request.shape;
  ASSAY_REQUIRE(!shape.empty() && (!resizes || !request.size.empty()),
                "expected one --shape{}, such as --shape 1x64x128x128 --size 256x256",
                resizes ? " and a --size" : "");
  ASSAY_REQUIRE(shape.size() >= 3,
                "expected a --shape with batch, channels and spatial axes, got {}",
                ShapeText(shape));
  analysis::Sweep sweep{
      resizes,
      shape,
      request.size.empty() ? SubShape(shape, 2, static_cast<int>(shape.size())) : request.size,
      request.mode,
      resizes ? request.coordinates : request.padding,
      resizes ? request.antialias : request.align_corners};
  for (const std::string& name : request.type)
    sweep.types.push_back(analysis::ParseType(name, "--type"));
  for (const std::string& name : request.isa) sweep.isas.push_back(kernels::IsaNamed(name));
  // The portable one comes last.
  const auto& usable = kernels::UsableIsas();
  if (request.isa.empty())
    sweep.isas.assign(usable.begin(), usable.end() - (usable.size() > 1 ? 1 : 0));
  sweep.threads = request.threads.empty() ? runtime::IntList{1, kernels::ThreadPool(0).threads()}
                                          : request.threads;
  sweep.threads.erase(std::unique(sweep.threads.begin(), sweep.threads.end()), sweep.threads.end());
  for (const int64_t threads : sweep.threads)
    runtime::OptionsOf({static_cast<int>(std::clamp<int64_t>(threads, INT_MIN, INT_MAX))});
  sweep.seconds = request.seconds;
  if (data.contains("x")) sweep.x = data.at("x");
  if (data.contains("grid")) {
    sweep.grid = data.at("grid");
    ASSAY_REQUIRE(sweep.grid.rank() == sweep.x.rank(), "expected a grid of rank {}, got {}",
                  sweep.x.rank(), ShapeText(sweep.grid.shape()));
    sweep.size = SubShape(sweep.grid.shape(), 1, sweep.grid.rank() - 1);
  }
  if (request.backend.IsGiven()) {
    // The backend has its own threads and instructions, and --mode its types.
    sweep.isas.resize(1);
    sweep.threads.resize(1);
    if (request.type == commands::BenchOperator().type) sweep.types.resize(1);
    sweep.seconds = 0;
  }
  return sweep;
}

const char* RuleName(const analysis::Sweep& sweep) {
  return sweep.resizes ? "coordinates" : "padding";
}
const char* SwitchName(const analysis::Sweep& sweep) {
  return sweep.resizes ? "antialias" : "align_corners";
}

double RateOf(const analysis::Variant& variant) {
  return static_cast<double>(variant.distance.count) / variant.timing.median;
}

Table TableOf(const OperatorTimes& report) {
  Table table({"mode", RuleName(report.sweep), SwitchName(report.sweep), "type", "isa", "threads",
               "ms", "spread", "Melements/s", "refined", "max diff", "SQNR"});
  for (const analysis::Variant& variant : report.variants) {
    table.Add({variant.mode, variant.rule, std::to_string(variant.switch_value),
               std::string(NameOf(variant.type)), std::string(IsaName(variant.isa)),
               std::to_string(variant.threads), fmt::format("{:.3f}", 1e3 * variant.timing.median),
               fmt::format("{:.0f}%", 100 * variant.timing.spread),
               fmt::format("{:.0f}", RateOf(variant) / 1e6),
               fmt::format("{:.3f}%", 100 * variant.refined_share),
               fmt::format("{:.3g}", variant.distance.max_abs_error),
               fmt::format("{:.1f}", variant.distance.sqnr)});
  }
  return table;
}

}  // namespace

OperatorTimes Perform(const commands::BenchOperator& request, const Monitor& monitor) {
  formats::Outputs outputs;
  OperatorTimes report{.sweep = SweepOf(request, DataOf(request, monitor)),
                       .has_backend = request.backend.IsGiven()};
  const commands::BenchOperator plain;
  for (const auto& [flag, is_given, is_for_resize] :
       {std::tuple{"--coordinates", request.coordinates != plain.coordinates, true},
        {"--antialias", request.antialias != plain.antialias, true},
        {"--padding", request.padding != plain.padding, false},
        {"--align-corners", request.align_corners != plain.align_corners, false}})
    WarnIfIdle(monitor, is_given && is_for_resize != report.sweep.resizes, flag,
               "on " + request.name);
  WarnIfIdle(monitor, report.sweep.grid && !request.size.empty(), "--size", "when a grid is given");
  WarnIfIdle(monitor, report.has_backend && !request.isa.empty(), "--isa", "on a backend");
  WarnIfIdle(monitor, report.has_backend && !request.threads.empty(), "--threads", "on a backend");
  WarnOfIdleFlags(monitor, request.backend);
  const auto backend = report.has_backend
                           ? std::make_unique<vendors::Backend>(request.backend, monitor.cancelled)
                           : nullptr;
  const analysis::Sweep& sweep = report.sweep;
  const auto total =
      static_cast<int64_t>(sweep.modes.size() * sweep.rules.size() * sweep.switches.size() *
                           sweep.types.size() * sweep.isas.size() * sweep.threads.size());
  ASSAY_REQUIRE(total > 0, "there is no variant to time: one of the lists is empty");
  RunSweep(sweep, [&](const analysis::Variant& variant, const runtime::Model& model,
                      const TensorMap& inputs, const Tensor& first) {
    if (monitor.cancelled && monitor.cancelled()) throw Cancelled();
    report.variants.push_back(variant);
    std::string label = fmt::format("{}, {}, {}={}, {}", variant.mode, variant.rule,
                                    SwitchName(sweep), variant.switch_value, NameOf(variant.type));
    if (sweep.isas.size() * sweep.threads.size() > 1)
      label += fmt::format(", {} x {}", IsaName(variant.isa), variant.threads);
    Choice& choice =
        report.choices.emplace_back(Choice{label, variant.timing.median, variant.distance.sqnr});
    if (backend) TimeOnBackend(*backend, model, inputs, {{"y", first}}, request.seconds, choice);
    ShowProgress(monitor, std::ssize(report.variants), total, variant.mode);
  });
  report.note = TimesNote(backend.get());
  if (!request.csv.empty())
    outputs.Write(request.csv,
                  {(report.has_backend ? TableOf(report.choices) : TableOf(report)).Csv()});
  if (!request.html.empty())
    outputs.Write(request.html,
                  {TradeoffPage(report.choices,
                                fmt::format("{} of {} to {}", request.name, ShapeText(sweep.shape),
                                            ShapeText(sweep.size)),
                                report.note)});
  outputs.Commit();
  return report;
}

std::string ToText(const OperatorTimes& report) {
  return fmt::format(
      "{}\nTimes are medians. Differences are from the first row's golden, on {}.\n{}\n",
      (report.has_backend ? TableOf(report.choices) : TableOf(report)).Text(),
      report.sweep.x ? "the given data" : "values from 0 to 255", report.note);
}

Json ToJson(const OperatorTimes& report) {
  Json variants = Json::array();
  for (const analysis::Variant& variant : report.variants) {
    variants.push_back({{"mode", variant.mode},
                        {RuleName(report.sweep), variant.rule},
                        {SwitchName(report.sweep), variant.switch_value},
                        {"dtype", NameOf(variant.type)},
                        {"isa", IsaName(variant.isa)},
                        {"threads", variant.threads},
                        {"elements_per_second", RateOf(variant)},
                        {"refined_share", variant.refined_share},
                        {"max_abs_difference", variant.distance.max_abs_error},
                        {"sqnr", analysis::JsonNumber(variant.distance.sqnr)}});
    variants.back().update(TimingJson(variant.timing));
    if (report.has_backend)
      variants.back()["backend"] = ToJson(report.choices[variants.size() - 1]);
  }
  return {{"shape", report.sweep.shape},
          {"size", report.sweep.size},
          {"variants", variants},
          {"note", report.note}};
}

}  // namespace assay::workflows
