#include "capture/probes/probes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "capture/launch.hpp"
#include "capture/probes/usdt.hpp"
#include "capture/probes/x86/fetches.hpp"
#include "capture/probes/x86/sites.hpp"
#include "symbols/demangle.hpp"
#include "symbols/lookup.hpp"

namespace weft::capture {
namespace {

using symbols::Binary;

/// Looking for inlined copies reads all of the DWARF, which takes about a second at this size.
constexpr size_t most_searched_debug_bytes = size_t{32} << 20;

/// The first colon that is not part of a C++ name.
size_t find_separator(std::string_view text) {
  const size_t colon = text.find(':');
  return colon == std::string_view::npos || text.substr(colon).starts_with("::") ||
                 text.substr(0, colon).ends_with("[abi")
             ? std::string_view::npos
             : colon;
}

/// By our descriptor, which is right for a path with spaces, in another mount namespace, or deleted.
std::string place_in(const Binary& binary, uint64_t offset) {
  return fmt::format("/proc/self/fd/{}:0x{:x}", binary.file().descriptor(), offset);
}

std::string place_of(const Binary& binary, uint64_t address) {
  const auto offset = binary.file().offset_of_address(address);
  if (!offset) throw Error(EINVAL, fmt::format("{} has no code at 0x{:x}", binary.path(), address));
  return place_in(binary, *offset);
}

[[noreturn]] void refuse_indirect(Binary& binary, const symbols::Function& function) {
  std::string variants;
  const std::string prefix = fmt::format("__{}_", function.symbol);
  for (const symbols::Function& other : binary.functions().all()) {
    if (other.symbol.starts_with(prefix) && !other.is_indirect)
      variants += fmt::format("{}{}", variants.empty() ? "" : ", ", other.symbol);
  }
  throw Error(EINVAL, fmt::format("cannot put a probe on {}", function.symbol),
              "it only chooses one of several implementations, when the program starts",
              variants.empty() ? "install the library's debug symbols, and name an implementation"
                               : "name one of " + variants);
}

void warn_of_inlined_copies(Binary& binary, std::string_view name, Output& output) {
  const auto debug_info = binary.file().section(".debug_info");
  if (!debug_info || debug_info->bytes.size() > most_searched_debug_bytes) return;
  const std::vector<std::string> callers = symbols::inlined_into(binary, name);
  if (callers.empty()) return;
  output.warn(fmt::format("'{}' was also inlined into {}{}; those calls are not recorded", name, callers[0],
                          callers.size() > 1 ? fmt::format(" and {} more", callers.size() - 1) : ""));
}

}  // namespace

void Probes::search_program(const std::string& command) {
  const auto path = find_program(command);
  if (!path) throw LaunchError(ENOENT, fmt::format("cannot run '{}'", command), "there is no such program");
  modules_.add_program(*path);
}

std::vector<PerfEvent> Probes::create(const ProbeOptions& options, Output& output) {
  const Signature given = options.signature ? Signature(parse_signature(*options.signature)) : std::nullopt;
  std::string_view text = options.target;
  std::vector<Definition> definitions;
  if (take_prefix(text, "kernel:") || take_prefix(text, "kprobe:")) {
    definitions = on_kernel_function(std::string(text), given);
  } else {
    const bool is_usdt = take_prefix(text, "usdt:");
    const std::vector<Binary*> files = take_files(text, is_usdt);
    definitions = is_usdt || find_separator(text) != std::string_view::npos
                      ? on_usdt(files, text, given, output)
                      : on_function(files, text, given, output);
  }
  std::vector<PerfEvent> events;
  for (const Definition& definition : definitions) {
    if (!definition.places.empty()) events.push_back(define(definition, options.target));
  }
  return events;
}

std::vector<Binary*> Probes::take_files(std::string_view& text, bool is_usdt) {
  const size_t colon = find_separator(text);
  const std::string head(text.substr(0, colon));
  const bool has_more =
      colon != std::string_view::npos && find_separator(text.substr(colon + 1)) != std::string_view::npos;
  // A provider is often named like its program.
  const bool is_provider = colon != std::string_view::npos && !has_more &&
                           (is_usdt || std::ranges::any_of(modules_.all(), [&](Binary* binary) {
                              const std::vector<UsdtSite> sites = read_usdt_sites(binary->file());
                              return std::ranges::find(sites, text, &UsdtSite::name) != sites.end();
                            }));
  if (colon != std::string_view::npos && !is_provider) {
    if (Binary* const binary = modules_.find(head)) {
      text.remove_prefix(colon + 1);
      return {binary};
    }
    if (has_more || head.starts_with("lib") || head.find('/') != std::string::npos) {
      throw Error(ENOENT, fmt::format("cannot put a probe in '{}'", head),
                  "no such library is loaded or installed, and there is no such ELF file",
                  "give the file's path");
    }
  }
  if (modules_.all().empty()) {
    throw Error(ENOENT, fmt::format("there is no program in which to look for '{}'", text),
                "the command is a script, or the whole system is recorded",
                fmt::format("name the file, as in --probe '/path/to/program:{}'", text));
  }
  return modules_.all();
}

std::vector<Probes::Definition> Probes::on_function(const std::vector<Binary*>& files, std::string_view name,
                                                    const Signature& given, Output& output) {
  const std::string event = "probe:" + symbols::qualified_name(symbols::demangle(name));
  std::vector<Definition> definitions;
  const std::vector<symbols::Entry> entries = symbols::find_function(files, name);
  for (const auto [binary, function] : entries) {
    if (function->is_indirect) refuse_indirect(*binary, *function);
    Signature signature = given;
    if (!signature && binary->debug_info() != nullptr)
      signature = binary->debug_info()->signature_at(function->address);
    if (symbols::is_specialised(*function)) {
      output.warn(fmt::format("the compiler has changed the parameters of {}, so its values are not recorded",
                              binary->name_of(*function)));
      signature = symbols::Signature{};
    }
    const auto [start, is_entry_repeated, returns] = find_sites(*binary, *function);
    if (!start) {
      throw Error(ENOTSUP, fmt::format("cannot put a probe on {}", binary->name_of(*function)),
                  "it starts with an instruction that the kernel cannot probe", "choose a caller");
    }
    if (is_entry_repeated)
      output.warn(fmt::format("'{}' can jump back to its start, which is recorded as another _begin", name));
    const std::string entry = place_of(*binary, *start);
    definitions.push_back({.name = event + "_begin",
                           .role = "span-begin",
                           .places = {entry},
                           .fetches = entry_fetches(signature),
                           .keeps_return_address = !returns});
    Definition& end =
        definitions.emplace_back(Definition{event + "_end", "span-end", {}, return_fetches(signature)});
    if (returns) {
      for (const uint64_t address : *returns) end.places.push_back(place_of(*binary, address));
      continue;
    }
    end.places = {entry};
    end.is_return_probe = true;
    if (modules_.may_leave_frames()) {
      output.warn(
          fmt::format("'{}' can end in a tail call, so its probe replaces its return address: the program "
                      "may crash if an exception or a "
                      "switch of stacks passes through it",
                      name));
    }
  }
  warn_of_inlined_copies(*entries[0].binary, name, output);
  return definitions;
}

std::vector<Probes::Definition> Probes::on_usdt(const std::vector<Binary*>& files, std::string_view name,
                                                const Signature& given, Output& output) {
  std::vector<Definition> definitions;
  std::vector<std::string> known;
  for (Binary* binary : files) {
    for (const UsdtSite& site : read_usdt_sites(binary->file())) {
      if (std::ranges::find(known, site.name) == known.end()) known.push_back(site.name);
      if (!event_matches(name, site.name)) continue;
      std::string place = place_in(*binary, site.offset);
      if (site.semaphore_offset) place += fmt::format("(0x{:x})", *site.semaphore_offset);
      Definition& definition =
          definitions.emplace_back(Definition{site.name, {}, {place}, usdt_fetches(site.arguments, given)});
      std::erase_if(definition.fetches, [&](const Fetch& fetch) {
        if (fetch.place.empty())
          output.warn(fmt::format("{} of {} is left out where the kernel cannot read it",
                                  fetch.parameter.name, site.name));
        return fetch.place.empty();
      });
    }
  }
  if (!definitions.empty()) return definitions;
  throw Error(ENOENT,
              fmt::format("there is no USDT probe '{}' in {}{}", name, files[0]->path(),
                          files.size() > 1 ? " or its libraries" : ""),
              suggest_names(name, known), fmt::format("'weft list {}' shows its probes", files[0]->path()));
}

std::vector<Probes::Definition> Probes::on_kernel_function(const std::string& name, const Signature& given) {
  const std::string table = read_file("/proc/kallsyms").value_or("");
  std::vector<std::string> functions;
  for (std::string_view rest = table; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    take_until(line, ' ');
    const bool is_code = take_until(line, ' ').find_first_of("tTwW") != std::string_view::npos;
    if (is_code && !line.starts_with("__pfx_")) functions.emplace_back(take_until(line, '\t'));
  }
  const auto count = std::ranges::count(functions, name);
  if (count == 0) {
    throw Error(ENOENT, fmt::format("there is no kernel function '{}'", name),
                "it may have been inlined, or be in a module that is not loaded",
                suggest_names(name, functions));
  }
  if (count > 1)
    throw Error(EINVAL, fmt::format("'{}' is ambiguous", name),
                fmt::format("the kernel has {} functions of that name", count), "choose a caller");
  constexpr auto kernel = ProbeDefinitions::Space::kernel;
  return {{fmt::format("kprobe:{}_begin", name), "span-begin", {name}, entry_fetches(given), kernel},
          {fmt::format("kprobe:{}_end", name), "span-end", {name}, return_fetches(given), kernel, true}};
}

PerfEvent Probes::define(const Definition& definition, const std::string& what) {
  // The kernel gets names of our making, as it reserves some that a parameter may have.
  std::string fetches;
  for (size_t index = 0; index < definition.fetches.size(); ++index)
    fetches += fmt::format(" a{}={}", index, definition.fetches[index].text());
  const bool has_frame = definition.space == ProbeDefinitions::Space::user && !definition.role.empty();
  if (has_frame) fetches += fmt::format(" {}={}:u64", call_frame_field, stack_pointer_place);
  if (definition.keeps_return_address) fetches += fmt::format(" back={}:u64", return_address_place);
  std::vector<std::string> sites = definition.places;
  for (std::string& site : sites) site += fetches;

  PerfEvent event = {
      .selected = {definitions_.define(definition.space, definition.is_return_probe, sites, what)},
      .role = definition.role,
      .has_message = false,
      .is_after_return = definition.is_return_probe};
  ftrace::EventFormat& format = event.selected.event.format;
  const ftrace::EventFormat given = format;
  std::string_view name = definition.name;
  format.system = take_until(name, ':');
  format.name = name;
  format.fields.clear();
  const auto add = [&](std::vector<ftrace::Field>& fields, const std::string& own_name,
                       const symbols::Parameter& parameter) {
    const ftrace::Field* const field = given.find(own_name);
    if (field == nullptr)
      throw Error(EIO, fmt::format("cannot put a probe on {}", what), "the kernel left out an argument");
    fields.emplace_back(*field).name = parameter.name;
    fields.back().is_pointer = parameter.kind == symbols::Parameter::Kind::pointer;
  };
  for (size_t index = 0; index < definition.fetches.size(); ++index)
    add(format.fields, fmt::format("a{}", index), definition.fetches[index].parameter);
  if (has_frame)
    add(format.common_fields, call_frame_field, {call_frame_field, symbols::Parameter::Kind::pointer});
  if (const ftrace::Field* const field = given.find("back")) event.return_address = *field;
  return event;
}

}  // namespace weft::capture
