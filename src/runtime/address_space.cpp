#include "runtime/address_space.hpp"

#include <fcntl.h>
#include <link.h>
#include <linux/capability.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <span>

#include "runtime/system.hpp"
#include "runtime/system_call.hpp"

#pragma weak mlockall

namespace weft::runtime {
namespace {

constexpr uint64_t usual_initial_bytes = 16 << 20;
constexpr uint64_t initial_bytes_if_locking = 2 << 20;
constexpr uint64_t max_searched_code_bytes = 4 << 20;

using ProgramHeaders = std::span<const ElfW(Phdr)>;

#ifdef __i386__
using Relocation = Elf32_Rel;
constexpr int relocations_tag = DT_REL, relocations_size_tag = DT_RELSZ;
constexpr unsigned symbol_shift = 8;
#else
using Relocation = Elf64_Rela;
constexpr int relocations_tag = DT_RELA, relocations_size_tag = DT_RELASZ;
constexpr unsigned symbol_shift = 32;
#endif
#ifdef __aarch64__
constexpr uint32_t pointer_relocation = R_AARCH64_ABS64;
#else
constexpr uint32_t pointer_relocation = R_X86_64_64;
static_assert(R_X86_64_64 == R_386_32);
#endif

/// A weak reference. In a static executable it is null unless the program itself uses mlockall.
int (*volatile linked_mlockall)(int) = ::mlockall;
/// Empty until the executable has been searched, which takes a while if it is large.
constinit std::optional<bool> has_found_mlockall;
bool has_searched_code;

const ElfW(Phdr) * find_segment(ProgramHeaders headers, uint32_t type) {
  const auto found = std::ranges::find(headers, type, &ElfW(Phdr)::p_type);
  return found != headers.end() ? &*found : nullptr;
}

/// Whether a module imports mlockall. The runtime's own reference above must not count: most linkers leave it
/// weak, and mold makes it global but gives it a plain pointer relocation.
bool imports_mlockall(uintptr_t bias, ProgramHeaders headers) {
  const ElfW(Phdr)* const dynamic = find_segment(headers, PT_DYNAMIC);
  if (dynamic == nullptr) return false;
  const auto value = [&](int tag) -> uintptr_t {
    auto* entry = reinterpret_cast<const ElfW(Dyn)*>(bias + dynamic->p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
  };
  // The loader has added the bias already, unless the segment is read-only.
  const auto address = [&](int tag) { return value(tag) + (value(tag) < bias ? bias : 0); };
  const auto* const symbols = reinterpret_cast<const ElfW(Sym)*>(address(DT_SYMTAB));
  const auto* const names = reinterpret_cast<const char*>(address(DT_STRTAB));
  const auto is_import = [&](const Relocation& relocation) {
    const ElfW(Sym)& symbol = symbols[relocation.r_info >> symbol_shift];
    return symbol.st_shndx == SHN_UNDEF && ELF32_ST_BIND(symbol.st_info) == STB_GLOBAL &&
           (relocation.r_info & ((uint64_t{1} << symbol_shift) - 1)) != pointer_relocation &&
           std::strcmp(names + symbol.st_name, "mlockall") == 0;
  };
  const auto has_import = [&](int tag, int size_tag) {
    const auto* const first = reinterpret_cast<const Relocation*>(address(tag));
    return std::any_of(first, first + value(size_tag) / sizeof(Relocation), is_import);
  };
  return has_import(DT_JMPREL, DT_PLTRELSZ) || has_import(relocations_tag, relocations_size_tag);
}

ProgramHeaders executable_headers() {
  return {reinterpret_cast<const ElfW(Phdr)*>(::getauxval(AT_PHDR)), ::getauxval(AT_PHNUM)};
}

/// Empty for a static executable, which has no PT_PHDR or no PT_INTERP.
std::optional<uintptr_t> load_bias_of(ProgramHeaders headers) {
  const ElfW(Phdr)* const own = find_segment(headers, PT_PHDR);
  if (own == nullptr || find_segment(headers, PT_INTERP) == nullptr) return std::nullopt;
  return reinterpret_cast<uintptr_t>(headers.data()) - own->p_vaddr;
}

bool executable_calls_mlockall_by_name() {
  const ProgramHeaders headers = executable_headers();
  const std::optional<uintptr_t> bias = load_bias_of(headers);
  return bias ? imports_mlockall(*bias, headers) : linked_mlockall != nullptr;
}

/// Searches the executable's code for syscall(SYS_mlockall, ...), or the same in assembly.
bool executable_calls_mlockall_by_number() {
  const ProgramHeaders headers = executable_headers();
  const std::optional<uintptr_t> bias = load_bias_of(headers);
  return bias && std::ranges::any_of(headers, [&](const ElfW(Phdr) & segment) {
           return segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_X)) == (PF_R | PF_X) &&
                  segment.p_filesz <= max_searched_code_bytes &&
                  has_system_call({reinterpret_cast<const char*>(*bias + segment.p_vaddr), segment.p_filesz},
                                  SYS_mlockall);
         });
}

/// The start of a file, or "" if it cannot be read. The buffer is static, since a signal handler's stack may
/// be small.
const char* read_text(const char* path) {
  static char text[4096];
  const Descriptor file(::syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
  // Touch the buffer first, since a page fault inside the kernel would need mmap_lock.
  text[0] = text[sizeof text - 1] = '\0';
  const long size = file ? ::syscall(SYS_read, file.get(), text, sizeof text - 1) : 0;
  text[std::max(size, 0L)] = '\0';
  return text;
}

uint64_t number_after(const char* text, const char* label, int base) {
  const char* const place = std::strstr(text, label);
  return place != nullptr ? std::strtoull(place + std::strlen(label), nullptr, base) : 0;
}

rlimit64 limits_of(int resource) {
  rlimit64 limits = {RLIM64_INFINITY, RLIM64_INFINITY};
  ::syscall(SYS_prlimit64, 0, resource, nullptr, &limits);
  return limits;
}

/// How many bytes could be mapped, besides the program's own, before mlockall would fail. It is UINT64_MAX if
/// the program may lock any amount, or is already too large to be locked.
uint64_t lockable_room(uint64_t ring_bytes, bool may_read_proc) {
  const rlimit64 limits = limits_of(RLIMIT_MEMLOCK);
  if (limits.rlim_cur == RLIM64_INFINITY) return UINT64_MAX;
  const char* const status = may_read_proc ? read_text("/proc/self/status") : "";
  const uint64_t own_bytes = std::max(number_after(status, "\nVmSize:", 10) * 1024, ring_bytes) - ring_bytes;
  // The capability counts only in the initial user namespace, which maps every id.
  if ((number_after(status, "\nCapEff:", 16) >> CAP_IPC_LOCK & 1) != 0 &&
      std::strstr(read_text("/proc/self/uid_map"), " 4294967295") != nullptr) {
    return UINT64_MAX;
  }
  // No dynamically linked program fits in less, which matters where its size is unknown.
  constexpr uint64_t smallest_program_bytes = 1 << 20;
  for (const uint64_t limit : {limits.rlim_cur, limits.rlim_max}) {
    if (limit >= (own_bytes != 0 ? own_bytes : smallest_program_bytes)) return limit - own_bytes;
  }
  return UINT64_MAX;
}

}  // namespace

uint64_t limit_of(int resource) { return limits_of(resource).rlim_cur; }

void search_libraries_for_mlockall() {
  const auto visit = [](dl_phdr_info* module, size_t, void*) {
    return imports_mlockall(module->dlpi_addr, {module->dlpi_phdr, module->dlpi_phnum}) ? 1 : 0;
  };
  if (::dl_iterate_phdr(visit, nullptr) != 0) has_found_mlockall = true;
}

RingSizeLimits find_ring_size_limits(uint64_t ring_bytes, bool may_read_proc) {
  if (!has_found_mlockall) has_found_mlockall = executable_calls_mlockall_by_name();
  uint64_t room = lockable_room(ring_bytes, may_read_proc || *has_found_mlockall);
  // Searching code is slower, and matters only to a program that is small enough to be locked.
  if (!*has_found_mlockall && room != UINT64_MAX && !std::exchange(has_searched_code, true)) {
    has_found_mlockall = executable_calls_mlockall_by_number();
    if (*has_found_mlockall) room = lockable_room(ring_bytes, true);
  }
  const bool is_locking = *has_found_mlockall;
  const uint64_t share = std::min<uint64_t>(limit_of(RLIMIT_AS), SIZE_MAX) / 32;
  return {.initial_bytes =
              std::min({is_locking ? initial_bytes_if_locking : usual_initial_bytes, room / 8, share / 8}),
          .max_bytes = std::min(is_locking ? room / 2 : UINT64_MAX, share)};
}

}  // namespace weft::runtime
