#pragma once

#include "formats/ftrace/conversion.hpp"

namespace weft::ftrace {

/// Formats a trace_printk() record: the caller, then the format at `format_address` applied to `arguments`,
/// which are packed as by the kernel's vbin_printf.
void add_binary_printk(Message& message, uint64_t caller, uint64_t format_address, Bytes arguments,
                       const KernelTables& tables);

}  // namespace weft::ftrace
