#pragma once

#include "formats/imported/fields.hpp"

namespace weft::ftrace_text {

/// For the wording of a system call's entry, "fd: 3, count: a". From Linux 6.19, what an argument points to
/// can follow it in quotes. That becomes the field `__NAME_val`, as in the event itself.
void add_syscall_arguments(std::string_view arguments, imported::Fields& fields);

}  // namespace weft::ftrace_text
