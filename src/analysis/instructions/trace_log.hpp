#pragma once

// The instruction log among a reader's traces.

#include "analysis/instructions/profile.hpp"

namespace weft::analysis {

/// The index of the one trace that has instructions, if any has. Throws Error if several have.
std::optional<size_t> find_instruction_trace(const Reader& reader);

/// The log of that trace. Its warnings become the reader's, so the reader must outlive it.
std::unique_ptr<replay::Log> open_log(Reader& reader, size_t trace);

/// Throws Error if the log of the trace at `path` is empty.
void require_instructions(const replay::Log& log, const std::string& path);

/// The log of the one trace that has instructions. Throws Error if none has, or several.
std::unique_ptr<replay::Log> open_only_log(Reader& reader);

/// The profile of the options' call, or of all: by wall time if the log has that, unless the options say
/// otherwise. Throws Error.
Profile profile_log(replay::Log& log, const ProfileOptions& options);

/// The instructions of one traced call or of all, with the log whose code it refers to.
struct ProfiledLog {
  /// Throws Error if the reader's traces have no instructions, or no such call.
  ProfiledLog(Reader& reader, std::optional<uint64_t> call);

  std::unique_ptr<replay::Log> log;
  InstructionProfile profile;
};

}  // namespace weft::analysis
