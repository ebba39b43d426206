#include "present/profiles/table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "present/instructions/code_text.hpp"

namespace weft::present {
namespace {

using analysis::Profile;

constexpr uint64_t default_text_rows = 100;
constexpr uint32_t max_indented_depth = 40;
constexpr size_t max_full_name = 60;

struct Row {
  const Profile::Function* function;
  Profile::Counts counts;
  uint32_t depth = 0;
};

std::vector<Row> function_rows(const Profile& profile, uint64_t limit) {
  std::vector<Row> rows;
  for (const Profile::Function* function : analysis::hottest_functions(profile, limit))
    rows.push_back({function, function->counts});
  return rows;
}

std::vector<Row> tree_rows(const Profile& profile, uint64_t limit) {
  std::vector<Row> rows;
  for (const auto& [index, depth] : analysis::walk_tree(profile, limit))
    rows.push_back({&profile.functions[profile.tree[index].function], profile.tree[index].counts, depth});
  return rows;
}

void put_text_rows(Output& output, const Profile& profile, const std::vector<Row>& rows, bool with_self) {
  const size_t width = profile.is_time() ? 8 : std::max<size_t>(format_count(profile.total()).size(), 5);
  const std::string counted = fmt::format("{}s", counted_noun(profile));
  const bool with_count = is_weighted(profile);
  size_t count_width = counted.size();
  for (const Row& row : rows) count_width = std::max(count_width, format_count(row.counts.calls).size());
  const auto put_weight = [&](uint64_t weight) {
    output.put(
        fmt::format("{:>{}} {:5.1f}%  ", format_weight(profile, weight), width, percent_of(profile, weight)));
  };

  if (with_self) output.put(fmt::format("{:>{}}         ", "self", width));
  output.put(fmt::format("{:>{}}         ", "total", width));
  if (with_count) output.put(fmt::format("{:>{}}  ", counted, count_width));
  put_line(output, "function");
  for (const auto& [function, counts, depth] : rows) {
    if (with_self) put_weight(counts.self);
    put_weight(counts.total);
    if (with_count) output.put(fmt::format("{:>{}}  ", format_count(counts.calls), count_width));
    output.put_spaces(size_t{2} * std::min(depth, max_indented_depth));
    if (depth > max_indented_depth) output.put(fmt::format("[{}] ", depth));
    output.put(plain(function->name.size() > max_full_name ? short_name(*function) : function->name));
    const bool names_module = function->module.empty() ||
                              function->name == fmt::format("[{}]", symbols::base_name(function->module));
    put_line(output, names_module ? "" : fmt::format("  ({})", plain(describe_source(*function))));
  }
}

void put_json_rows(Output& output, const Profile& profile, const std::vector<Row>& rows,
                   const TableStyle& style) {
  for (const auto& [function, counts, depth] : rows) {
    if (&function != &rows[0].function) put_line(output, ",");
    output.put(
        fmt::format(R"({{"symbol":{},"module":{})", json_string(function->name),
                    function->module.empty() ? "null" : json_string(symbols::base_name(function->module))));
    if (!function->file.empty())
      output.put(fmt::format(R"(,"file":{},"line":{})", json_string(function->file), function->line));
    output.put(fmt::format(
        R"(,"{}":{})", profile.subject == Profile::Subject::instructions ? "calls" : "count", counts.calls));
    if (!style.is_by_callers) output.put(fmt::format(R"(,"self":{})", counts.self));
    output.put(fmt::format(R"(,"total":{})", counts.total));
    output.put(style.is_tree ? fmt::format(R"(,"depth":{}}})", depth) : "}");
  }
}

}  // namespace

void put_profile_table(Output& output, const ProfileReport& report, const Profile& profile,
                       const TableStyle& style) {
  const uint64_t limit = style.limit.value_or(style.is_json ? UINT64_MAX : default_text_rows);
  const std::vector<Row> rows = (style.is_tree ? tree_rows : function_rows)(profile, limit);
  if (style.is_json) {
    put_line(output,
             fmt::format(R"({{{},"{}":[)", report.json_members, style.is_tree ? "tree" : "functions"));
    put_json_rows(output, profile, rows, style);
    return put_line(output, "]}");
  }
  put_line(output, report.heading + '\n');
  put_text_rows(output, profile, rows, !style.is_by_callers);
  const size_t all_rows = style.is_tree ? profile.tree.size() - 1 : profile.functions.size();
  if (rows.size() < all_rows)
    put_line(output, fmt::format("and {} smaller; -n shows more", format_count(all_rows - rows.size())));
}

}  // namespace weft::present
