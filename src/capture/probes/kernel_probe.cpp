#include "capture/probes/kernel_probe.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "capture/probes/arguments.hpp"
#include "capture/probes/glob_matches.hpp"
#include "capture/probes/x86/conventions.hpp"
#include "symbols/lookup.hpp"

namespace weft::capture {
namespace {

std::vector<std::string> list_kernel_functions() {
  const std::string table = read_file("/proc/kallsyms").value_or("");
  std::vector<std::string> functions;
  for (std::string_view rest = table; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    take_until(line, ' ');
    const bool is_code = take_until(line, ' ').find_first_of("tTwW") != std::string_view::npos;
    if (is_code && !line.starts_with("__pfx_")) functions.emplace_back(take_until(line, '\t'));
  }
  return functions;
}

void plan_kernel_function(const std::string& name, symbols::Signature signature, ProbePlan& plan) {
  place_arguments(signature.parameters, CodeMap::Language::other);
  place_results(signature.results, CodeMap::Language::other);
  const size_t begin = plan.add(
      {fmt::format("kprobe:{}_begin", name), "span-begin", argument_values(signature.parameters).recorded});
  const size_t end =
      plan.add({fmt::format("kprobe:{}_end", name), "span-end", result_values(signature.results).recorded});
  plan.site_at(ProbeType::kprobe, name, name).actions.push_back({Action::instant, begin});
  plan.site_at(ProbeType::kretprobe, name, name).actions.push_back({Action::instant, end});
}

/// Only the kernel knows where it allows a probe. A definition that is never opened costs it nothing.
bool kernel_allows_probe(const std::string& name, ProbeDefinitions& definitions) {
  try {
    definitions.define(ProbeType::kretprobe, {{name, name}});
    return true;
  } catch (const Error& error) {
    if (error.code() != EINVAL && error.code() != EILSEQ && error.code() != ENOENT) throw;
    return false;
  }
}

}  // namespace

void plan_kernel_functions(const std::string& name, const std::optional<symbols::Signature>& given,
                           ProbeDefinitions& definitions, ProbePlan& plan, Output& output) {
  const std::vector<std::string> functions = list_kernel_functions();
  const bool is_glob = name.find_first_of("*?[") != std::string::npos;
  std::map<std::string, size_t> counts;
  for (const std::string& function : functions) {
    // The compiler's copies and parts of a function have other parameters, or are not called at all.
    if (is_glob ? glob_matches(name, function) && symbols::original_symbol(function) == function
                : function == name)
      ++counts[function];
  }
  if (counts.empty()) {
    throw Error(ENOENT, fmt::format("there is no kernel function '{}'", name),
                "it may have been inlined, or be in a module that is not loaded",
                suggest_names(name, functions));
  }
  const symbols::Signature signature = given.value_or(unknown_signature());
  if (!is_glob) {
    if (counts[name] == 1) return plan_kernel_function(name, signature, plan);
    throw Error(EINVAL, fmt::format("'{}' is ambiguous", name),
                fmt::format("the kernel has {} functions of that name", counts[name]), "choose a caller");
  }
  GlobMatches matches(name, counts.size(), "give more of the name");
  for (const auto& [function, count] : counts) {
    if (plan.sites.contains({ProbeType::kprobe, function})) continue;
    if (count > 1) {
      matches.skip(function, "the name of several functions");
    } else if (!kernel_allows_probe(function, definitions)) {
      matches.skip(function, "the kernel allows no probe there");
    } else {
      plan_kernel_function(function, signature, plan);
    }
  }
  matches.finish(output);
}

}  // namespace weft::capture
