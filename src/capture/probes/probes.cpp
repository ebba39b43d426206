#include "capture/probes/probes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/names.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "capture/launch.hpp"
#include "capture/probes/arguments.hpp"
#include "capture/probes/function_checks.hpp"
#include "capture/probes/glob_matches.hpp"
#include "capture/probes/kernel_probe.hpp"
#include "capture/probes/usdt.hpp"
#include "capture/probes/x86/registers.hpp"
#include "symbols/demangle.hpp"

namespace weft::capture {
namespace {

using symbols::Binary;
using symbols::FunctionGlob;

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

bool has_usdt_probe(const std::vector<Binary*>& files, std::string_view pattern) {
  return std::ranges::any_of(files, [&](Binary* binary) {
    return std::ranges::any_of(read_usdt_sites(binary->file()),
                               [&](const UsdtSite& site) { return event_matches(pattern, site.name); });
  });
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
  // Globs come last, and leave out what has been named, with its own signature perhaps.
  for (const bool takes_globs : {false, true}) {
    for (const ProbeOptions& options : probes) {
      if (FunctionGlob::parse(options.target).has_value() == takes_globs) add(options, plan, output);
    }
  }
  return decoders_.emplace_back(std::move(plan)).define(definitions_);
}

void Probes::add(const ProbeOptions& options, ProbePlan& plan, Output& output) {
  const Signature given = options.signature ? Signature(parse_signature(*options.signature)) : std::nullopt;
  std::string_view text = options.target;
  if (take_prefix(text, "kernel:") || take_prefix(text, "kprobe:"))
    return plan_kernel_functions(std::string(text), given, definitions_, plan, output);
  const bool is_usdt = take_prefix(text, "usdt:");
  const std::vector<Binary*> files = take_files(text, is_usdt);
  if (is_usdt || find_separator(text) != std::string_view::npos)
    return on_usdt(files, text, given, plan, output);
  // Go's "main.Max[int]" looks like a glob.
  const auto has_symbol = [&](Binary* binary) {
    return std::ranges::count(binary->functions().all(), text, &symbols::Function::symbol) != 0;
  };
  if (!FunctionGlob::parse(text) ||
      (text.find('[') != std::string_view::npos && std::ranges::any_of(files, has_symbol)))
    return on_function(files, text, given, plan, output);
  if (on_glob(files, text, given, plan, output)) return;
  if (has_usdt_probe(modules_.all(), options.target))
    return on_usdt(modules_.all(), options.target, given, plan, output);
  if (has_usdt_probe(files, text)) return on_usdt(files, text, given, plan, output);
  const std::string& path = files[0]->path();
  throw Error(ENOENT,
              fmt::format("no function or USDT probe matches '{}' in {}{}", text, path,
                          files.size() > 1 ? " or its libraries" : ""),
              files[0]->file().section(".symtab") || files[0]->go_table() != nullptr
                  ? "a function that was inlined everywhere has no entry point"
                  : "the file is stripped, so only exported functions have names",
              fmt::format("{}, and 'weft list {}' lists its probes",
                          symbols::how_to_list_functions(*files[0]), path));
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

std::vector<Probes::Found> Probes::find_entries(const std::vector<Binary*>& files, const Find& find) const {
  std::vector<Found> found;
  const auto search = [&](const std::vector<Binary*>& searched, Binary* program) {
    for (const symbols::Entry& entry : find(searched)) {
      if (std::ranges::none_of(found,
                               [&](const auto& other) { return other.first.function == entry.function; }))
        found.emplace_back(entry, program != nullptr ? program : entry.binary);
    }
  };
  const auto& programs = modules_.running_programs();
  for (size_t index = 0; programs.size() > 1 && files == modules_.all() && index < programs.size(); ++index) {
    try {
      search(programs[index], programs[index][0]);
    } catch (const Error& error) {
      if (error.code() != ENOENT) throw;
    }
  }
  // If no program has a plain name, this throws, with the near names of all.
  if (found.empty()) search(files, modules_.all().empty() ? nullptr : modules_.all()[0]);
  return found;
}

FunctionProbe Probes::probe_of(std::string name, const Found& found, const Signature& given,
                               std::function<void(const std::string&)> warn) {
  const auto& [entry, program] = found;
  return {std::move(name),
          code_of(*entry.binary),
          *entry.function,
          given,
          program != entry.binary ? &code_of(*program) : nullptr,
          has_shadow_stack_,
          std::move(warn)};
}

void Probes::on_function(const std::vector<Binary*>& files, std::string_view name, const Signature& given,
                         ProbePlan& plan, Output& output) {
  const std::vector<Found> entries =
      find_entries(files, [&](const auto& searched) { return symbols::find_function(searched, name); });
  for (const Found& found : entries) {
    const FunctionProbe probe =
        probe_of(std::string(name), found, given, [&](const std::string& text) { output.warn(text); });
    if (probe.function.is_ifunc) refuse_ifunc(*found.first.binary, probe.function);
    plan_function(probe, plan);
    warn_of_shared_code(probe);
  }
  warn_of_inlined_copies(*entries[0].first.binary, name, output);
}

bool Probes::on_glob(const std::vector<Binary*>& files, std::string_view text, const Signature& given,
                     ProbePlan& plan, Output& output) {
  const FunctionGlob glob = *FunctionGlob::parse(text);
  const std::vector<Found> entries = find_entries(files, [&](const auto& searched) {
    std::vector<symbols::Entry> some = glob.find(searched, GlobMatches::max_count);
    some.resize(std::min(some.size(), GlobMatches::max_count + 1));
    return some;
  });
  if (entries.empty()) return false;
  GlobMatches matches(text, entries.size(),
                      files.size() > 1 ? fmt::format("give more of the name, or one file, as in '{}:{}'",
                                                     symbols::base_name(files[0]->path()), text)
                                       : "give more of the name");
  std::set<Binary*> binaries;
  for (const Found& found : entries) {
    const FunctionProbe probe =
        probe_of(symbols::demangle(symbols::original_symbol(found.first.function->symbol)), found, given,
                 [&](const std::string& warning) { matches.note(warning); });
    if (plan.has_function(probe.code.binary(), probe.function.address)) continue;
    if (const char* const reason = reason_to_skip(probe.code, probe.function)) {
      matches.skip(probe.name, reason);
      continue;
    }
    plan_function(probe, plan);
    warn_of_shared_code(probe);
    binaries.insert(found.first.binary);
  }
  matches.finish(output);
  std::set<std::string> inlined;
  for (Binary* binary : binaries) inlined.merge(find_inlined_matches(*binary, glob));
  if (!inlined.empty()) {
    output.warn(fmt::format("'{}' misses the calls that were inlined, of {}{}", text, *inlined.begin(),
                            inlined.size() > 1 ? fmt::format(" and {} more", inlined.size() - 1) : ""));
  }
  return true;
}

void Probes::on_usdt(const std::vector<Binary*>& files, std::string_view name, const Signature& given,
                     ProbePlan& plan, Output& output) {
  bool has_matched = false;
  std::vector<std::string> known;
  for (Binary* binary : files) {
    for (const UsdtSite& note : read_usdt_sites(binary->file())) {
      if (std::ranges::find(known, note.name) == known.end()) known.push_back(note.name);
      if (!event_matches(name, note.name)) continue;
      has_matched = true;
      ProbeSite& site = plan.site_at(*binary, note.address, note.name);
      // Another --probe has it already.
      if (std::ranges::any_of(site.actions, [&](const Action& action) {
            return action.kind == Action::instant && plan.events[action.subject].name == note.name;
          }))
        continue;
      Values values = usdt_values(note.arguments, given);
      for (const std::string& missing : values.missing)
        output.warn(fmt::format("{} of {} is left out where the kernel cannot read it", missing, note.name));
      site.actions.push_back({Action::instant, plan.add({note.name, {}, std::move(values.recorded)})});
      if (note.semaphore) site.semaphore_offset = semaphores_.add(*binary, *note.semaphore);
    }
  }
  if (has_matched) return;
  throw Error(ENOENT,
              fmt::format("there is no USDT probe '{}' in {}{}", name, files[0]->path(),
                          files.size() > 1 ? " or its libraries" : ""),
              suggest_names(name, known), fmt::format("'weft list {}' shows its probes", files[0]->path()));
}

}  // namespace weft::capture
