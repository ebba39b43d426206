#include "capture/probes/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::capture {

size_t ProbePlan::add(ProbeEvent event) {
  events.push_back(std::move(event));
  return events.size() - 1;
}

bool ProbePlan::has_function(const symbols::Binary& binary, uint64_t address) const {
  return std::ranges::any_of(functions, [&](const ProbedFunction& function) {
    return function.binary == &binary && function.address == address;
  });
}

ProbeSite& ProbePlan::site_at(const symbols::Binary& binary, uint64_t address, const std::string& what) {
  const auto offset = binary.file().offset_of_address(address);
  if (!offset) throw Error(EINVAL, fmt::format("{} has no code at 0x{:x}", binary.path(), address));
  ProbeSite& site = site_at(ProbeType::uprobe, uprobe_place(binary.file().descriptor(), *offset), what);
  site.address = address;
  site.offset = *offset;
  return site;
}

ProbeSite& ProbePlan::site_at(ProbeType type, const std::string& place, const std::string& what) {
  return sites.try_emplace({type, place}, ProbeSite{type, place, what}).first->second;
}

}  // namespace weft::capture
