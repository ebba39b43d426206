#include "capture/jit/process_memory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/proc.hpp"
#include "capture/kernel_clock.hpp"

namespace weft::capture {

ProcessMemory::ProcessMemory(uint32_t pid) {
  const std::string path = living_folder_of(pid) + "/mem";
  file_.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file_) error_ = errno;
}

void ProcessMemory::set_event_time(uint64_t time_ns) {
  event_ns_ = time_ns;
  if (time_ns >= round_ns_) round_ns_ = kernel_clock_ns();
}

const ProcessMemory::Page& ProcessMemory::page_at(uint64_t address) {
  constexpr size_t max_pages = 2048;
  if (pages_.size() >= max_pages && !pages_.contains(address)) pages_.clear();
  Page& page = pages_[address];
  if (page.round == round_ns_ || has_gone_) return page;
  page.round = round_ns_;
  const ssize_t count = ::pread(file_.get(), page.bytes.data(), page_bytes, static_cast<off_t>(address));
  // A bad address is an error. The file is empty only after an exit or an exec.
  has_gone_ = count == 0;
  page.is_readable |= count == static_cast<ssize_t>(page_bytes);
  return page;
}

bool ProcessMemory::read(uint64_t address, void* to, size_t size) {
  constexpr uint64_t end_of_user_memory = uint64_t{1} << 56;
  if (address < page_bytes || address >= end_of_user_memory) return false;
  for (char* out = static_cast<char*>(to); size != 0;) {
    const size_t offset = address % page_bytes, count = std::min(size, page_bytes - offset);
    const Page& page = page_at(address - offset);
    if (!page.is_readable) return false;
    std::memcpy(out, page.bytes.data() + offset, count);
    out += count;
    address += count;
    size -= count;
  }
  return true;
}

std::string ProcessMemory::bytes(uint64_t address, size_t size) {
  // Sizes come from the process.
  constexpr size_t max_bytes = size_t{64} << 20;
  std::string text(size <= max_bytes ? size : 0, '\0');
  return read(address, text.data(), text.size()) ? text : std::string();
}

std::string ProcessMemory::c_string(uint64_t address) {
  constexpr size_t max_length = 200;
  std::string text;
  for (char next = 0; text.size() < max_length && (next = get<char>(address + text.size())) != 0;)
    text += next;
  return text;
}

}  // namespace weft::capture
