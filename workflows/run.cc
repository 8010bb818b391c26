#include "workflows/run.h"

#include <algorithm>
#include <chrono>

#include "analysis/report/compare_report.h"
#include "formats/golden_reader.h"
#include "formats/golden_set.h"
#include "formats/layout.h"
#include "formats/outputs.h"
#include "runtime/arithmetic/integer/integer_arithmetic.h"
#include "runtime/exec/handles.h"
#include "runtime/ir/support.h"
#include "vendors/sdk.h"
#include "workflows/golden/lookahead.h"
#include "workflows/samples.h"

namespace assay::workflows {
namespace {

GoldenOptions GoldenOptionsOf(const commands::Run& request, const runtime::Executor& executor) {
  GoldenOptions options{std::string(vendors::GoldenFormatNamed(request.format).name),
                        formats::IsChannelsLast(request.vendor_layout, "--vendor-layout"),
                        request.all, request.tensors};
  if (!request.output.empty()) {
    options.model = request.model.loaded
                        ? DescribeModelInMemory(Internals::Of(*request.model.loaded))
                        : DescribeModel(executor.model());
  }
  const commands::InputOptions& inputs = request.inputs;
  // Threads and the instruction set change no bit, so they leave no trace.
  options.settings = {
      {"set", request.model.set},
      {"conventions", request.model.conventions.empty() ? "onnx" : request.model.conventions},
      {"precision", NameOf(runtime::PrecisionNamed(request.precision))},
      {"random", inputs.random ? Json(*inputs.random) : Json()},
      {"range", inputs.ranges},
      {"shape", inputs.shapes},
      {"all", options.all},
      {"tensor", options.tensors},
      {"format", options.format}};
  for (const auto& [key, value] : {std::pair{"vendor_layout", request.vendor_layout},
                                   {"file_layout", inputs.file_layout},
                                   {"layout", inputs.layout},
                                   {"channel_order", inputs.channel_order},
                                   {"scale", inputs.scale},
                                   {"mean", inputs.mean},
                                   {"std", inputs.deviation}}) {
    if (!value.empty()) options.settings[key] = value;
  }
  if (!request.dataset.feed.empty()) options.settings["feed"] = request.dataset.feed;
  if (inputs.resize) options.settings["resize"] = true;
  if (inputs.cast) options.settings["cast"] = true;
  if (const auto& arithmetic = executor.options().arithmetic.integer) {
    options.settings["arithmetic"] = arithmetic->name;
    if (!arithmetic->definition.empty())
      options.settings["arithmetic_file"] = arithmetic->definition;
  }
  return options;
}

class Runner {
 public:
  Runner(const commands::Run& request, const Monitor& monitor,
         const runtime::ExecutorOptions& options)
      : request_(request),
        monitor_(monitor),
        executor_(Load(request.model, runtime::PrecisionNamed(request.precision)), options),
        golden_(GoldenOptionsOf(request, executor_)),
        warnings_(monitor, Warnings::About::kModel),
        report_{.folder = request.output, .has_every_tensor = request.all} {
    for (const std::string& warning : WarningsAbout(executor_.model())) warnings_(warning);
    WarnIfIdle(monitor, !request.arithmetic.empty() && !IsQuantized(executor_.model()),
               "--arithmetic", "on the values of a model that is not quantized");
    if (request.stats) report_.profile.emplace();
    // A preset's files need every output.
    if (!request.tensors.empty() && vendors::GoldenFormatNamed(golden_.format).add_files == nullptr)
      LeaveOutUnsupportedOutputs();
  }

  RunReport Run() {
    const Samples samples(executor_.model().graph,
                          executor_.RequiredInputs(RequestFor(executor_, golden_)), request_.inputs,
                          request_.dataset, monitor_);
    if (samples.is_dataset()) {
      RunDataset(samples);
    } else {
      RunOnce(samples.Inputs(0));
    }
    report_.warnings = warnings_.all();
    return std::move(report_);
  }

 private:
  void LeaveOutUnsupportedOutputs() {
    for (const std::string& name : executor_.OutputNames()) {
      if (CanCompute(executor_, name)) continue;
      golden_.left_out.insert(name);
      warnings_(fmt::format("the output {} is left out: it needs a part that assay cannot run",
                            Quoted(name)));
    }
  }

  runtime::RunRequest Bind(TensorMap inputs) {
    runtime::RunRequest run = RequestFor(executor_, golden_);
    run.inputs = std::move(inputs);
    run.on_warning = std::ref(warnings_);
    run.cancelled = monitor_.cancelled;
    if (report_.profile)
      run.on_node = [this](const runtime::NodeRun& node) { report_.profile->Add(node); };
    if (request_.dataset.path.empty()) {
      run.on_progress = [this](int64_t done, int64_t total, const runtime::Node& node) {
        ShowProgress(monitor_, done, total, node.Label());
      };
    }
    if (run.cancelled && run.cancelled()) throw Cancelled();
    return run;
  }

  void RunOnce(const TensorMap& inputs) {
    const fs::path& folder = request_.output;
    const runtime::RunRequest run = Bind(inputs);
    formats::FolderWriter* writer = nullptr;
    if (!folder.empty()) {
      ASSAY_REQUIRE(formats::OwnFilesOfDataset(folder).empty() || formats::IsGolden(folder),
                    "{} holds a data set; choose another folder with -o", PathText(folder));
      AllowUpdate(folder, run.inputs, outputs_.reads());
      writer = &outputs_.Folder(folder, formats::ListGolden);
    }
    report_.golden = MakeGolden(executor_, run, golden_, writer);
    outputs_.Commit();
  }

  void RunDataset(const Samples& samples) {
    ASSAY_REQUIRE(!request_.output.empty() && !formats::IsGolden(request_.output),
                  "a data set needs a folder of its own; give one with -o DIR");
    const auto count = static_cast<int64_t>(samples.size());
    for (const std::string& name : samples.NamedTensors()) golden_.tensors.push_back(name);
    golden_.settings["tensor"] = golden_.tensors;
    const vendors::GoldenFormat& format = vendors::GoldenFormatNamed(golden_.format);
    formats::DatasetWriter writer(request_.output, outputs_.reads());
    // These files are written last. Claim their names now, so that a clash fails before the work.
    for (const std::string& file : format.joined_files) writer.root().Stage(file);
    int64_t kept = 0;
    TensorMap state;
    const bool may_look_ahead =
        samples.feed().empty() && !golden_.all && golden_.tensors.empty() && !request_.stats;
    std::optional<Lookahead> lookahead;
    for (int64_t i = 0; i < count; ++i) {
      const std::string label = samples.Label(i);
      ShowProgress(monitor_, i, count, label);
      const std::optional<FinishedRun> finished = lookahead ? lookahead->Next() : std::nullopt;
      if (!finished) lookahead.reset();
      const runtime::RunRequest run = Bind(finished ? finished->inputs : samples.Inputs(i, state));
      const auto start = std::chrono::steady_clock::now();
      const bool was_there =
          WithErrorContext(fmt::format("sample {} ({})", i, Printable(label)),
                           [&] { return AddSample(label, run, finished, writer); });
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      kept += was_there ? 1 : 0;
      if (was_there) lookahead.reset();
      // The first sample that is computed also makes the plans, so the second shows the pace.
      if (may_look_ahead && !was_there && i - kept == 1 && i + 2 < count &&
          Lookahead::Suits(executor_, time.count())) {
        lookahead.emplace(
            executor_, run.wanted, i + 1, count,
            [&](int64_t index) { return samples.Inputs(index); }, monitor_.cancelled);
      }
      if (samples.feed().empty()) continue;
      // A stream's state is read back from the golden, since an earlier run may have computed it.
      const formats::ReadLog unrecorded_reads;
      for (const formats::StoredTensor& output :
           formats::OpenGoldenTensors(writer.goldens().back(), "output")) {
        if (samples.feed().contains(output.name)) state[output.name] = output.Load();
      }
    }
    if (format.join_samples != nullptr) {
      const formats::ReadLog unrecorded_reads;
      report_.golden.next_commands =
          format.join_samples(writer.root(), writer.goldens(), NameOfFile(request_.model));
    }
    writer.Commit();
    report_.dataset = {count, kept};
  }

  // Returns whether an earlier run had computed it.
  bool AddSample(const std::string& label, const runtime::RunRequest& run,
                 const std::optional<FinishedRun>& finished, formats::DatasetWriter& writer) {
    const std::vector<fs::path> places = writer.EarlierPlaces();
    const auto found = std::ranges::find_if(
        places, [&](const fs::path& place) { return IsUpToDate(place, run.inputs, golden_); });
    if (found == places.begin() &&
        vendors::GoldenFormatNamed(golden_.format).add_files == nullptr) {
      writer.Keep(label);
    } else {
      writer.Write(label, [&](formats::FolderWriter& own) {
        if (found != places.end()) {
          ReuseGolden(*found, executor_.model(), golden_, own);
        } else if (finished) {
          std::ranges::for_each(finished->warnings, run.on_warning);
          MakeGolden(executor_, run, golden_, &own, &finished->results);
        } else {
          MakeGolden(executor_, run, golden_, &own);
        }
      });
    }
    return found != places.end();
  }

  const commands::Run& request_;
  const Monitor& monitor_;
  formats::Outputs outputs_;
  runtime::Executor executor_;
  GoldenOptions golden_;
  Warnings warnings_;
  RunReport report_;
};

std::string TensorsText(const RunReport& report) {
  Table table({"tensor", "type", "shape", "min", "max", "sha256"});
  for (const auto& [entry, lowest, highest] : report.golden.tensors) {
    if (entry.role == "input" ||
        (entry.role != "output" && report.has_every_tensor && !report.folder.empty()))
      continue;
    table.Add({entry.name, std::string(NameOf(entry.type.type)), ShapeText(entry.type.shape),
               fmt::format("{:.6g}", lowest), fmt::format("{:.6g}", highest),
               entry.sha256.substr(0, 16) + (entry.is_predicted ? "" : " (not predicted)")});
  }
  if (report.folder.empty()) return table.Text();
  return fmt::format("{}Wrote {} tensors to {}\n", table.Text(), report.golden.tensors.size(),
                     PathText(report.folder));
}

}  // namespace

RunReport Perform(const commands::Run& request, const Monitor& monitor) {
  ASSAY_REQUIRE(request.format == "npy" || !request.output.empty(),
                "--format needs a folder to write to; give one with -o DIR");
  WarnIfIdle(monitor,
             !request.vendor_layout.empty() &&
                 vendors::GoldenFormatNamed(request.format).add_files == nullptr,
             "--vendor-layout", "unless --format names a tool");
  runtime::ExecutorOptions options =
      runtime::OptionsOf(request.machine, request.max_loop_iterations);
  options.arithmetic.integer = runtime::IntegerArithmeticOf(request.arithmetic, request.precision);
  const BudgetScope loading(std::make_shared<MemoryBudget>(options.max_memory));
  return Runner(request, monitor, options).Run();
}

std::string ToText(const RunReport& report) {
  std::string text = report.dataset ? fmt::format("{} holds {} goldens; {} were there already\n",
                                                  PathText(report.folder), report.dataset->samples,
                                                  report.dataset->already_there)
                                    : TensorsText(report);
  if (report.profile) text += '\n' + report.profile->ByNode().Text();
  const std::vector<std::string>& next = report.golden.next_commands;
  return next.empty() ? text : text + "\nNext:\n  " + Join(next, "\n  ") + '\n';
}

Json ToJson(const RunReport& report) {
  Json json = report.dataset ? Json{{"samples", report.dataset->samples},
                                    {"already_there", report.dataset->already_there}}
                             : Json{{"tensors", Json::array()}};
  for (const auto& [entry, lowest, highest] : report.golden.tensors) {
    json["tensors"]
        .emplace_back(ToJson(entry))
        .update({{"min", analysis::JsonNumber(lowest)}, {"max", analysis::JsonNumber(highest)}});
  }
  AddToJson(report.golden.not_predicted, json);
  if (report.profile) json["stats"] = report.profile->ToJson();
  json.update({{"next", report.golden.next_commands}, {"warnings", report.warnings}});
  return json;
}

}  // namespace assay::workflows
