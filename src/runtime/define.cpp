// The functions of <weft/define.h>. Finding a definition takes no lock; adding one does.

#include <algorithm>

#include <weft/define.h>

#include "runtime/definitions.hpp"
#include "runtime/module.hpp"
#include "runtime/ring_mapping.hpp"
#include "runtime/system.hpp"
#include "runtime/threads.hpp"
#include "wire/rules.hpp"

extern "C" {
__attribute__((used)) constinit weft::wire::Definitions weft_detail_definitions{};
__attribute__((used)) constinit weft_detail_site weft_detail_recorders{};
}

static_assert(weft::wire::definitions_note_type == 2);
__asm__(R"(
  .pushsection .note.weft,"aR",%note
  .balign 4
  .4byte 5, 8, 2
  .asciz "weft"
  .balign 4
  .4byte weft_detail_recorders - ., weft_detail_definitions - .
  .popsection
)");

namespace weft::runtime {
namespace {

using wire::SiteKind;

constexpr size_t bucket_count = 1024;
constexpr size_t undefined_event_bytes = 64;

/// A hash table of the sites. A link is a site's offset plus one, and a site's `write_index`, which only
/// user_events would need, is the link to the next in its bucket.
std::atomic<uint32_t> buckets[bucket_count];
/// The pid of the process in which a thread is adding a site, or 0. A forked child finds it stale.
std::atomic<uint32_t> defining_pid;
/// Null until the room has run out.
std::atomic<wire::Site*> undefined_site;
/// Counts the tokens of threads that have had no event yet.
wire::Atomic64 shared_token_count;

void offer_storage() { definition_storage = {&weft_detail_definitions, &weft_detail_recorders.enable_word}; }
// This runs just before the module's constructor.
__attribute__((used, section(".init_array.00089"))) void (*offer_entry)() = offer_storage;

bool is_number(int type) {
  return (type >= WEFT_FIELD_U8 && type <= WEFT_FIELD_I64) || type == WEFT_FIELD_FLOAT ||
         type == WEFT_FIELD_DOUBLE;
}

bool has_length_up_to(const char* name, size_t longest) {
  return name != nullptr && name[0] != '\0' && ::strnlen(name, longest + 1) <= longest;
}

bool is_valid_field(const weft_field_definition& field) {
  const int type = field.type;
  return has_length_up_to(field.name, wire::max_name_length) &&
         (is_number(type & ~WEFT_FIELD_ARRAY) || type == WEFT_FIELD_BOOL || type == WEFT_FIELD_ADDRESS ||
          type == WEFT_FIELD_TEXT || type == WEFT_FIELD_BYTES);
}

/// The arguments of weft_define.
struct Definition {
  const char* name;
  SiteKind kind;
  const weft_field_definition* fields;
  size_t field_count;
  bool has_function = false;  ///< Whether it is the beginning of a span in a coroutine.

  bool has_token() const { return kind == SiteKind::span_begin || kind == SiteKind::span_end; }
  bool has_key() const { return kind == SiteKind::keyed_begin || kind == SiteKind::keyed_end; }

  bool is_valid() const {
    if (!has_length_up_to(name, wire::max_name_length - std::strlen("_begin")) ||
        std::strchr(name, ':') == nullptr || field_count > wire::max_own_fields - (has_key() ? 1 : 0) ||
        (fields == nullptr && field_count != 0) || !std::all_of(fields, fields + field_count, is_valid_field))
      return false;
    if (kind == SiteKind::counter)
      return field_count == 1 && is_number(fields[0].type) && std::strcmp(fields[0].name, "value") == 0;
    return kind != SiteKind::mark || (field_count != 0 && fields[0].type == WEFT_FIELD_TEXT);
  }

  /// Calls `take` with each byte of the site's description.
  template <class Take>
  void describe(Take take) const {
    const auto take_text = [&take](const char* text) {
      for (; *text != '\0'; ++text) take(*text);
    };
    const bool is_span = has_token() || has_key();
    take(WEFT_DETAIL_SITE_VERSION);
    take(static_cast<char>(kind));
    take(static_cast<char>(field_count + (is_span ? 1 : 0) + (has_function ? 1 : 0)));
    take(has_function ? 2 : has_token() ? 1 : 0);
    if (is_span) take(static_cast<char>(has_token() ? WEFT_FIELD_ADDRESS : WEFT_FIELD_U64));
    if (has_function) take(WEFT_FIELD_TEXT);
    for (size_t field = 0; field < field_count; ++field) take(static_cast<char>(fields[field].type));
    take_text(name);
    if (is_span) {
      take_text(kind == SiteKind::span_begin || kind == SiteKind::keyed_begin ? "_begin" : "_end");
      take('\0');
      take_text(has_token() ? "span_token" : "key");
    }
    if (has_function) {
      take('\0');
      take_text("span_function");
    }
    take('\0');
    for (size_t field = 0; field < field_count; ++field) {
      take_text(fields[field].name);
      take('\0');
    }
  }

  std::atomic<uint32_t>& bucket() const {
    uint32_t hash = 0;
    describe([&hash](char byte) { hash = hash * 31 + static_cast<uint8_t>(byte); });
    return buckets[hash % bucket_count];
  }

  size_t site_bytes() const {
    size_t size = 0;
    describe([&size](char) { ++size; });
    return wire::defined_site_bytes(size);
  }
};

wire::Site& site_at(uint32_t offset) {
  return *reinterpret_cast<wire::Site*>(weft_detail_definitions.sites + offset);
}

wire::Site* find_site(const Definition& definition) {
  for (uint32_t link = definition.bucket().load(std::memory_order_acquire); link != 0;) {
    wire::Site& site = site_at(link - 1);
    const char* stored = description_of(site);
    bool is_same = true;
    definition.describe([&](char byte) { is_same = is_same && *stored++ == byte; });
    if (is_same) return &site;
    link = site.write_index;
  }
  return nullptr;
}

/// The site enters the hash table last, so no thread, and no child that another thread forks meanwhile, can
/// have an event of it before every ring describes it.
wire::Site* append_site(const Definition& definition) {
  const uint64_t extent = weft_detail_definitions.extent.load();
  const auto offset = static_cast<uint32_t>(extent);
  wire::Site& site = site_at(offset);
  char* to = weft_detail_definitions.sites + offset + wire::description_offset;
  definition.describe([&to](char byte) { *to++ = byte; });
  site.record_tag = record_tag_for(site, compiled_site_count() + static_cast<uint32_t>(extent >> 32));
  weft_detail_definitions.extent.store(extent + (uint64_t{1} << 32) + definition.site_bytes());

  for (unsigned recorder = 0; recorder < wire::max_recorders; ++recorder) {
    // A ring that is opened after this gets the site when its first writer is bound.
    if (MappedRing* const ring = find_ring(recorder)) copy_definitions(*ring);
    update_defined_site(site, recorder);
  }
  std::atomic<uint32_t>& bucket = definition.bucket();
  site.write_index = bucket.load(std::memory_order_relaxed);
  bucket.store(offset + 1, std::memory_order_release);
  return &site;
}

/// The caller holds the lock.
wire::Site* find_or_append_site(const Definition& definition) {
  if (wire::Site* const site = find_site(definition)) return site;
  if (undefined_site.load() == nullptr) {
    const auto used = static_cast<uint32_t>(weft_detail_definitions.extent.load());
    if (used + definition.site_bytes() + undefined_event_bytes <= wire::definitions_capacity)
      return append_site(definition);
    undefined_site.store(append_site({wire::undefined_event, SiteKind::event, nullptr, 0}));
  }
  return undefined_site.load();
}

wire::Site* define_site(const Definition& definition) {
  // This is read first, since no site is added once it is set.
  wire::Site* const undefined = undefined_site.load();
  if (wire::Site* const site = find_site(definition)) return site;
  if (undefined != nullptr) return undefined;

  const KeepErrno keep;
  const BlockSignals signals;
  const uint32_t pid = own_pid();
  const RingGuard guard(pid);
  while (defining_pid.exchange(pid, std::memory_order_acquire) == pid) sleep_briefly();
  // A span whose beginning found room must be able to end.
  if (definition.kind == SiteKind::span_begin)
    find_or_append_site({definition.name, SiteKind::span_end, nullptr, 0});
  wire::Site* const site = find_or_append_site(definition);
  defining_pid.store(0, std::memory_order_release);
  return site;
}

}  // namespace
}  // namespace weft::runtime

weft_tracepoint* weft_define(const char* name, weft_definition_kind kind, const weft_field_definition* fields,
                             size_t field_count) {
  const bool has_function = kind == WEFT_DEFINE_COROUTINE_BEGIN;
  const weft::runtime::Definition definition = {
      name, static_cast<weft::wire::SiteKind>(has_function ? WEFT_DEFINE_SPAN_BEGIN : kind), fields,
      field_count, has_function};
  if (static_cast<unsigned>(kind) > WEFT_DEFINE_COROUTINE_BEGIN || !definition.is_valid()) {
    errno = EINVAL;
    return nullptr;
  }
  return reinterpret_cast<weft_tracepoint*>(weft::runtime::define_site(definition));
}

void weft_emit(weft_tracepoint* tracepoint, const weft_argument* arguments) {
  if (tracepoint != nullptr) weft_detail_emit(reinterpret_cast<weft_detail_site*>(tracepoint), arguments);
}

/// Each thread counts in its first writer, so that threads share no cache line.
uint64_t weft_new_token() {
  using namespace weft::runtime;
  Writer* const writer = first_writer();
  const uint64_t serial = writer != nullptr && writer->tid.load(std::memory_order_relaxed) != 0
                              ? (uint64_t{1} << 16 | writer->index) << 32 | ++writer->span_count
                              : shared_token_count.fetch_add(1, std::memory_order_relaxed);
  return serial << 3 | weft::wire::defined_token_bit;
}
