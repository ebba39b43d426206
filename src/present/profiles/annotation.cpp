#include "present/profiles/annotation.hpp"

#include <fmt/core.h>

#include "analysis/instructions/annotation.hpp"
#include "base/units.hpp"
#include "present/instructions/code_text.hpp"

namespace weft::present {
namespace {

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

}  // namespace

void put_annotation(Output& output, const ProfileReport& report, const analysis::InstructionProfile& profile,
                    const replay::Code& code, std::string_view function, bool is_json) {
  const auto instructions = analysis::annotate(profile, code, function);
  CodeText text(code);
  if (is_json) {
    put_line(output, fmt::format(R"({{{},"annotation":[)", report.json_members));
    put_json_annotation(output, instructions, text);
    return put_line(output, "]}");
  }
  put_line(output, report.heading + '\n');
  put_text_annotation(output, instructions, text, format_count(profile.instructions).size() + 2);
}

}  // namespace weft::present
