#include <fmt/core.h>

#include <algorithm>

#include "analysis/instructions/annotation.hpp"
#include "base/units.hpp"
#include "cli/instructions/code_text.hpp"
#include "cli/messages.hpp"
#include "cli/profile.hpp"

namespace weft::cli {
namespace {

using analysis::InstructionProfile;

constexpr uint64_t default_text_rows = 100;
constexpr uint32_t max_indented_depth = 40;

struct Row {
  const InstructionProfile::Function* function;
  InstructionProfile::Counts counts;
  uint32_t depth = 0;
};

std::vector<Row> function_rows(const InstructionProfile& profile, uint64_t limit) {
  std::vector<Row> rows;
  rows.reserve(profile.functions.size());
  for (const InstructionProfile::Function& function : profile.functions)
    rows.push_back({&function, function.counts});
  std::ranges::sort(rows, [](const Row& left, const Row& right) {
    return std::tie(right.counts.self, left.function) < std::tie(left.counts.self, right.function);
  });
  rows.resize(std::min<uint64_t>(rows.size(), limit));
  return rows;
}

/// The largest nodes. No node is larger than its parent, so they still make a tree.
std::vector<Row> tree_rows(const InstructionProfile& profile, uint64_t limit) {
  std::vector<Row> rows;
  std::vector<uint64_t> totals;
  for (const auto& [index, depth] : analysis::walk_tree(profile)) {
    const InstructionProfile::Node& node = profile.tree[index];
    rows.push_back({&profile.functions[node.function], node.counts, depth});
    totals.push_back(node.counts.total);
  }
  if (rows.size() <= limit) return rows;
  std::ranges::sort(totals, std::greater());
  const uint64_t least = totals[limit - 1];
  auto ties = std::ranges::count(std::span(totals).first(limit), least);
  std::erase_if(rows, [&](const Row& row) {
    return row.counts.total < least || (row.counts.total == least && ties-- <= 0);
  });
  return rows;
}

void put_line(Output& output, std::string_view line) {
  output.put(line);
  output.end_line();
}

void put_text_rows(Output& output, const InstructionProfile& profile, const std::vector<Row>& rows,
                   size_t all_rows) {
  const size_t width = std::max<size_t>(format_count(profile.instructions).size(), 5);
  const auto with_share = [&](uint64_t count) {
    return fmt::format("{:>{}} {:5.1f}%", format_count(count), width,
                       100.0 * static_cast<double>(count) /
                           static_cast<double>(std::max<uint64_t>(profile.instructions, 1)));
  };
  put_line(output, fmt::format("{1:>{0}}         {2:>{0}}         {3:>{0}}  function", width, "self", "total",
                               "calls"));
  for (const auto& [function, counts, depth] : rows) {
    output.put(fmt::format("{}  {}  {:>{}}  ", with_share(counts.self), with_share(counts.total),
                           format_count(counts.calls), width));
    output.put_spaces(size_t{2} * std::min(depth, max_indented_depth));
    if (depth > max_indented_depth) output.put(fmt::format("[{}] ", depth));
    put_line(output, plain(function->module.empty() ? function->name
                                                    : fmt::format("{}  ({})", function->name,
                                                                  symbols::base_name(function->module))));
  }
  if (rows.size() < all_rows)
    put_line(output, fmt::format("and {} smaller; -n shows more", format_count(all_rows - rows.size())));
}

void put_json_rows(Output& output, const std::vector<Row>& rows, bool with_depth) {
  for (const Row& row : rows) {
    if (&row != rows.data()) put_line(output, ",");
    output.put(fmt::format(
        R"({{"symbol":{},"module":{},"calls":{},"self":{},"total":{}{}}})", json_string(row.function->name),
        json_string(symbols::base_name(row.function->module)), row.counts.calls, row.counts.self,
        row.counts.total, with_depth ? fmt::format(R"(,"depth":{})", row.depth) : ""));
  }
}

void put_text_annotation(Output& output, const std::vector<analysis::AnnotatedInstruction>& instructions,
                         CodeText& text, size_t width) {
  std::string source;
  uint64_t expected_address = instructions.empty() ? 0 : instructions[0].place.module_address();
  for (const auto& [place, executed, taken] : instructions) {
    if (place.module_address() > expected_address) put_line(output, fmt::format("{:>{}}", "...", width));
    expected_address = place.module_address() + place.length;
    if (const auto line = text.sources().line_at(place); line && text.source(*line) != source) {
      source = text.source(*line);
      put_line(output, fmt::format("{:{}}  {}", "", width, source));
    }
    output.put(fmt::format("{:>{}}      {:<20}  {}", format_count(executed), width, describe(place),
                           text.assembly(place)));
    if (place.is_branch())
      output.put(
          fmt::format("  ; taken {}, not taken {}", format_count(taken), format_count(executed - taken)));
    output.end_line();
  }
}

void put_json_annotation(Output& output, const std::vector<analysis::AnnotatedInstruction>& instructions,
                         CodeText& text) {
  for (const analysis::AnnotatedInstruction& instruction : instructions) {
    if (&instruction != instructions.data()) put_line(output, ",");
    output.put('{');
    text.put_json(output, instruction.place);
    output.put(fmt::format(R"(,"count":{})", instruction.executed));
    if (instruction.place.is_branch()) output.put(fmt::format(R"(,"taken":{})", instruction.taken));
    output.put('}');
  }
}

void put_profile(Output& output, const ProfileRequest& request, const InstructionProfile& profile,
                 const replay::Code& code, size_t calls) {
  const bool annotates = !request.annotated_function.empty();
  const auto instructions = annotates ? analysis::annotate(profile, code, request.annotated_function)
                                      : std::vector<analysis::AnnotatedInstruction>();
  const uint64_t limit = request.limit.value_or(request.is_json ? UINT64_MAX : default_text_rows);
  const std::vector<Row> rows = (request.wants_tree ? tree_rows : function_rows)(profile, limit);
  CodeText text(code);
  if (request.is_json) {
    put_line(output, fmt::format(R"({{"instructions":{},"calls":{},"gaps":{},"{}":[)", profile.instructions,
                                 calls, profile.gaps,
                                 annotates            ? "annotation"
                                 : request.wants_tree ? "tree"
                                                      : "functions"));
    annotates ? put_json_annotation(output, instructions, text)
              : put_json_rows(output, rows, request.wants_tree);
    return put_line(output, "]}");
  }
  put_line(
      output,
      fmt::format("{} in {}{}\n", format_count_of(profile.instructions, "instruction"),
                  format_count_of(calls, "traced call"),
                  profile.gaps != 0 ? fmt::format(", with {}", format_count_of(profile.gaps, "gap")) : ""));
  if (annotates)
    return put_text_annotation(output, instructions, text, format_count(profile.instructions).size() + 2);
  put_text_rows(output, profile, rows,
                request.wants_tree ? profile.tree.size() - 1 : profile.functions.size());
}

}  // namespace

bool print_instruction_profile(const ProfileRequest& request) {
  const std::unique_ptr<replay::Log> log = open_instructions(request.trace);
  const std::span<const TracedCall> calls =
      request.call ? std::span(&log->call(*request.call), 1) : log->calls();
  const InstructionProfile profile = analysis::profile_instructions(*log, calls);
  with_standard_output(
      [&](Output& output) { put_profile(output, request, profile, log->code(), calls.size()); });
  if (request.wants_tree && profile.is_tree_cut)
    print_warning("the tree is too large; its later branches are counted in their callers");
  return !log->is_damaged();
}

}  // namespace weft::cli
