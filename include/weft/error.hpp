#pragma once

#include <stdexcept>
#include <string>

#include <weft/export.h>

namespace weft {

/// Every failure that weft reports. what() gives the problem, the cause and the remedy, one to a line.
/// The references that the accessors return live as long as the error.
class WEFT_API Error : public std::runtime_error {
 public:
  /// `code` is the errno value that is nearest in meaning.
  Error(int code, std::string problem, std::string cause = {}, std::string remedy = {});

  int code() const noexcept { return code_; }
  const std::string& problem() const noexcept { return problem_; }
  /// Empty where the problem says it all.
  const std::string& cause() const noexcept { return cause_; }
  /// The next step; may be empty.
  const std::string& remedy() const noexcept { return remedy_; }

 private:
  int code_;
  std::string problem_;
  std::string cause_;
  std::string remedy_;
};

}  // namespace weft
