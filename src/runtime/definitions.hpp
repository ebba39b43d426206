#pragma once

// Keeps the sites that the module has defined at run time in step with its recorders and their rings.

#include "runtime/mapped_ring.hpp"
#include "wire/definitions.hpp"

namespace weft::runtime {

/// Both are null unless the module uses <weft/define.h>, so that no other pays for the memory. Weak symbols
/// would not do: in a position-independent file, gold gives a missing one the file's own address.
struct DefinitionStorage {
  wire::Definitions* definitions;
  uint64_t* recorders_word;
};
extern __attribute__((visibility("hidden"))) DefinitionStorage definition_storage;

inline bool has_definitions() { return definition_storage.definitions != nullptr; }

/// Sets a defined site's enable byte to what the recorder's slot now asks for.
void update_defined_site(wire::Site& site, unsigned recorder);
/// The same for every defined site, and for the word of recorders. Call it after the slot has changed.
void update_defined_sites(unsigned recorder);

/// Copies to the ring the sites that it lacks. The caller has blocked signals and holds a RingGuard.
void copy_definitions(MappedRing& ring);

}  // namespace weft::runtime
