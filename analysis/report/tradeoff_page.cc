#include "analysis/report/tradeoff_page.h"

#include <algorithm>

#include "analysis/report/compare_report.h"
#include "analysis/report/html.h"

namespace assay::analysis {

using formats::Json;

std::vector<bool> ParetoFront(const std::vector<Choice>& choices) {
  const auto is_usable = [](const Choice& choice) {
    return choice.seconds && choice.problem.empty();
  };
  std::vector<bool> is_on_front;
  for (const Choice& choice : choices) {
    const auto beats_it = [&](const Choice& other) {
      return is_usable(other) && other.seconds < choice.seconds && other.sqnr >= choice.sqnr;
    };
    is_on_front.push_back(is_usable(choice) && std::ranges::none_of(choices, beats_it));
  }
  return is_on_front;
}

Json ToJson(const Choice& choice) {
  return {{"variant", choice.label},
          {"seconds", choice.seconds ? Json(*choice.seconds) : Json()},
          {"sqnr", JsonNumber(choice.sqnr)},
          {"problem", choice.problem}};
}

std::string TradeoffPage(const std::vector<Choice>& choices, const std::string& title,
                         const std::string& note) {
  const std::vector<bool> is_on_front = ParetoFront(choices);
  Json variants = Json::array();
  for (size_t i = 0; i < choices.size(); ++i)
    variants.emplace_back(ToJson(choices[i]))["best"] = static_cast<bool>(is_on_front[i]);
  return RenderPage(
      {{"title", title},
       {"summary",
        "Each variant's time, against how close its results are to those of the first. " + note},
       {"passed", true},
       {"variants", variants}});
}

}  // namespace assay::analysis
