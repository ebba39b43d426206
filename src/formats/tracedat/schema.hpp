#pragma once

// The file's event formats, as the model's event types.

#include "formats/ftrace/event_format.hpp"
#include "formats/ftrace/kernel_tables.hpp"
#include "formats/tracedat/notes.hpp"
#include "model/trace.hpp"

namespace weft::tracedat {

/// The places of an event's stacks in Record::values.
enum StackSlot : uint8_t { kernel_stack_slot, user_stack_slot, stack_slot_count };

struct RecordKind {
  const EventType* type = nullptr;
  std::shared_ptr<const ftrace::EventFormat> format;
  /// For a stack record, the field of its frames; otherwise null.
  const ftrace::Field* frames = nullptr;
  StackSlot slot = kernel_stack_slot;

  // What weft's notes say.
  bool is_hidden = false;
  bool has_cpu = true;
  /// The fields whose values are decoded, in the order of their places in Record::values, after the stacks'.
  std::vector<std::pair<ftrace::Field, TypePointer>> encoded;
};

struct Schema {
  /// By the id that starts a record. The last is for all ids beyond, and like those in gaps it has no format.
  std::vector<RecordKind> kinds;
  TypePointer stack_type;
  // Where every record has these; null if the file does not say.
  const ftrace::Field* thread = nullptr;
  const ftrace::Field* flags = nullptr;
};

/// Adds the types to `trace`, with "ftrace:unknown" for records that have no format.
Schema build_schema(std::vector<ftrace::EventFormat> formats, std::span<const EventNote> notes,
                    const std::shared_ptr<const ftrace::KernelTables>& tables, model::Trace& trace);

}  // namespace weft::tracedat
