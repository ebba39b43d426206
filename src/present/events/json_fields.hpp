#pragma once

#include <optional>
#include <string>
#include <vector>

#include <weft/stack.hpp>

#include "present/text/json.hpp"

namespace weft::present {

/// Writes an event's name, fields and context as JSON, escaping each name only once.
class JsonFields {
 public:
  JsonFields(const Reader& reader, Symbolizer& symbolizer)
      : symbolizer_(symbolizer), layouts_(reader.event_types().size()) {}

  void put_name(Output& output, const Event& event) { output.put(layout_of(event.type()).name); }
  void put_fields(Output& output, const Event& event);
  /// A context that this event lacks is left out. A stack is a list of frames.
  void put_context(Output& output, const Event& event);

 private:
  struct Layout {
    Snippet name;
    std::vector<JsonKey> field_keys, context_keys;
  };
  const Layout& layout_of(const EventType& type);

  Symbolizer& symbolizer_;
  std::vector<std::optional<Layout>> layouts_;
};

}  // namespace weft::present
