#pragma once

#include "symbols/binary.hpp"

namespace weft::symbols {

struct Entry {
  Binary* binary;
  const Function* function;
};

/// The entry points in one binary that `name` may mean, one for each address; empty if there are none.
///
/// A name is a symbol, or a C++ name with as much of its scope, template arguments and parameters as the
/// user cares to give: "checkout", "shop::checkout", "shop::checkout(int)". The fullest match wins. The
/// compiler's specialised copies ("checkout.constprop.0") count as the function.
std::vector<Entry> match_function(Binary& binary, std::string_view name);

/// The entry points of the one function that `name` means: in the first of `binaries`, else in the first that
/// exports it, else in the first that has any. Throws Error, with candidates: ENOENT if it is unknown or only
/// inlined, EINVAL if it is ambiguous.
std::vector<Entry> find_function(std::span<Binary* const> binaries, std::string_view name);

/// The functions into which copies of `name` were inlined; a breakpoint on its entry misses those.
std::vector<std::string> inlined_into(Binary& binary, std::string_view name);

/// The other functions that start at the same address, because identical code was folded or one is an alias.
/// Names that are only variants of the function's own, such as "open64" for "open", are left out.
std::vector<const Function*> functions_sharing_code(Binary& binary, const Function& function);

/// Advice for a name that is not found.
std::string how_to_list_functions(Binary& binary);

/// The symbol that a compiler's copy was made from: "parse" for "parse.constprop.0" or "parse.cold".
std::string_view original_symbol(std::string_view symbol);

/// Whether the compiler made this copy, and so may have changed its parameters.
bool is_specialised(const Function& function);

/// Whether this is a ".part" clone, which holds the bulk of a function. The function itself calls it.
bool is_split_part(const Function& function);

/// Whether this is a ".cold" part, which the compiler has split off a function. It is jumped to, not called.
bool is_cold_part(const Function& function);

}  // namespace weft::symbols
