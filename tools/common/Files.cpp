//===- Files.cpp - Reading and writing whole files ------------------------===//

#include "tools/common/Files.h"

#include "tools/common/Tool.h"

#include <array>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <iostream>
#include <unistd.h>

using namespace attn;
using namespace attn::tools;
namespace fs = std::filesystem;

std::string tools::readFile(const std::string &path) {
  int file = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY);
  if (file < 0)
    refuse("cannot read '", path, "': ", std::strerror(errno));
  std::string bytes;
  std::array<char, 1 << 16> buffer;
  ssize_t count;
  while ((count = read(file, buffer.data(), buffer.size())) > 0)
    bytes.append(buffer.data(), count);
  int error = errno;
  close(file);
  if (count < 0)
    refuse("cannot read '", path, "': ", std::strerror(error));
  return bytes;
}

/// Returns errno, or 0 for success.
static int writeAll(const fs::path &path, int flags, mode_t permissions,
                    std::string_view bytes) {
  int file = open(path.c_str(), O_WRONLY | flags, permissions);
  if (file < 0)
    return errno;
  int error = 0;
  while (!bytes.empty() && !error) {
    ssize_t count = write(file, bytes.data(), bytes.size());
    if (count < 0)
      error = errno;
    else
      bytes.remove_prefix(count);
  }
  return close(file) != 0 && !error ? errno : error;
}

static int replace(const fs::path &path, mode_t permissions,
                   std::string_view bytes) {
  fs::path partial = concat(path.string(), ".", getpid(), ".partial");
  int error = writeAll(partial, O_CREAT | O_EXCL, permissions, bytes);
  if (!error && rename(partial.c_str(), path.c_str()) != 0)
    error = errno;
  if (error)
    unlink(partial.c_str());
  return error;
}

void tools::writeFile(const std::string &path, std::string_view bytes,
                      mode_t permissions) {
  if (path == "-") {
    std::cout << bytes;
    return;
  }
  // A pipe or a device is written to, never replaced, and a link is followed.
  bool isSpecial = fs::exists(path) && !fs::is_regular_file(path);
  int error = isSpecial
                  ? writeAll(path, 0, permissions, bytes)
                  : replace(fs::weakly_canonical(path), permissions, bytes);
  if (error)
    refuse("cannot write '", path, "': ", std::strerror(error));
}

void tools::requireDistinct(const std::string &output,
                            const std::string &input) {
  std::error_code eitherIsMissing;
  if (fs::equivalent(output, input, eitherIsMissing))
    refuse("the output '", output, "' would overwrite the input '", input, "'");
}
