#pragma once

// The events about CPU quotas. docs/trace-layout.md describes them. Both begin with the same fields.

#include <algorithm>

#include "base/bytes.hpp"
#include "capture/quotas/cpu_hierarchy.hpp"
#include "formats/ctf_writer/event_sink.hpp"

namespace weft::capture {

/// Of one thread's wait, from BPF.
inline ctf_writer::EventLayout throttled_layout() {
  constexpr auto is_signed = ctf_writer::Number::signed_integer;
  return {.name = "weft:throttled",
          .fields = {{"cgroup", ctf_writer::Shape::string},
                     {.name = "quota_ns"},
                     {.name = "period_ns"},
                     {.name = "tid", .number = is_signed, .size = 4},
                     {.name = "from_ns", .number = is_signed},
                     {.name = "until_ns", .number = is_signed}}};
}

/// Of a process's cgroup, from polling.
inline ctf_writer::EventLayout quota_layout() {
  return {.name = "weft:quota",
          .fields = {{"cgroup", ctf_writer::Shape::string},
                     {.name = "quota_ns"},
                     {.name = "period_ns"},
                     {.name = "member_pid", .size = 4},
                     {.name = "member_tid", .size = 4},
                     {.name = "longest_ns"},
                     {.name = "margin_ns"},
                     {.name = "is_certain", .number = ctf_writer::Number::boolean, .size = 1}}};
}

inline size_t quota_fields_size(std::string_view cgroup) { return cgroup.size() + 1 + sizeof(CpuLimit); }

inline std::byte* write_quota_fields(std::byte* to, std::string_view cgroup, const CpuLimit& limit) {
  to = std::ranges::copy(std::as_bytes(std::span(cgroup)), to).out;
  return store(store(store(to, '\0'), limit.quota_ns), limit.period_ns);
}

}  // namespace weft::capture
