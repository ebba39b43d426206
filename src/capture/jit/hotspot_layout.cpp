#include "capture/jit/hotspot_layout.hpp"

#include <algorithm>

namespace weft::capture {
namespace {

using Member = HotSpotLayout::Member;

class VmStructs {
 public:
  VmStructs(ProcessMemory& memory, const RuntimeSymbols& symbols) : memory_(memory), symbols_(symbols) {
    for (const uint64_t entry : entries_of("Type"))
      sizes_[text(entry, "TypeEntryTypeName")] = memory.get(entry + variable("TypeEntrySizeOffset"));
    for (const uint64_t entry : entries_of("Struct")) {
      const bool is_static = memory.get<int32_t>(entry + variable("StructEntryIsStaticOffset")) != 0;
      const uint64_t size = size_of(text(entry, "StructEntryTypeString"));
      // Pointers have no entry of their own, and of a structure only the offset matters.
      members_[text(entry, "StructEntryTypeName") + "::" + text(entry, "StructEntryFieldName")] = {
          memory.get(entry + variable(is_static ? "StructEntryAddressOffset" : "StructEntryOffsetOffset")),
          size != 0 && size < sizeof(uint64_t) ? size : sizeof(uint64_t)};
    }
  }

  uint64_t size_of(const std::string& type) const {
    const auto found = sizes_.find(type);
    return found != sizes_.end() ? found->second : 0;
  }

  /// The first of these that exists.
  Member optional(std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      if (const auto found = members_.find(name); found != members_.end()) return found->second;
    }
    return {};
  }

  Member needed(std::initializer_list<const char*> names) {
    const Member member = optional(names);
    is_complete_ = is_complete_ && member;
    return member;
  }

  bool is_complete() const { return is_complete_; }

 private:
  uint64_t variable(const std::string& name) {
    const auto found = symbols_.find("gHotSpotVM" + name);
    return found != symbols_.end() ? memory_.get(found->second.address) : 0;
  }

  std::string text(uint64_t entry, const std::string& member) {
    return memory_.c_string(memory_.get(entry + variable(member + "Offset")));
  }

  /// A table ends with an entry that has no name.
  std::vector<uint64_t> entries_of(const std::string& table) {
    constexpr size_t max_entries = 10'000;
    const uint64_t stride = variable(table + "EntryArrayStride"),
                   name_offset = variable(table + "EntryTypeNameOffset");
    std::vector<uint64_t> entries;
    for (uint64_t entry = variable(table + "s");
         entries.size() < max_entries && memory_.get(entry + name_offset) != 0; entry += stride)
      entries.push_back(entry);
    return entries;
  }

  ProcessMemory& memory_;
  const RuntimeSymbols& symbols_;
  std::unordered_map<std::string, uint64_t> sizes_;
  std::unordered_map<std::string, Member> members_;
  bool is_complete_ = true;
};

void read_code_layout(VmStructs& vm, HotSpotLayout& layout) {
  layout.cache = {.heaps = vm.optional({"CodeCache::_heaps"}),
                  .only_heap = vm.optional({"CodeCache::_heap"}),
                  .array_length = vm.needed({"GrowableArrayBase::_len", "GenericGrowableArray::_len"}),
                  .array_data = vm.needed({"GrowableArray<int>::_data"}),
                  .memory = vm.needed({"CodeHeap::_memory"}),
                  .segmap = vm.needed({"CodeHeap::_segmap"}),
                  .log2_segment_size = vm.needed({"CodeHeap::_log2_segment_size"}),
                  .low = vm.needed({"VirtualSpace::_low"}),
                  .high = vm.needed({"VirtualSpace::_high"}),
                  .is_used = vm.needed({"HeapBlock::Header::_used"}),
                  .block_header_bytes = vm.size_of("HeapBlock")};
  layout.blob = {.name = vm.needed({"CodeBlob::_name"}),
                 .size = vm.needed({"CodeBlob::_size"}),
                 .frame_size = vm.needed({"CodeBlob::_frame_size"}),
                 .frame_complete_offset = vm.needed({"CodeBlob::_frame_complete_offset"}),
                 .code_begin = vm.optional({"CodeBlob::_code_begin"}),
                 .code_offset = vm.optional({"CodeBlob::_code_offset"}),
                 .data_offset = vm.needed({"CodeBlob::_data_offset"}),
                 .mutable_data = vm.optional({"CodeBlob::_mutable_data"}),
                 .relocation_size = vm.optional({"CodeBlob::_relocation_size"})};
  layout.nmethod = {
      .method = vm.needed({"nmethod::_method", "CompiledMethod::_method"}),
      .compile_id = vm.needed({"nmethod::_compile_id"}),
      .orig_pc_offset = vm.needed({"nmethod::_orig_pc_offset"}),
      .deopt_handler_begin = vm.optional({"CompiledMethod::_deopt_handler_begin"}),
      .deopt_offset = vm.optional({"nmethod::_deoptimize_offset", "nmethod::_deopt_handler_offset",
                                   "nmethod::_deopt_handler_entry_offset"}),
      .handle_deopt_begin = vm.optional({"CompiledMethod::_deopt_mh_handler_begin"}),
      .handle_deopt_offset =
          vm.optional({"nmethod::_deoptimize_mh_offset", "nmethod::_deopt_mh_handler_offset"}),
      .immutable_data = vm.optional({"nmethod::_immutable_data"}),
      .metadata_offset = vm.optional({"nmethod::_metadata_offset"}),
      .scopes_pcs_offset = vm.needed({"nmethod::_scopes_pcs_offset"}),
      .dependencies_offset = vm.optional({"nmethod::_dependencies_offset"}),
      .scopes_data_begin = vm.optional({"CompiledMethod::_scopes_data_begin"}),
      .scopes_data_offset = vm.optional({"nmethod::_scopes_data_offset"})};
  layout.pc_desc = {.pc_offset = vm.needed({"PcDesc::_pc_offset"}),
                    .scope_decode_offset = vm.needed({"PcDesc::_scope_decode_offset"}),
                    .bytes = vm.size_of("PcDesc")};
  vm.needed({"CodeCache::_heaps", "CodeCache::_heap"});
  vm.needed({"CodeBlob::_code_begin", "CodeBlob::_code_offset"});
  vm.needed({"nmethod::_metadata_offset", "CodeBlob::_mutable_data"});
  vm.needed({"CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset"});
}

}  // namespace

uint64_t HotSpotLayout::Member::of(ProcessMemory& memory, uint64_t object) const {
  uint64_t value = 0;
  return memory.read(object + offset, &value, size) ? value : 0;
}

std::optional<HotSpotLayout> HotSpotLayout::read(ProcessMemory& memory, const RuntimeSymbols& symbols) {
  VmStructs vm(memory, symbols);
  HotSpotLayout layout;
  read_code_layout(vm, layout);
  layout.method = {.const_method = vm.needed({"Method::_constMethod"}),
                   .constants = vm.needed({"ConstMethod::_constants"}),
                   .flags = vm.needed({"ConstMethod::_flags", "ConstMethod::_flags._flags"}),
                   .code_size = vm.needed({"ConstMethod::_code_size"}),
                   .name_index = vm.needed({"ConstMethod::_name_index"}),
                   .const_method_bytes = vm.size_of("ConstMethod")};
  layout.pool = {.holder = vm.needed({"ConstantPool::_pool_holder"}),
                 .source_file_index = vm.optional({"ConstantPool::_source_file_name_index"}),
                 .class_source_file_index = vm.optional({"InstanceKlass::_source_file_name_index"}),
                 .class_name = vm.needed({"Klass::_name"}),
                 .symbol_length = vm.needed({"Symbol::_length"}),
                 .symbol_body = vm.needed({"Symbol::_body", "Symbol::_body[0]"}),
                 .bytes = vm.size_of("ConstantPool")};
  layout.call_stub_return_address = vm.needed({"StubRoutines::_call_stub_return_address"});
  // JDK 8, which has one code heap, gives HotSpot's own version here.
  layout.avoids_zero_bytes =
      layout.cache.heaps && vm.needed({"Abstract_VM_Version::_vm_major_version"}).of(memory, 0) >= 20;
  const bool has_sizes = std::min({layout.cache.block_header_bytes, layout.pc_desc.bytes,
                                   layout.method.const_method_bytes, layout.pool.bytes}) != 0;
  return vm.is_complete() && has_sizes ? std::optional(layout) : std::nullopt;
}

}  // namespace weft::capture
