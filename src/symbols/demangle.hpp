#pragma once

#include <string>
#include <string_view>

namespace weft::symbols {

/// Whether a symbol is mangled as C++'s or Rust's are.
bool is_mangled(std::string_view symbol);

/// A C++ or Rust symbol as its source spells it: "shop::checkout(int)". Any other name comes back as it is.
std::string demangle(std::string_view symbol);

/// A demangled name up to its parameters.
std::string_view without_parameters(std::string_view name);

/// A demangled name without its return type, parameters and ABI tags: "shop::checkout".
std::string qualified_name(std::string_view demangled);

/// A qualified name without its template arguments: "std::vector::push_back". Rust's "<Cart<T> as
/// Display>::fmt" becomes "Cart::fmt".
std::string without_template_arguments(std::string_view name);

}  // namespace weft::symbols
