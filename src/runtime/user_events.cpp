#include "runtime/user_events.hpp"

#include <pthread.h>
#include <sys/ioctl.h>

#include <cstdlib>

#include "runtime/module.hpp"
#include "runtime/registration_thread.hpp"
#include "runtime/user_events_file.hpp"
#include "runtime/user_events_format.hpp"

namespace weft::runtime {
namespace {

// The kernel's interface from Linux 6.4 on, which Debian 12's headers lack.
struct __attribute__((packed)) Registration {
  uint32_t size = sizeof(Registration);
  uint8_t enable_bit = wire::user_events_bit;
  uint8_t enable_size = sizeof(uint32_t);
  uint16_t flags = 0;
  uint64_t enable_address;
  uint64_t definition_address;
  uint32_t write_index = 0;
};
struct __attribute__((packed)) Unregistration {
  uint32_t size = sizeof(Unregistration);
  uint8_t enable_bit = wire::user_events_bit;
  uint8_t reserved[3] = {};
  uint64_t enable_address;
};
static_assert(sizeof(Registration) == 28 && sizeof(Unregistration) == 16);
constexpr unsigned long register_request = _IOWR('*', 0, void*);
constexpr unsigned long unregister_request = _IOW('*', 2, void*);

constexpr uint32_t no_index = UINT32_MAX;
constexpr uint64_t reopen_interval_ns = 1'000'000'000;

constinit UserEventsFile file;
/// The pid of the process in which a thread is opening the file anew, or 0. A forked child finds it stale.
std::atomic<uint32_t> reopening_pid;
uint64_t next_reopen_ns;
bool is_started;

/// The write index, or no_index. Names are machine-wide, so another program may hold ours with other fields.
uint32_t register_at(const wire::Site& site, const void* enable_word) {
  for (const bool is_disambiguated : {false, true}) {
    char definition[max_definition_bytes];
    if (!define_user_event(site, is_disambiguated, definition)) break;
    Registration registration = {.enable_address = reinterpret_cast<uintptr_t>(enable_word),
                                 .definition_address = reinterpret_cast<uintptr_t>(definition)};
    if (::syscall(SYS_ioctl, file.get(), register_request, &registration) == 0)
      return registration.write_index;
    if (errno != EADDRINUSE) break;
  }
  return no_index;
}

void unregister_at(const void* enable_word) {
  Unregistration unregistration = {.enable_address = reinterpret_cast<uintptr_t>(enable_word)};
  ::syscall(SYS_ioctl, file.get(), unregister_request, &unregistration);
}

void register_sites() {
  for_each_site([](wire::Site& site) { site.write_index = register_at(site, &site.enable_word); });
}

/// Opens user_events_data again after the program has closed it. The enable bits outlive the descriptor but
/// the write indexes do not, so each site is registered once more, on a dummy word, to get its new index.
bool reopen() {
  const BlockSignals signals;
  const uint32_t pid = own_pid();
  while (reopening_pid.exchange(pid, std::memory_order_acquire) == pid) sleep_briefly();
  bool is_open = file.is_still_ours();
  if (!is_open && monotonic_ns() >= next_reopen_ns) {
    is_open = file.open();
    if (!is_open) next_reopen_ns = monotonic_ns() + reopen_interval_ns;
    for_each_site([is_open](wire::Site& site) {
      static uint32_t spare_word;
      if (!is_open) return;
      site.write_index = register_at(site, &spare_word);
      unregister_at(&spare_word);
    });
  }
  reopening_pid.store(0, std::memory_order_release);
  return is_open;
}

bool ensure_open() {
  return (file.is_still_ours() && reopening_pid.load(std::memory_order_acquire) == 0) || reopen();
}

void unregister_sites() {
  next_reopen_ns = 0;
  if (ensure_open()) for_each_site([](wire::Site& site) { unregister_at(&site.enable_word); });
}

/// A child inherits registrations only from a thread that shares them, and none shares the registration
/// thread's.
void register_in_child() {
  const KeepErrno keep;
  forget_registration_thread();
  if (!is_started || !ensure_open()) return;
  unregister_sites();
  register_sites();
}

}  // namespace

void start_user_events() {
  const char* const setting = ::secure_getenv("WEFT_USER_EVENTS");
  if ((setting != nullptr && std::strcmp(setting, "0") == 0) || !file.open()) return;
  is_started = true;
  if (process_has_one_thread()) weft_detail_control.user_events_are_shared = 1;
  if (this_module.is_permanent || weft_detail_control.user_events_are_shared != 0) {
    register_sites();
  } else if (start_registration_thread(register_sites, unregister_sites)) {
    ::pthread_atfork(nullptr, nullptr, register_in_child);
  }
}

void stop_user_events() {
  if (!is_started) return;
  if (!stop_registration_thread()) unregister_sites();
  is_started = false;
  file.close();
}

void write_user_event(const Payload& payload) {
  const size_t capacity = user_event_size_bound(payload);
  // Sized to the event, since a signal handler's stack may be small.
  auto* const bytes = static_cast<char*>(__builtin_alloca(sizeof(uint32_t) + capacity));
  const size_t size = encode_user_event(payload, bytes + sizeof(uint32_t), capacity);
  // This check comes last, to leave another thread the least time to close the descriptor and reuse its
  // number.
  if (!ensure_open() || payload.site().write_index == no_index) return;
  put(bytes, payload.site().write_index);
  // EBADF here only means that the last listener has just left.
  ::syscall(SYS_write, file.get(), bytes, sizeof(uint32_t) + size);
}

}  // namespace weft::runtime
