#include "capture/probes/probes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/files.hpp"
#include "base/names.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "capture/launch.hpp"
#include "capture/probes/arguments.hpp"
#include "capture/probes/function_probe.hpp"
#include "capture/probes/usdt.hpp"
#include "capture/probes/x86/conventions.hpp"
#include "capture/probes/x86/registers.hpp"
#include "symbols/lookup.hpp"

namespace weft::capture {
namespace {

using symbols::Binary;

/// Looking for inlined copies reads all of the DWARF, which takes about a second at this size.
constexpr size_t max_searched_debug_bytes = size_t{32} << 20;

/// The first colon that is not part of a C++ name.
size_t find_separator(std::string_view text) {
  const size_t colon = text.find(':');
  return colon == std::string_view::npos || text.substr(colon).starts_with("::") ||
                 text.substr(0, colon).ends_with("[abi")
             ? std::string_view::npos
             : colon;
}

/// Parses a USDT note's operands, such as "-4@%edi 8@-16(%rbp)". `given` overrides their names and types.
Values usdt_values(std::string_view arguments, const std::optional<symbols::Signature>& given) {
  using symbols::Parameter;
  std::vector<Parameter> parameters;
  for (arguments = trim(arguments); !arguments.empty();) {
    std::string_view operand = take_until(arguments, ' ');
    std::string_view size = operand.find('@') != std::string_view::npos ? take_until(operand, '@') : "8";
    const bool is_signed = take_prefix(size, "-");
    const auto bytes = static_cast<uint32_t>(leading_number(size).value_or(0));
    Parameter parameter = {
        .kind = is_signed ? Parameter::Kind::signed_integer : Parameter::Kind::unsigned_integer,
        .size = bytes};
    if (given && parameters.size() < given->parameters.size()) {
      const Parameter& wanted = given->parameters[parameters.size()];
      parameter.name = wanted.name;
      // The bytes beyond the operand's own size belong to something else.
      if (wanted.size <= bytes || wanted.kind == Parameter::Kind::floating) parameter = wanted;
    }
    if (bytes <= sizeof(uint64_t) && std::has_single_bit(bytes))
      parameter.location = x86::parse_usdt_operand(operand);
    parameters.push_back(std::move(parameter));
  }
  return argument_values(std::move(parameters));
}

[[noreturn]] void refuse_ifunc(Binary& binary, const symbols::Function& function) {
  std::string variants;
  const std::string prefix = fmt::format("__{}_", function.symbol);
  for (const symbols::Function& other : binary.functions().all()) {
    if (other.symbol.starts_with(prefix) && !other.is_ifunc)
      variants += fmt::format("{}{}", variants.empty() ? "" : ", ", other.symbol);
  }
  throw Error(EINVAL, fmt::format("cannot put a probe on {}", function.symbol),
              "it only chooses one of several implementations, when the program starts",
              variants.empty() ? "install the library's debug symbols, and name an implementation"
                               : "name one of " + variants);
}

void warn_of_shared_code(Binary& binary, const symbols::Function& function, std::string_view name,
                         Output& output) {
  const std::vector<const symbols::Function*> others = symbols::functions_sharing_code(binary, function);
  if (others.empty()) return;
  output.warn(fmt::format("'{}' shares its code with {}{}; those calls are recorded under its name too", name,
                          binary.name_of(*others[0]),
                          others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : ""));
}

void warn_of_inlined_copies(Binary& binary, std::string_view name, Output& output) {
  const auto debug_info = binary.file().section(".debug_info");
  if (!debug_info || debug_info->bytes.size() > max_searched_debug_bytes) return;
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
  const char* const tunables = std::getenv("GLIBC_TUNABLES");
  has_shadow_stack_ =
      tunables != nullptr && std::string_view(tunables).find("SHSTK") != std::string_view::npos;
}

void Probes::search_target(const Target& target) {
  const auto search = [&](uint32_t pid) {
    modules_.add_process(static_cast<pid_t>(pid));
    has_shadow_stack_ |= TaskStatus(pid).text("x86_Thread_features").find("shstk") != std::string_view::npos;
  };
  for (const pid_t pid : target.pids) search(static_cast<uint32_t>(pid));
  for (const uint32_t pid : list_target_processes(target)) {
    try {
      search(pid);
    } catch (const Error&) {
      // It has ended, is not x86-64, or is another user's, of which the perf source warns.
      continue;
    }
  }
}

std::vector<PerfEvent> Probes::create(const std::vector<ProbeOptions>& probes, Output& output) {
  ProbePlan plan;
  for (const ProbeOptions& options : probes) {
    const Signature given = options.signature ? Signature(parse_signature(*options.signature)) : std::nullopt;
    std::string_view text = options.target;
    if (take_prefix(text, "kernel:") || take_prefix(text, "kprobe:")) {
      on_kernel_function(std::string(text), given, plan);
      continue;
    }
    const bool is_usdt = take_prefix(text, "usdt:");
    const std::vector<Binary*> files = take_files(text, is_usdt);
    if (is_usdt || find_separator(text) != std::string_view::npos) {
      on_usdt(files, text, given, plan, output);
    } else {
      on_function(files, text, given, plan, output);
    }
  }
  return decoders_.emplace_back(std::move(plan)).define(definitions_);
}

void Probes::prepare_launch(pid_t pid) {
  if (!semaphores_.empty())
    semaphores_.hold_at_start(pid, modules_.all().empty() ? nullptr : modules_.all()[0]);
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
                "the command is a script, the cgroup is empty, or the whole system is recorded",
                fmt::format("name the file, as in --probe '/path/to/program:{}'", text));
  }
  return modules_.all();
}

std::vector<std::pair<symbols::Entry, Binary*>> Probes::find_entries(const std::vector<Binary*>& files,
                                                                     std::string_view name) const {
  std::vector<std::pair<symbols::Entry, Binary*>> found;
  const auto add = [&](const std::vector<Binary*>& searched, Binary* program) {
    for (const symbols::Entry& entry : symbols::find_function(searched, name)) {
      if (std::ranges::none_of(found,
                               [&](const auto& other) { return other.first.function == entry.function; }))
        found.emplace_back(entry, program != nullptr ? program : entry.binary);
    }
  };
  const auto& programs = modules_.running_programs();
  for (size_t index = 0; programs.size() > 1 && files == modules_.all() && index < programs.size(); ++index) {
    try {
      add(programs[index], programs[index][0]);
    } catch (const Error& error) {
      if (error.code() != ENOENT) throw;
    }
  }
  // If no program has it, this throws, with the near names of all.
  if (found.empty()) add(files, modules_.all().empty() ? nullptr : modules_.all()[0]);
  return found;
}

void Probes::on_function(const std::vector<Binary*>& files, std::string_view name, const Signature& given,
                         ProbePlan& plan, Output& output) {
  const auto entries = find_entries(files, name);
  for (const auto& [entry, program] : entries) {
    const auto [binary, function] = entry;
    if (function->is_ifunc) refuse_ifunc(*binary, *function);
    plan_function({std::string(name), code_of(*binary), *function, given,
                   program != binary ? &code_of(*program) : nullptr, has_shadow_stack_},
                  plan, output);
    warn_of_shared_code(*binary, *function, name, output);
  }
  warn_of_inlined_copies(*entries[0].first.binary, name, output);
}

void Probes::on_usdt(const std::vector<Binary*>& files, std::string_view name, const Signature& given,
                     ProbePlan& plan, Output& output) {
  const size_t earlier_count = plan.events.size();
  std::vector<std::string> known;
  for (Binary* binary : files) {
    for (const UsdtSite& note : read_usdt_sites(binary->file())) {
      if (std::ranges::find(known, note.name) == known.end()) known.push_back(note.name);
      if (!event_matches(name, note.name)) continue;
      Values values = usdt_values(note.arguments, given);
      for (const std::string& missing : values.missing)
        output.warn(fmt::format("{} of {} is left out where the kernel cannot read it", missing, note.name));
      ProbeSite& site = plan.site_at(*binary, note.address, note.name);
      site.actions.push_back({Action::instant, plan.add({note.name, {}, std::move(values.recorded)})});
      if (note.semaphore) site.semaphore_offset = semaphores_.add(*binary, *note.semaphore);
    }
  }
  if (plan.events.size() > earlier_count) return;
  throw Error(ENOENT,
              fmt::format("there is no USDT probe '{}' in {}{}", name, files[0]->path(),
                          files.size() > 1 ? " or its libraries" : ""),
              suggest_names(name, known), fmt::format("'weft list {}' shows its probes", files[0]->path()));
}

void Probes::on_kernel_function(const std::string& name, const Signature& given, ProbePlan& plan) {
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
  symbols::Signature signature = given.value_or(unknown_signature());
  place_arguments(signature.parameters, CodeMap::Language::other);
  place_results(signature.results, CodeMap::Language::other);
  const size_t begin = plan.add(
      {fmt::format("kprobe:{}_begin", name), "span-begin", argument_values(signature.parameters).recorded});
  const size_t end =
      plan.add({fmt::format("kprobe:{}_end", name), "span-end", result_values(signature.results).recorded});
  plan.site_at(ProbeType::kprobe, name, name).actions.push_back({Action::instant, begin});
  plan.site_at(ProbeType::kretprobe, name, name).actions.push_back({Action::instant, end});
}

}  // namespace weft::capture
