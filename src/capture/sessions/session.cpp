#include "capture/sessions/session.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/names.hpp"

namespace weft::capture {
namespace {

// Not XDG_RUNTIME_DIR, which goes when its user logs out.
constexpr std::string_view folder_prefix = "weft-sessions-";
constexpr std::string_view lock_ending = ".lock";
constexpr int request_timeout_ms = 200;
constexpr int reply_timeout_ms = 120'000;

std::string parent_folder() {
  const char* const chosen = std::getenv("WEFT_SESSIONS");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

std::string folder_of(uid_t user) { return fmt::format("{}/{}{}", parent_folder(), folder_prefix, user); }

bool is_private_to(uid_t user) {
  struct stat status{};
  return ::lstat(folder_of(user).c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == user &&
         (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

/// Calls bind or connect, by a path that is short however long the folder's is.
bool call_with_address(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket,
                       const std::string& path) {
  const size_t slash = path.rfind('/');
  const Descriptor folder(::open(path.substr(0, slash).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  sockaddr_un address = {.sun_family = AF_UNIX};
  const std::string route = path.size() < sizeof address.sun_path
                                ? path
                                : fmt::format("/proc/self/fd/{}{}", folder.get(), path.substr(slash));
  route.copy(address.sun_path, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

std::optional<std::string> receive(const Descriptor& socket, int timeout_ms) {
  pollfd watched = {socket.get(), POLLIN, 0};
  if (::poll(&watched, 1, timeout_ms) <= 0) {
    errno = ETIMEDOUT;
    return std::nullopt;
  }
  errno = 0;
  std::string text(size_t{128} * 1024, '\0');
  const ssize_t size = ::recv(socket.get(), text.data(), text.size(), MSG_DONTWAIT);
  if (size <= 0) return std::nullopt;
  text.resize(size);
  return text;
}

void check_name(const std::string& name) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
  };
  if (name.empty() || name.size() > 64 || name[0] == '.' || !std::ranges::all_of(name, is_allowed)) {
    throw Error(EINVAL, fmt::format("'{}' cannot name a session", name), {},
                "use up to 64 letters, digits, '_', '-' and '.'");
  }
}

}  // namespace

std::string Session::file(std::string_view kind) const {
  return fmt::format("{}/{}.{}", folder_, name_, kind);
}

std::vector<Session> Session::list() {
  std::vector<uid_t> users = {::geteuid()};
  for (const std::string& name :
       ::geteuid() == 0 ? list_folder(parent_folder()) : std::vector<std::string>()) {
    const auto user = static_cast<uid_t>(
        name.starts_with(folder_prefix) ? std::atoll(name.c_str() + folder_prefix.size()) : 0);
    if (std::ranges::find(users, user) == users.end()) users.push_back(user);
  }
  std::vector<Session> sessions;
  for (const uid_t user : users) {
    if (!is_private_to(user)) continue;
    for (const std::string& name : list_folder(folder_of(user))) {
      if (name.ends_with(lock_ending))
        sessions.push_back({folder_of(user), name.substr(0, name.size() - lock_ending.size())});
    }
  }
  return sessions;
}

Session Session::find(const std::string& name) {
  const std::vector<Session> sessions = list();
  if (name.empty() && sessions.size() == 1) return sessions.front();
  std::vector<std::string> names;
  for (const Session& session : sessions) {
    if (session.name() == name) return session;
    names.push_back(session.name());
  }
  if (names.empty()) {
    throw Error(ENOENT, name.empty() ? "there is no session" : fmt::format("there is no session '{}'", name),
                "a session can be seen only by its user and by root", "start one with 'weft start NAME'");
  }
  const std::string suggestion = name.empty() ? "" : suggest_names(name, names);
  throw Error(ENOENT,
              name.empty() ? "there are several sessions" : fmt::format("there is no session '{}'", name), {},
              suggestion.empty() ? "name one of those that 'weft status' lists" : suggestion);
}

Session::State Session::state() const {
  const Descriptor lock(::open(file("lock").c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (lock && ::flock(lock.get(), LOCK_SH | LOCK_NB) != 0) return State::alive;
  return final_status().empty() ? State::dead : State::ended;
}

std::string Session::final_status() const {
  struct stat status{};
  const bool is_plain = ::lstat(file("lock").c_str(), &status) == 0 && S_ISREG(status.st_mode);
  return is_plain ? read_file(file("lock")).value_or("") : "";
}

void Session::clear() const {
  ::unlink(file("socket").c_str());
  ::unlink(file("lock").c_str());
}

std::optional<Reply> Session::ask(const std::string& request) const {
  const Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (!call_with_address(::connect, socket, file("socket")) ||
      ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    return std::nullopt;
  }
  const std::optional<std::string> text = receive(socket, reply_timeout_ms);
  if (!text && errno == ETIMEDOUT) {
    throw Error(ETIMEDOUT, fmt::format("session '{}' does not answer", name_),
                "its recorder may have been stopped", "send it SIGCONT");
  }
  if (!text) return std::nullopt;
  return Reply{text->front() == '+', text->substr(1)};
}

SessionServer::SessionServer(const std::string& name) : session_(folder_of(::geteuid()), name) {
  check_name(name);
  ::mkdir(session_.folder_.c_str(), S_IRWXU);
  if (!is_private_to(::geteuid())) {
    throw Error(EACCES, fmt::format("cannot keep sessions in '{}'", session_.folder_),
                "it cannot be made, or is not a folder of yours alone",
                "set WEFT_SESSIONS to another folder");
  }
  lock_.reset(::open(session_.file("lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (lock_ && ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    throw Error(EEXIST, fmt::format("session '{}' is running already", name), {},
                fmt::format("choose another name, or end it with 'weft stop {}'", name));
  }
  ::unlink(session_.file("socket").c_str());
  socket_.reset(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!lock_ || ::ftruncate(lock_.get(), 0) != 0 ||
      !call_with_address(::bind, socket_, session_.file("socket")) || ::listen(socket_.get(), 64) != 0) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot keep sessions in '{}'", session_.folder_),
                      "set WEFT_SESSIONS to another folder");
  }
}

SessionServer::~SessionServer() {
  if (!has_final_status_) session_.clear();
}

void SessionServer::save_final_status(const std::string& text) {
  has_final_status_ = write_all(lock_.get(), text);
}

std::optional<SessionServer::Request> SessionServer::take_request() const {
  Descriptor client(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (!client || ::getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      (peer.uid != 0 && peer.uid != ::geteuid())) {
    return std::nullopt;
  }
  std::optional<std::string> text = receive(client, request_timeout_ms);
  if (!text) return std::nullopt;
  return Request{std::move(*text), std::move(client)};
}

void SessionServer::Request::answer(const Reply& reply) const {
  const std::string message = (reply.is_success ? "+" : "-") + reply.text;
  ::send(client.get(), message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace weft::capture
