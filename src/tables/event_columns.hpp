#pragma once

// Which columns a table of events has, and where each kind of event keeps their values.

#include "tables/stack_ids.hpp"
#include "tables/table.hpp"

namespace weft::tables {

enum class EventStyle : uint8_t {
  fields,  ///< A column for each field and context. A stack is an id.
  json,    ///< One column for all fields, and one for all contexts.
  frames,  ///< As `fields`, but a stack is its frames and their flags, and `trace` is a number.
};

/// The two stacks that an event can have.
struct StackKind {
  const char* name;  ///< As `weft report` gives it.
  const char* id_column;
  Side side;
  Field EventType::Roles::* role;
  Stack (Symbolizer::*resolve)(const Event&);
};
inline constexpr StackKind stack_kinds[] = {
    {"callstack_kernel", "kernel_stack_id", Side::kernel, &EventType::Roles::kernel_stack,
     &Symbolizer::kernel_stack},
    {"callstack_user", "user_stack_id", Side::user, &EventType::Roles::user_stack, &Symbolizer::user_stack}};

/// The context without the stacks and their flags.
std::vector<const Field*> plain_context(const EventType& type);

/// Where a cell comes from.
struct CellSource {
  enum What : uint8_t {
    nothing,
    field,
    // The same for every kind of event.
    time,
    name,
    cpu,
    pid,
    tid,
    comm,
    host,
    trace_path,
    trace_number,
    message,
    all_fields,
    all_context,
    // Of `stack_kind`.
    stack_id,
    frames,
    is_cut,
    is_guessed,
  };
  What what = nothing;
  const Field* own = nullptr;
  const StackKind* stack_kind = nullptr;
};

struct EventColumn {
  Column column;
  CellSource::What common = CellSource::nothing;  ///< If every kind of event has it; otherwise see `sources`.
  std::vector<std::pair<const EventType*, CellSource>> sources = {};
};

/// Where names clash, a field keeps its name and the other column gets a prefix. In a table of several kinds
/// of event, the common columns keep theirs instead.
std::vector<EventColumn> event_columns(std::span<const EventType* const> types, EventStyle style,
                                       bool shows_origin);

}  // namespace weft::tables
