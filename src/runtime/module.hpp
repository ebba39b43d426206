#pragma once

// The executable or shared library that this copy of the runtime is linked into. Copies share nothing but
// what they read from each other's control blocks, so they can be of different versions.

#include <algorithm>
#include <cstring>

#include "wire/clock.hpp"
#include "wire/ring.hpp"

// The linker defines these. They are weak for a module whose tracepoints it has all discarded.
// NOLINTBEGIN(clang-diagnostic-reserved-identifier)
extern "C" __attribute__((weak, visibility("hidden"))) const int32_t __start_weft_sites[];
extern "C" __attribute__((weak, visibility("hidden"))) const int32_t __stop_weft_sites[];
// NOLINTEND(clang-diagnostic-reserved-identifier)

extern "C" __attribute__((visibility("hidden"))) weft::wire::Control weft_detail_control;

namespace weft::runtime {

struct Module {
  /// Loaded with the program: never unloaded, and its thread-local storage is static.
  bool is_permanent;
  /// Whether the environment forbids the CPU's counter.
  bool wants_monotonic_clock;
  size_t page_bytes;
};

extern __attribute__((visibility("hidden"))) Module this_module;

inline uint32_t compiled_site_count() {
  return static_cast<uint32_t>(__stop_weft_sites - __start_weft_sites);
}

/// The compiled sites, without those of runtime/definitions.hpp.
template <class Visit>
void for_each_site(Visit visit) {
  for (const int32_t* entry = __start_weft_sites; entry != __stop_weft_sites; ++entry) {
    visit(*reinterpret_cast<wire::Site*>(reinterpret_cast<intptr_t>(entry) + *entry));
  }
}

inline uint64_t enable_word_of(const wire::Site& site) {
  return *static_cast<const volatile uint64_t*>(&site.enable_word);
}

inline void set_enable_byte(uint64_t& enable_word, unsigned recorder, uint8_t flags) {
  auto* const byte = reinterpret_cast<volatile uint8_t*>(&enable_word) + wire::first_recorder_byte + recorder;
  if (*byte != flags) *byte = flags;
}

inline const char* after_name(const char* name) { return name + std::strlen(name) + 1; }

inline const char* description_of(const wire::Site& site) {
  return reinterpret_cast<const char*>(&site) + wire::description_offset;
}

inline size_t description_size(const wire::Site& site) {
  const char* end = after_name(site.name());
  for (unsigned field = 0; field < site.field_count; ++field) end = after_name(end);
  return end - description_of(site);
}

/// The tag of the records of the site with that number.
inline uint32_t record_tag_for(const wire::Site& site, uint32_t number) {
  const bool is_sized = site.kind == wire::SiteKind::mark ||
                        std::any_of(site.types(), site.types() + site.field_count,
                                    [](wire::FieldType type) { return !type.is_scalar(); });
  return number << wire::tag_site_shift | (is_sized ? wire::tag_sized : 0);
}

inline wire::RecorderSlot& recorder_slot(unsigned recorder) {
  return weft_detail_control.recorder_slots[recorder];
}

inline uint32_t generation_of(unsigned recorder) {
  return recorder_slot(recorder).generation.load(std::memory_order_acquire);
}

/// Whether that recorder's events are timed by the CPU's counter, and not by CLOCK_MONOTONIC.
inline bool uses_counter(unsigned recorder) {
  return recorder_slot(recorder).config.may_use_counter == wire::counter_kind &&
         !this_module.wants_monotonic_clock;
}

/// Disables every tracepoint for the recorder of that generation, and frees its slot.
void disable_recorder(unsigned recorder, uint32_t generation);

}  // namespace weft::runtime
