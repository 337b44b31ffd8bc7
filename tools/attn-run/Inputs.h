//===- Inputs.h - An entry's inputs, from the command line ------*- C++ -*-===//

#ifndef ATTN_TOOLS_RUN_INPUTS_H
#define ATTN_TOOLS_RUN_INPUTS_H

#include "tools/attn-run/Tensor.h"

namespace attn::tools {

/// One value for each input of `entry`. A word of `given` is a .npy file, a
/// shape, a number, or "_" for the default, as are the words that are missing.
std::vector<Tensor> makeInputs(const AttnEntry *entry,
                               const std::vector<std::string> &given,
                               uint32_t seed);

} // namespace attn::tools

#endif // ATTN_TOOLS_RUN_INPUTS_H
