#pragma once

// Finds the class that the golden and the vendor each pick, for a sample or for a pixel, and
// whether a disagreement was a near-tie. Classification and segmentation share it.

#include "analysis/measure/elements.h"
#include "analysis/task/kinds.h"

namespace assay::analysis {

class Picks {
 public:
  struct Form {
    bool are_labels = false;
    int axis = -1;           // Of the scores. With none, each place has one score.
    double threshold = 0.5;  // From which a single score means class 1.
  };

  Picks(const Tensor& golden, const Tensor& vendor, Form form);

  int64_t count() const { return outer_ * inner_; }
  int64_t classes() const { return classes_; }

  // Why two picks that differ were close.
  enum class Tie {
    kNone,
    kInVendorsFormat,  // The vendor gives both classes the same score.
    kInFloat32,        // Float32's rounding could order the golden's scores either way.
  };
  // The first of the highest scores, as NumPy's argmax picks it.
  struct Pick {
    int64_t own;
    int64_t theirs;  // kNoClass if the vendor's whole output is one value.
    Tie tie = Tie::kNone;
  };
  Pick At(int64_t place) const;
  // Counts the pick of that place in `counts`, and returns it.
  Pick Count(int64_t place, Agreement& counts) const;
  // How many of the vendor's k best classes are among the golden's, ties included.
  int64_t Shared(int64_t place, int64_t k) const;
  // Whether the scores of both sides fall from each class to the next.
  bool AreSorted(int64_t place) const;

  static constexpr int64_t kNoClass = -1;

 private:
  int64_t First(int64_t place) const { return place / inner_ * classes_ * inner_ + place % inner_; }

  Elements own_;
  Elements theirs_;
  Form form_;
  int64_t outer_ = 1;
  int64_t classes_ = 1;
  int64_t inner_;
  bool is_vendor_blank_ = false;
};

bool HoldsWholeNumbers(const Tensor& x);
bool LiesWithin(const Tensor& x, double low, double high);

}  // namespace assay::analysis
