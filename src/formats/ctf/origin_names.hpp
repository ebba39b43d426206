#pragma once

// The names under which a CTF event can give its own CPU, process and thread. They take precedence over what
// its packet says.

#include <initializer_list>
#include <string_view>

namespace weft::ctf {

struct OriginNames {
  std::initializer_list<std::string_view> contexts;  ///< The best first.
  std::string_view perf_field;                       ///< `perf data convert` uses a field instead.
};

inline const OriginNames cpu_names = {{"cpu_id"}, "perf_cpu"};
// Where LTTng gives both, the ids without a "v" are the ones that the whole machine knows.
inline const OriginNames pid_names = {{"pid", "vpid"}, "perf_pid"};
inline const OriginNames tid_names = {{"tid", "vtid"}, "perf_tid"};
inline const OriginNames comm_names = {{"procname"}, {}};

}  // namespace weft::ctf
