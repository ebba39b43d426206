#include "capture/jit/hotspot_code.hpp"

#include "capture/kernel_clock.hpp"

namespace weft::capture {

/// A heap has a byte for each segment, which says how far to step back towards the start of its block.
uint64_t CodeCache::start_in(uint64_t heap, uint64_t address) {
  constexpr uint8_t free_segment = 0xff;
  const auto& cache = layout_.cache;
  const uint64_t low = cache.low.of(memory_, heap + cache.memory.offset);
  if (address < low || address >= cache.high.of(memory_, heap + cache.memory.offset)) return 0;
  const uint64_t shift = cache.log2_segment_size.of(memory_, heap) % 64;
  const uint64_t map = cache.low.of(memory_, heap + cache.segmap.offset);
  uint64_t segment = (address - low) >> shift;
  for (uint8_t step = 0; (step = memory_.get<uint8_t>(map + segment)) != 0; segment -= step) {
    if (step == free_segment || step > segment) return 0;
  }
  const uint64_t block = low + (segment << shift);
  return cache.is_used.of(memory_, block) != 0 ? block + cache.block_header_bytes : 0;
}

uint64_t CodeCache::start_of(uint64_t address) {
  constexpr uint64_t max_heaps = 16;
  const auto& cache = layout_.cache;
  if (!cache.heaps) return start_in(cache.only_heap.of(memory_, 0), address);
  const uint64_t heaps = cache.heaps.of(memory_, 0), data = cache.array_data.of(memory_, heaps);
  for (uint64_t index = 0; index < std::min(cache.array_length.of(memory_, heaps), max_heaps); ++index) {
    if (const uint64_t start = start_in(memory_.get(data + index * 8), address)) return start;
  }
  return 0;
}

void CodeCache::read_method(CodeBlob& blob) {
  constexpr uint64_t max_table_bytes = uint64_t{4} << 20;
  const auto& nmethod = layout_.nmethod;
  const auto get = [&](const HotSpotLayout::Member& member) { return member.of(memory_, blob.address); };
  blob.method = get(nmethod.method);
  blob.orig_pc_offset = get(nmethod.orig_pc_offset);
  blob.deopt_handler = nmethod.deopt_handler_begin ? get(nmethod.deopt_handler_begin)
                                                   : blob.address + get(nmethod.deopt_offset);
  blob.handle_deopt_handler = nmethod.handle_deopt_begin ? get(nmethod.handle_deopt_begin)
                                                         : blob.address + get(nmethod.handle_deopt_offset);

  // JDK 23 moved the tables out of the blob, and JDK 25 the list of methods too.
  const uint64_t tables = nmethod.immutable_data ? get(nmethod.immutable_data) : blob.address;
  blob.scopes =
      nmethod.scopes_data_begin ? get(nmethod.scopes_data_begin) : tables + get(nmethod.scopes_data_offset);
  blob.metadata = layout_.blob.mutable_data
                      ? get(layout_.blob.mutable_data) + get(layout_.blob.relocation_size)
                      : blob.address + get(nmethod.metadata_offset) +
                            (nmethod.immutable_data ? get(layout_.blob.data_offset) : 0);
  const uint64_t begin = tables + get(nmethod.scopes_pcs_offset);
  const uint64_t end = nmethod.immutable_data ? blob.scopes : tables + get(nmethod.dependencies_offset);
  if (end - begin > max_table_bytes) return;
  for (uint64_t entry = begin; entry + layout_.pc_desc.bytes <= end; entry += layout_.pc_desc.bytes) {
    const uint64_t scope = layout_.pc_desc.scope_decode_offset.of(memory_, entry);
    if (scope != 0)
      blob.described.emplace(blob.code_begin + layout_.pc_desc.pc_offset.of(memory_, entry), scope);
  }
}

CodeBlob CodeCache::read_blob(uint64_t address, const std::array<uint64_t, 3>& identity) {
  constexpr uint64_t max_frame_words = 1 << 20;
  const auto get = [&](const HotSpotLayout::Member& member) { return member.of(memory_, address); };
  CodeBlob blob = {.address = address, .end = address + identity[1], .identity = identity};
  blob.name = memory_.c_string(identity[0]);
  blob.code_begin =
      layout_.blob.code_begin ? get(layout_.blob.code_begin) : address + get(layout_.blob.code_offset);
  const uint64_t frame_words = get(layout_.blob.frame_size);
  blob.frame_bytes = frame_words < max_frame_words ? frame_words * 8 : 0;
  // It is -1 where the JVM does not know.
  blob.frame_complete = blob.code_begin + get(layout_.blob.frame_complete_offset);
  if (blob.name == "Interpreter") blob.kind = CodeBlob::Kind::interpreter;
  if (blob.name.ends_with("nmethod")) {
    blob.kind = CodeBlob::Kind::method;
    read_method(blob);
  }
  return blob;
}

CodeBlob* CodeCache::find_present(uint64_t address) {
  auto known = by_end_.upper_bound(address);
  const bool is_known = known != by_end_.end() && known->second.address <= address;
  if (is_known && known->second.checked_round == memory_.round()) return &known->second;
  // The interpreter is never freed.
  if (is_known && known->second.kind == CodeBlob::Kind::interpreter) return &known->second;
  const uint64_t start = start_of(address);
  if (start == 0) return nullptr;
  std::array identity = {layout_.blob.name.of(memory_, start), layout_.blob.size.of(memory_, start),
                         uint64_t{0}};
  if (address >= start + identity[1]) return nullptr;
  const bool was_stub = is_known && known->second.kind == CodeBlob::Kind::stub;
  if (was_stub && known->second.address == start && known->second.identity == identity) return &known->second;
  identity[2] = layout_.nmethod.compile_id.of(memory_, start);
  if (!is_known || known->second.address != start || known->second.identity != identity) {
    CodeBlob blob = read_blob(start, identity);
    if (blob.kind != CodeBlob::Kind::method) blob.identity[2] = 0;
    if (is_known) blob.doubted_until_ns = kernel_clock_ns();
    known = by_end_.upper_bound(start);
    while (known != by_end_.end() && known->second.address < blob.end) known = by_end_.erase(known);
    known = by_end_.emplace_hint(known, start + identity[1], std::move(blob));
  }
  return &known->second;
}

CodeBlob* CodeCache::find(uint64_t address) {
  CodeBlob* const blob = find_present(address);
  if (blob == nullptr) return nullptr;
  blob->checked_round = memory_.round();
  return memory_.event_time() >= blob->doubted_until_ns || blob->described.contains(address) ? blob : nullptr;
}

std::vector<CodeBlob::Scope> CodeCache::scopes_at(const CodeBlob& blob, uint64_t address) {
  constexpr size_t max_scopes = 64;
  std::vector<CodeBlob::Scope> scopes;
  for (uint32_t offset = blob.described.at(address); offset != 0 && scopes.size() < max_scopes;) {
    CompressedNumbers numbers(memory_, layout_, blob.scopes + offset);
    offset = numbers.next();
    // Methods count from 1, and indexes from -1, which is the method's entry.
    const uint64_t method = memory_.get(blob.metadata + (uint64_t{numbers.next()} - 1) * 8);
    scopes.push_back({method, int64_t{numbers.next()} - 1});
  }
  if (scopes.empty() || scopes.back().method != blob.method) return {{blob.method, -1}};
  return scopes;
}

}  // namespace weft::capture
