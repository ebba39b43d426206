#include "present/events/stacks.hpp"

#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

void put_text_frame(Output& output, const Frame& frame) {
  output.put_hexadecimal(frame.address);
  if (!frame.symbol.empty()) {
    output.put(' ');
    put_plain(output, frame.symbol);
    if (frame.offset != 0) {
      output.put('+');
      output.put_hexadecimal(frame.offset);
    }
  }
  if (frame.is_inlined) {
    output.put(" (inlined)");
  } else if (!frame.module.empty() && frame.module != "[kernel]") {
    output.put(" (");
    put_plain(output, frame.module);
    if (frame.symbol.empty() && frame.module_address != 0) {
      output.put('+');
      output.put_hexadecimal(frame.module_address);
    }
    output.put(')');
  }
  if (frame.file.empty()) return;
  output.put(" at ");
  put_plain(output, frame.file);
  output.put(':');
  output.put_unsigned(frame.line);
}

void put_text_stack(Output& output, std::string_view start, const Stack& stack) {
  for (const Frame& frame : stack.frames) {
    output.put(start);
    put_text_frame(output, frame);
  }
  if (!stack.is_cut && !stack.is_guessed) return;
  output.put(start);
  output.put(!stack.is_guessed ? "(cut short)"
             : stack.is_cut    ? "(partly guessed, and cut short)"
                               : "(partly guessed)");
}

}  // namespace

void put_text_stacks(Output& output, Symbolizer& symbolizer, const Event& event) {
  const EventType::Roles& roles = event.type().roles;
  if (roles.kernel_stack.type && event.kernel_stack().has_value())
    put_text_stack(output, "\n\tkernel ", symbolizer.kernel_stack(event));
  if (roles.user_stack.type && event.user_stack().has_value())
    put_text_stack(output, "\n\tuser   ", symbolizer.user_stack(event));
}

void write_stack(JsonWriter& json, std::string_view name, const Stack& stack) {
  write_frames(json, stack.frames);
  if (stack.is_cut) json.member(std::string(name) + "_cut", true);
  if (stack.is_guessed) json.member(std::string(name) + "_guessed", true);
}

}  // namespace weft::present
