#pragma once

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <cstdint>

namespace weft::itrace {

/// Keeps neighbouring addresses in neighbouring buckets, since they are looked up together.
struct AddressHash {
  size_t operator()(uint64_t address) const {
    return ((address >> 7) * 0x9e37'79b9'7f4a'7c15 >> 32) + (address >> 4 & 7);
  }
};

/// For the tables that grow with a program's code, where std::unordered_map's nodes would cost a sixth of the
/// translation in cache misses. Adding an item moves the others.
template <class Item>
using AddressMap = tsl::robin_map<uint64_t, Item, AddressHash>;
using AddressSet = tsl::robin_set<uint64_t, AddressHash>;

}  // namespace weft::itrace
