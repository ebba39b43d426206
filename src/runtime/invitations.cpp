#include "runtime/invitations.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <cstdlib>

#include "runtime/link.hpp"
#include "runtime/module.hpp"
#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

/// Reads the words of one invitation.
class Words {
 public:
  explicit Words(const char* text) : position_(text) {}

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

bool parse(const char* text, wire::Invitation& invitation) {
  Words words(text);
  uint32_t version = 0;
  invitation = {};
  words.read(version);
  words.read(invitation.recorder_uid);
  words.copy(invitation.token, sizeof invitation.token);
  words.copy(invitation.address, sizeof invitation.address - 1);
  if (words.is_good() && version != wire::layout_version) {
    announce(invitation, EPROTO);
    return false;
  }
  words.read(invitation.recorder_pid);
  words.read(invitation.buffer_bytes);
  words.read(invitation.may_use_counter);
  words.read(invitation.stack_depth);
  words.copy(invitation.rules, sizeof invitation.rules - 1);
  return words.is_good();
}

/// Returns the next free seat.
unsigned take_seats(const char* text, unsigned seat) {
  while (text != nullptr && seat < wire::max_recorders) {
    if (parse(text, seat_at(seat).invitation)) seat_at(seat++).generation.store(1, std::memory_order_release);
    text = std::strchr(text, ';');
    if (text != nullptr) ++text;
  }
  return seat;
}

__attribute__((noinline)) void take_seats_from_file(int file, unsigned seat) {
  // A filter could kill us for making a ring. The recorder will find this process, and decide.
  if (::syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) > 0) return;
  struct stat64 status{};
  if (::fstat64(file, &status) != 0 || status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return;
  char text[wire::max_recorders * (sizeof(wire::Invitation) + 64)] = {};
  if (::syscall(SYS_read, file, text, sizeof text - 1) > 0) take_seats(text, seat);
}

}  // namespace

void take_invited_seats() {
  const unsigned seat = take_seats(::secure_getenv(wire::invitation_variable), 0);
  const Descriptor file(
      ::syscall(SYS_openat, AT_FDCWD, wire::invitation_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file) take_seats_from_file(file.get(), seat);
}

void copy_seats(const wire::Control& elder) {
  weft_detail_control.user_events_are_shared = elder.user_events_are_shared;
  for (unsigned seat = 0; seat < wire::max_recorders; ++seat) {
    const uint32_t generation = elder.seats[seat].generation.load(std::memory_order_acquire);
    if (generation % 2 == 0) continue;
    seat_at(seat).invitation = elder.seats[seat].invitation;
    seat_at(seat).generation.store(generation, std::memory_order_release);
  }
}

}  // namespace weft::runtime
