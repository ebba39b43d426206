#include "present/profiles/table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "symbols/binary.hpp"

namespace weft::present {
namespace {

constexpr uint64_t default_text_rows = 100;
constexpr uint32_t max_indented_depth = 40;
constexpr size_t max_full_name = 60;

struct Row {
  const Profile::Function* function;
  Profile::Counts counts;
  uint32_t depth = 0;
};

std::vector<Row> rows_of(const Profile& profile, uint64_t limit) {
  std::vector<Row> rows;
  if (profile.view == Profile::View::functions) {
    for (const Profile::Function* function : hottest_functions(profile, limit))
      rows.push_back({function, function->counts});
  } else {
    for (const auto& [index, depth] : walk_tree(profile, limit))
      rows.push_back({&profile.functions[profile.tree[index].function], profile.tree[index].counts, depth});
  }
  return rows;
}

void put_text_rows(Output& output, const Profile& profile, const std::vector<Row>& rows) {
  const bool with_self = profile.view != Profile::View::callers;
  const size_t width = profile.is_time() ? 8 : std::max<size_t>(format_count(profile.total()).size(), 5);
  const std::string counted = fmt::format("{}s", counted_noun(profile));
  const bool with_count = is_weighted(profile);
  size_t count_width = counted.size();
  for (const Row& row : rows) count_width = std::max(count_width, format_count(row.counts.count).size());
  const auto put_weight = [&](uint64_t weight) {
    output.put(
        fmt::format("{:>{}} {:5.1f}%  ", format_weight(profile, weight), width, percent_of(profile, weight)));
  };

  if (with_self) output.put(fmt::format("{:>{}}         ", "self", width));
  output.put(fmt::format("{:>{}}         ", "total", width));
  if (with_count) output.put(fmt::format("{:>{}}  ", counted, count_width));
  output.put_line("function");
  for (const auto& [function, counts, depth] : rows) {
    if (with_self) put_weight(counts.self);
    put_weight(counts.total);
    if (with_count) output.put(fmt::format("{:>{}}  ", format_count(counts.count), count_width));
    output.put_spaces(size_t{2} * std::min(depth, max_indented_depth));
    if (depth > max_indented_depth) output.put(fmt::format("[{}] ", depth));
    output.put(plain(function->name.size() > max_full_name ? short_name(*function) : function->name));
    const bool names_module = function->module.empty() ||
                              function->name == fmt::format("[{}]", symbols::base_name(function->module));
    output.put_line(names_module ? "" : fmt::format("  ({})", plain(describe_source(*function))));
  }
}

void write_row(JsonWriter& json, const Profile& profile, const Row& row) {
  const Profile::Function& function = *row.function;
  json.member("symbol", function.name);
  json.key("module").text_or_null(symbols::base_name(function.module));
  if (!function.file.empty()) {
    json.member("file", function.file);
    if (function.line != 0) json.member("line", function.line);
  }
  json.key(profile.subject == Profile::Subject::instructions ? "calls" : "count").value(row.counts.count);
  if (profile.view != Profile::View::callers) json.member("self", row.counts.self);
  json.member("total", row.counts.total);
  if (profile.view != Profile::View::functions) json.member("depth", row.depth);
}

/// The function and its callers, innermost first.
std::vector<const Profile::Function*> stack_of(const Profile& profile, const Profile::Call& call,
                                               size_t limit) {
  std::vector<const Profile::Function*> stack;
  for (uint32_t node = call.node; node != 0 && stack.size() < limit; node = profile.tree[node].parent)
    stack.push_back(&profile.functions[profile.tree[node].function]);
  return stack;
}

void put_text_calls(Output& output, const Profile& profile, const std::vector<Profile::Call>& calls) {
  const size_t index_width = std::max<size_t>(fmt::format("{}", profile.instructions).size(), 5);
  output.put_line(fmt::format("{}\n\n{:>10}  {:>8}  {:>{}}  function", describe_profile(profile), "time",
                              "thread", "index", index_width));
  for (const Profile::Call& call : calls) {
    std::string names;
    for (const Profile::Function* function : stack_of(profile, call, 3))
      names += (names.empty() ? "" : " from ") + short_name(*function);
    output.put_line(fmt::format("{:>10}  {:>8}  {:>{}}  {}",
                                (call.is_whole ? "" : "> ") + format_duration(call.duration_ns), call.tid,
                                call.index, index_width, plain(names)));
  }
}

void write_call(JsonWriter& json, const Profile& profile, const Profile::Call& call) {
  constexpr size_t max_callers = 64;
  const std::vector<const Profile::Function*> stack = stack_of(profile, call, 1 + max_callers);
  json.member("symbol", stack.at(0)->name);
  json.key("module").text_or_null(symbols::base_name(stack[0]->module));
  json.member("duration_ns", call.duration_ns);
  if (!call.is_whole) json.member("unfinished", true);
  json.member("tid", call.tid);
  json.member("call", call.traced_call);
  json.member("index", call.index);
  json.key("callers").array(std::span(stack).subspan(1),
                            [&](const Profile::Function* caller) { json.value(caller->name); });
}

}  // namespace

void put_text_profile(Output& output, const Profile& profile, std::optional<uint64_t> limit) {
  if (profile.slowest_calls) return put_text_calls(output, profile, *profile.slowest_calls);
  const std::vector<Row> rows = rows_of(profile, limit.value_or(default_text_rows));
  output.put_line(describe_profile(profile) + '\n');
  put_text_rows(output, profile, rows);
  const size_t all_rows =
      profile.view == Profile::View::functions ? profile.functions.size() : profile.tree.size() - 1;
  if (rows.size() < all_rows)
    output.put_line(fmt::format("and {} smaller; -n shows more", format_count(all_rows - rows.size())));
}

void begin_profile(JsonWriter& json, const Profile& profile) {
  constexpr std::string_view subjects[] = {"instructions", "samples", "off-cpu", "events"};
  const std::string_view subject = subjects[static_cast<size_t>(profile.subject)];
  json.begin_object();
  json.member("of", subject);
  json.member("unit", profile.is_time()              ? "ns"
                      : profile.weight_field.empty() ? subject
                                                     : profile.weight_field);
  json.member("total", profile.total());
  if (profile.subject == Profile::Subject::instructions) {
    json.member("instructions", profile.instructions);
    json.member("calls", profile.traced_calls);
    json.member("gaps", profile.gaps);
  } else {
    json.member("count", profile.tree[0].counts.count);
    json.member("lost", profile.lost.events);
  }
}

void put_json_profile(Output& output, const Profile& profile, std::optional<uint64_t> limit) {
  JsonWriter json(output);
  begin_profile(json, profile);
  if (profile.slowest_calls)
    json.key("slowest").objects(*profile.slowest_calls,
                                [&](const Profile::Call& call) { write_call(json, profile, call); });
  profile.view == Profile::View::functions ? json.key("functions") : json.key("tree");
  json.array(rows_of(profile, limit.value_or(UINT64_MAX)), [&](const Row& row) {
    json.break_line();
    json.object([&] { write_row(json, profile, row); });
  });
  json.end_object();
  output.end_line();
}

}  // namespace weft::present
