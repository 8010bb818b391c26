#pragma once

// Each command of the program, as a request. A field is the flag of that name unless a comment
// names another, and takes the same text.

#include "assay/diagnose.h"

namespace assay::commands {

struct ModelOptions {
  std::filesystem::path path{};
  std::vector<std::string> set{};  ///< "NODE.NAME=VALUE".
  std::string conventions{};
  std::optional<Model> loaded{};  ///< A model in memory, in place of `path`.
};

struct InputOptions {
  TensorMap tensors{};                ///< Inputs in memory. A model's only input may be named "".
  std::vector<std::string> files{};   ///< -i: "NAME=FILE", "FILE", or a golden folder.
  std::optional<uint64_t> random{};   ///< The seed for the inputs that nothing else gives.
  std::vector<std::string> ranges{};  ///< --range: "NAME=LOW:HIGH".
  std::vector<std::string> shapes{};  ///< --shape: "NAME=1x3x8x8".
  std::string file_layout{};
  bool cast = false;

  /// For images. The numbers may be fractions, and there may be one per channel.
  std::string layout{};
  std::string channel_order{};
  std::string scale{};
  std::string mean{};
  std::string deviation{};  ///< --std.
  bool resize = false;
};

/// Which samples to take, in place of one.
struct DatasetOptions {
  std::filesystem::path path{};  ///< --dataset.
  std::optional<int64_t> limit{};
  std::vector<std::string> feed{};  ///< "OUTPUT=INPUT": the samples are the frames of a stream.
};

struct TaskOptions {
  std::string name{};  ///< --task: "classify", "segment", "detect" or "embed".
  std::optional<double> agree{};
  std::vector<std::string> roles{};  ///< --role: "ROLE=NAME".
  std::optional<double> iou{};
  std::optional<double> min_score{};
  std::string box_form{};
  std::string head{};
  std::string anchors{};
  std::filesystem::path labels{};
  std::filesystem::path metric{};
  std::filesystem::path metric_python{};
  /// In place of the file `metric`: how well one sample's outputs agree, from 0 to 1.
  std::function<double(const TensorMap& golden, const TensorMap& actual)> metric_function{};

  bool IsGiven() const { return !name.empty() || !metric.empty() || metric_function; }
};

struct BackendOptions {
  std::string name{};     ///< --backend.
  std::string command{};  ///< --backend-command.
  std::string mode{};
  std::filesystem::path python{};
  double timeout = 600;
  std::vector<std::string> settings{};  ///< --backend-option: "NAME=VALUE".
  std::filesystem::path plan{};
  bool allow_fallback = false;

  bool IsGiven() const { return !name.empty() || !command.empty(); }
};

struct Run {
  ModelOptions model{};
  InputOptions inputs{};
  std::filesystem::path output{};
  bool all = false;
  std::vector<std::string> tensors{};  ///< --tensor.
  std::string format = "npy";
  std::string vendor_layout{};
  DatasetOptions dataset{};
  std::string precision{};
  bool stats = false;
  Machine machine{};
  std::optional<int64_t> max_loop_iterations{};
  std::string arithmetic{};
};

struct Compare {
  std::filesystem::path golden{};
  std::filesystem::path vendor{};
  CompareOptions options{};
  std::filesystem::path html{};
  std::filesystem::path csv{};
  std::filesystem::path junit{};
  TaskOptions task{};
};

struct Diagnose {
  ModelOptions model{};
  InputOptions inputs{};
  std::filesystem::path vendor{};
  DiagnoseOptions options{};
  DatasetOptions dataset{};
  Machine machine{};
  std::optional<int64_t> max_loop_iterations{};
  TensorMap vendor_tensors{};  ///< Results in memory, in place of `vendor`.
};

struct Verify {
  ModelOptions model{};
  InputOptions inputs{};
  DatasetOptions dataset{};
  BackendOptions backend{};
  TaskOptions task{};
  double sqnr = DiagnoseOptions().sqnr;
  double budget = DiagnoseOptions().budget_seconds;
  std::filesystem::path html{};
  Machine machine{};
  std::optional<int64_t> max_loop_iterations{};
  std::string arithmetic{};
  std::filesystem::path calibrate{};
  std::filesystem::path output{};
};

struct Reduce {
  Verify verify{};
  std::filesystem::path output{};
  bool scrub = false;
  std::vector<std::string> allow{};  ///< What --scrub may leave.
};

struct Backends {
  std::filesystem::path python{};
};

struct Plan {
  ModelOptions model{};
  InputOptions inputs{};
  DatasetOptions dataset{};
  std::string mode{};
  std::string weights{};
  double sqnr = DiagnoseOptions().sqnr;
  std::filesystem::path output{};
  Machine machine{};
  std::optional<int64_t> max_loop_iterations{};
  TaskOptions task{};
  BackendOptions backend{};
};

struct Port {
  ModelOptions model{};
  InputOptions inputs{};
  DatasetOptions dataset{};
  std::filesystem::path calibrate{};
  BackendOptions backend{};
  TaskOptions task{};
  double sqnr = DiagnoseOptions().sqnr;
  std::filesystem::path output{};
  Machine machine{};
  std::optional<int64_t> max_loop_iterations{};
};

struct Rewrite {
  ModelOptions model{};
  InputOptions inputs{};
  std::filesystem::path output{};
  std::string target{};
  BackendOptions backend{};
  std::vector<std::string> without{};
  std::optional<int64_t> max_rank{};
  std::optional<int64_t> opset{};
  Machine machine{};
  std::optional<int64_t> max_loop_iterations{};
  DatasetOptions dataset{};
  std::vector<std::string> without_type{};
  bool split = false;  ///< Then `output` is a folder.
};

struct Inspect {
  ModelOptions model{};
  std::vector<std::string> shapes{};  ///< --shape.
  bool nodes = false;
  std::string target{};
};

struct Extract {
  ModelOptions model{};
  InputOptions inputs{};
  std::filesystem::path output{};
  std::vector<std::string> from{};
  std::vector<std::string> to{};
  std::string node{};
  std::string format = "npy";
  Machine machine{};
  std::optional<int64_t> max_loop_iterations{};
};

struct ProbeMake {
  std::filesystem::path folder{};
  bool operators = false;
};

struct ProbeJudge {
  std::filesystem::path folder{};
};

struct ProbeRun {
  std::filesystem::path folder{};
  BackendOptions backend{};
  std::vector<std::string> only{};
  bool operators = false;
  std::filesystem::path output{};
};

/// `assay bench MODEL`.
struct Bench {
  ModelOptions model{};
  InputOptions inputs{};
  double seconds = 0.1;
  std::filesystem::path csv{};
  Machine machine{};
  bool variants = false;
  std::filesystem::path html{};
  BackendOptions backend{};
};

/// `assay bench resize` and `assay bench gridsample`.
struct BenchOperator {
  std::string name{};
  Shape shape{};
  Shape size{};
  std::vector<std::string> mode = {"linear", "nearest", "cubic"};
  std::vector<std::string> coordinates = {"half_pixel", "align_corners", "asymmetric"};
  std::vector<int64_t> antialias = {0};
  std::vector<std::string> padding = {"zeros", "border", "reflection"};
  std::vector<int64_t> align_corners = {0, 1};
  std::vector<std::string> type = {"float32", "float16"};
  std::vector<std::string> isa{};  ///< By default each vector instruction set here.
  std::vector<int64_t> threads{};  ///< By default 1 and every core.
  double seconds = Bench().seconds;
  std::filesystem::path csv{};
  InputOptions inputs{};
  std::filesystem::path html{};
  BackendOptions backend{};
};

struct Check {
  std::vector<std::filesystem::path> folders{};
  bool exact = false;
  Machine machine{};
  std::optional<int64_t> max_loop_iterations{};
};

/// How a caller follows and stops a command. Each may be empty.
struct Monitor {
  std::function<void(const std::string&)> on_warning{};  ///< Once for each distinct warning.
  std::function<void(int64_t done, int64_t total, const std::string& what)> on_progress{};
  /// Polled from any thread while a model runs. Once it returns true, the command throws Cancelled.
  std::function<bool()> cancelled{};
  /// If given, it gets the warnings about how the model is read and run, and `on_warning` the rest.
  std::function<void(const std::string&)> on_model_warning{};
};

/// The report passes where the program's status is 0. Where that is 2, these throw Error.
ASSAY_API results::Goldens Execute(const Run& request, const Monitor& monitor = {});
ASSAY_API results::FileComparison Execute(const Compare& request, const Monitor& monitor = {});
ASSAY_API results::Diagnosis Execute(const Diagnose& request, const Monitor& monitor = {});
ASSAY_API results::Verification Execute(const Verify& request, const Monitor& monitor = {});
ASSAY_API results::Reduction Execute(const Reduce& request, const Monitor& monitor = {});
ASSAY_API results::BackendList Execute(const Backends& request, const Monitor& monitor = {});
ASSAY_API results::Plan Execute(const Plan& request, const Monitor& monitor = {});
ASSAY_API results::Port Execute(const Port& request, const Monitor& monitor = {});
ASSAY_API results::Rewriting Execute(const Rewrite& request, const Monitor& monitor = {});
ASSAY_API results::SupportTable Execute(const ProbeRun& request, const Monitor& monitor = {});
ASSAY_API results::Inspection Execute(const Inspect& request, const Monitor& monitor = {});
ASSAY_API results::Extraction Execute(const Extract& request, const Monitor& monitor = {});
ASSAY_API results::ProbeList Execute(const ProbeMake& request, const Monitor& monitor = {});
ASSAY_API results::SupportTable Execute(const ProbeJudge& request, const Monitor& monitor = {});
ASSAY_API results::Benchmark Execute(const Bench& request, const Monitor& monitor = {});
ASSAY_API results::Benchmark Execute(const BenchOperator& request, const Monitor& monitor = {});
ASSAY_API results::CheckedCases Execute(const Check& request, const Monitor& monitor = {});

}  // namespace assay::commands
