#include "api/tools/table.h"

#include "api/tools/perform.h"
#include "base/text.h"
#include "vendors/sdk.h"

namespace assay {
namespace {

void DeclareRun(Fields& fields, commands::Run& run) {
  DeclareModel(fields, run.model);
  fields.Add("-o,--output", "DIR", run.output, "Write the golden here, in place of an earlier one");
  fields.Switch("--all", run.all, "Keep every tensor, not only inputs and outputs");
  fields.Add("--tensor", "NAME...", run.tensors, "Keep these tensors too");
  fields.Add("--format", "NAME", run.format,
             fmt::format("A file format or a tool (default: {}): {}", run.format,
                         Join(vendors::FormatNames(), ", ")));
  fields.Add("--vendor-layout", "nhwc", run.vendor_layout,
             "Write channels-last files for a tool that takes either layout");
  DeclareInputs(fields, run.inputs);
  DeclareDataset(
      fields, run.dataset,
      "Make a golden per sample of a folder, batch file or input list; a repeat resumes");
  fields.Add("--precision", "NAME", run.precision,
             "Round each node's operands and results to float16, bfloat16, tf32, int8 or int16, or "
             "compute in float64");
  fields.Add(
      "--arithmetic", "NAME|FILE", run.arithmetic,
      "Run a quantized model to the bit as exact, onnxruntime, onnxruntime-no-vnni, openvino, "
      "litert, xnnpack or a YAML file does");
  fields.Switch("--stats", run.stats, "Show each node's time, and how many elements were refined");
  DeclareMachine(fields, run.machine, run.max_loop_iterations);
}

void DeclareJudging(Fields& fields, double& sqnr, double& budget) {
  fields.Add("--sqnr", "DB", sqnr,
             fmt::format("The SQNR that a usable output needs; each of its channels may have 6 dB "
                         "less (default: {})",
                         sqnr));
  fields.Add("--budget", "SECONDS", budget,
             fmt::format("Stop trying guesses after this long (default: {})", budget));
}

void DeclareExpectedBits(Fields& fields, std::string& arithmetic) {
  fields.Add("--arithmetic", "NAME|FILE", arithmetic,
             "For a quantized model, expect the very bits that `run` gives with this flag");
}

void DeclareTrial(Fields& fields, commands::Verify& verify) {
  DeclareModel(fields, verify.model);
  DeclareBackend(fields, verify.backend);
  DeclareJudging(fields, verify.sqnr, verify.budget);
  DeclareDataset(fields, verify.dataset, "Judge on a data set, and calibrate on it");
  DeclareInputs(fields, verify.inputs);
  DeclareMachine(fields, verify.machine, verify.max_loop_iterations);
}

void DeclareVerify(Fields& fields, commands::Verify& verify) {
  DeclareTrial(fields, verify);
  DeclareExpectedBits(fields, verify.arithmetic);
  DeclareTask(fields, verify.task);
  fields.Add("--calibrate", "PATH", verify.calibrate,
             "The data set that calibrates (default: half of --dataset)");
  fields.Add("-o,--output", "DIR", verify.output,
             "Keep the SDK's own file, its results and the settings");
  fields.Add("--html", "FILE", verify.html, "Write a page with charts and images");
}

void DeclareReduce(Fields& fields, commands::Reduce& reduce) {
  DeclareTrial(fields, reduce.verify);
  fields.Add("-o,--output", "FILE", reduce.output,
             "The small model. Its golden and a bug report go to a folder beside it");
  fields.Switch("--scrub", reduce.scrub,
                "Replace weights, inputs and names; if the failure needs one, write nothing");
  fields.Add("--allow", "NAME...", reduce.allow,
             "Tensors, nodes or domains that --scrub may leave as they are");
}

void DeclareBackends(Fields& fields, commands::Backends& backends) {
  fields.Add("--python", "PATH", backends.python, "The interpreter to look in");
}

void DeclarePlan(Fields& fields, commands::Plan& plan) {
  DeclareModel(fields, plan.model);
  fields.Add("--mode", "NAME", plan.mode,
             "The mode of the other nodes: float16, bfloat16, int8 or int16");
  fields.Add("--weights", "channel|tensor", plan.weights,
             "In an integer mode, give the 8-bit weights a scale per channel or per tensor "
             "(default: channel)");
  fields.Add(
      "--sqnr", "DB", plan.sqnr,
      fmt::format("The SQNR that every output and channel must reach (default: {})", plan.sqnr));
  fields.Add("-o,--output", "FILE", plan.output,
             "Write the plan as JSON, with the settings for vendors' tools");
  DeclareDataset(
      fields, plan.dataset,
      "Calibrate and measure on a data set: on 16 of its samples, or 32 for a task, or on --limit");
  DeclareTask(fields, plan.task);
  DeclareSdk(fields, plan.backend);
  DeclareInputs(fields, plan.inputs);
  DeclareMachine(fields, plan.machine, plan.max_loop_iterations);
}

void DeclarePort(Fields& fields, commands::Port& port) {
  DeclareModel(fields, port.model);
  fields.Add("-o,--output", "DIR", port.output,
             "The folder for the file to ship, goldens and the report");
  fields.Add("--mode", "NAME", port.backend.mode,
             "What the SDK computes in (default: int8, or else the backend's first)");
  fields.Add("--sqnr", "DB", port.sqnr,
             fmt::format("The SQNR that each output needs, unless a task reads it (default: {})",
                         port.sqnr));
  fields.Add("--calibrate", "PATH", port.calibrate,
             "The data set that calibrates and tunes (default: half of --dataset)");
  DeclareSdk(fields, port.backend);
  DeclareTask(fields, port.task);
  DeclareDataset(fields, port.dataset,
                 "The samples; those that do not calibrate sign the result off");
  DeclareInputs(fields, port.inputs);
  DeclareMachine(fields, port.machine, port.max_loop_iterations);
}

void DeclareRewrite(Fields& fields, commands::Rewrite& rewrite) {
  DeclareModel(fields, rewrite.model);
  fields.Add("-o,--output", "FILE", rewrite.output, "The new model, or with --split a folder");
  fields.Add("--without", "OP...", rewrite.without,
             "Operators that must go, or forms of them such as 'Conv:kernel_shape>8'");
  fields.Add("--without-type", "TYPE...", rewrite.without_type,
             "Types that no input or computed tensor may have, such as int64 or bool");
  fields.Switch("--split", rewrite.split,
                "Leave to the host what no rule can mend, and write the parts");
  fields.Add("--max-rank", "N", rewrite.max_rank, "The most axes that a tensor may have");
  fields.Add("--opset", "N", rewrite.opset, "The new model's opset, older or newer");
  fields.Add("--target", "NAME|FILE", rewrite.target,
             "The limits of snpe, qnn, tensorrt, hailo, openvino, rknn, mnn, ncnn or opencv, or a "
             "YAML file of your own");
  DeclareBackend(fields, rewrite.backend);
  DeclareDataset(fields, rewrite.dataset,
                 "The first sample is the example, and the rewrite is checked on others too");
  DeclareInputs(fields, rewrite.inputs);
  DeclareMachine(fields, rewrite.machine, rewrite.max_loop_iterations);
}

void DeclareProbeRun(Fields& fields, commands::ProbeRun& run) {
  fields.Add("DIR", "[DIR]", run.folder, "The probes to run; they are written here if it has none")
      .Keyword("folder");
  DeclareBackend(fields, run.backend);
  fields.Add("--only", "START...", run.only,
             "Run only the probes whose names start with one of these");
  fields.Switch("--operators", run.operators,
                "Probe every operator, its attributes, and the opsets and ranks");
  fields.Add("-o,--output", "FILE", run.output,
             "With --operators, write what was measured as a file for --target");
}

void DeclareDiagnose(Fields& fields, commands::Diagnose& diagnose) {
  DiagnoseOptions& options = diagnose.options;
  DeclareModel(fields, diagnose.model);
  fields
      .Add("--vendor", "PATH", diagnose.vendor,
           "The vendor's outputs, and any other tensors that it dumped")
      .InPython("VendorResults", &diagnose.vendor_tensors);
  DeclareJudging(fields, options.sqnr, options.budget_seconds);
  fields.Add("--mode", "NAME", options.mode,
             "What the SDK was asked to compute in (default: read from its values)");
  fields.Add("--sdk", "NAME", options.sdk,
             "The backend that made the results, to allow for its known habits");
  DeclareExpectedBits(fields, options.arithmetic);
  fields.Add("--html", "FILE", options.html, "Write a page with charts and images");
  DeclareDataset(fields, diagnose.dataset,
                 "The inputs of a data set, or its goldens; the worst samples are diagnosed");
  DeclareInputs(fields, diagnose.inputs);
  DeclareVendor(fields, options.vendor, "--vendor-layout");
  DeclareMachine(fields, diagnose.machine, diagnose.max_loop_iterations);
}

void DeclareInspect(Fields& fields, commands::Inspect& inspect) {
  DeclareModel(fields, inspect.model);
  fields.Add("--shape", "NAME=1x3x8x8", inspect.shapes, "The lengths of an input's dynamic axes")
      .InPython("Shapes");
  fields.Add("--target", "NAME|FILE", inspect.target,
             "Also list what lies outside these limits, as rewrite takes them");
  fields.Switch("--nodes", inspect.nodes,
                "List each node with its shapes; ? stands where data decide");
}

void DeclareExtract(Fields& fields, commands::Extract& extract) {
  DeclareModel(fields, extract.model);
  fields
      .Add("--from", "TENSOR...", extract.from,
           "Where the part starts (default: the model's inputs)")
      .Keyword("from_");
  fields.Add("--to", "TENSOR...", extract.to, "Where it ends (default: the model's outputs)");
  fields.Add("--node", "NAME", extract.node, "Just this node, in place of --from and --to");
  fields.Add("-o,--output", "FILE", extract.output,
             "The new model. Given inputs, its golden goes to a folder beside it");
  fields.Add("--format", "NAME", extract.format, "The golden's format, as for run");
  DeclareInputs(fields, extract.inputs);
  DeclareMachine(fields, extract.machine, extract.max_loop_iterations);
}

void DeclareCheck(Fields& fields, commands::Check& check) {
  fields
      .Add("DIR", "...", check.folders,
           "Where to look for folders that hold model.onnx and test_data_set_N")
      .Keyword("folders");
  fields.Switch("--exact", check.exact, "Compare bits, instead of using ONNX's tolerance");
  DeclareMachine(fields, check.machine, check.max_loop_iterations);
}

template <class Request>
void DeclareProbes(Fields& fields, Request& request) {
  fields.Add("DIR", "", request.folder, "The folder that holds a folder for each probe")
      .Keyword("folder");
}

void DeclareProbeMake(Fields& fields, commands::ProbeMake& make) {
  DeclareProbes(fields, make);
  fields.Switch("--operators", make.operators, "Write a probe for every operator instead");
}

}  // namespace

const std::vector<Command>& AllCommands() {
  // clang-format off
  static const std::vector<Command> kCommands = {
      {"run", "Run a model and write its golden outputs",
       Prepare<DeclareRun>, {{"run", "model inputs=", "Goldens"}}},
      {"compare", "Compare goldens with a vendor's files",
       PrepareCompare, {{"compare_files", "golden vendor", "FileComparison"}}},
      {"diagnose", "Say why a vendor's results differ",
       Prepare<DeclareDiagnose>, {{"diagnose", "model inputs= vendor=", "Diagnosis"},
                                  {"diagnose_dataset", "model dataset vendor", "Diagnosis"}}},
      {"verify", "Run a model on an SDK, and say whether the port is good, or why not",
       Prepare<DeclareVerify>, {{"verify", "model inputs=", "Verification"}}},
      {"rewrite", "Turn a model into one that an SDK takes, and measure the cost",
       Prepare<DeclareRewrite>, {{"rewrite", "model inputs=", "Rewriting"}}},
      {"port", "Rewrite, tune and check a model for an SDK, and keep the file to ship",
       Prepare<DeclarePort>, {{"port", "model inputs=", "Port"}}},
      {"plan", "Find the nodes that need more bits",
       Prepare<DeclarePlan>, {{"plan", "model inputs=", "Plan"}}},
      {"reduce", "Shrink a model on which an SDK fails, for a bug report",
       Prepare<DeclareReduce>, {{"reduce", "model inputs=", "Reduction"}}},
      {"backends", "List the SDKs that assay can run, and which are installed",
       Prepare<DeclareBackends>, {{"backends", "python=", "BackendList"}}},
      {"inspect", "Show a model's shapes, and what may stop a vendor's converter",
       Prepare<DeclareInspect>, {{"inspect", "model", "Inspection"}}},
      {"extract", "Cut out a part of a model, with its inputs and goldens",
       Prepare<DeclareExtract>, {{"extract", "model inputs=", "Extraction"}}},
      {"probe", "Find out which variants of an operator an SDK gets right"},
      {"probe make", "Write the probes, with inputs and goldens",
       Prepare<DeclareProbeMake>, {{"probe_make", "folder operators=", "ProbeList"}}},
      {"probe judge", "Turn an SDK's results into a support table",
       Prepare<DeclareProbes<commands::ProbeJudge>>, {{"probe_judge", "folder", "SupportTable"}}},
      {"probe run", "Run the probes on an SDK, and print its support table",
       Prepare<DeclareProbeRun>, {{"probe_run", "folder=", "SupportTable"}}},
      {"bench", "Time the variants of Resize or GridSample, or a model's nodes",
       PrepareBench, {{"bench", "model inputs=", "Benchmark"}}},
      {"check", "Run folders of ONNX test data",
       Prepare<DeclareCheck>, {{"check", "*folders", "CheckedCases"}}},
  };
  // clang-format on
  return kCommands;
}

}  // namespace assay
