//===- Npy.h - NumPy's file format ------------------------------*- C++ -*-===//

#ifndef ATTN_TOOLS_RUN_NPY_H
#define ATTN_TOOLS_RUN_NPY_H

#include "tools/attn-run/Tensor.h"

#include <string_view>

namespace attn::tools {

/// The array in a .npy file of any version, order and byte order, converted to
/// `dtype`. Floats are rounded once; any other change of a value is refused.
Tensor parseNpy(std::string_view file, DLDataType dtype);

/// A .npy file of `tensor`. NumPy has no bf16, so that becomes float32.
std::string formatNpy(const Tensor &tensor);

} // namespace attn::tools

#endif // ATTN_TOOLS_RUN_NPY_H
