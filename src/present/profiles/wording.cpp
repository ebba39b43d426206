#include "present/profiles/wording.hpp"

#include <fmt/core.h>

#include "analysis/stack_table.hpp"
#include "base/units.hpp"
#include "present/instructions/code_text.hpp"

namespace weft::present {
namespace {

using analysis::Profile;

std::string describe_whole(const Profile& profile) {
  const std::string count = format_count_of(profile.tree[0].counts.calls, counted_noun(profile));
  const std::string weight = format_weight(profile, profile.total());
  if (profile.is_time())
    return fmt::format("{} {} the CPU, in {}", weight,
                       profile.subject == Profile::Subject::samples ? "on" : "off", count);
  return profile.weight_field.empty()
             ? count + " with a stack"
             : fmt::format("{} in all of the field {}, in {}", weight, plain(profile.weight_field), count);
}

std::string describe_in_json(const Profile& profile) {
  constexpr const char* subjects[] = {"instructions", "samples", "off-cpu", "events"};
  const char* const subject = subjects[static_cast<size_t>(profile.subject)];
  const std::string unit = profile.is_time()              ? "ns"
                           : profile.weight_field.empty() ? subject
                                                          : profile.weight_field;
  return fmt::format(R"("of":"{}","unit":{},"total":{})", subject, json_string(unit), profile.total());
}

}  // namespace

ProfileReport::ProfileReport(const Profile& profile)
    : heading(describe_whole(profile)),
      json_members(fmt::format(R"({},"count":{})", describe_in_json(profile), profile.tree[0].counts.calls)) {
}

ProfileReport::ProfileReport(const analysis::InstructionProfile& profile, size_t calls)
    : heading(fmt::format("{} in {}", format_count_of(profile.instructions, "instruction"),
                          format_count_of(calls, "traced call"))),
      json_members(fmt::format(R"({},"instructions":{},"calls":{},"gaps":{})", describe_in_json(profile),
                               profile.instructions, calls, profile.gaps)) {
  if (profile.gaps != 0) heading += ", with " + format_count_of(profile.gaps, "gap");
}

std::string format_weight(const Profile& profile, uint64_t weight) {
  return profile.is_time() && weight != 0 ? format_duration(weight) : format_count(weight);
}

double percent_of(const Profile& profile, uint64_t weight) {
  return 100.0 * static_cast<double>(weight) / static_cast<double>(std::max<uint64_t>(profile.total(), 1));
}

std::string_view counted_noun(const Profile& profile) {
  constexpr std::string_view nouns[] = {"call", "sample", "wait", "event"};
  return nouns[static_cast<size_t>(profile.subject)];
}

bool is_weighted(const Profile& profile) {
  return profile.subject != Profile::Subject::events || !profile.weight_field.empty();
}

std::string describe_source(const Profile::Function& function) {
  std::string_view module = symbols::base_name(function.module);
  if (module.starts_with('[') && module.ends_with(']')) module = module.substr(1, module.size() - 2);
  return function.file.empty()
             ? std::string(module)
             : fmt::format("{}:{}, {}", symbols::base_name(function.file), function.line, module);
}

std::string short_name(const Profile::Function& function) {
  const bool is_symbol = !function.module.empty() && !function.name.starts_with('[') &&
                         function.name.find("+0x") == std::string::npos;
  return is_symbol ? analysis::short_name({.symbol = function.name, .module = function.module})
                   : function.name;
}

}  // namespace weft::present
