#pragma once

// One attempt to bring a model within given limits, with the result checked against the original.
// It fixes shapes and inputs only where a rule needs that, and raises the opset as little as it
// can.

#include "workflows/rewriting/check.h"

namespace assay::workflows {

struct Goal {
  runtime::rewrites::Limits limits;
  bool splits = false;
  bool tries_further_inputs = true;
  // With `splits`: the nodes that go to the host whatever the rules could do, by key, with reasons.
  std::map<std::string, std::string> on_host;
};

struct Attempt : Candidate {
  std::vector<runtime::rewrites::Obstacle> obstacles;
  std::vector<runtime::rewrites::Obstacle> on_host;  // Why the model is in parts.
  std::vector<runtime::rewrites::Part> old_parts;    // Before their nodes were replaced.
  Measures measures;
  std::vector<std::string> notes;

  bool Succeeded() const { return obstacles.empty(); }
};

Attempt AttemptAt(const Goal& goal, const Subject& subject, const Monitor& monitor);

// Whether the replacement costs so much that the host would run the original node sooner.
bool IsAbsurd(const runtime::rewrites::Change& change, int64_t operations_of_model);
int64_t OperationsOf(const Stage& stage);

}  // namespace assay::workflows
