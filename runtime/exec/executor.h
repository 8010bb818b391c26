#pragma once

#include "base/memory.h"
#include "runtime/arithmetic/arithmetic.h"
#include "runtime/exec/program.h"

namespace assay::runtime {

constexpr int kMostThreads = 1024;
constexpr int64_t kDefaultLoopLimit = 1'000'000;

struct ExecutorOptions {
  int threads = 0;  // Zero for every core.
  kernels::Isa isa = kernels::UsableIsas().front();
  uint64_t max_memory = 0;  // Zero for what the machine allows.
  int64_t max_loop_iterations = kDefaultLoopLimit;
  Arithmetic arithmetic = {};  // For nodes with an integer precision.
};

struct NodeRun {
  const Node& node;
  const std::string& suffix;  // "#3" in the fourth iteration of a loop; empty outside of loops.
  const Tensors& inputs;
  Tensors& outputs;  // Later nodes see what an observer puts here.
  double seconds;
  const kernels::Counters& counters;
};

struct RunRequest {
  // The model's inputs. Any other tensor may be given too, and is then not computed.
  TensorMap inputs;
  // What Run returns. A tensor in a loop has its last value.
  std::vector<std::string> wanted;
  // Computed for `on_node`'s sake, but not kept.
  std::vector<std::string> observed;
  bool observes_all = false;
  // May change the inputs that a node sees. Not called for nodes that only compute shapes or
  // constants.
  std::function<void(const Node&, Tensors&)> before_node;
  std::function<void(const NodeRun&)> on_node;
  // Called with the number of nodes done and of all, for the main graph. Unlike the two above, it
  // leaves the executor free to fuse nodes and to reuse its plans.
  std::function<void(int64_t, int64_t, const Node&)> on_progress;
  std::function<void(const std::string&)> on_warning;
  std::function<bool()> cancelled;
  // Called, with the reason, each time a node runs whose bits an integer arithmetic does not
  // predict.
  std::function<void(const Node&, const std::string&)> on_unpredicted;
};

struct Workspace;

// Runs a model. Several threads may do so at once.
class Executor {
 public:
  Executor(Model model, const ExecutorOptions& options);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  const Model& model() const { return model_; }
  // The same, unless an integer arithmetic has made one node of each group.
  const Model& running_model() const { return fused_ ? *fused_ : model_; }
  const ExecutorOptions& options() const { return options_; }
  const Program& program() const { return program_; }

  // This and RequiredInputs fail if the request needs a part that is not supported.
  TensorMap Run(const RunRequest& request) const;

  std::vector<std::string> OutputNames() const;
  // The inputs without a default that `request` cannot do without.
  std::vector<std::string> RequiredInputs(const RunRequest& request) const;

 private:
  Model model_;
  std::optional<Model> fused_;
  ExecutorOptions options_;
  Program program_;
  kernels::ThreadPool pool_;
  std::shared_ptr<MemoryBudget> budget_;
  std::shared_ptr<Workspace> workspace_;
};

// Fails unless the tensor has the declared type, rank and fixed lengths.
void CheckInput(const ValueInfo& declared, const TensorType& given);
// The same for any value. Exporters declare one item's shape for a whole sequence, so its items may
// have any.
void CheckValue(const ValueInfo& declared, const Tensor& given);

}  // namespace assay::runtime
