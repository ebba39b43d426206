#include "itrace/x86/captures.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace weft::itrace::x86 {

using replay::AccessSite;

bool CapturePlanner::can_capture(const MemoryUse& use) {
  if (use.is_copy())
    return use.address_bytes == 8 && use.accesses[0].address.segment == Address::Segment::flat;
  const auto is_possible = [&](const Access& access) {
    const Address& address = access.address;
    // Memory is copied in words, and then at most one smaller piece.
    if (use.address_bytes != 8 || access.size > 64 || std::popcount(access.size % 8) > 1) return false;
    if (address.segment != Address::Segment::flat && address.base && address.index) return false;
    if (address.registers() != 0 && static_cast<int64_t>(address.displacement) > INT32_MAX - 64) return false;
    if (!access.is_write || access.value != Access::Value::memory) return true;
    return use.form != MemoryUse::Form::compare_exchange &&
           (address.registers() & use.written_registers) == 0;
  };
  return (use.form <= MemoryUse::Form::masked || use.is_fill()) && !use.sets_segment_base &&
         std::ranges::all_of(use.accesses, is_possible);
}

uint16_t CapturePlanner::capture_before(Capture capture) {
  capture.word = words_ + 1;
  words_ += static_cast<uint16_t>((capture.size + 7) / 8);
  return captures_.before.emplace_back(capture).word;
}

uint16_t CapturePlanner::capture_after(Capture capture) {
  capture.word = words_ + 1;
  words_ += static_cast<uint16_t>((capture.size + 7) / 8);
  return captures_.after.emplace(capture).word;
}

CapturePlanner::Term CapturePlanner::term_of(Register number) {
  std::optional<Term>& term = known_[number];
  if (!term) term = Term{capture_before({.number = number})};
  return *term;
}

AccessSite CapturePlanner::begin_site(const MemoryUse& use, const Access& access) {
  using Source = Capture::Source;
  const Address& address = access.address;
  const Term base = address.base ? term_of(*address.base) : Term();
  const Term index = address.index ? term_of(*address.index) : Term();
  AccessSite site = {.displacement = address.displacement + base.offset + (index.offset << address.shift),
                     .constant = access.constant,
                     .base = base.word,
                     .index = index.word,
                     .kind = access.is_write ? AccessSite::Kind::write : AccessSite::Kind::read,
                     .size = static_cast<uint8_t>(access.size),
                     .shift = address.shift};
  if (address.segment != Address::Segment::flat) {
    uint16_t& word = segment_words_[static_cast<size_t>(address.segment)];
    if (word == 0) word = capture_before({.source = Source::segment_base, .address = address});
    (address.index ? site.base : site.index) = word;
  }
  if (use.form == MemoryUse::Form::masked) {
    site.form = AccessSite::Form::masked;
    site.other = capture_before({.source = Source::mask_register, .number = use.selector});
    site.element_bytes = use.element_bytes;
  } else if (use.form == MemoryUse::Form::compare_exchange && access.is_write) {
    // The exchange succeeds if it leaves rax as it was.
    site.form = AccessSite::Form::if_equal;
    site.other = capture_before({.number = rax});
  }
  if (access.value == Access::Value::memory && !access.is_write) {
    site.value = capture_before({.source = Source::memory, .size = site.size, .address = address});
  } else if (access.value == Access::Value::target) {
    site.value = capture_before({.source = Source::target});
  } else if (access.value == Access::Value::register_before || access.value == Access::Value::sum) {
    const Term value = term_of(access.source);
    site.value = value.word;
    site.constant = value.offset;
  }
  return site;
}

Captures CapturePlanner::add(const MemoryUse& use, bool reads_clock, uint8_t position,
                             std::vector<AccessSite>& sites) {
  if (use.is_copy()) return {.is_copy = true};
  const size_t first = sites.size();
  if (reads_clock)
    sites.push_back({.value = capture_before({.source = Capture::Source::clock}),
                     .kind = AccessSite::Kind::clock,
                     .size = 8});
  const size_t first_access = sites.size();
  for (const Access& access : use.accesses) sites.push_back(begin_site(use, access));

  std::optional<Term> assigned;
  if (use.assignment) assigned = use.assignment->source ? known_[*use.assignment->source] : Term();
  for (unsigned number = 0; number < register_count; ++number) {
    if ((use.written_registers >> number & 1) != 0) known_[number].reset();
  }
  if (assigned)
    known_[use.assignment->target] = Term{assigned->word, assigned->offset + use.assignment->offset};

  for (size_t index = 0; index < use.accesses.size(); ++index) {
    const Access& access = use.accesses[index];
    AccessSite& site = sites[first_access + index];
    if (use.is_fill()) {
      site.form = AccessSite::Form::filled;
      site.other = capture_after({.number = rdi});
      captures_.is_fill = true;
    } else if (access.value == Access::Value::register_after) {
      site.value = capture_after({.number = access.source});
      known_[access.source] = Term{site.value};
    } else if (access.value == Access::Value::memory && access.is_write) {
      site.value =
          capture_after({.source = Capture::Source::memory, .size = site.size, .address = access.address});
    } else if (access.value == Access::Value::read) {
      site.value = sites[first_access].value;
    } else if (access.value == Access::Value::sum) {
      site.other = sites[first_access].value;
    }
  }
  for (AccessSite& site : std::span(sites).subspan(first)) {
    site.instruction = position;
    site.words = words_;
  }
  return std::exchange(captures_, {});
}

}  // namespace weft::itrace::x86
