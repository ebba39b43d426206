#include "reader/stacks/code_owners.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "model/meaning.hpp"

namespace weft::reader {
namespace {

/// The compiler may move parts of a function into other symbols, such as "handle.cold" and "handle.resume".
std::string_view whole_symbol(const symbols::Function* function) {
  return function != nullptr ? function->symbol.substr(0, function->symbol.find('.')) : std::string_view();
}

}  // namespace

CodeOwners::CodeOwners(symbols::Binary& binary, std::span<const EventType* const> types) {
  find_static_libc(binary);
  find_spans(binary, types);
}

bool CodeOwners::has_span(const symbols::Function* function) const {
  return span_symbols_.contains(whole_symbol(function));
}

/// A linker lays out code in the order of its inputs. The C library comes last, and begins with the function
/// that calls main.
void CodeOwners::find_static_libc(symbols::Binary& binary) {
  const auto text = binary.file().section(".text");
  const auto functions = binary.functions().all();
  const auto start = std::ranges::find(functions, "__libc_start_main", &symbols::Function::symbol);
  const bool has_main =
      std::ranges::find(functions.begin(), start, "main", &symbols::Function::symbol) != start;
  if (!text || start == functions.end() || !has_main) return;
  libc_begin_ = start->address;
  libc_end_ = text->address + text->bytes.size();
}

/// Each tracepoint has a SystemTap note: its address and two more, then its provider and its name.
void CodeOwners::find_spans(symbols::Binary& binary, std::span<const EventType* const> types) {
  std::set<std::string_view> beginnings;
  for (const EventType* type : types) {
    if (model::role_of(*type) == model::Role::span_begin) beginnings.insert(type->name);
  }
  const size_t address_bytes = binary.file().address_bytes();
  for (const symbols::ElfFile::Note& note : binary.file().notes()) {
    if (note.owner != "stapsdt" || note.bytes.size() < 3 * address_bytes) continue;
    std::string_view names = note.bytes.substr(3 * address_bytes);
    std::string name(take_until(names, '\0'));
    name.append(":").append(take_until(names, '\0'));
    uint64_t address = 0;
    std::memcpy(&address, note.bytes.data(), address_bytes);
    if (address != 0 && beginnings.contains(name)) {
      span_addresses_.push_back(address);
      span_symbols_.insert(whole_symbol(binary.function_at(address)));
    }
  }
}

}  // namespace weft::reader
