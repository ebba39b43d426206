#include "symbols/lookup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "base/error.hpp"
#include "base/names.hpp"
#include "symbols/demangle.hpp"

namespace weft::symbols {
namespace {

constexpr size_t max_listed = 12;

/// The suffixes that gcc and clang give to a clone whose parameters may differ, and to a function that is
/// only renamed.
constexpr std::array specialised_suffixes = {".constprop.",   ".isra.",   ".part.",
                                             ".specialized.", ".argprom", ".argelim"};
constexpr std::array renamed_suffixes = {".lto_priv.", ".llvm.", ".__uniq."};

/// Where a compiler's suffix starts in a symbol, or npos. Go's names have dots of their own, so
/// "main.coldStart" and "main.part.String" must not match.
size_t find_suffix(std::string_view symbol, std::string_view suffix) {
  const size_t at = symbol.find(suffix);
  if (at == std::string_view::npos) return at;
  const std::string_view rest = symbol.substr(at + suffix.size());
  const bool is_whole = suffix.ends_with('.')
                            ? !rest.empty() && std::isdigit(static_cast<unsigned char>(rest[0])) != 0
                            : rest.empty() || rest[0] == '.';
  return is_whole ? at : std::string_view::npos;
}

enum class Match : uint8_t { none, inner_name, whole_name, symbol };

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

class Matcher {
 public:
  explicit Matcher(std::string_view name) : name_(name), compact_(without_spaces(std::string(name))) {
    const std::string plain = without_template_arguments(qualified_name(name));
    const std::string last = plain.substr(plain.rfind(':') + 1);
    const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    if (std::ranges::all_of(last, is_letter)) word_ = last;
  }

  Match match(std::string_view full_symbol) const {
    if (full_symbol == name_ && original_symbol(name_) != name_) return Match::symbol;
    const std::string_view symbol = original_symbol(full_symbol);
    if (symbol == name_) return Match::symbol;
    // Stacks show Go's assembly functions without this.
    if (symbol.starts_with(name_) && symbol.substr(name_.size()) == ".abi0") return Match::inner_name;
    // Demangling every symbol would take seconds.
    if (!is_mangled(symbol) || symbol.ends_with("@plt") || symbol.find(word_) == std::string_view::npos) {
      return Match::none;
    }
    const std::string full = demangle(symbol);
    const std::string qualified = qualified_name(full);
    const std::string parameters_and_qualifiers = full.substr(without_parameters(full).size());
    const std::string parameters =
        parameters_and_qualifiers.substr(0, parameters_and_qualifiers.rfind(')') + 1);
    if (without_spaces(full) == compact_) return Match::symbol;
    Match best = Match::none;
    for (const std::string& head : {qualified, without_template_arguments(qualified)}) {
      for (const std::string& tail : {std::string(), parameters, parameters_and_qualifiers}) {
        const std::string form = without_spaces(head + tail);
        if (form == compact_) return Match::whole_name;
        if (form.ends_with("::" + compact_)) best = Match::inner_name;
      }
    }
    return best;
  }

 private:
  std::string_view name_;
  std::string compact_;
  std::string word_;
};

std::string list_of(const std::set<std::string>& names, std::string_view separator) {
  std::string text;
  size_t count = 0;
  for (const std::string& name : names) {
    if (count > 0) text += separator;
    if (count++ == max_listed) return text + fmt::format("and {} more", names.size() - max_listed);
    text += name;
  }
  return text;
}

[[noreturn]] void fail_unknown(std::span<Binary* const> binaries, std::string_view name) {
  if (binaries.empty()) throw Error(ENOENT, fmt::format("there is no function '{}'", name));
  Binary& program = *binaries[0];
  if (const auto callers = inlined_into(program, name); !callers.empty()) {
    throw Error(ENOENT, fmt::format("'{}' has no entry point of its own", name),
                "it was inlined into " + list_of({callers.begin(), callers.end()}, ", "),
                "choose a caller, or mark the function __attribute__((noinline))");
  }
  std::set<std::string> names;
  for (Binary* binary : binaries) {
    for (const Function& function : binary->functions().all()) {
      if (!function.symbol.ends_with("@plt"))
        names.insert(qualified_name(demangle(original_symbol(function.symbol))));
    }
    // The program's own names are the likelier ones.
    if (!nearest_names(name, {names.begin(), names.end()}).empty()) break;
  }
  std::string cause;
  if (program.debug_info() == nullptr && program.go_table() == nullptr) {
    cause = program.file().section(".symtab") ? "it may have been inlined; a build with -g would tell"
                                              : "the file is stripped, so only exported functions have names";
  }
  std::string remedy = suggest_names(name, {names.begin(), names.end()});
  if (remedy.empty()) remedy = how_to_list_functions(program);
  throw Error(ENOENT,
              fmt::format("there is no function '{}' in {}{}", name, program.path(),
                          binaries.size() > 1 ? " or its libraries" : ""),
              cause, remedy);
}

}  // namespace

std::string how_to_list_functions(Binary& binary) {
  if (binary.go_table() != nullptr && !binary.file().section(".symtab"))
    return "Go's functions are named as in its tracebacks, such as 'main.(*Server).handle'";
  return fmt::format("'nm -C {}' lists its functions", binary.path());
}

std::string_view original_symbol(std::string_view symbol) {
  for (const char* suffix : specialised_suffixes) symbol = symbol.substr(0, find_suffix(symbol, suffix));
  for (const char* suffix : renamed_suffixes) symbol = symbol.substr(0, find_suffix(symbol, suffix));
  return symbol.substr(0, find_suffix(symbol, ".cold"));
}

bool is_specialised(const Function& function) {
  return std::ranges::any_of(specialised_suffixes, [&](const char* suffix) {
    return find_suffix(function.symbol, suffix) != std::string_view::npos;
  });
}

bool is_split_part(const Function& function) {
  return find_suffix(function.symbol, ".part.") != std::string_view::npos;
}

bool is_cold_part(const Function& function) {
  return find_suffix(function.symbol, ".cold") != std::string_view::npos;
}

std::vector<Entry> match_function(Binary& binary, std::string_view name) {
  const Matcher matcher(name);
  std::vector<Entry> entries;
  Match best = Match::inner_name;
  for (const Function& function : binary.functions().all()) {
    if (is_cold_part(function) && function.symbol != name) continue;
    const Match match = matcher.match(function.symbol);
    if (match < best) continue;
    if (match > best) entries.clear();
    best = match;
    if (entries.empty() || entries.back().function->address != function.address)
      entries.push_back({&binary, &function});
  }
  const auto drop_unless_all = [&](auto is_lesser) {
    if (!std::ranges::all_of(entries, is_lesser)) std::erase_if(entries, is_lesser);
  };
  drop_unless_all([](const Entry& entry) { return entry.function->is_old_version; });
  // A function calls its own ".part" clone, so probing both would count each call twice.
  drop_unless_all([](const Entry& entry) { return is_split_part(*entry.function); });
  return entries;
}

std::vector<Entry> find_function(std::span<Binary* const> binaries, std::string_view name) {
  std::vector<Entry> entries;
  for (Binary* binary : binaries) {
    std::vector<Entry> found = match_function(*binary, name);
    if (found.empty()) continue;
    // The loader does not bind to a library's local symbol.
    const auto is_private = [](const Entry& entry) { return entry.function->is_local; };
    const bool is_picked = binary == binaries[0] || !std::ranges::all_of(found, is_private);
    if (is_picked || entries.empty()) entries = std::move(found);
    if (is_picked) break;
  }
  if (entries.empty()) fail_unknown(binaries, name);
  std::set<std::string> names;
  for (const Entry& entry : entries) names.insert(demangle(original_symbol(entry.function->symbol)));
  if (names.size() == 1) return entries;
  throw Error(EINVAL, fmt::format("'{}' is ambiguous in {}", name, entries[0].binary->path()),
              "it could be " + list_of(names, "; "),
              fmt::format("name one in full, such as '{}'", *names.begin()));
}

std::vector<const Function*> functions_sharing_code(Binary& binary, const Function& function) {
  const std::string own = demangle(original_symbol(function.symbol));
  const auto is_variant = [&](const Function& other) {
    const std::string name = demangle(original_symbol(other.symbol));
    // A C++ constructor has several symbols. A C library has internal and large-file names.
    if (is_mangled(other.symbol)) return name == own;
    return name == own || name.starts_with('_') || name == own + "64" || own == name + "64" ||
           name.starts_with(own + '.') || (own.starts_with('_') && own.ends_with(name));
  };
  std::vector<const Function*> others;
  for (const Function& other :
       std::ranges::equal_range(binary.functions().all(), function.address, {}, &Function::address)) {
    if (!other.is_old_version && other.size == function.size && !is_variant(other)) others.push_back(&other);
  }
  return others;
}

std::vector<std::string> inlined_into(Binary& binary, std::string_view name) {
  DebugInfo* const info = binary.debug_info();
  const Matcher matcher(name);
  // gcc gives a function with internal linkage only its plain name.
  const std::string qualified = qualified_name(name);
  const std::string plain = qualified.substr(qualified.rfind(':') + 1);
  std::set<std::string> callers;
  const auto is_wanted = [&](std::string_view symbol) {
    return symbol == plain || matcher.match(symbol) != Match::none;
  };
  // Other functions can have the same name, in another scope or file.
  const std::vector<Entry> entries = match_function(binary, name);
  const auto is_meant = [&](const Declaration& inlined) {
    return entries.empty() || std::ranges::any_of(entries, [&](const Entry& entry) {
             const Function& function = *entry.function;
             return (inlined.is_external && inlined.symbol == original_symbol(function.symbol)) ||
                    (info != nullptr && inlined == info->declaration_at(function.address));
           });
  };
  for (const InlinedCopy& copy : binary.inlined_copies(is_wanted)) {
    const Function* const caller = binary.function_at(copy.address);
    if (caller != nullptr && !is_wanted(caller->symbol) && is_meant(copy.function))
      callers.insert(demangle(original_symbol(caller->symbol)));
  }
  return {callers.begin(), callers.end()};
}

}  // namespace weft::symbols
