#pragma once

// What the public Model and Executor hide.

#include <unordered_set>

#include "runtime/exec/machine.h"

namespace assay {

struct Model::State {
  runtime::Model model;
};

struct Executor::State {
  runtime::Executor executor;
  std::unordered_set<const std::byte*> constants;
  std::vector<std::string> warnings;
};

struct Internals {
  static Model Wrap(runtime::Model model) {
    Model wrapped;
    wrapped.state_ = std::make_shared<const Model::State>(Model::State{std::move(model)});
    return wrapped;
  }

  static const runtime::Model& Of(const Model& model) {
    ASSAY_REQUIRE(model.state_ != nullptr, "the model was moved from");
    return model.state_->model;
  }

  static const runtime::Executor& Of(const Executor& executor) {
    ASSAY_REQUIRE(executor.state_ != nullptr, "the executor was moved from");
    return executor.state_->executor;
  }
};

}  // namespace assay
