// The part of Cursor that works out memory accesses.

#include <cstring>

#include "replay/cursor.hpp"
#include "replay/short_deltas.hpp"

namespace weft::replay {

const uint64_t* Cursor::run_words() {
  if (next_packed_word_ == nullptr) {
    if (log_ != nullptr) {
      log_->read_side(*stored_frame_, FrameKind::changes, frame_.changes);
      Buffer<uint8_t> stored;
      log_->read_side(*stored_frame_, FrameKind::deltas, stored);
      widen_deltas(stored.view(), frame_.deltas);
    }
    unpacker_.start(frame_);
    next_packed_word_ = frame_.words.data();
  }
  // Every word up to the present one has been checked.
  while (next_packed_word_ < next_word_) {
    const uint32_t word = *next_packed_word_++;
    if (is_run(word)) {
      run_words_ = unpacker_.next(word, code_.words_of(word));
    } else {
      next_packed_word_ += word & max_marker_operands;
    }
  }
  if (run_words_ == nullptr && log_ != nullptr)
    log_->warn(stored_frame_->offset, "values in the instruction log are damaged");
  return run_words_;
}

std::span<const MemoryAccess> Cursor::accesses() {
  accesses_.clear();
  if (!is_block()) {
    if (marker_ == Marker::memory) add_accesses(operands_, 1);
    return accesses_;
  }
  const std::span<const AccessSite> sites = code_.sites_of(next_block_ - 1);
  if (const uint64_t* const words = has_memory_ && !sites.empty() ? run_words() : nullptr) {
    if (computed_values_.size() < sites.size()) computed_values_.resize(sites.size());
    uint64_t* value = computed_values_.data();
    for (const AccessSite& site : sites) add_accesses(site, words, *value++);
  }
  for (auto operands = find_following(Marker::accesses, next_word_); !operands.empty();
       operands = find_following(Marker::accesses, operands.data() + operands.size())) {
    add_accesses(operands, block_->lengths.size());
  }
  return accesses_;
}

/// `value` is room for a value that has to be computed.
void Cursor::add_accesses(const AccessSite& site, const uint64_t* words, uint64_t& value) {
  using Form = AccessSite::Form;
  if (site.kind == AccessSite::Kind::clock) return;
  value = words[site.value] + site.constant + (site.form == Form::plain ? words[site.other] : 0);
  if (site.form == Form::filled) return add_fill(site, words, value);
  const auto* const bytes = reinterpret_cast<const uint8_t*>(site.size <= 8 ? &value : words + site.value);
  const auto add = [&](size_t offset, size_t size) __attribute__((always_inline)) {
    MemoryAccess& access = accesses_.emplace_back();
    access.kind = site.kind == AccessSite::Kind::read ? MemoryAccess::Kind::read : MemoryAccess::Kind::write;
    access.instruction = site.instruction;
    access.address = site.address(words) + offset;
    access.size = size;
    access.value = {bytes + offset, size};
  };
  if (site.form == Form::masked) {
    for_each_active_stretch(words[site.other], site.size, site.element_bytes, add);
  } else if (site.form == Form::plain ||
             (words[site.other] ^ words[site.words]) << (64 - 8 * site.size) == 0) {
    add(0, site.size);
  }
}

void Cursor::add_fill(const AccessSite& site, const uint64_t* words, uint64_t value) {
  const uint64_t start = site.address(words), stop = words[site.other];
  if (start == stop) return;
  MemoryAccess& access = accesses_.emplace_back();
  access.kind = MemoryAccess::Kind::write;
  access.instruction = site.instruction;
  access.address = start < stop ? start : stop + site.size;
  access.size = start < stop ? stop - start : start - stop;
  if (access.size > max_value_bytes) return;
  // It never moves, even if a damaged block has two fills.
  filled_bytes_.reserve(max_value_bytes + sizeof value);
  filled_bytes_.resize(std::max(filled_bytes_.size(), access.size + sizeof value));
  uint8_t* const bytes = filled_bytes_.data();
  std::memcpy(bytes, &value, sizeof value);
  for (size_t done = site.size; done < access.size; done *= 2)
    std::memcpy(bytes + done, bytes, std::min(done, access.size - done));
  access.value = {bytes, access.size};
}

void Cursor::add_accesses(std::span<const uint32_t> operands, size_t instructions) {
  constexpr size_t head_words = 5;
  while (operands.size() >= head_words) {
    const uint32_t flags = operands[0];
    MemoryAccess access = {
        .kind = (flags & write_flag) != 0 ? MemoryAccess::Kind::write : MemoryAccess::Kind::read,
        .is_by_kernel = (flags & kernel_flag) != 0,
        .instruction = static_cast<uint8_t>(instructions - 1 - (flags >> 8)),
        .address = wide_operand(&operands[1]),
        .size = wide_operand(&operands[3])};
    operands = operands.subspan(head_words);
    if (flags >> 8 >= instructions) return;
    if ((flags & value_flag) != 0) {
      if (access.size > operands.size_bytes()) return;
      access.value = {reinterpret_cast<const uint8_t*>(operands.data()), access.size};
      operands = operands.subspan((access.size + 3) / 4);
    }
    accesses_.push_back(access);
  }
}

bool Cursor::writes_to(uint64_t begin, uint64_t end) {
  const auto is_hit = [&](const MemoryAccess& access) {
    return access.kind == MemoryAccess::Kind::write && access.address < end &&
           access.address + access.size > begin;
  };
  // Depths are not followed, so the greatest one lets every `stack` marker pass its check.
  for (; has_memory_ && next_word(); depth_ = max_depth) {
    accesses_.clear();
    if (next_block_ == last_block_) {
      if (marker_ == Marker::accesses || marker_ == Marker::memory)
        add_accesses(operands_, max_block_instructions);
      // The rest of a damaged frame may have written anything.
      if (marker_ == Marker::gap && block_ == nullptr) return true;
      if (std::ranges::any_of(accesses_, is_hit)) return true;
      continue;
    }
    const uint64_t* const words = run_words();
    if (words == nullptr) return true;
    for (; next_block_ != last_block_; ++next_block_) {
      for (const AccessSite& site : code_.sites_of(next_block_)) {
        if (site.kind != AccessSite::Kind::write ||
            (site.address(words) + site.size - 1 - begin >= end - begin + site.size - 1 &&
             site.form != AccessSite::Form::filled))
          continue;
        uint64_t value = 0;
        add_accesses(site, words, value);
        if (std::ranges::any_of(accesses_, is_hit)) return true;
      }
    }
  }
  return false;
}

}  // namespace weft::replay
