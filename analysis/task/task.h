#pragma once

// Judges a port as its owner would: by the classes, masks, boxes or vectors that its outputs stand
// for, and not by their numerical error. TaskJudge takes the samples one at a time, and keeps only
// counts and the few worst. The tasks themselves are declared in kinds.h.

#include <cmath>
#include <set>

#include "analysis/task/decisions.h"
#include "analysis/task/interval.h"
#include "analysis/task/labels.h"
#include "assay/commands.h"
#include "base/shape.h"
#include "formats/json.h"

namespace assay::analysis {

// One sample's outputs, in the model's order.
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

using Metric = std::function<double(const NamedTensors& golden, const NamedTensors& vendor)>;

class Task;

// How many classes, pixels or boxes agree. With cosines and metrics, a sample agrees in part.
struct Agreement {
  int64_t count = 0;
  double agreeing = 0;
  int64_t near_ties = 0;  // Those that differ, but only just.
  int64_t excused = 0;    // The near-ties that float32's rounding explains.

  Agreement& operator+=(const Agreement& other) {
    count += other.count;
    agreeing += other.agreeing;
    near_ties += other.near_ties;
    excused += other.excused;
    return *this;
  }
  double ShareOf(double part) const { return count > 0 ? part / static_cast<double>(count) : NAN; }
};

// How often each side picks a sample's true class.
struct Accuracy {
  int64_t samples = 0;
  int64_t golden = 0;
  int64_t vendor = 0;
};

struct TaskResult {
  struct Sample {
    std::string label;
    double agreement;
    formats::Json drawing;  // For the page.
  };

  std::string name;
  double agreement;  // NaN if there was nothing to agree on.
  double needed;
  std::string details;
  formats::Json figures;
  std::vector<Sample> worst;
  std::vector<std::string> spoilt;  // Samples with a missing output, or with a NaN of their own.

  Agreement counts;
  std::vector<std::string> outputs;  // Those that it reads in full. It says nothing of the others.
  std::vector<std::string> faults;   // Sentences on what fails it at any agreement.

  Interval interval;
  std::optional<Accuracy> accuracy;

  bool Passed() const {
    const double share = counts.ShareOf(counts.agreeing + static_cast<double>(counts.excused));
    return !std::isnan(agreement) && share >= needed && spoilt.empty() && faults.empty();
  }
  // "--task detect", or "--metric".
  std::string Flag() const { return name == "metric" ? "--metric" : "--task " + name; }
};

class TaskJudge {
 public:
  // Is given each sample's outputs that the task does not cover, with a detector's rows in the
  // golden's order.
  using OtherOutput = std::function<void(const std::string& label, const std::string& name,
                                         const Tensor& golden, const Tensor& vendor)>;

  // A copy of one that has seen no sample shares the metric's loaded file.
  explicit TaskJudge(const commands::TaskOptions& options, OtherOutput on_other = {},
                     const std::function<bool()>& cancelled = {});

  // Reads the true classes of a classifier's samples. `all` gives the whole data set's labels.
  void ReadTruth(const std::function<std::vector<std::string>()>& all);

  // An absent tensor stands for one that the vendor lacks. `inputs` is called for few samples: for
  // a raw head's size of image, and by Result for those that get a picture.
  void Add(const std::string& label, const NamedTensors& golden, const NamedTensors& vendor,
           const std::function<TensorMap()>& inputs);
  // `is_bgr` tells the order of the colours in an input that is an image.
  TaskResult Result(bool is_bgr);
  // Whether it has settled how to read the outputs, as it has after Result at the latest.
  bool HasReading() const { return task_ != nullptr; }
  // Only with a reading. Not every task tells any.
  std::vector<Decision> CloseDecisions(const NamedTensors& golden) const;

  // The outputs that the task is to see. A stream's state is left out, unless --role names it or
  // the model has no other output.
  std::vector<std::string> Judged(std::vector<std::string> outputs,
                                  std::set<std::string> states) const;

 private:
  struct Entry {
    std::string label;
    NamedTensors vendor;
    std::function<TensorMap()> inputs;
  };
  struct Worst {
    TaskResult::Sample sample;
    std::function<TensorMap()> inputs;
  };

  void JudgeWaiting(bool may_wait);
  void Judge(const NamedTensors& golden, const Entry& entry);
  bool Covers(size_t output) const;
  void NoteAccuracy(TaskResult& result) const;
  void NoteVariety(const NamedTensors& golden);
  void PassOnOthers(const NamedTensors& golden, const Entry& entry) const;

  commands::TaskOptions options_;
  OtherOutput on_other_;
  Metric metric_;
  Labels truth_;
  std::shared_ptr<Task> task_;
  std::string suggested_;
  // The first samples wait until their goldens have shown how the outputs are to be read.
  std::vector<NamedTensors> waiting_goldens_;
  std::vector<Entry> waiting_;
  size_t waiting_bytes_ = 0;
  std::vector<Worst> worst_;
  std::vector<std::string> spoilt_;
  std::vector<std::string> losing_;  // The samples that lose an object.
  std::vector<std::string> names_;
  Agreement counts_;
  ShareEstimate estimate_;
  Accuracy accuracy_;
  // Whether the goldens vary, so that a backend could not give them without reading its input.
  bool has_variety_ = false;
  std::optional<double> first_value_;  // Of an output with one element.
};

// The task that outputs of these types plainly have, or else nothing.
std::string SuggestTask(const std::vector<TensorType>& outputs);

std::string ToText(const TaskResult& result);
formats::Json ToJson(const TaskResult& result);

}  // namespace assay::analysis
