#include "itrace/thread_stat.hpp"

#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"

namespace weft::itrace {

std::optional<ThreadStat> ThreadStat::of(pid_t tid) {
  constexpr int fields_from_name_to_cpu = 37;
  // /proc/TID/stat is slow in a large process, as it sums over all threads. /proc/TID/task/TID/stat does not.
  const std::string folder = proc_folder_of(tid);
  const std::string text =
      read_file(folder + "/task" + folder.substr(folder.rfind('/')) + "/stat").value_or("");
  const size_t name_begin = text.find('(') + 1, name_end = text.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  std::string_view rest = std::string_view(text).substr(name_end);
  for (int field = 0; field < fields_from_name_to_cpu; ++field) take_until(rest, ' ');
  return ThreadStat{text.substr(name_begin, name_end - name_begin),
                    static_cast<uint32_t>(leading_number(rest).value_or(0))};
}

}  // namespace weft::itrace
