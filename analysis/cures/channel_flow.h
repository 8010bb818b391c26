#pragma once

// Follows each channel from the layer that makes it to the layers that read it. If every node
// between them has f(s x) = s f(x) for s > 0, the makers' weights can take a factor s, and the
// readers' weights 1 / s.

#include "analysis/cures/cures.h"

namespace assay::analysis {

struct ChannelFlow {
  // Channels with the same number must take the same factor.
  using Numbers = std::vector<size_t>;

  struct Channels {
    int axis;
    Numbers numbers;
  };

  // A node's constant input. As an array of [groups, before, channels, after], each element goes
  // with the channel numbers[group * channels + channel].
  struct Use {
    enum class Kind {
      kMakes,          // It takes the factor.
      kReadsInRows,    // It takes the inverse. An output has one index of [groups, before].
      kReadsInColumns  // The same, but an output has one index of `after`.
    };
    const runtime::Node* node;
    size_t input;
    Kind kind;
    Shape view;
    Numbers numbers;

    // Whether it reads several channels with weights that have one scale.
    bool SharesSteps() const { return kind != Kind::kMakes && view[2] > 1; }
  };

  std::map<std::string, Channels> tensors;
  std::vector<Use> uses;
  // By number, the largest factor that leaves the model equal. It is 1 for a channel that reaches
  // an output or any other node.
  std::vector<double> limits;
};

ChannelFlow TraceChannels(const Patient& patient);

// How a Conv, Gemm or MatMul with constant weights lays them out. The views are those of a Use.
struct Layer {
  int axis;  // Of the channels, in its operand and in its result.
  ChannelFlow::Use::Kind reading;
  Shape read_view;
  Shape made_view;
};

// Nothing for any other node.
std::optional<Layer> LayerOf(const runtime::Node& node, const Patient& patient);

}  // namespace assay::analysis
