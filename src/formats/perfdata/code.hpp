#pragma once

// Which programs a recording's addresses lie in.

#include "formats/perfdata/recording.hpp"
#include "model/code_source.hpp"

namespace weft::perfdata {

/// Each has the identity of its file, if the recording has its build id or shows that it is the file which is
/// at that path now.
std::vector<model::Mapping> user_mappings(const Recording& recording);

/// Whether it was recorded on this machine, as far as can be told.
bool is_of_this_machine(const Recording& recording);

/// The recorded kernel's symbols, in the form of /proc/kallsyms. Empty if they are not found.
std::string find_kernel_symbols(const Recording& recording);

/// The recording must outlive it.
std::unique_ptr<model::CodeSource> open_code(const Recording& recording);

}  // namespace weft::perfdata
