#include "base/error.hpp"

#include <cstring>
#include <utility>

namespace weft {
namespace {

std::string compose(const std::string& problem, const std::string& cause, const std::string& remedy) {
  std::string text = problem;
  if (!cause.empty()) text.append("\n  cause: ").append(cause);
  if (!remedy.empty()) text.append("\n  next:  ").append(remedy);
  return text;
}

}  // namespace

Error::Error(int code, std::string problem, std::string cause, std::string remedy)
    : std::runtime_error(compose(problem, cause, remedy)),
      code_(code),
      problem_(std::move(problem)),
      cause_(std::move(cause)),
      remedy_(std::move(remedy)) {}

Error errno_error(int code, std::string problem, std::string remedy) {
  return {code, std::move(problem), std::strerror(code), std::move(remedy)};
}

}  // namespace weft
