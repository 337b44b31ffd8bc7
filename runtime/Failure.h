//===- Failure.h - The exception behind an AttnError ------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_FAILURE_H
#define ATTN_RUNTIME_FAILURE_H

#include "attn-c/Runtime.h"

#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>

namespace attn {

/// Thrown inside the runtime and the tools. It crosses neither the C API nor
/// compiled code.
class Failure : public std::runtime_error {
public:
  Failure(AttnErrorCode code, const std::string &message)
      : std::runtime_error(message), code(code) {}

  AttnErrorCode code;
};

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  // The host program's locale might group digits.
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn]] void fail(AttnErrorCode code, const Parts &...parts) {
  throw Failure(code, concat(parts...));
}

/// Throws what a function of the C API returned, unless that is null.
inline void check(AttnError *error) {
  std::unique_ptr<AttnError, decltype(&attnErrorDestroy)> owned(
      error, attnErrorDestroy);
  if (error)
    throw Failure(attnErrorCode(error), attnErrorMessage(error));
}

/// Joins `describe(item)` for each of `items`.
template <typename Range, typename Describe>
std::string join(const Range &items, const char *separator, Describe describe) {
  std::string text;
  const char *before = "";
  for (const auto &item : items) {
    text += concat(before, describe(item));
    before = separator;
  }
  return text;
}

template <typename Range>
std::string join(const Range &items, const char *separator) {
  return join(items, separator, [](const auto &item) { return item; });
}

} // namespace attn

#endif // ATTN_RUNTIME_FAILURE_H
