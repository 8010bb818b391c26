#include "analysis/compare/pairing.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "vendors/names.h"

namespace assay::analysis {
namespace {

using formats::StoredTensor;

class Pairer {
 public:
  Pairer(const std::vector<std::string>& names, const std::vector<StoredTensor>& vendor)
      : names_(names) {
    for (const StoredTensor& stored : vendor) {
      const auto [entry, is_new] = unpaired_.emplace(stored.name, stored);
      ASSAY_REQUIRE(is_new, "{} and {} both hold {}; compare one of them", entry->second.origin,
                    stored.origin, Quoted(stored.name));
    }
  }

  void ByMap(const std::map<std::string, std::string>& name_map) {
    const auto is_ours = [&](const std::string& name) {
      return std::ranges::count(names_, name) > 0;
    };
    for (const auto& [left, right] : name_map) {
      const bool is_reversed = !is_ours(left) && is_ours(right);
      const std::string& theirs = is_reversed ? left : right;
      const auto found = std::ranges::find_if(unpaired_, [&](const auto& entry) {
        return entry.first == theirs ||
               (!unpaired_.contains(theirs) &&
                vendors::BareName(entry.first) == vendors::BareName(theirs));
      });
      if (found != unpaired_.end() && (is_reversed || is_ours(left)))
        Match(is_reversed ? right : left, found->first, "the name map");
    }
  }

  void ByMangling(const vendors::Mangling& mangling, bool strips_decorations) {
    std::multimap<std::string, std::string> mangled;
    for (const std::string& name : names_) {
      if (!pairing_.partners.contains(name)) mangled.emplace(mangling.apply(name), name);
    }
    for (const std::string& theirs : UnpairedNames()) {
      const std::string plain = strips_decorations ? vendors::PlainName(theirs) : theirs;
      const auto [first, last] = mangled.equal_range(
          mangling.apply == vendors::BareName ? vendors::BareName(plain) : plain);
      if (first == last || first->first.empty()) continue;
      RequireOne(std::next(first) == last, theirs, first->second, std::prev(last)->second);
      Match(first->second, theirs,
            strips_decorations && *mangling.how == '\0' ? "its file name" : mangling.how);
    }
  }

  void ByCutName() {
    for (const std::string& theirs : UnpairedNames()) {
      if (theirs.find("...") == std::string::npos) continue;
      std::vector<std::string> fitting;
      std::ranges::copy_if(names_, std::back_inserter(fitting), [&](const std::string& name) {
        return !pairing_.partners.contains(name) && vendors::IsCutFrom(theirs, name);
      });
      if (fitting.empty()) continue;
      RequireOne(fitting.size() == 1, theirs, fitting.front(), fitting.back());
      Match(fitting[0], theirs, "the ends of its name");
    }
  }

  void ByPosition(const std::vector<std::string>& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      for (const char* prefix : {"Output_", "output_", "arr_"})
        Match(outputs[i], prefix + std::to_string(i), "its position among the outputs");
    }
    if (outputs.size() == 1 && unpaired_.size() == 1 && pairing_.partners.empty())
      Match(outputs[0], unpaired_.begin()->first, "being the only one");
  }

  Pairing Result() {
    pairing_.left_over = UnpairedNames();
    return pairing_;
  }

 private:
  static void RequireOne(bool holds, const std::string& theirs, const std::string& one,
                         const std::string& another) {
    ASSAY_REQUIRE(holds, "the vendor's {} may be {} or {}; say which with --name-map",
                  Quoted(theirs), Quoted(one), Quoted(another));
  }

  std::vector<std::string> UnpairedNames() const {
    std::vector<std::string> names;
    for (const auto& entry : unpaired_) names.push_back(entry.first);
    return names;
  }

  void Match(const std::string& ours, const std::string& theirs, const std::string& how) {
    const auto found = unpaired_.find(theirs);
    if (found != unpaired_.end() &&
        pairing_.partners.emplace(ours, Partner{found->second, how}).second)
      unpaired_.erase(found);
  }

  const std::vector<std::string>& names_;
  std::map<std::string, StoredTensor> unpaired_;
  Pairing pairing_;
};

}  // namespace

Pairing PairTensors(const std::vector<std::string>& names, const std::vector<std::string>& outputs,
                    const std::vector<StoredTensor>& vendor,
                    const std::map<std::string, std::string>& name_map) {
  Pairer pairer(names, vendor);
  pairer.ByMap(name_map);
  for (const vendors::Mangling& mangling : vendors::AllManglings()) {
    for (const bool strips_decorations : {false, true})
      pairer.ByMangling(mangling, strips_decorations);
  }
  pairer.ByCutName();
  pairer.ByPosition(outputs);
  return pairer.Result();
}

}  // namespace assay::analysis
