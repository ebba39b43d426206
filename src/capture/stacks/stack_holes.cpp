#include "capture/stacks/stack_holes.hpp"

#include <sys/uio.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/proc.hpp"

namespace weft::capture {

void fill_stack_holes(uint32_t pid, uint64_t begin, uint64_t end) {
  constexpr uint64_t page_bytes = 4096;
  constexpr size_t max_pages = 64;
  iovec pages[max_pages];
  size_t count = 0;
  for (uint64_t address = begin & -page_bytes; address < end && count < max_pages; address += page_bytes) {
    pages[count++] = {reinterpret_cast<void*>(address), 1};
  }
  char ignored[max_pages];
  const iovec into = {ignored, count};
  ::process_vm_readv(static_cast<pid_t>(pid), &into, 1, pages, count, 0);
}

void fill_first_stack(uint32_t pid) {
  constexpr uint64_t most_bytes = uint64_t{256} * 1024;
  const std::string listing = read_file(proc_folder_of(pid) + "/maps").value_or("");
  for (const MapsEntry& entry : parse_maps(listing)) {
    if (entry.name == "[stack]")
      fill_stack_holes(pid, std::max(entry.begin, entry.end - most_bytes), entry.end);
  }
}

}  // namespace weft::capture
