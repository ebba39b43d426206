#pragma once

#include <weft/stack.hpp>

#include "present/text/json.hpp"

namespace weft::present {

/// A line for each frame of the event's stacks, each after a newline.
void put_text_stacks(Output& output, Symbolizer& symbolizer, const Event& event);

/// An array of Frame or of StackFrame.
void write_frames(JsonWriter& json, const auto& frames) {
  json.objects(frames, [&](const auto& frame) {
    json.key("ip").address(frame.address);
    json.key("symbol").text_or_null(frame.symbol);
    json.key("module").text_or_null(frame.module);
    if (!frame.file.empty()) {
      json.member("file", frame.file);
      json.member("line", frame.line);
    }
    if (frame.is_inlined) json.member("inlined", true);
  });
}

/// The frames as a value, and then the members NAME_cut and NAME_guessed where they apply.
void write_stack(JsonWriter& json, std::string_view name, const Stack& stack);

}  // namespace weft::present
