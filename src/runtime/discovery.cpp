#include "runtime/discovery.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <cstdlib>

#include "runtime/mapped_ring.hpp"
#include "runtime/module.hpp"
#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

/// Reads the space-separated words of one recorder's configuration.
class ConfigParser {
 public:
  explicit ConfigParser(const char* text) : position_(text) {}

  bool is_good() const { return is_good_; }

  /// Copies the next word into zeroed memory. If it is shorter than `capacity` it ends up terminated.
  void copy(char* to, size_t capacity) {
    const size_t length = std::strcspn(position_, " ;");
    is_good_ = is_good_ && length > 0 && length <= capacity;
    if (is_good_) std::memcpy(to, position_, length);
    position_ += length;
    if (*position_ == ' ') ++position_;
  }

  template <class Number>
  void read(Number& to) {
    char digits[24] = {};
    copy(digits, sizeof digits - 1);
    to = static_cast<Number>(std::strtoull(digits, nullptr, 10));
  }

 private:
  const char* position_;
  bool is_good_ = true;
};

bool parse(const char* text, wire::RecorderConfig& config) {
  ConfigParser words(text);
  uint32_t version = 0;
  config = {};
  words.read(version);
  words.read(config.recorder_uid);
  words.copy(config.token, sizeof config.token);
  words.copy(config.address, sizeof config.address - 1);
  if (words.is_good() && version != wire::layout_version) {
    send_failure(config, EPROTO);
    return false;
  }
  words.read(config.recorder_pid);
  words.read(config.buffer_bytes);
  words.read(config.may_use_counter);
  words.read(config.stack_depth);
  words.copy(config.rules, sizeof config.rules - 1);
  if (!words.is_good()) return false;
  words.read(config.safe_filters);
  return true;
}

/// Fills slots from index `recorder` on with the configurations in `text`. Returns the next free index.
unsigned add_recorders(const char* text, unsigned recorder) {
  while (text != nullptr && recorder < wire::max_recorders) {
    if (parse(text, recorder_slot(recorder).config))
      recorder_slot(recorder++).generation.store(1, std::memory_order_release);
    text = std::strchr(text, ';');
    if (text != nullptr) ++text;
  }
  return recorder;
}

__attribute__((noinline)) void add_recorders_from_file(int file, unsigned recorder) {
  // A seccomp filter could kill the process for creating a ring. The recorder will find this process by
  // itself, and decide whether to attach.
  if (::syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) > 0) return;
  struct stat64 status{};
  if (::fstat64(file, &status) != 0 || status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return;
  char text[wire::max_recorders * (sizeof(wire::RecorderConfig) + 64)] = {};
  if (::syscall(SYS_read, file, text, sizeof text - 1) > 0) add_recorders(text, recorder);
}

}  // namespace

void discover_recorders() {
  const unsigned recorder = add_recorders(::secure_getenv(wire::recorder_variable), 0);
  const Descriptor file(
      ::syscall(SYS_openat, AT_FDCWD, wire::system_config_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file) add_recorders_from_file(file.get(), recorder);
}

void copy_recorder_slots(const wire::Control& started_control) {
  weft_detail_control.user_events_are_shared = started_control.user_events_are_shared;
  for (unsigned recorder = 0; recorder < wire::max_recorders; ++recorder) {
    const uint32_t generation =
        started_control.recorder_slots[recorder].generation.load(std::memory_order_acquire);
    if (generation % 2 == 0) continue;
    recorder_slot(recorder).config = started_control.recorder_slots[recorder].config;
    recorder_slot(recorder).generation.store(generation, std::memory_order_release);
  }
}

}  // namespace weft::runtime
