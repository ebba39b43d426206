#include "runtime/definitions.hpp"

#include "runtime/module.hpp"
#include "runtime/system.hpp"
#include "wire/rules.hpp"

namespace weft::runtime {

constinit DefinitionStorage definition_storage{};

namespace {

uint32_t defined_bytes() { return static_cast<uint32_t>(definition_storage.definitions->extent.load()); }

/// A recorder may take or leave the slot at any moment, so this repeats until the slot has stayed the same.
template <class FlagsFor>
void update_enable_byte(uint64_t& enable_word, unsigned recorder, FlagsFor flags_for) {
  const wire::RecorderSlot& slot = recorder_slot(recorder);
  for (uint32_t generation = slot.generation.load();;) {
    const uint8_t flags = generation % 2 == 1 ? flags_for(slot.config.rules) : 0;
    set_enable_byte(enable_word, recorder, wire::enable_byte(flags, generation));
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (const uint32_t before = std::exchange(generation, slot.generation.load()); before == generation)
      return;
  }
}

void raise_to(std::atomic<uint32_t>& count, uint32_t least) {
  for (uint32_t now = count.load(); now < least && !count.compare_exchange_weak(now, least);) {
  }
}

}  // namespace

void update_defined_site(wire::Site& site, unsigned recorder) {
  update_enable_byte(site.enable_word, recorder, [&site](const char* rules) {
    return wire::enable_flags_for(rules, site.name(), site.kind);
  });
}

void update_defined_sites(unsigned recorder) {
  if (!has_definitions()) return;
  update_enable_byte(*definition_storage.recorders_word, recorder,
                     [](const char*) { return wire::enable_event; });
  for (size_t offset = 0, end = defined_bytes(); offset < end;) {
    auto& site = *reinterpret_cast<wire::Site*>(definition_storage.definitions->sites + offset);
    update_defined_site(site, recorder);
    offset += wire::defined_site_bytes(description_size(site));
  }
}

/// Threads that do this at once write the same descriptions to the same places.
void copy_definitions(MappedRing& ring) {
  if (!has_definitions()) return;
  const uint32_t end = defined_bytes();
  for (size_t offset = ring.definition_bytes.load(); offset < end; offset += alignof(wire::Site))
    copy_bytes(ring.definitions.address(offset), definition_storage.definitions->sites + offset,
               alignof(wire::Site));
  raise_to(ring.header->definition_bytes, end);
  raise_to(ring.definition_bytes, end);
}

}  // namespace weft::runtime
