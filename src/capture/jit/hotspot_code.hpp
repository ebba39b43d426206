#pragma once

#include <map>

#include "capture/jit/hotspot_methods.hpp"

namespace weft::capture {

/// A piece of a JVM's generated code.
struct CodeBlob {
  enum class Kind : uint8_t { interpreter, method, stub };
  /// A method at a bytecode's index, as JavaMethods::add takes them.
  struct Scope {
    uint64_t method;
    int64_t index;
  };

  uint64_t address = 0, end = 0;
  /// Its name's address, its size and its compilation's number, which tell it from a later one in its place.
  std::array<uint64_t, 3> identity{};
  Kind kind = Kind::stub;
  std::string name;
  uint64_t code_begin = 0;
  uint64_t frame_bytes = 0;     ///< With the return address; 0 if it varies.
  uint64_t frame_complete = 0;  ///< Where the prologue ends.

  // Of a compiled method.
  uint64_t method = 0;
  /// A frame that is to be deoptimised returns to one of these, and has its real return address at
  /// `orig_pc_offset`. The second is for calls of a MethodHandle; without one, it lies outside the code.
  uint64_t deopt_handler = 0, handle_deopt_handler = 0;
  uint64_t orig_pc_offset = 0;
  bool deoptimises_at(uint64_t ip) const { return ip == deopt_handler || ip == handle_deopt_handler; }
  /// The return addresses and safepoints that the compiler has described, with the offsets of their scopes.
  std::map<uint64_t, uint32_t> described;
  uint64_t scopes = 0, metadata = 0;

  /// Until this time another blob may have been in its place. 0 if weft has seen no other.
  uint64_t doubted_until_ns = 0;
  uint64_t checked_round = 0;  ///< As ProcessMemory::round.
  std::unordered_map<uint64_t, std::vector<uint64_t>> frames_by_address;
};

/// A JVM's code cache.
class CodeCache {
 public:
  CodeCache(ProcessMemory& memory, const HotSpotLayout& layout) : memory_(memory), layout_(layout) {}

  /// Null if there is none, or it is not known which was there at the event. It is valid until the next call.
  CodeBlob* find(uint64_t address);
  /// The methods that are active at a described address, innermost first. All but the last are inlined.
  std::vector<CodeBlob::Scope> scopes_at(const CodeBlob& blob, uint64_t address);

 private:
  /// What is there now.
  CodeBlob* find_present(uint64_t address);
  uint64_t start_in(uint64_t heap, uint64_t address);
  uint64_t start_of(uint64_t address);
  CodeBlob read_blob(uint64_t address, const std::array<uint64_t, 3>& identity);
  void read_method(CodeBlob& blob);

  ProcessMemory& memory_;
  const HotSpotLayout& layout_;
  std::map<uint64_t, CodeBlob> by_end_;
};

}  // namespace weft::capture
