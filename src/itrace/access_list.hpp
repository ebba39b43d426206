#pragma once

#include <weft/instructions.hpp>

#include "itrace/address_space.hpp"

namespace weft::itrace {

/// Memory accesses that the tracer has worked out itself, with room for their values.
class AccessList {
 public:
  /// Takes the value from the program's memory. It is left out if it is too long or cannot be read.
  void add_from(const AddressSpace& space, uint64_t value_address, MemoryAccess access) {
    std::vector<uint8_t> value(access.size <= replay::max_value_bytes ? access.size : 0);
    if (space.read(value_address, value).size() != access.size) value.clear();
    add(access, std::move(value));
  }
  void add(MemoryAccess access, std::vector<uint8_t> value) {
    if (access.size == 0) return;
    access.value = values_.emplace_back(std::move(value));
    accesses_.push_back(access);
  }
  void add_kernel_write(const AddressSpace& space, uint64_t address, uint64_t size) {
    if (address != 0)
      add_from(space, address,
               {.kind = MemoryAccess::Kind::write, .is_by_kernel = true, .address = address, .size = size});
  }

  std::span<const MemoryAccess> view() const { return accesses_; }
  bool empty() const { return accesses_.empty(); }
  void clear() {
    accesses_.clear();
    values_.clear();
  }

 private:
  std::vector<MemoryAccess> accesses_;
  std::vector<std::vector<uint8_t>> values_;
};

}  // namespace weft::itrace
