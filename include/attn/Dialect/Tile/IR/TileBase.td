//===- TileBase.td - The tile dialect and its types --------*- tablegen -*-===//

#ifndef ATTN_DIALECT_TILE_IR_TILEBASE_TD
#define ATTN_DIALECT_TILE_IR_TILEBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::mlir::attn::tile";
  let summary = "Internal: one GPU block's program, on whole tiles";
  let description = [{
    This dialect is internal, and may change in any release.

    A tile program is the body of a `gpu.func`. It speaks for the whole block: a
    scalar has one value, and a scalar op takes effect once. A tile's type states
    where it lives, and nothing infers a layout. Only the target maps a register
    to a row and a column.

    On the function, `tile.warpgroups` is the number of warpgroups that compute,
    `tile.take_turns` makes them issue their products in turn,
    `tile.late_waits` stops the assembler from moving a wait above the work before
    it, `tile.streams` says that its tiles need not stay in L2,
    `tile.alike` asks for warps that are all alike on a target that has roles,
    `tile.resident_blocks` is how many such blocks the registers must hold, and
    `tile.shared_bytes` is what `--tile-allocate` used.
  }];
  let useDefaultTypePrinterParser = 1;
}

def Tile_Split : I32EnumAttr<"Split", "the axis that warpgroups divide", [
    I32EnumAttrCase<"Rows", 0, "rows">,
    I32EnumAttrCase<"Columns", 1, "columns">]> {
  let cppNamespace = "::mlir::attn::tile";
}

def Tile_Combiner : I32EnumAttr<"Combiner", "how elements are combined", [
    I32EnumAttrCase<"Max", 0, "max">,
    I32EnumAttrCase<"Add", 1, "add">,
    I32EnumAttrCase<"Mul", 2, "mul">]> {
  let cppNamespace = "::mlir::attn::tile";
}

class Tile_Type<string name, string typeMnemonic> : TypeDef<Tile_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def Tile_Regs : Tile_Type<"Regs", "regs"> {
  let summary = "tile in registers";
  let description = [{
    `!tile.regs<128x64xf32, rows>` gives each warpgroup an equal share of the
    rows, and `columns` an equal share of the columns. Elements may also be i32.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "Type":$element,
                        EnumParameter<Tile_Split>:$split);
  let assemblyFormat =
    "`<` custom<Matrix>($rows, $columns, $element) `,` $split `>`";
  let extraClassDeclaration = [{
    RegsType withColumns(int64_t columns) const {
      return get(getContext(), getRows(), columns, getElement(), getSplit());
    }
    /// Whether a register holds two elements.
    bool isPacked() const { return getElement().getIntOrFloatBitWidth() == 16; }
    RegsType withElement(Type element) const {
      return get(getContext(), getRows(), getColumns(), element, getSplit());
    }
  }];
}

def Tile_Shared : Tile_Type<"Shared", "shared"> {
  let summary = "tile in shared memory";
  let description = [{
    `!tile.shared<128x64xbf16>` is stored as panels of 128-byte rows, the form that
    copy engines write and tensor cores read. The last panel may be partly used.
    A tile of f32 is stored row after row instead.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "Type":$element);
  let assemblyFormat = "`<` custom<Matrix>($rows, $columns, $element) `>`";
  let extraClassDeclaration = [{
    static constexpr int64_t kRowBytes = 128;
    int64_t getPanelColumns() const {
      return kRowBytes * 8 / getElement().getIntOrFloatBitWidth();
    }
    int64_t getNumPanels() const {
      return llvm::divideCeilSigned(getColumns(), getPanelColumns());
    }
    int64_t getPanelBytes() const { return getRows() * kRowBytes; }
    bool hasPanels() const { return getElement().getIntOrFloatBitWidth() == 16; }
    int64_t getBytes() const {
      return hasPanels() ? getNumPanels() * getPanelBytes()
                         : 4 * getRows() * getColumns();
    }
  }];
}

def Tile_Tmem : Tile_Type<"Tmem", "tmem"> {
  let summary = "tile in tensor memory";
  let description = [{
    `!tile.tmem<128x64xf32>` is one warpgroup's rows of a product, or of its left
    operand. It is only ever the slot of a ring.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "Type":$element);
  let assemblyFormat = "`<` custom<Matrix>($rows, $columns, $element) `>`";
  let extraClassDeclaration = [{
    /// Tensor memory has this many rows, each of as many 32-bit cells.
    static constexpr int64_t kRows = 128, kCells = 512;
    /// Those of one row.
    int64_t getCells() const {
      return getColumns() * getElement().getIntOrFloatBitWidth() / 32;
    }
  }];
}

def Tile_Pending : Tile_Type<"Pending", "pending"> {
  let summary = "product in flight";
  let description = [{
    Only `tile.wait` takes it, so nothing can read a product too early.
  }];
  let parameters = (ins Tile_Regs:$result);
  let assemblyFormat = "`<` qualified($result) `>`";
}

def Tile_Ring : Tile_Type<"Ring", "ring"> {
  let summary = "queue between warps";
  let description = [{
    `!tile.ring<2 x !tile.shared<128x64xbf16>>` holds up to two tiles, first in
    and first out. Its slots may also be i32.

    A ring in tensor memory has a slot for each warpgroup, and each slot is a queue
    of one tile.
  }];
  let parameters = (ins "int64_t":$depth, "Type":$slot);
  let assemblyFormat = "`<` $depth `x` $slot `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Null if the slots are in shared memory.
    TmemType getTmemSlot() const { return ::llvm::dyn_cast<TmemType>(getSlot()); }
    int64_t getSlotBytes() const;
    /// Each slot has two 8-byte barriers, full and empty.
    int64_t getBarrierBytes() const { return 16 * getDepth(); }
  }];
}

#endif // ATTN_DIALECT_TILE_IR_TILEBASE_TD
