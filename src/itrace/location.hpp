#pragma once

#include "base/error.hpp"
#include "itrace/address_space.hpp"
#include "symbols/lookup.hpp"

namespace weft::itrace {

/// A place in the code as the user names it: [LIBRARY:]FUNCTION[+OFFSET] or [LIBRARY:]0xADDRESS.
class Location {
 public:
  struct Place {
    uint64_t address;
    bool is_resolver;  ///< An IFUNC resolver, which returns the function's real address.
  };

  /// Throws Error if `text` cannot be parsed.
  explicit Location(std::string text);

  const std::string& text() const { return text_; }
  bool names_library() const { return !library_.empty(); }

  /// Looks the location up in `modules`, of which the program must be the first. Returns nothing if it is not
  /// loaded yet. Throws Error if the name is ambiguous.
  std::vector<Place> find(std::span<const Module> modules, const AddressSpace* space);
  bool was_found() const { return found_in_ != nullptr || has_found_address_; }

  /// The error for a location that was never found, with similar names. This can take seconds.
  Error explain_absence() const;
  /// The functions that this one was inlined into. This can take seconds.
  std::vector<std::string> inlined_into() const;

 private:
  bool is_in(const Module& module) const;
  const std::vector<symbols::Entry>& entries_in(symbols::Binary& binary);
  std::vector<Place> find_address(std::span<const Module> modules, const AddressSpace* space);

  std::string text_;
  std::string library_;
  std::string name_;
  uint64_t offset_ = 0;  ///< From the function, or the address if `name_` is empty.
  std::unordered_map<symbols::Binary*, std::vector<symbols::Entry>> entries_;
  std::vector<symbols::Binary*> searched_;
  std::vector<std::string> other_libraries_;
  symbols::Binary* found_in_ = nullptr;
  bool has_found_address_ = false;
};

bool is_dynamic_loader(const Module& module);

}  // namespace weft::itrace
