#include "analysis/task/task.h"

#include <Eigen/Core>

#include <bit>

#include "analysis/measure/elements.h"
#include "analysis/measure/rows.h"
#include "analysis/report/compare_report.h"
#include "analysis/task/kinds.h"
#include "analysis/task/thumbnail.h"
#include "base/fail.h"
#include "base/text.h"
#include "vendors/backends/metric.h"

namespace assay::analysis {
namespace {

constexpr size_t kWorstKept = 6;
// Samples are held back until their goldens show how to read the outputs. These limits keep memory
// flat.
constexpr size_t kMaxWaiting = 256;
constexpr size_t kMaxWaitingBytes = size_t{16} << 20;

TaskFactory* FactoryOf(const std::string& name) {
  const std::map<std::string, TaskFactory*> factories = {{"classify", Classification},
                                                         {"segment", Segmentation},
                                                         {"detect", Detection},
                                                         {"embed", Embedding}};
  ASSAY_REQUIRE(factories.contains(name),
                "expected --task classify, segment, detect or embed, got {}", Quoted(name));
  return factories.at(name);
}

// Null for a --task.
Metric MetricOf(const commands::TaskOptions& options, const std::function<bool()>& cancelled) {
  if (options.metric_function) {
    return [own = options.metric_function](const NamedTensors& golden, const NamedTensors& vendor) {
      return own({golden.begin(), golden.end()}, {vendor.begin(), vendor.end()});
    };
  }
  if (options.metric.empty()) return nullptr;
  return std::bind_front(
      &vendors::MetricFile::Agreement,
      std::make_shared<vendors::MetricFile>(options.metric, options.metric_python, cancelled));
}

// In percent. It is rounded down, so that what falls short never looks enough.
double Percent(double share) { return std::floor(1e4 * share + 1e-6) / 100; }

// Both sides are compared by this count and not element by element, since rows may come in any
// order.
int64_t CountNotFinite(const Tensor& x) {
  if (x.type() == DataType::kFloat32)
    return x.size() - Eigen::ArrayXf::Map(x.values<float>().data(), x.size()).isFinite().count();
  const Elements values(x);
  int64_t count = 0;
  for (int64_t i = 0; i < values.size(); ++i) count += std::isfinite(values[i]) ? 0 : 1;
  return count;
}

bool HasMoreNotFinite(const Tensor& x, const Tensor& than) {
  const int64_t count = CountNotFinite(x);
  return count > 0 && count > CountNotFinite(than);
}

}  // namespace

TaskJudge::TaskJudge(const commands::TaskOptions& options, OtherOutput on_other,
                     const std::function<bool()>& cancelled)
    : options_(options), on_other_(std::move(on_other)) {
  const bool has_metric = !options.metric.empty() || options.metric_function;
  ASSAY_REQUIRE(!has_metric || options.name.empty(),
                "expected either --task or --metric, not both");
  if (!has_metric) FactoryOf(options.name);
  ASSAY_REQUIRE(options.head.empty() || IsAmong(Lowercase(options.head), "yolov5 yolov8 yolox"),
                "expected --head yolov5, yolov8 or yolox, got {}", Quoted(options.head));
  for (const auto& [flag, share] : {std::pair{"--agree", options.agree}, {"--iou", options.iou}}) {
    ASSAY_REQUIRE(share.value_or(0) >= 0 && share.value_or(0) <= 1,
                  "expected {} to be a share from 0 to 1, such as 0.95, got {}", flag,
                  share.value_or(0));
  }
  ASSAY_REQUIRE(std::isfinite(options.min_score.value_or(0)),
                "expected --min-score to be a number");
  ASSAY_REQUIRE(
      options.box_form.empty() || IsAmong(options.box_form, "corners centre center corner-size"),
      "expected --box-form corners, centre or corner-size, got {}", Quoted(options.box_form));
  std::set<std::string> roles;
  for (const std::string& text : options.roles) {
    const std::string role = Split(text, "=")[0];
    ASSAY_REQUIRE(role != text && IsAmong(role, "scores boxes labels embedding"),
                  "expected --role scores=NAME, boxes=NAME, labels=NAME or embedding=NAME, got {}",
                  Quoted(text));
    ASSAY_REQUIRE(roles.insert(role).second, "--role {} is given twice", role);
  }
  metric_ = MetricOf(options, cancelled);
}

void TaskJudge::ReadTruth(const std::function<std::vector<std::string>()>& all) {
  if (options_.name == "classify") truth_ = ReadLabels(options_.labels, all());
}

std::vector<std::string> TaskJudge::Judged(std::vector<std::string> outputs,
                                           std::set<std::string> states) const {
  for (const std::string& role : options_.roles) states.erase(role.substr(role.find('=') + 1));
  if (states.size() < outputs.size())
    std::erase_if(outputs, [&](const std::string& name) { return states.contains(name); });
  return outputs;
}

void TaskJudge::Add(const std::string& label, const NamedTensors& golden,
                    const NamedTensors& vendor, const std::function<TensorMap()>& inputs) {
  if (task_) {
    Judge(golden, {label, vendor, inputs});
    return;
  }
  waiting_goldens_.push_back(golden);
  waiting_.push_back({label, vendor, inputs});
  for (const auto& [name, x] : golden) waiting_bytes_ += x.byte_size();
  const bool has_room = waiting_.size() < kMaxWaiting && waiting_bytes_ < kMaxWaitingBytes;
  if (!has_room || std::has_single_bit(waiting_.size())) JudgeWaiting(has_room);
}

void TaskJudge::JudgeWaiting(bool may_wait) {
  if (waiting_.empty()) return;
  // A blank golden does not show how the outputs are to be read.
  const auto is_blank = [](const NamedTensors& golden) {
    return std::ranges::all_of(golden, [](const auto& output) { return IsBlank(output.second); });
  };
  if (may_wait && std::ranges::all_of(waiting_goldens_, is_blank)) return;
  std::shared_ptr<Task> task =
      metric_ ? ByMetric(metric_, waiting_goldens_)
              : FactoryOf(options_.name)(options_, waiting_goldens_, waiting_[0].inputs);
  if (may_wait && !task->IsSure()) return;
  task_ = std::move(task);
  std::vector<TensorType> types;
  for (const auto& [name, x] : waiting_goldens_[0]) {
    names_.push_back(name);
    types.push_back({x.type(), x.shape()});
  }
  // Shapes cannot tell an embedding from class scores.
  if (!metric_ && options_.name != "embed") suggested_ = SuggestTask(types);
  for (size_t i = 0; i < waiting_.size(); ++i) Judge(waiting_goldens_[i], waiting_[i]);
  waiting_goldens_.clear();
  waiting_.clear();
}

void TaskJudge::Judge(const NamedTensors& golden, const Entry& entry) {
  size_t k = 0;
  for (; k < golden.size(); ++k) {
    const Tensor& own = golden[k].second;
    const Tensor& theirs = entry.vendor[k].second;
    if (!theirs || !task_->Fits(k, own, theirs) || HasMoreNotFinite(theirs, own)) break;
  }
  const bool is_spoilt = k < golden.size();
  if (is_spoilt)
    spoilt_.push_back(entry.label.empty() ? golden[k].first : entry.label + ": " + golden[k].first);
  const auto judged = [&] {
    return is_spoilt ? Task::Sample{{task_->AddLost(golden)}} : task_->Add(golden, entry.vendor);
  };
  Task::Sample sample =
      entry.label.empty() ? judged() : WithErrorContext(Printable(entry.label), judged);
  counts_ += sample.counts;
  estimate_.Add(sample.counts.agreeing, sample.counts.count);
  if (const auto truth = truth_.classes.find(entry.label);
      sample.picks && truth != truth_.classes.end()) {
    ++accuracy_.samples;
    accuracy_.golden += sample.picks->first == truth->second ? 1 : 0;
    accuracy_.vendor += sample.picks->second == truth->second ? 1 : 0;
  }
  if (sample.loses_object && !entry.label.empty()) losing_.push_back(entry.label);
  NoteVariety(golden);
  if (on_other_ && !is_spoilt) PassOnOthers(golden, entry);
  if (sample.counts.count == 0) return;
  const double agreement = sample.counts.ShareOf(sample.counts.agreeing);
  const auto place = std::ranges::upper_bound(
      worst_, agreement, {}, [](const Worst& worst) { return worst.sample.agreement; });
  worst_.insert(place, {{entry.label, agreement, std::move(sample.drawing)}, entry.inputs});
  if (worst_.size() > kWorstKept) worst_.pop_back();
}

void TaskJudge::NoteAccuracy(TaskResult& result) const {
  if (truth_.classes.empty() || !task_ || !spoilt_.empty()) return;
  const std::optional<int64_t> classes = task_->Classes();
  int64_t highest = INT64_MIN;
  for (const auto& [sample, label] : truth_.classes) highest = std::max(highest, label);
  std::string obstacle;
  if (accuracy_.samples == 0) {
    obstacle = "a sample has more than one row of classes";
  } else if (truth_.ordered_names > 0 && truth_.ordered_names != classes) {
    obstacle = fmt::format(
        "{} names are not known to be all of the model's classes; give their numbers with --labels",
        truth_.ordered_names);
  } else if (classes && highest >= *classes) {
    obstacle =
        fmt::format("a label is {}, and the model's classes are 0 to {}", highest, *classes - 1);
  }
  if (!obstacle.empty()) {
    result.details += fmt::format(" There is no accuracy, since {}.", obstacle);
    return;
  }
  result.accuracy = accuracy_;
  const auto percent = [&](int64_t right) {
    return 100 * static_cast<double>(right) / static_cast<double>(accuracy_.samples);
  };
  result.details += fmt::format(
      " By {}, the model's accuracy is {:.2f}% ({} of {}), and the vendor's {:.2f}% ({}).",
      truth_.are_from_folders ? "the class folders" : "the labels", percent(accuracy_.golden),
      accuracy_.golden, accuracy_.samples, percent(accuracy_.vendor), accuracy_.vendor);
}

void TaskJudge::NoteVariety(const NamedTensors& golden) {
  for (const size_t k : task_->Reads()) {
    const Tensor& x = golden[k].second;
    if (has_variety_ || IsBlank(x)) continue;
    // A single number varies, if at all, from sample to sample.
    const double value = Elements(x)[0];
    has_variety_ = x.size() > 1 || first_value_.value_or(value) != value;
    first_value_ = value;
  }
}

std::vector<Decision> TaskJudge::CloseDecisions(const NamedTensors& golden) const {
  return task_->CloseDecisions(golden);
}

bool TaskJudge::Covers(size_t output) const {
  return std::ranges::count(task_->Reads(), output) > 0 && task_->Covers(output);
}

void TaskJudge::PassOnOthers(const NamedTensors& golden, const Entry& entry) const {
  Tensors own;
  Tensors theirs;
  std::vector<size_t> others;
  for (size_t k = 0; k < golden.size(); ++k) {
    own.push_back(golden[k].second);
    theirs.push_back(entry.vendor[k].second);
    if (!Covers(k)) others.push_back(k);
  }
  if (others.empty()) return;
  const std::optional<int64_t> rows = task_->FreeRows(golden);
  // If one side has no boxes, the task has counted those of the other.
  const size_t boxes = task_->Reads()[0];
  const bool lacks_rows = rows && (own[boxes].size() == 0 || theirs[boxes].size() == 0);
  if (rows && !lacks_rows) theirs = AlignRows(own, theirs, {*rows}, RowOrder::kAny).tensors;
  for (const size_t k : others) {
    if (!lacks_rows || own[k].shape() == theirs[k].shape())
      on_other_(entry.label, golden[k].first, own[k], theirs[k]);
  }
}

TaskResult TaskJudge::Result(bool is_bgr) {
  JudgeWaiting(/*may_wait=*/false);
  TaskResult result{.name = metric_ ? "metric" : options_.name,
                    .agreement = counts_.ShareOf(counts_.agreeing),
                    .needed = NeededAgreement(options_),
                    .figures = formats::Json::object(),
                    .spoilt = spoilt_,
                    .counts = counts_,
                    .interval = estimate_.Confidence()};
  if (task_) result.details = task_->Summarize(result.figures);
  if (task_ && !task_->MeansSomething()) result.agreement = NAN;
  if (task_ && !task_->Fault().empty()) result.faults.push_back(task_->Fault());
  NoteAccuracy(result);
  if (!losing_.empty())
    result.details += fmt::format(" A class vanishes from {}.", QuotedList(losing_));
  // One number from one sample cannot vary.
  if (!has_variety_ && !(first_value_ && counts_.count == 1)) {
    result.agreement = NAN;
    result.details =
        "The goldens are blank, constant or not finite, so these inputs prove nothing; use real "
        "data on which the model gives different results.";
  }
  for (size_t k = 0; k < names_.size(); ++k) {
    if (Covers(k)) result.outputs.push_back(names_[k]);
  }
  if (!suggested_.empty() && suggested_ != options_.name && options_.roles.empty())
    result.details +=
        fmt::format(" By their shapes, these outputs are rather for --task {}.", suggested_);
  for (const Worst& worst : worst_)
    result.worst.emplace_back(worst.sample).drawing["image"] = ThumbnailOf(worst.inputs(), is_bgr);
  return result;
}

std::string SuggestTask(const std::vector<TensorType>& outputs) {
  const auto has_rows_of = [&](int64_t columns) {
    return std::ranges::any_of(outputs, [&](const TensorType& output) {
      const Shape& shape = output.shape;
      return IsFloat(output.type) && (shape.size() == 2 || shape.size() == 3) &&
             shape.back() == columns && shape.end()[-2] > 1;
    });
  };
  if ((has_rows_of(4) && outputs.size() > 1 && outputs.size() <= 4) ||
      (has_rows_of(6) && outputs.size() == 1 && outputs[0].shape.size() == 3))
    return "detect";
  // YOLOv5 gives each level's raw map beside the decoded rows.
  const auto of_rank = [&](size_t rank) {
    return std::ranges::count(outputs, rank, [](const TensorType& x) { return x.shape.size(); });
  };
  if (outputs.size() > 2 && of_rank(3) == 1 && of_rank(5) + 1 == std::ssize(outputs))
    return "detect";
  if (outputs.size() != 1 || outputs[0].shape.size() < 2) return "";
  const auto& [type, shape] = outputs[0];
  if (shape.size() == 3 && IsFloat(type) && std::max(shape[1], shape[2]) > 2000 &&
      std::min(shape[1], shape[2]) > 4 && std::min(shape[1], shape[2]) < 128)
    return "detect";
  if (IsFloat(type) && shape[1] > 1 && ElementCount(shape) == shape[0] * shape[1])
    return "classify";
  const bool is_map = shape.size() >= 3 && shape.back() >= 16 && shape.end()[-2] >= 16;
  if (!is_map || !IsFloat(type)) return is_map ? "segment" : "";
  // Three channels are more likely an image, and many on a small map features or a detector's head.
  const bool are_classes =
      shape.size() == 4 && shape[1] != 3 && (shape[1] <= shape[2] || shape[2] >= 64);
  return are_classes ? "segment" : "";
}

std::string ToText(const TaskResult& result) {
  std::string text = std::isnan(result.agreement)
                         ? fmt::format("FAILED: {} found nothing to judge.", result.Flag())
                         : fmt::format("{}: {} agrees {:.2f}%, and {:g}% is needed.",
                                       result.Passed() ? "PASSED" : "FAILED", result.name,
                                       Percent(result.agreement), 100 * result.needed);
  // A fault comes first, or the verdict would seem to contradict the agreement.
  if (!result.faults.empty() && !std::isnan(result.agreement))
    text.insert(text.find(' '), ' ' + Join(result.faults, " ") + " Apart from that,");
  if (!std::isnan(result.agreement)) {
    text += fmt::format(" On more such samples, expect {:.2f} to {:.2f}% (95% confidence).",
                        Percent(result.interval.low), 100 - Percent(1 - result.interval.high));
  }
  if (const Agreement& counts = result.counts; counts.near_ties > 0) {
    text +=
        fmt::format(" Near-ties: {} of the {} that differ; excused as float32's rounding: {}.",
                    counts.near_ties, counts.count - std::llround(counts.agreeing), counts.excused);
  }
  text += ' ' + result.details;
  if (!result.spoilt.empty())
    text += fmt::format("\nMissing, misshapen or not finite: {}", QuotedList(result.spoilt));
  std::vector<std::string> worst;
  for (const auto& [label, agreement, drawing] : result.worst) {
    if (agreement < 1 && !label.empty())
      worst.push_back(
          fmt::format("{} ({:.1f}%)", Quoted(label), std::floor(1e3 * agreement + 1e-6) / 10));
  }
  return worst.empty() ? text : text + "\nThe worst samples: " + Join(worst, ", ");
}

formats::Json ToJson(const TaskResult& result) {
  formats::Json json = {{"name", result.name},     {"agreement", JsonNumber(result.agreement)},
                        {"needed", result.needed}, {"passed", result.Passed()},
                        {"spoilt", result.spoilt}, {"worst", formats::Json::array()}};
  json.update({{"near_ties", result.counts.near_ties},
               {"excused", result.counts.excused},
               {"outputs", result.outputs},
               {"faults", result.faults}});
  if (!std::isnan(result.agreement))
    json["interval"] = {{"low", result.interval.low}, {"high", result.interval.high}};
  if (const std::optional<Accuracy>& accuracy = result.accuracy) {
    const auto samples = static_cast<double>(accuracy->samples);
    json["accuracy"] = {{"golden", static_cast<double>(accuracy->golden) / samples},
                        {"vendor", static_cast<double>(accuracy->vendor) / samples},
                        {"samples", accuracy->samples}};
  }
  json.update(result.figures);
  for (const auto& [label, agreement, drawing] : result.worst)
    json["worst"].push_back({{"sample", label}, {"agreement", agreement}});
  return json;
}

}  // namespace assay::analysis
