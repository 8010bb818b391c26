#pragma once

// Decides how a vendor's bytes are to be read: their type, their layout and their quantization. A
// raw file states none of those, so each reading that fits its size is tried against the golden.

#include "analysis/compare/pairing.h"
#include "assay/compare.h"
#include "vendors/encodings.h"

namespace assay::analysis {

struct Reading {
  formats::StoredTensor vendor;  // Real values, in the golden's shape or its channels-last form.
  bool channels_last = false;
  double step = 0;  // The largest scale, if it was dequantized.
  // What was inferred, for the report.
  std::vector<std::string> notes;
  std::string problem;  // Set if no reading fits.

  // The golden in the vendor's order.
  formats::StoredTensor Aligned(const formats::StoredTensor& golden) const;
  // In the golden's layout.
  Tensor Load() const;
};

class VendorReader {
 public:
  explicit VendorReader(const VendorOptions& options);

  // `optional` is the number of names, such as inputs, that need no partner. Fails if a line of the
  // name map pairs nothing while tensors are left over on both sides.
  Pairing Pair(const std::vector<std::string>& names, const std::vector<std::string>& outputs,
               const formats::Sample& vendor, size_t optional = 0) const;

  // All tensors of a dump have the same layout, so a shape that fits only channels-last settles it
  // for the others too.
  void NoteLayout(const Shape& golden, const formats::StoredTensor& vendor);

  // If several readings fit a raw file, it takes the one closest to the golden. Fails if none is
  // clearly closest, and the choice would change the verdict.
  Reading Read(const formats::StoredTensor& golden, const Partner& partner,
               const Tolerance& tolerance);

 private:
  const vendors::Quantization* QuantizationOf(const std::string& own,
                                              const std::string& theirs) const;
  std::vector<DataType> TypesThatFit(const TensorType& golden, const formats::StoredTensor& vendor,
                                     const vendors::Quantization* quantization) const;
  std::vector<bool> LayoutsThatFit(const Shape& golden, const formats::StoredTensor& vendor) const;

  std::optional<bool> channels_last_;
  std::optional<bool> shown_last_;  // Whether the tensors so far were channels-last.
  std::optional<DataType> type_;
  std::map<std::string, std::string> name_map_;
  std::map<std::string, vendors::Quantization> encodings_;  // The empty name stands for all.
};

DataType ParseType(const std::string& name, std::string_view flag);

}  // namespace assay::analysis
