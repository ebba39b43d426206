#include "sql/sqlite.hpp"

#include "base/error.hpp"

namespace weft::sql {

Connection open_scratch_database() {
  sqlite3* opened = nullptr;
  const int status = ::sqlite3_open_v2(
      "", &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  Connection connection(opened);
  check(opened, status);
  execute(opened, "pragma main.journal_mode = off");
  return connection;
}

int check(sqlite3* connection, int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
  if (status == SQLITE_NOMEM) throw std::bad_alloc();
  const bool is_storage = status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
  throw Error(is_storage ? EIO : EINVAL, "the query failed", ::sqlite3_errmsg(connection),
              is_storage ? "large queries need room in a temporary folder, which TMPDIR can name" : "");
}

Statement prepare(sqlite3* connection, const std::string& text) {
  sqlite3_stmt* statement = nullptr;
  check(connection, ::sqlite3_prepare_v2(connection, text.c_str(), -1, &statement, nullptr));
  return Statement(statement);
}

void execute(sqlite3* connection, const std::string& text) {
  check(connection, ::sqlite3_exec(connection, text.c_str(), nullptr, nullptr, nullptr));
}

std::string quoted_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char letter : name) quoted.append(letter == '"' ? 2 : 1, letter != '\0' ? letter : '_');
  return quoted + '"';
}

std::string folded_name(std::string_view name) {
  std::string folded(name);
  for (char& letter : folded) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    if (letter == '\0') letter = '_';
  }
  return folded;
}

}  // namespace weft::sql
