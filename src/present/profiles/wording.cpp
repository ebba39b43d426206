#include "present/profiles/wording.hpp"

#include <fmt/core.h>

#include "analysis/stack_table.hpp"
#include "base/units.hpp"
#include "present/events/losses.hpp"
#include "symbols/binary.hpp"

namespace weft::present {
namespace {

std::string describe_stacks(const Profile& profile) {
  const std::string count = format_count_of(profile.tree[0].counts.count, counted_noun(profile));
  const std::string weight = format_weight(profile, profile.total());
  if (profile.is_time())
    return fmt::format("{} {} the CPU, in {}", weight,
                       profile.subject == Profile::Subject::samples ? "on" : "off", count);
  if (!profile.counter.empty()) return fmt::format("{} {}, in {}", weight, plain(profile.counter), count);
  return profile.weight_field.empty()
             ? count + " with a stack"
             : fmt::format("{} in all of the field {}, in {}", weight, plain(profile.weight_field), count);
}

}  // namespace

std::string describe_profile(const Profile& profile) {
  if (profile.subject != Profile::Subject::instructions)
    return describe_stacks(profile) +
           (profile.lost.any() ? "; the tracer lost " + describe_amount(profile.lost) : "");
  return fmt::format("{}{} in {}{}", profile.is_timed ? format_duration(profile.total()) + " and " : "",
                     format_count_of(profile.instructions, "instruction"),
                     format_count_of(profile.traced_calls, "traced call"),
                     profile.gaps != 0 ? ", with " + format_count_of(profile.gaps, "gap") : "");
}

std::vector<std::string> profile_warnings(const Profile& profile) {
  std::vector<std::string> warnings;
  if (profile.moved_spans != 0) {
    warnings.push_back(
        fmt::format("{} ended on another thread; the profile has what the first thread did meanwhile",
                    format_count_of(profile.moved_spans, "span")));
  }
  if (profile.threshold_ns) {
    warnings.push_back(
        fmt::format("the profile is only of the time around spans slower than {}, which is all that was kept",
                    format_duration(*profile.threshold_ns)));
  }
  // Each function's count of instructions stays exact even if the tree is cut.
  if (profile.is_tree_cut &&
      (profile.view != Profile::View::functions || profile.subject != Profile::Subject::instructions))
    warnings.emplace_back("the tree is too large; its later branches are counted in their callers");
  return warnings;
}

std::string format_weight(const Profile& profile, uint64_t weight) {
  return profile.is_time() && weight != 0 ? format_duration(weight) : format_count(weight);
}

double percent_of(const Profile& profile, uint64_t weight) {
  return 100.0 * static_cast<double>(weight) / static_cast<double>(std::max<uint64_t>(profile.total(), 1));
}

std::string_view counted_noun(const Profile& profile) {
  constexpr std::string_view nouns[] = {"call", "sample", "wait", "event"};
  return !profile.counter.empty() ? "sample" : nouns[static_cast<size_t>(profile.subject)];
}

bool is_weighted(const Profile& profile) {
  return profile.subject != Profile::Subject::events || !profile.weight_field.empty();
}

std::string describe_source(const Profile::Function& function) {
  std::string_view module = symbols::base_name(function.module);
  if (module.starts_with('[') && module.ends_with(']')) module = module.substr(1, module.size() - 2);
  if (function.file.empty()) return std::string(module);
  const std::string line = function.line != 0 ? fmt::format(":{}", function.line) : "";
  return fmt::format("{}{}, {}", symbols::base_name(function.file), line, module);
}

std::string short_name(const Profile::Function& function) {
  const bool is_symbol = !function.module.empty() && !function.name.starts_with('[') &&
                         function.name.find("+0x") == std::string::npos;
  return is_symbol ? analysis::short_name({.symbol = function.name, .module = function.module})
                   : function.name;
}

}  // namespace weft::present
