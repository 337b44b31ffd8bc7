//===- Opt.cpp - The main function of attn-opt ----------------------------===//

#include "attn-c/Compiler.h"
#include "attn/Pipelines/Pipelines.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int attnOptMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::attn::registerAll(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv, "Runs passes on the attn dialect\n", registry));
}
