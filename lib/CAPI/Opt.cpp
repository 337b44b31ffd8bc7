//===- Opt.cpp - The main function of attn-opt ----------------------------===//

#include "attn-c/Compiler.h"
#include "attn/Pipelines/Pipelines.h"

#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

/// The text of a file that starts with a byte-order mark, which upstream's
/// parser refuses. Null for any other, and for a pipe, which reading would
/// empty.
static std::unique_ptr<llvm::MemoryBuffer> readAfterMark(StringRef path) {
  if (!llvm::sys::fs::is_regular_file(path))
    return nullptr;
  std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(path);
  StringRef text = file ? file->getBuffer() : "";
  if (!text.consume_front("\xEF\xBB\xBF"))
    return nullptr;
  return llvm::MemoryBuffer::getMemBufferCopy(text, path);
}

static LogicalResult runOn(std::unique_ptr<llvm::MemoryBuffer> text,
                           StringRef outputPath, DialectRegistry &registry) {
  std::string problem;
  auto output = openOutputFile(outputPath, &problem);
  if (!output) {
    llvm::errs() << problem << "\n";
    return failure();
  }
  if (failed(MlirOptMain(output->os(), std::move(text), registry,
                         MlirOptMainConfig::createFromCLOptions())))
    return failure();
  output->keep();
  return success();
}

int attnOptMain(int argc, char **argv) {
  DialectRegistry registry;
  mlir::attn::registerAll(registry);
  llvm::cl::AddExtraVersionPrinter(
      [](raw_ostream &stream) { stream << "attn-mlir " ATTN_VERSION "\n"; });
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Runs passes on the attn dialect\n", registry);
  if (std::unique_ptr<llvm::MemoryBuffer> text = readAfterMark(input))
    return asMainReturnCode(runOn(std::move(text), output, registry));
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}
