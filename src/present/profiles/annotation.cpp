#include "present/profiles/annotation.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "present/instructions/code_text.hpp"
#include "present/profiles/table.hpp"

namespace weft::present {

void put_text_annotation(Output& output, const analysis::ProfiledLog& profiled,
                         std::span<const analysis::AnnotatedInstruction> instructions) {
  output.put_line(describe_profile(profiled.profile) + '\n');
  CodeText text(profiled.log->code());
  const size_t width = format_count(profiled.profile.instructions).size() + 2;
  std::string source;
  uint64_t expected_address = instructions.empty() ? 0 : instructions[0].place.module_address();
  for (const auto& [place, executed, taken] : instructions) {
    if (place.module_address() > expected_address) output.put_line(fmt::format("{:>{}}", "...", width));
    expected_address = place.module_address() + place.length;
    if (const auto line = text.sources().line_at(place); line && text.source(*line) != source) {
      source = text.source(*line);
      output.put_line(fmt::format("{:{}}  {}", "", width, source));
    }
    output.put(fmt::format("{:>{}}      {:<20}  {}", format_count(executed), width, describe(place),
                           text.assembly(place)));
    if (place.is_branch())
      output.put(
          fmt::format("  ; taken {}, not taken {}", format_count(taken), format_count(executed - taken)));
    output.end_line();
  }
}

void put_json_annotation(Output& output, const analysis::ProfiledLog& profiled,
                         std::span<const analysis::AnnotatedInstruction> instructions) {
  CodeText text(profiled.log->code());
  JsonWriter json(output);
  begin_profile(json, profiled.profile);
  json.key("annotation").array(instructions, [&](const analysis::AnnotatedInstruction& instruction) {
    json.break_line();
    json.begin_object();
    text.write(json, instruction.place);
    json.member("count", instruction.executed);
    if (instruction.place.is_branch()) json.member("taken", instruction.taken);
    json.end_object();
  });
  json.end_object();
  output.end_line();
}

}  // namespace weft::present
