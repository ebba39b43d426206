// What happens when the module is loaded and unloaded.

#include "runtime/module.hpp"

#include <sys/auxv.h>

#include <cstdlib>

#include "runtime/address_space.hpp"
#include "runtime/definitions.hpp"
#include "runtime/discovery.hpp"
#include "runtime/loaded_modules.hpp"
#include "runtime/mapped_ring.hpp"
#include "runtime/self_recording.hpp"
#include "runtime/slots.hpp"
#include "runtime/thread_exit.hpp"
#include "runtime/threads.hpp"
#include "runtime/user_events.hpp"
#include "wire/rules.hpp"

__attribute__((used)) constinit weft::wire::Control weft_detail_control{};

static_assert(weft::wire::layout_version == 1 && weft::wire::note_type == 1);
// The empty section lets the linker define __start_weft_sites and __stop_weft_sites even if it discards every
// site.
__asm__(R"(
  .pushsection weft_sites,"aR",%progbits
  .popsection
  .pushsection .note.weft,"aR",%note
  .balign 4
  .4byte 5, 16, 1
  .asciz "weft"
  .balign 4
  .4byte 1, weft_detail_control - ., __start_weft_sites - ., __stop_weft_sites - .
  .popsection
)");

// The kernel raises a USDT semaphore in the first writable mapping of its page of the file. lld and mold let
// RELRO end in the page where the data begin, so .probes must start on a page of its own.
#ifdef __aarch64__
#define WEFT_LARGEST_PAGE "65536"
#else
#define WEFT_LARGEST_PAGE "4096"
#endif
__asm__(".pushsection .probes,\"awR\",%progbits\n.balign " WEFT_LARGEST_PAGE "\n.8byte 0\n.popsection");

namespace weft::runtime {

constinit Module this_module{};

namespace {

// dlclose and exit both run the module's destructors, but only at exit have its atexit handlers run first.
bool exit_handlers_have_run;
bool is_being_unloaded;
/// The module was probably loaded with the program. Its rings are then leaked, since unmapping them at exit
/// could crash other threads.
bool seems_permanent;

void enable_recorder(unsigned recorder) {
  for_each_site([recorder](wire::Site& site) {
    const uint8_t flags =
        wire::enable_flags_for(recorder_slot(recorder).config.rules, site.name(), site.kind);
    set_enable_byte(
        site.enable_word, recorder,
        wire::enable_byte(flags, recorder_slot(recorder).generation.load(std::memory_order_relaxed)));
  });
  update_defined_sites(recorder);
  // The ring is created now and not at the first event, since the program may yet enter a sandbox or run out
  // of descriptors.
  search_libraries_for_mlockall();
  open_ring(recorder, true);
}

/// glibc passes a constructor the arguments of main.
void start_module(int, char** arguments) {
  const KeepErrno keep;
  this_module.page_bytes = ::getauxval(AT_PAGESZ);
  const LoadedModules modules = scan_loaded_modules();
  this_module.is_permanent = modules.precedes_loader;
  seems_permanent = modules.precedes_loader || modules.has_thread_storage;
  if (this_module.is_permanent) {
    use_static_thread_storage();
    reserve_exit_key();
  } else if (std::atexit([] { exit_handlers_have_run = true; }) != 0) {
    seems_permanent = true;
  }
  const char* const clock = ::secure_getenv(wire::clock_variable);
  this_module.wants_monotonic_clock = clock != nullptr && std::strcmp(clock, "monotonic") == 0;

  if (modules.started_control != nullptr) {
    copy_recorder_slots(*modules.started_control);
  } else {
    if (seems_permanent) restart_under_recorder(arguments);
    discover_recorders();
  }
  weft_detail_control.is_started = 1;
  for (unsigned recorder = 0; recorder < wire::max_recorders; ++recorder) {
    if (generation_of(recorder) % 2 == 1) enable_recorder(recorder);
  }
  if (compiled_site_count() != 0) start_user_events();
}

__attribute__((destructor)) void notice_unloading() {
  is_being_unloaded = !this_module.is_permanent && !exit_handlers_have_run;
}

/// At exit nothing is taken down, since other threads and later destructors may still have events.
void stop_module() {
  if (!is_being_unloaded) await_unreported_losses();
  await_all_tid_lookups();
  if (!is_being_unloaded) return;
  const KeepErrno keep;
  delete_exit_keys();
  stop_user_events();
  if (seems_permanent) return;
  weft_detail_control.is_started = 0;
  for (unsigned recorder = 0; recorder < wire::max_recorders; ++recorder) {
    disable_recorder(recorder, recorder_slot(recorder).generation.load(std::memory_order_relaxed));
  }
  release_process();
}

// Priorities up to 100 are reserved, so this is before every constructor of the program's own, and after
// every destructor.
__attribute__((used, section(".init_array.00090"))) void (*start_entry)(int, char**) = start_module;
__attribute__((used, section(".fini_array.00090"))) void (*stop_entry)() = stop_module;

}  // namespace

void disable_recorder(unsigned recorder, uint32_t generation) {
  if (generation % 2 == 0 || recorder_slot(recorder).generation.load(std::memory_order_relaxed) != generation)
    return;
  for_each_site([recorder](wire::Site& site) { set_enable_byte(site.enable_word, recorder, 0); });
  recorder_slot(recorder).generation.compare_exchange_strong(generation, generation + 1);
  update_defined_sites(recorder);
}

}  // namespace weft::runtime
