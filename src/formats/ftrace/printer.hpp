#pragma once

// Prints the messages of kernel events, as `trace-cmd report -N` does.

#include "formats/ftrace/event_format.hpp"
#include "formats/ftrace/kernel_tables.hpp"
#include "model/trace.hpp"

namespace weft::ftrace {

/// A printer for the one event type that has this format's fields, by name. It compiles the format when it
/// is first used, and any thread may use it.
std::shared_ptr<const model::MessagePrinter> make_printer(std::shared_ptr<const EventFormat> format,
                                                          std::shared_ptr<const KernelTables> tables);

/// What a kernel event's message is made from. It lives as long as the event's type.
struct Wording {
  const EventFormat* format = nullptr;  ///< Null for any other event.
  const KernelTables* tables = nullptr;

  /// Whether the format can still print the event once its fields are in this machine's byte order. It cannot
  /// for the packed arguments of a trace_printk from a machine of the other order.
  bool survives_conversion() const { return format->name != "bprint" || !tables->machine().is_swapped; }
};
Wording wording_of(const EventType& type);

/// Gives a file of a weft trace's side folder, or an empty string. It may be called while the trace lives.
using SideFileReader = std::function<std::string(const std::string& name)>;

/// Gives printers to the kernel events in one of weft's own traces.
void attach_printers(model::Trace& trace, const SideFileReader& read);

}  // namespace weft::ftrace
