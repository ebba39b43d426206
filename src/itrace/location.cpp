#include "itrace/location.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/whole_number.hpp"

namespace weft::itrace {
namespace {

std::optional<uint64_t> parse_number(std::string_view text) {
  const bool is_hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  return is_hexadecimal ? whole_number<uint64_t>(text.substr(2), 16) : whole_number<uint64_t>(text);
}

bool has_code_at(const symbols::ElfFile& file, uint64_t address) {
  return std::ranges::any_of(file.segments(), [&](const symbols::ElfFile::Segment& segment) {
    return segment.type == PT_LOAD && (segment.flags & PF_X) != 0 &&
           address - segment.address < segment.file_size;
  });
}

}  // namespace

bool is_dynamic_loader(const Module& module) {
  const std::string_view name = symbols::base_name(module.path);
  return name.starts_with("ld-") || name.starts_with("ld.so");
}

Location::Location(std::string text) : text_(std::move(text)), name_(text_) {
  // A colon ends a library's name, unless it is part of "::" or comes after a bracket, as in a C++ name.
  const size_t colon = name_.find_first_of(":(<[");
  if (colon != std::string::npos && colon != 0 && name_[colon] == ':' && name_[colon + 1] != ':') {
    library_ = name_.substr(0, colon);
    name_.erase(0, colon + 1);
    char resolved[PATH_MAX];
    if (library_.find('/') != std::string::npos && ::realpath(library_.c_str(), resolved) != nullptr)
      library_ = resolved;
  }
  if (name_.starts_with("::")) name_.erase(0, 2);
  const size_t plus = name_.rfind('+');
  if (const auto address = name_.starts_with("0x") ? parse_number(name_) : std::nullopt) {
    offset_ = *address;
    name_.clear();
    return;
  }
  if (const auto offset =
          plus != std::string::npos ? parse_number(std::string_view(name_).substr(plus + 1)) : std::nullopt) {
    offset_ = *offset;
    name_.resize(plus);
  }
  if (name_.empty() || std::isdigit(static_cast<unsigned char>(name_[0])) != 0) {
    throw Error(EINVAL, fmt::format("'{}' is neither a function nor an address", text_), {},
                "write it like parse, 'shop::checkout(int)', libc:malloc or 0x401136");
  }
}

bool Location::is_in(const Module& module) const {
  if (library_.empty() || module.path == library_) return true;
  const auto fits = [&](std::string_view name) {
    return name.starts_with(library_) &&
           (name.size() == library_.size() || name[library_.size()] == '.' || name[library_.size()] == '-');
  };
  const std::string_view name = symbols::base_name(module.path);
  return fits(name) || (name.starts_with("lib") && fits(name.substr(3)));
}

const std::vector<symbols::Entry>& Location::entries_in(symbols::Binary& binary) {
  if (const auto known = entries_.find(&binary); known != entries_.end()) return known->second;
  std::vector<symbols::Entry> entries = symbols::match_function(binary, name_);
  symbols::Binary* const alone = &binary;
  if (entries.size() > 1) entries = symbols::find_function({&alone, 1}, name_);
  return entries_[&binary] = std::move(entries);
}

std::vector<Location::Place> Location::find(std::span<const Module> modules, const AddressSpace* space) {
  if (name_.empty()) return find_address(modules, space);
  // The best rank wins: the program's own functions, then those that libraries export, then their local ones.
  // The dynamic loader's private copies of libc functions are left out.
  std::vector<Place> best;
  int best_rank = INT_MAX;
  for (const Module& module : modules) {
    const bool is_program = &module == modules.data();
    if (!is_in(module)) {
      std::string name(symbols::base_name(module.path));
      if (std::ranges::count(other_libraries_, name) == 0) other_libraries_.push_back(std::move(name));
      continue;
    }
    if (!names_library() && !is_program && is_dynamic_loader(module) && !name_.starts_with('_')) continue;
    // The newest program is listed first for suggestions, since earlier ones are probably the shells that
    // started it.
    if (!entries_.contains(module.binary) && std::ranges::count(searched_, module.binary) == 0) {
      searched_.insert(is_program ? searched_.begin() : searched_.end(), module.binary);
    }
    for (const symbols::Entry& entry : entries_in(*module.binary)) {
      const int rank = is_program ? 0 : module.path == "[vdso]" ? 3 : entry.function->is_local ? 2 : 1;
      if (rank > best_rank) continue;
      if (std::exchange(best_rank, rank) != rank) best.clear();
      best.push_back(
          {module.bias + entry.function->address + offset_, entry.function->is_ifunc && offset_ == 0});
      found_in_ = module.binary;
    }
    if (best_rank == 0) break;
  }
  return best;
}

std::vector<Location::Place> Location::find_address(std::span<const Module> modules,
                                                    const AddressSpace* space) {
  // Try it as an address in the file, as nm shows it, and then as an address in the process.
  std::vector<Place> places;
  for (const Module& module : names_library() ? modules : modules.first(modules.empty() ? 0 : 1)) {
    if (is_in(module) && has_code_at(module.binary->file(), offset_))
      places.push_back({module.bias + offset_, false});
  }
  const Mapping* const mapping = space != nullptr && !names_library() ? space->mapping_at(offset_) : nullptr;
  if (places.empty() && mapping != nullptr && mapping->is_executable) places.push_back({offset_, false});
  has_found_address_ = has_found_address_ || !places.empty();
  return places;
}

Error Location::explain_absence() const {
  if (name_.empty()) {
    return {ENOENT,
            fmt::format("there is no code at {}", text_),
            {},
            "give an address as nm or objdump shows it, with LIBRARY: in front unless it is the program's"};
  }
  if (searched_.empty() && names_library()) {
    const std::string suggestion = suggest_names(library_, other_libraries_);
    return {ENOENT,
            fmt::format("the program has not loaded a library '{}'", library_),
            {},
            suggestion.empty() ? "'ldd PROGRAM' lists its libraries" : suggestion};
  }
  try {
    symbols::find_function(searched_, name_);
  } catch (const Error& error) {
    return error;
  }
  return {ENOENT, fmt::format("there is no function '{}'", text_)};
}

std::vector<std::string> Location::inlined_into() const {
  return found_in_ != nullptr ? symbols::inlined_into(*found_in_, name_) : std::vector<std::string>();
}

}  // namespace weft::itrace
