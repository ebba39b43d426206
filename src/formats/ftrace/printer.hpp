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
struct MessageSource {
  const EventFormat* format = nullptr;  ///< Null for any other event.
  const KernelTables* tables = nullptr;

  /// Whether the format can still print the event once its fields are in this machine's byte order. It cannot
  /// for the packed arguments of a trace_printk from a machine of the other order.
  bool survives_conversion() const { return format->name != "bprint" || !tables->machine().is_swapped; }
};
MessageSource message_source_of(const EventType& type);

/// Whether an event's message may need kallsyms.
bool may_print_symbols(const EventFormat& format);
/// Whether it may need printk_formats.
bool may_print_constant_strings(const EventFormat& format);

/// Returns a file in a weft trace's `weft` folder, or nothing if it is missing. It is kept as long as the
/// trace.
using SideFileReader = std::function<std::optional<std::string>(const std::string& name)>;

/// Gives printers to the kernel events in a weft trace. A format that is damaged becomes a warning of the
/// trace.
void attach_printers(model::Trace& trace, const SideFileReader& read);

}  // namespace weft::ftrace
