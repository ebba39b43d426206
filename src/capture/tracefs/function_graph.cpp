#include "capture/tracefs/function_graph.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/names.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

/// Each line is "ADDRESS NAME" or "ADDRESS NAME [MODULE]".
std::vector<uint64_t> find_functions(std::string_view list, const std::string& pattern) {
  std::vector<uint64_t> addresses;
  std::vector<std::string> names;
  while (!list.empty()) {
    std::string_view line = take_until(list, '\n');
    const uint64_t address = leading_number(take_until(line, ' '), 16).value_or(0);
    const std::string_view name = take_until(line, ' ');
    // The compiler renames a function that it has changed: "do_exit.isra.0".
    if (glob_matches(pattern, name) || glob_matches(pattern, name.substr(0, name.find('.'))))
      addresses.push_back(address);
    if (addresses.empty()) names.emplace_back(name);
  }
  if (!addresses.empty()) return addresses;
  throw Error(ENOENT, fmt::format("no kernel function that can be traced matches '{}'", pattern),
              suggest_names(pattern, names), "tracefs's available_filter_functions lists them");
}

}  // namespace

FunctionGraph::FunctionGraph(const Tracefs& tracefs, const std::vector<std::string>& patterns) {
  const std::optional<std::string> list = tracefs.top.read("available_filter_functions_addrs");
  if (!list) throw errno_error(errno, "cannot read tracefs's list of the kernel's functions");
  for (const std::string& pattern : patterns)
    std::ranges::copy(find_functions(*list, pattern), std::back_inserter(roots_));
  std::ranges::sort(roots_);

  for (const size_t index : {0, 1}) {
    const char* const name = index == 0 ? "ftrace:funcgraph_entry" : "ftrace:funcgraph_exit";
    events_[index] = load_kernel_event(tracefs, name).value_or(KernelEvent());
    const ftrace::EventFormat& format = events_[index].format;
    const Fields& fields =
        fields_[index] = {format.find("common_pid"), format.find("func"), format.find("depth")};
    if (fields.thread == nullptr || fields.function == nullptr || fields.depth == nullptr) {
      throw Error(ENOTSUP, "cannot record a function graph",
                  fmt::format("the format of {} is missing or of an unknown form", name));
    }
  }
}

bool FunctionGraph::keeps(uint32_t cpu, ftrace::Bytes record) {
  const uint16_t id = record.size() >= sizeof(uint16_t) ? load<uint16_t>(record.data()) : 0;
  const bool is_entry = id == events_[0].format.id;
  if (!is_entry && id != events_[1].format.id) return true;
  const Fields& fields = fields_[is_entry ? 0 : 1];
  const auto tid = static_cast<int64_t>(fields.thread->read_integer(record, {}));
  const auto depth = static_cast<int32_t>(fields.depth->read_integer(record, {}));
  // Every CPU's idle thread has the id 0.
  const int64_t thread = tid != 0 ? tid : -1 - int64_t{cpu};

  if (const auto root = root_depths_.find(thread); root != root_depths_.end()) {
    if (depth > root->second) return true;
    const bool is_return = !is_entry && depth == root->second;
    // Otherwise the return has been lost.
    root_depths_.erase(root);
    if (is_return) return true;
  }
  if (!is_entry || !std::ranges::binary_search(roots_, fields.function->read_integer(record, {})))
    return false;
  root_depths_.emplace(thread, depth);
  return true;
}

}  // namespace weft::capture
