#pragma once

// Arithmetic on float32 tensors, such as a written-out SiLU or a sum and its Relu, spends its
// time on memory. Steps that follow each other and pass on their results are run as one chain.

#include <span>

#include "kernels/formula/chain.h"
#include "runtime/exec/values.h"

namespace assay::runtime {

// The chains that have been found in one set of schedules.
class Chains {
 public:
  using Entries = std::span<const Schedule::Entry>;

  explicit Chains(const Program& program) : notes_(program.step_count()) {}

  // Runs the first entries, if they make a chain, and frees what they no longer need. Returns how
  // many those were, which is 0 if it has done nothing.
  size_t Run(Entries entries, Values& values, kernels::Context& context);

 private:
  // A chain, for as long as its operands keep their shapes.
  struct Found {
    bool TryAdd(const Step& step, const Values& values);
    bool TryLink(const Step& step, const std::vector<kernels::Chain::Input>& inputs);
    bool Fits(Entries entries, const Values& values) const;

    kernels::Chain chain;
    size_t entries = 0;
    std::vector<int> operands;  // The slot of each of the chain's, or kNoSlot for Relu's zero.
    std::vector<std::pair<int, int>> results;  // A slot, and the link that gives it.
  };
  struct Note {
    std::optional<bool> may_start;
    std::unique_ptr<Found> found;
  };

  static std::unique_ptr<Found> Find(Entries entries, const Values& values, kernels::Isa isa);

  std::vector<Note> notes_;  // By the number of the first step.
};

}  // namespace assay::runtime
