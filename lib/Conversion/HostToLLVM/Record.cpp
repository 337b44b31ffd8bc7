//===- Record.cpp - A module's record and table ---------------------------===//

#include "Host.h"
#include "attn/Conversion/Passes.h"
#include "attn/Support/Entries.h"
#include "runtime/Abi.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::attn {

namespace json = llvm::json;

static json::Array describe(TypeRange types) {
  json::Array described;
  for (Type type : types) {
    Type element = getElementTypeOrSelf(type);
    json::Object one{{"type", element.isIndex()
                                  ? "i64"
                                  : llvm::formatv("{0}", element).str()}};
    if (auto shaped = dyn_cast<ShapedType>(type))
      one["shape"] =
          json::Array(llvm::map_range(shaped.getShape(), [](int64_t size) {
            return ShapedType::isDynamic(size) ? int64_t{AttnDynamic} : size;
          }));
    described.push_back(std::move(one));
  }
  return described;
}

Record::Record(ModuleOp module, StringRef target, StringRef hostLevel,
               bool emulated)
    : module(module), header{{"format", ::attn::abi::kFormat},
                             {"target", target},
                             {"cpu", hostLevel}},
      table{kRecordSymbol.str()} {
  if (emulated)
    header["emulated"] = true;
}

int64_t Record::addToTable(StringRef symbol) {
  table.push_back(symbol.str());
  return static_cast<int64_t>(table.size()) - 1;
}

void Record::addImages(gpu::BinaryOp binary) {
  for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>()) {
    bool isPtx = object.getFormat() == gpu::CompilationTarget::Assembly;
    StringRef bytes = object.getObject();
    LLVM::GlobalOp global =
        createBytes(module, isPtx ? kPtxSymbol : "attn.cubin", bytes);
    images.push_back(json::Object{{"format", isPtx ? "ptx" : "cubin"},
                                  {"at", addToTable(global.getName())},
                                  {"size", bytes.size()}});
    if (isPtx)
      ptx = bytes;
    else
      reports = object.getProperties();
  }
  binary.erase();
}

/// The instruction that a kernel has for the tensor cores, if any.
static std::optional<StringRef> findProducts(StringRef ptx, StringRef kernel) {
  StringRef code =
      ptx.split((".entry " + kernel + "(").str()).second.split(".entry ").first;
  for (StringRef name : {"tcgen05.mma", "wgmma", "mma.sync"})
    if (code.contains((name + ".").str()))
      return name;
  return std::nullopt;
}

int64_t Record::addKernel(gpu::LaunchFuncOp launch, BlockSize size) {
  StringRef name = launch.getKernelName();
  json::Object kernel{{"name", name},
                      {"threads", size.threads},
                      {"shared_bytes", size.sharedBytes}};
  if (launch->hasAttr(kOverlapsAttr))
    kernel["overlaps"] = true;
  if (auto tile = launch->getAttrOfType<DenseI64ArrayAttr>(kTileAttr))
    kernel["tile"] = json::Array(tile.asArrayRef());
  if (std::optional<StringRef> products = findProducts(ptx, name))
    kernel["products"] = *products;
  if (auto report = reports ? reports.getAs<DictionaryAttr>(name) : nullptr) {
    for (NamedAttribute field : report) {
      if (auto number = dyn_cast<IntegerAttr>(field.getValue()))
        kernel[field.getName().strref()] = number.getInt();
      else if (auto notes = dyn_cast<ArrayAttr>(field.getValue()))
        kernel[field.getName().strref()] =
            json::Array(notes.getAsValueRange<StringAttr>());
    }
  }
  kernels.push_back(std::move(kernel));
  return static_cast<int64_t>(kernels.size()) - 1;
}

void Record::addEntry(StringRef name, FunctionType type,
                      LLVM::LLVMFuncOp shapes, LLVM::LLVMFuncOp workspace,
                      LLVM::LLVMFuncOp launch) {
  entries.push_back(json::Object{
      {"name", json::isUTF8(name) ? name.str() : json::fixUTF8(name)},
      {"inputs", describe(type.getInputs())},
      {"outputs", describe(type.getResults())},
      {"shapes", addToTable(shapes.getName())},
      {"workspace", addToTable(workspace.getName())},
      {"launch", addToTable(launch.getName())}});
}

void Record::emit(StringRef symbol) {
  header["entries"] = std::move(entries);
  header["images"] = std::move(images);
  header["kernels"] = std::move(kernels);
  table.front() =
      createBytes(module, kRecordSymbol,
                  llvm::formatv("{0}", json::Value(std::move(header))).str())
          .getName();

  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  Type pointer = LLVM::LLVMPointerType::get(b.getContext());
  Type type = LLVM::LLVMArrayType::get(pointer, table.size());
  auto global =
      LLVM::GlobalOp::create(b, type, /*isConstant=*/true,
                             LLVM::Linkage::External, symbol, Attribute());
  b.createBlock(&global.getInitializerRegion());
  Value pointers = LLVM::PoisonOp::create(b, type);
  for (auto [position, name] : llvm::enumerate(table))
    pointers = LLVM::InsertValueOp::create(
        b, pointers, LLVM::AddressOfOp::create(b, pointer, name),
        ArrayRef{static_cast<int64_t>(position)});
  LLVM::ReturnOp::create(b, pointers);
}

} // namespace mlir::attn
