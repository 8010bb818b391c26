#pragma once

// What the commands return. A member is the key of that name in the command's JSON, unless its
// comment names another. Where a report lacks a key, a double is NaN and anything else is empty.
// An SQNR is in dB, and is infinite where there is no error.
//
// scripts/generate reads this file to write the same types for Python, and the code that fills
// them. So keep to one member a line, and to the forms that are used here.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "assay/export.h"

namespace assay {

/// What every command gives. A report within another has no text.
struct Report {
  bool passed = false;  ///< Whether the program's status is 0.
  std::string text;     ///< As the command prints it.
  std::string json;     ///< As the command prints it with --json.
};

}  // namespace assay

namespace assay::results {

/// A value whose form is up to an SDK or an operator, as the text of its JSON.
struct Json {
  std::string text;
};

/// From best to worst, but for the last. Only the first two pass.
enum class Verdict {
  kIdentical,
  kRounding,
  kDegraded,
  kHarness,
  kConvention,
  kDeviation,
  kUnexplained,
  kRefused,
  kCrashed,
  kConverted,  ///< The SDK takes the model, but cannot run it here.
};

/// What went wrong around the model.
enum class Slip {
  kNone,
  kInputScale,
  kInputChannels,
  kInputLayout,
  kInputData,
  kOutputOrder,
  kOutputStride,
  kOutputQuantized,
  kBatch,
};

/// How honest arithmetic ruins a result.
enum class Mechanism {
  kNone,
  kOverflow,
  kUnderflow,
  kOutlier,
  kSharedScale,
  kCoordinate,
  kClipping,
  kNoise,
  kDrift,
};

/// The word in the JSON, such as "input_scale". That of kNone is empty.
ASSAY_API std::string_view NameOf(Verdict value);
ASSAY_API std::string_view NameOf(Slip value);
ASSAY_API std::string_view NameOf(Mechanism value);

/// A tensor that a run has computed or read.
struct GoldenTensor {
  std::string name;
  std::string role;  ///< "input", "output" or "intermediate".
  std::string file;  ///< Within the golden folder.
  std::string dtype;
  std::vector<int64_t> shape;
  std::string sha256;
  double min;
  double max;
  bool predicted = true;  ///< Whether the arithmetic that was asked for settles its bits.
};

/// A node whose bits the arithmetic that was asked for does not settle.
struct UnpredictedNode {
  std::string node;
  std::string op_type;  ///< JSON: operator.
  std::string reason;
};

/// How long a node took, and how many of its elements needed more precision.
struct NodeTime {
  std::string node;
  std::string op_type;  ///< JSON: operator.
  double seconds;
  int64_t elements;
  int64_t double_double;
  int64_t exact;
  int64_t assumed_ties;
};

/// The result of `run`.
struct Goldens : Report {
  std::vector<GoldenTensor> tensors;  ///< Empty for a data set.
  int64_t samples;                    ///< Of a data set.
  int64_t already_there;              ///< The samples that an earlier run had computed.
  std::vector<UnpredictedNode> not_predicted;
  std::vector<NodeTime> stats;
  std::vector<std::string> next;  ///< Commands of the tool whose format was written.
  std::vector<std::string> warnings;
};

/// A confidence interval.
struct Interval {
  double low;
  double high;
};

/// The shares of the labelled samples that each side gets right.
struct Accuracy {
  double golden;
  double vendor;
  int64_t samples;
};

/// How well one sample agrees.
struct SampleAgreement {
  std::string sample;
  double agreement;
};

/// How well classes, pixels, boxes or vectors agree. Each task has only its own figures.
struct Task {
  std::string name;
  bool passed;
  double agreement;  ///< NaN if the goldens prove nothing.
  double needed;
  std::optional<Interval> interval;
  std::optional<Accuracy> accuracy;
  int64_t near_ties;
  int64_t excused;                   ///< The near-ties that float32's rounding explains.
  std::vector<std::string> outputs;  ///< Those that it judges in full.
  std::vector<std::string> faults;   ///< What fails it at any agreement.
  std::vector<std::string> spoilt;   ///< Samples with a missing output or a NaN.
  std::vector<SampleAgreement> worst;
  std::string output;  ///< That holds the classes or the pixels.
  int64_t count;
  int64_t changed;
  int64_t k;
  double top_k_agreement;
  std::map<std::string, double> iou;  ///< By class.
  double mean_iou;
  std::vector<int64_t> lost_classes;
  int64_t objects;
  int64_t lost_objects;
  int64_t golden_boxes;
  int64_t vendor_boxes;
  int64_t matched;
  int64_t lost;
  int64_t gained;
  int64_t moved;
  int64_t crossed_min_score;
  double nearby_agreement;  ///< Its mean over least scores from half to twice the given one.
  double largest_score_change;
  std::string read_as;  ///< Where the boxes and the scores were taken to be.
  int64_t vectors;
  double lowest_cosine;
  double largest_length_change;
  double lowest;  ///< The user's metric, on its worst sample.
};

/// The mismatch with the largest error or, if there is none, the largest error of all.
struct WorstElement {
  std::vector<int64_t> index;
  double golden;
  double vendor;
};

/// How well the highest scores of a tensor agree.
struct TopK {
  int64_t k;
  double top_1_agreement;
  double top_k_agreement;
};

/// How a vendor's tensor differs from its golden.
struct ComparedTensor {
  std::string name;
  std::string role;
  std::string dtype;
  std::vector<int64_t> shape;
  std::string status;
  std::string sample;  ///< Its folder, in a data set.
  std::string source;  ///< What that sample was made from.
  std::string vendor_name;
  std::vector<std::string> inferences;  ///< What had to be assumed to read it.
  std::string message;
  bool identical;
  std::string tolerance;  ///< The rule that was applied, in words.
  int64_t count;
  int64_t mismatches;
  int64_t nan_mismatches;
  int64_t inf_mismatches;
  double max_abs_error;
  double mean_abs_error;
  double max_rel_error;
  double mean_rel_error;
  double max_ulps;
  double cosine;
  double sqnr;
  double rms;  ///< Of the golden.
  std::optional<WorstElement> worst;
  std::optional<TopK> top_k;
};

/// One output, over all samples.
struct DatasetOutput {
  std::string name;
  std::string measure;  ///< What the figures are: "sqnr", or "equal_share" for labels.
  double median;
  double worst;
  std::string worst_sample;
  double passed_share;
  std::vector<double> by_sample;
};

/// A sample, and the vendor's result that was taken for it.
struct SamplePair {
  std::string source;
  std::string result;
};

/// A comparison of a data set, in short.
struct DatasetSummary {
  int64_t samples;
  std::vector<DatasetOutput> outputs;
  std::vector<std::string> worst_samples;
  bool stream;
  std::string paired_by;
  std::vector<SamplePair> pairs;
  std::vector<std::string> missing;  ///< Samples without a result.
  std::vector<std::string> strays;   ///< Results without a sample.
};

/// The result of `compare`.
struct FileComparison : Report {
  std::string summary;
  std::optional<std::string> first_failure;
  std::vector<ComparedTensor> tensors;
  std::vector<std::string> unpaired_vendor_tensors;
  std::map<std::string, std::string> proposed_name_map;
  std::optional<DatasetSummary> dataset;
  std::optional<Task> task;
  std::string suggested_task;
};

/// Something that is wrong with a port.
struct Finding {
  Verdict verdict;
  std::string node;     ///< Or an operator type, or an input.
  std::string op_type;  ///< JSON: operator.
  std::string tensor;   ///< The first that shows it.
  std::string description;
  std::map<std::string, Json> cause;  ///< The attributes that reproduce the vendor's result.
  std::vector<std::string> set;       ///< The same, as values of --set.
  bool confirmed;                     ///< Whether they bring the node within its bound.
  int64_t fault;                      ///< Findings with the same number are alternatives.
  double error_before;                ///< The mean error over the mean magnitude.
  double error_after;                 ///< The same, under the cause.
  Slip slip;
  Mechanism mechanism;
  std::string message;                 ///< The SDK's own words.
  std::vector<std::string> dump_next;  ///< Tensors that would narrow it down.
};

/// How usable one of the model's outputs is.
struct Output {
  std::string name;
  double sqnr;
  std::string worst_part;  ///< Such as "channel 4"; empty if the output has no parts.
  double worst_part_sqnr;
  int64_t not_finite;
};

/// How many of the nodes were judged, and how.
struct Coverage {
  int64_t alone;
  int64_t in_stretches;
  int64_t nodes;
};

/// What the bits of a quantized model's results show.
struct BitMatch {
  std::vector<std::string> matches;             ///< The arithmetics that give them.
  std::optional<std::string> first_difference;  ///< A node.
  std::string text;
};

/// The worst output of one sample.
struct SampleQuality {
  std::string source;
  double sqnr;
  double step_sqnr;  ///< For a stream: that of the frame alone, from the vendor's own state.
};

/// Where a stream becomes unusable.
struct Onset {
  int64_t frame;
  std::string cause;  ///< "drift" or "step".
};

/// The result of `diagnose`.
struct Diagnosis : Report {
  Verdict verdict;
  std::string summary;
  std::vector<Finding> findings;
  std::vector<Output> outputs;
  bool usable;
  double needed_sqnr;
  std::string precision;
  std::string arithmetic;
  std::optional<BitMatch> bits;
  std::optional<Task> task;
  Coverage checked;
  double could_hide;  ///< The largest error that could have gone unseen, over the signal.
  int64_t tensors_compared;
  int64_t stretches;
  int64_t guesses_tried;
  int64_t guesses_skipped;
  double budget_seconds;
  std::vector<SampleQuality> samples;  ///< Of a data set.
  int64_t sample;                      ///< The one that the findings are about.
  std::optional<Onset> stream;
  std::string next;  ///< A command that would help.
};

/// The SDK that was run.
struct Backend {
  std::string name;
  std::string version;
  std::string mode;
  std::map<std::string, Json> options;
  bool simulator;
  int64_t runs;
};

/// How many samples calibrated, and how many judged.
struct Calibration {
  int64_t calibrating;
  int64_t judging;
  bool held_out;  ///< Whether no sample did both.
};

/// How an SDK was told of a plan.
struct FollowedPlan {
  bool confirmed;  ///< Whether the SDK's own model shows that it was followed.
  Json settings;
};

/// How a model did on an SDK.
struct ModelVerification : Diagnosis {
  Backend backend;
  std::optional<Calibration> calibration;
  std::optional<FollowedPlan> plan;
  std::optional<std::vector<std::string>> ran;  ///< The nodes that the SDK ran itself, if it tells.
  std::vector<std::string> fallbacks;           ///< Those that it left to a CPU.
  std::vector<std::string> remarks;
  std::string message;   ///< With which the SDK failed.
  std::string artifact;  ///< The file that the SDK loads, within the folder of -o.
};

/// One part of a model that was split.
struct VerifiedPart {
  std::string file;
  std::string runs_on;  ///< "device" or "host".
  std::optional<ModelVerification> verify;
};

/// The result of `verify`. For a folder of parts it has only the worst verdict, the parts, and any
/// task.
struct Verification : ModelVerification {
  std::vector<VerifiedPart> parts;
};

/// The result of `reduce`. Its verdict is that of the small model, and it passes if one was
/// written.
struct Reduction : ModelVerification {
  std::optional<std::string> model;
  std::optional<std::string> golden;
  int64_t nodes_before;
  int64_t nodes;
  std::string bug_report;  ///< JSON: text.
  std::vector<std::string> unscrubbed;
};

/// The size of a model, or of what stands for one node.
struct Cost {
  int64_t nodes;
  int64_t operations;
  int64_t weight_bytes;
};

/// A node that no rule brings within the limits.
struct Obstacle {
  std::string node;
  std::string op_type;
  std::string reason;
};

/// A node that was replaced.
struct RewrittenNode {
  std::string node;
  std::string op_type;
  std::vector<std::string> rules;
  std::string fidelity;
  bool assumes_finite;
  std::optional<double> distance;
  std::vector<std::string> made_of;
  Cost before;
  Cost after;
};

/// How far an output of the new model is from the old model's.
struct OutputDistance {
  std::string name;
  double distance;
};

/// An input or output whose shape has changed.
struct Reshaped {
  std::string name;
  std::vector<int64_t> before;
  std::vector<int64_t> after;
};

/// An input or output whose type has changed.
struct Retyped {
  std::string name;
  std::string before;
  std::string after;
};

/// A file that --split has written.
struct SplitPart {
  std::string file;
  std::string runs_on;  ///< "device" or "host".
  int64_t nodes;
  double share;  ///< Of the multiply-adds.
};

/// The result of `rewrite`.
struct Rewriting : Report {
  std::optional<std::string> model;
  std::vector<Obstacle> obstacles;
  int64_t opset;
  Cost before;
  Cost after;
  std::vector<RewrittenNode> nodes;
  std::vector<OutputDistance> outputs;
  std::vector<std::string> checked_on;
  std::vector<Reshaped> reshaped;
  std::vector<Retyped> retyped;
  std::vector<SplitPart> parts;
  std::vector<Obstacle> on_host;
  std::optional<ModelVerification> verify;  ///< With a backend.
  int64_t rounds;
  int64_t conversions;
  std::vector<std::string> faults;
  std::vector<std::string> notes;
  std::string next;  ///< A command that would help.
};

/// The harm that rounding one node does.
struct RankedNode {
  std::string node;
  std::string op_type;  ///< JSON: operator.
  double sqnr;
};

/// The result of `plan`.
struct Plan : Report {
  std::vector<std::string> keep;   ///< The nodes that need more bits.
  std::vector<std::string> int16;  ///< Those of them for which 16 bits are enough.
  double wide_share;  ///< Of the multiply-adds, those that are kept out of the narrow type.
  std::string mode;
  double sqnr_before;
  double sqnr_after;
  double needed_sqnr;
  int64_t samples;
  std::vector<RankedNode> ranking;
  std::map<std::string, Json> tools;  ///< The plan as each vendor's tool takes it.
  std::string model;                  ///< A copy with named nodes, if one was needed.
  std::optional<Backend> backend;     ///< That confirmed it.
  double sqnr;  ///< Of the worst output of the worst sample, on that backend or for a task.
  std::optional<double> agreement;
  std::optional<Task> task;
};

/// The nodes that are kept out of the narrow type.
struct WideNodes {
  std::vector<std::string> keep;
  std::vector<std::string> int16;  ///< Those of them for which 16 bits are enough.
};

/// Something that `port` tried on the SDK.
struct PortStep {
  std::string name;
  std::string description;
  std::optional<double> sqnr;
  bool kept;
};

/// A part of a ported model.
struct PortedPart {
  std::string file;     ///< In ONNX: what the host runs, or what the SDK was given.
  std::string runs_on;  ///< "device" or "host".
  std::optional<std::string> artifact;
  Json load_with;  ///< The settings with which the SDK loads it.
};

/// The samples that calibrated and steered a port, and those that judged it.
struct DividedSamples {
  std::vector<std::string> calibrating;
  std::vector<std::string> judging;
};

/// The result of `port`.
struct Port : Report {
  std::optional<std::string> artifact;  ///< The file that the SDK loads, within the folder of -o.
  std::optional<double> agreement;
  std::optional<Task> task;
  double sqnr;
  double needed_sqnr;
  double wide_share;  ///< Of the multiply-adds, those that are kept out of the narrow type.
  bool held_out;      ///< Whether the samples that judged it had no part in making it.
  DividedSamples samples;
  Backend backend;
  WideNodes plan;
  std::vector<PortStep> steps;
  std::vector<PortedPart> parts;
  std::vector<std::string> fallbacks;  ///< The nodes that the SDK leaves to a CPU.
  Json changed;                   ///< The inputs and outputs whose type or shape is another now.
  Coverage checked;               ///< How its nodes were judged.
  std::vector<Finding> findings;  ///< The nodes that the SDK computes wrongly.
  int64_t sign_offs;              ///< How many plans the judging samples have seen.
  int64_t conversions;
  int64_t resumed;      ///< Steps whose results came from a run that was stopped.
  std::string message;  ///< Why nothing could be measured, or where the aim was missed most.
};

/// An SDK that assay can run.
struct KnownBackend {
  std::string name;
  std::vector<std::string> modes;
  bool simulator;
  bool tried;  ///< Whether its driver has been run on the real SDK.
  bool installed;
  std::optional<std::string> version;
  std::vector<std::string> packages;
  std::string install;
};

/// The result of `backends`.
struct BackendList : Report {
  std::vector<KnownBackend> backends;
};

/// What is known of a tensor without running the model.
struct DeclaredTensor {
  std::string name;
  std::optional<std::string> dtype;
  /// A dynamic axis has its name, or "?".
  std::optional<std::vector<std::variant<int64_t, std::string>>> shape;
};

/// Something that may stop a converter.
struct Hazard {
  std::string kind;
  std::vector<std::string> nodes;
  std::string message;
  std::string advice;
};

/// A node, with the shapes of its results.
struct InspectedNode {
  std::string name;
  std::string op_type;  ///< JSON: operator.
  std::vector<std::string> inputs;
  std::vector<DeclaredTensor> outputs;
};

/// The limits that a model was held to.
struct Target {
  std::string name;
  bool measured;  ///< Whether they were measured on the SDK itself.
  std::string note;
};

/// The result of `inspect`.
struct Inspection : Report {
  std::map<std::string, int64_t> opsets;
  std::vector<DeclaredTensor> inputs;
  std::vector<DeclaredTensor> outputs;
  std::map<std::string, int64_t> operators;  ///< How many nodes of each type.
  std::vector<Hazard> hazards;
  std::map<std::string, std::vector<std::string>> quirks;  ///< What each SDK alone refuses.
  std::vector<InspectedNode> nodes;
  std::optional<Target> target;
  std::string next;  ///< A command that would help.
};

/// The result of `extract`.
struct Extraction : Report {
  std::string model;
  int64_t nodes;
  std::optional<std::string> golden;
};

/// The result of `probe make`.
struct ProbeList : Report {
  std::vector<std::string> probes;
};

/// How one probe, or one folder of test data, came out.
struct Case {
  std::string name;
  std::string status;
  std::string detail;   ///< Of a probe.
  std::string message;  ///< Of test data.
};

/// The result of `probe judge` and `probe run`.
struct SupportTable : Report {
  std::vector<Case> probes;
  std::string backend;
};

/// The result of `check`.
struct CheckedCases : Report {
  std::vector<Case> cases;
  int64_t passed_cases;  ///< JSON: passed.
  int64_t failed_cases;  ///< JSON: failed.
};

/// A variant's time and error, in a model or on an SDK.
struct Tradeoff {
  std::string variant;
  std::optional<double> seconds;
  double sqnr;
  std::string problem;
};

/// A variant of Resize or GridSample. One in a model has only the members of Tradeoff.
struct Variant : Tradeoff {
  std::string mode;
  std::string coordinates;
  int64_t antialias;
  std::string padding;
  int64_t align_corners;
  std::string dtype;
  std::string isa;
  int64_t threads;
  double best_seconds;
  double median_seconds;
  double spread;
  int64_t runs;
  double elements_per_second;
  double refined_share;
  double max_abs_difference;
  std::optional<Tradeoff> backend;
};

/// The result of `bench`. A model has the times and `nodes`, and an operator `shape` and `size`.
struct Benchmark : Report {
  double best_seconds;
  double median_seconds;
  double spread;
  int64_t runs;
  std::vector<NodeTime> nodes;
  std::vector<int64_t> shape;
  std::vector<int64_t> size;
  std::vector<Variant> variants;
  std::string note;
};

}  // namespace assay::results
