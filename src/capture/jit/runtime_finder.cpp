#include "capture/jit/runtime_finder.hpp"

#include <elf.h>
#include <fmt/core.h>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "capture/stacks/frame_log.hpp"
#include "symbols/exports.hpp"

namespace weft::capture {
namespace {

constexpr const char* hotspot_symbol = "gHotSpotVMStructs";
constexpr const char* v8_symbol = "v8dbg_HeapObjectTag";

/// Whether or not the file exports it.
std::optional<RuntimeVariable> find_variable(const symbols::ElfFile& file, std::string_view name) {
  for (const auto& [table, names] : {std::pair(".dynsym", ".dynstr"), std::pair(".symtab", ".strtab")}) {
    const auto entries = file.section(table), text = file.section(names);
    for (size_t at = 0; entries && text && at + sizeof(Elf64_Sym) <= entries->bytes.size();
         at += sizeof(Elf64_Sym)) {
      const auto symbol = load<Elf64_Sym>(&entries->bytes[at]);
      if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_name < text->bytes.size() &&
          text->bytes.substr(symbol.st_name).starts_with(name))
        return RuntimeVariable{symbol.st_value, symbol.st_size};
    }
  }
  return std::nullopt;
}

RuntimeSymbols read_runtime_symbols(const symbols::ElfFile& file) {
  RuntimeSymbols found;
  symbols::for_each_export(file, [&](std::string_view name, uint64_t address) {
    if (name.starts_with("gHotSpotVM") || name.starts_with("v8dbg_") ||
        name.starts_with("_ZN2v88internal7Version"))
      found.emplace(name, RuntimeVariable{address});
  });
  if (const auto sizes =
          found.contains(v8_symbol) ? find_variable(file, v8_bytecode_sizes_symbol) : std::nullopt)
    found.emplace(v8_bytecode_sizes_symbol, *sizes);
  return found.contains(hotspot_symbol) || found.contains(v8_symbol) ? found : RuntimeSymbols();
}

/// A file is opened when a stack first passes through it, and a stack in generated code may not have yet.
bool has_name_of_runtime(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name == "libjvm.so" || name.starts_with("libnode.so") || name.starts_with("node");
}

}  // namespace

const RuntimeSymbols& RuntimeFinder::symbols_of(const CodeFile& file) {
  constexpr size_t max_files = 4096;
  if (symbols_by_salt_.size() >= max_files) symbols_by_salt_.clear();
  const auto [place, is_new] = symbols_by_salt_.try_emplace(file.salt());
  if (const auto opened = is_new ? file.reopen() : nullptr; opened && opened->is_x86_64())
    place->second = read_runtime_symbols(*opened);
  return place->second;
}

std::unique_ptr<JitRuntime> RuntimeFinder::open(uint32_t pid, const Mapping& mapping, RuntimeSymbols symbols,
                                                bool is_last_try) {
  for (auto& [name, variable] : symbols) variable.address += mapping.bias.value_or(0);
  const bool is_java = symbols.contains(hotspot_symbol);
  const char* const problem =
      is_java ? "Java's methods will have no names" : "JavaScript's functions will have no names";
  const char* const flags =
      is_java ? "start java with -XX:+PreserveFramePointer, and run 'jcmd PID Compiler.perfmap'"
              : "start node with --perf-basic-prof --interpreted-frames-native-stack";
  ProcessMemory memory(pid);
  if (memory.error() == EACCES || memory.error() == EPERM) {
    if (is_last_try)
      output_.warn(fmt::format("{}, as weft may not read the program's memory; record as root, or {}",
                               problem, flags));
    return nullptr;
  }
  // A process that has gone is no reason for a warning.
  const uint64_t address = symbols.begin()->second.address;
  if (memory.bytes(address, 1).empty()) return nullptr;
  const auto numbering = [&log = output_.frame_log()](const SourceFrame& frame) {
    return log.add({frame.module, frame.symbol, frame.file, frame.line});
  };
  auto runtime = (is_java ? open_hotspot : open_v8)(std::move(memory), symbols, numbering);
  has_found_any_ |= runtime != nullptr;
  if (!runtime && is_last_try && !ProcessMemory(pid).bytes(address, 1).empty())
    output_.warn(
        fmt::format("{}, as weft does not know this version of {}; {}", problem, mapping.path, flags));
  return runtime;
}

JitRuntime* RuntimeFinder::find(uint32_t pid, AddressSpace& space, bool is_code_generated) {
  AddressSpace::Runtime& runtime = space.runtime();
  if (runtime.is_settled || !runtime.has_new_files) return runtime.reader.get();
  if (!is_code_generated && monotonic_ns() < runtime.next_try_ns) return nullptr;
  const Mapping* largest = nullptr;
  for (Mapping& mapping : space.mappings()) {
    if (!mapping.was_sought && has_name_of_runtime(mapping.path)) files_.seek(pid, mapping);
    if (!mapping.file || !mapping.bias || symbols_of(*mapping.file).empty()) continue;
    // V8 maps a part of its own code a second time, far from its variables.
    if (largest == nullptr || mapping.end - mapping.begin > largest->end - largest->begin) largest = &mapping;
  }
  runtime.has_new_files = largest != nullptr;
  if (largest == nullptr) return nullptr;
  // Its tables are not ready while it is being loaded, but they are once it has generated code.
  constexpr unsigned max_tries = 20;
  constexpr uint64_t retry_period_ns = 50'000'000;
  const bool is_last_try = is_code_generated || ++runtime.tries == max_tries;
  runtime.reader = open(pid, *largest, symbols_of(*largest->file), is_last_try);
  runtime.is_settled = runtime.reader || is_last_try;
  runtime.next_try_ns = monotonic_ns() + retry_period_ns;
  return runtime.reader.get();
}

}  // namespace weft::capture
