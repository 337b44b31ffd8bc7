//===- Files.h - Reading and writing whole files ----------------*- C++ -*-===//

#ifndef ATTN_TOOLS_COMMON_FILES_H
#define ATTN_TOOLS_COMMON_FILES_H

#include <string>
#include <string_view>
#include <sys/types.h>

namespace attn::tools {

/// "-" is the standard input.
std::string readFile(const std::string &path);

/// Replaces a file in one step, so that a failure leaves the old one whole.
/// "-" is the standard output.
void writeFile(const std::string &path, std::string_view bytes,
               mode_t permissions = 0666);

/// Fails if writing `output` would overwrite `input`.
void requireDistinct(const std::string &output, const std::string &input);

} // namespace attn::tools

#endif // ATTN_TOOLS_COMMON_FILES_H
