#pragma once

#include <set>

#include <weft/stack.hpp>

#include "reader/stacks/code_owners.hpp"
#include "reader/stacks/inlined_coroutines.hpp"
#include "symbols/binary.hpp"

namespace weft::reader {

/// One build of a program or library, with the frames of the addresses that have been asked about.
class Module {
 public:
  struct Place {
    std::vector<Frame> frames;  ///< More than one where functions were inlined. They lack Frame::address.
    bool is_signal_return = false;
  };

  /// `binaries_folder` is CodeSource::binaries_folder(). Warns if no file is that build.
  Module(std::string path, const std::string& identity, const std::string& binaries_folder,
         const SymbolOptions& options);

  /// Null if no file is that build.
  symbols::Binary* binary() const { return binary_.get(); }
  std::optional<uint64_t> address_of_offset(uint64_t offset) const;
  /// `address` is the file's own; 0 if that is not known. `types` are the reader's.
  const Place& at(uint64_t address, bool is_return_address, std::span<const EventType* const> types);
  /// As Symbolizer::variable_at, with the file's own addresses. `code_addresses` are of code that uses it.
  std::string_view variable_at(uint64_t address, std::span<const uint64_t> code_addresses);

 private:
  bool has_signal_return_at(uint64_t address) const;
  void download(const std::string& identity, const SymbolOptions& options);
  void pass_on_warnings();
  void add_source(Place& place, uint64_t address);

  std::string path_;
  bool wants_lines_;
  std::function<void(const Warning&)> on_warning_;
  std::unique_ptr<symbols::Binary> binary_;
  std::optional<CodeOwners> owners_;  ///< Found on first use.
  std::optional<InlinedCoroutines> coroutines_;
  std::unordered_map<uint64_t, Place> places_[2];
  std::unordered_map<uint64_t, std::string> variables_;
  std::set<std::string> texts_;
};

}  // namespace weft::reader
