#pragma once

// What one SDK is known to do beyond rounding each tensor once. Its folder in vendors/ fills this
// in, with a measurement for each field that it changes. The defaults hold for any other SDK.

#include <limits>

namespace assay::runtime {

struct Profile {
  // By how many steps an integer kernel may miss the level nearest to the exact result. One allows
  // for a rounded multiplier and bias, and for any rule for ties.
  double integer_steps = 1;
  // Its quantizer moves weights or biases on purpose, so that no rounding of them gives its values.
  bool adjusts_weights = false;
  // It fuses nodes even if the tensor between them is dumped, so a node may get values that were
  // neither rounded nor clipped as the dump shows.
  bool fuses_dumped = false;
  // A node that it keeps in float gets the result of another such node unrounded, though the dump
  // shows the integers that a narrow reader got.
  bool floats_bypass_levels = false;
  // It cuts a node into pieces that are quantized each by itself, so an input that it was not
  // calibrated on may be clipped where no dump shows it.
  bool clips_inside = false;
  // What it gives in place of float16's infinity.
  double largest_half = std::numeric_limits<double>::infinity();
  // The absolute error that any of its 16-bit floats may have.
  double least_error = 0;
  // The relative error of its Softmax in 16 bits or fewer.
  double softmax_error = 0;
  // The absolute error of its Sigmoid, Tanh and their kin in 16-bit floats.
  double curve_error = 0;
  // The same where it fuses such a curve into the node before it, as a coarse lookup table.
  double table_error = 0;
  // The error of its fast convolutions, as a share of the largest result.
  double tile_error = 0;
  // The error of a product of 16-bit integers, in units of the input's step times the weights'.
  double product_units = 0;

  bool operator==(const Profile&) const = default;
};

}  // namespace assay::runtime
