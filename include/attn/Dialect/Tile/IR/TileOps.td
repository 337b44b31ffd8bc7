//===- TileOps.td - Ops of the tile dialect ----------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_TILE_IR_TILEOPS_TD
#define ATTN_DIALECT_TILE_IR_TILEOPS_TD

include "attn/Dialect/Tile/IR/TileBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Tile_Op<string mnemonic, list<Trait> traits = []> :
    Op<Tile_Dialect, mnemonic, traits>;

def Tile_TmemRing : ConfinedType<Tile_Ring,
    [CPred<"::llvm::cast<::mlir::attn::tile::RingType>($_self).getTmemSlot()">],
    "ring in tensor memory", "::mlir::attn::tile::RingType">;

def Tile_Operand : AnyTypeOf<[Tile_Regs, Tile_Shared]>;

class Tile_SlotOf<string ring, string value> : TypesMatchWith<
    value # " is a slot of the ring", ring, value,
    "::llvm::cast<RingType>($_self).getSlot()">;

class Tile_ColumnOf<string tile, string column, string change = ""> : TypesMatchWith<
    column # " has an element for each row", tile, column,
    "::llvm::cast<RegsType>($_self).withColumns(1)" # change>;

defvar Tile_Box = (ins DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$box,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$step);

defvar Tile_WriteFormat = [
  "(`staged` $staged^)? $value `,` $target `[` $indices `]`", [{
    (`through` $through^ `:` qualified(type($through)))? attr-dict `:`
    qualified(type($value)) `,` type($target)
  }]];

class Tile_ProductOp<string mnemonic, list<Trait> traits = []> :
    Tile_Op<mnemonic, traits> {
  let arguments = (ins Tile_Operand:$a, Tile_Operand:$b,
                       Optional<Tile_Regs>:$accumulator,
                       UnitAttr:$transpose_a, UnitAttr:$transpose_b,
                       DefaultValuedOptionalAttr<
                           ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$held);
  let assemblyFormat = [{
    $a (`transposed` $transpose_a^)? (`held` $held^)? `,` $b (`transposed` $transpose_b^)?
    (`,` $accumulator^)? attr-dict `:` qualified(type($a)) `,` qualified(type($b))
    (`,` qualified(type($accumulator))^)? `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Ops that take effect in program order
//===----------------------------------------------------------------------===//

def Tile_MultiprocessorsOp : Tile_Op<"multiprocessors", [Pure]> {
  let summary = "On the host: the number of the device's multiprocessors";
  let results = (outs Index:$count);
  let assemblyFormat = "attr-dict";
}

def Tile_ItemsOp : Tile_Op<"items", [SingleBlock, NoTerminator]> {
  let summary = "Shares items of work among the blocks of the grid";
  let description = [{
    Some block runs the body for each item in `[0, count)`. The grid must not
    outnumber the items. Each block starts with its own index, and goes on in
    strides of the grid; or, given a `counter` that holds 0, claims the lowest item
    that is left, which evens out items of unequal cost. With a block for each item,
    the counter may hold anything. There are at most 2^30 items.
  }];
  let arguments = (ins I32:$count, Optional<MemRefRankOf<[I32], [0]>>:$counter);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
    "$count (`claim` $counter^ `:` type($counter))? attr-dict-with-keyword $region";
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load", [AttrSizedOperandSegments]> {
  let summary = "Copies a tile from global to shared memory";
  let description = [{
    The tile spans the last two axes, and holds zeros past their ends. The source
    has a last stride of 1, and its rows are aligned to 16 bytes. Up to `stages`
    executions of the op may hold their tiles at once.

    With a `box`, its rows are a box of those sides in the axes before the last, in
    row-major order and `step` apart. The box may start before 0. Its sides are powers
    of two, but for the first.

    With `counts`, its rows are that many equal runs, of a multiple of 16. Each has its
    own indices, and holds zeros past its count. With `across`, the runs divide the
    columns instead, which are one panel.

    A tile of f32 is the whole of the last two axes, which are contiguous.
  }];
  let arguments = !con(
    (ins Arg<AnyMemRef, "", [MemRead]>:$source, Variadic<I32>:$indices,
         Variadic<I32>:$counts, UnitAttr:$across,
         DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<8>]>,
                           "1">:$stages), Tile_Box);
  let results = (outs Tile_Shared:$result);
  let assemblyFormat = [{
    $source `[` $indices `]` (`counts` `(` $counts^ `)`)? (`stages` $stages^)?
    attr-dict `:` type($source) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [AttrSizedOperandSegments]> {
  let summary = "Writes a tile to global memory";
  let description = [{
    The target is laid out as for `tile.load`. Elements past its ends are dropped,
    and so are rows past `count`, but a row may be written up to the next 16 bytes.
    A tile of f32 is never staged. A `staged` store goes through
    shared memory, for which `--tile-pipeline` gives it a ring.
  }];
  let arguments = !con(
    (ins Tile_Regs:$value, Arg<AnyMemRef, "", [MemWrite]>:$target,
         Variadic<I32>:$indices, Optional<I32>:$count, Optional<Tile_Ring>:$through,
         UnitAttr:$staged),
    Tile_Box);
  let assemblyFormat =
    !strconcat(Tile_WriteFormat[0], "(`count` $count^)?", Tile_WriteFormat[1]);
  let hasVerifier = 1;
}

def Tile_AccumulateOp : Tile_Op<"accumulate", [AttrSizedOperandSegments]> {
  let summary = "Adds a tile to sums in global memory, atomically";
  let description = [{
    The indices name a row of `target`, which is contiguous and has an f32 for each
    element of the tile. Their order is whatever suits the target, so only
    `tile.collect` can read them. `staged` is as for `tile.store`.
  }];
  let arguments = (ins Tile_Regs:$value,
                       Arg<MemRefOf<[F32]>, "", [MemRead, MemWrite]>:$target,
                       Variadic<I32>:$indices, Optional<Tile_Ring>:$through,
                       UnitAttr:$staged);
  let assemblyFormat = !interleave(Tile_WriteFormat, " ");
  let hasVerifier = 1;
}

def Tile_CollectOp : Tile_Op<"collect"> {
  let summary = "Reads the sums of `tile.accumulate`";
  let description = [{
    The tiles that were added had the result's type, in a program of as many
    warpgroups.
  }];
  let arguments = (ins Arg<MemRefOf<[F32]>, "", [MemRead]>:$source,
                       Variadic<I32>:$indices);
  let results = (outs Tile_Regs:$result);
  let assemblyFormat = [{
    $source `[` $indices `]` attr-dict `:` type($source) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_AddDiagonalsOp : Tile_Op<"add_diagonals"> {
  let summary = "Adds up each diagonal of a tile in global memory, atomically";
  let description = [{
    The indices name an element of `target`. The tile's element in row r and column c
    is added `c - r` places further on in the last axis. Zeros may be added up to 64
    places past the last diagonal.
  }];
  let arguments = (ins Tile_Regs:$value,
                       Arg<MemRefOf<[F32]>, "", [MemRead, MemWrite]>:$target,
                       Variadic<I32>:$indices);
  let assemblyFormat = [{
    $value `,` $target `[` $indices `]` attr-dict `:` qualified(type($value)) `,`
    type($target)
  }];
  let hasVerifier = 1;
}

def Tile_ShareOp : Tile_Op<"share"> {
  let summary = "Moves a tile to shared memory, where every warp can read it";
  let description = [{
    It is a barrier of all that compute. The ring comes from `--tile-pipeline` or
    `--tile-prefetch`, which see to it that its next slot is free.
  }];
  let arguments = (ins Tile_Regs:$value, Optional<Tile_Ring>:$through);
  let results = (outs Tile_Shared:$result);
  let assemblyFormat = [{
    $value (`through` $through^ `:` qualified(type($through)))? attr-dict `:`
    qualified(type($value)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_RelayOp : Tile_Op<"relay", [Pure]> {
  let summary = "A scalar that only the producer computes";
  let description = [{
    The result is the operand, on which all threads agree. `--tile-specialize-warps`
    has the producer send it, which spares the consumers the work that leads to it.
    It has no lowering in a kernel with no producer, or in the body of a map.
  }];
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

def Tile_ZerosOp : Tile_Op<"zeros", [Pure]> {
  let summary = "A tile of zeros";
  let results = (outs Tile_Regs:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Tile_MatmulOp : Tile_ProductOp<"matmul", [Pure]> {
  let summary = "`a * b + accumulator`, in f32";
  let description = [{
    `b` is in shared memory. `a` may be in registers if it is not transposed, and
    both it and the result are split by rows. Of a `b` that is not transposed, it may
    take only the leading columns.

    Of a shared `a` that is not transposed, up to `held` leading columns are read only
    once, where the tile arrives, and stay in registers. That is for a product in a loop.
  }];
  let results = (outs Tile_Regs:$result);
}

def Tile_MapOp : Tile_Op<"map", [AttrSizedOperandSegments, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Runs scalar code for each element";
  let description = [{
    The body takes the element's row and column as i32, counted from `row` and
    `column`, then an element of each input. An input with one column is broadcast.
    One in shared memory gives the body the whole of the element's column, an
    argument for each row. Elements are f32 or i32. Only a map without results may
    write memory, and not what it reads.
  }];
  let arguments = (ins Variadic<Tile_Operand>:$inputs, Optional<I32>:$row,
                       Optional<I32>:$column);
  let results = (outs Variadic<Tile_Regs>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $inputs (`row` $row^)? (`column` $column^)? `:`
    functional-type($inputs, $results) attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// A type with the shape that the map runs over.
    RegsType getDomain();
  }];
}

def Tile_ArgmaxOp : Tile_Op<"argmax", [RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">,
    Tile_ColumnOf<"input", "floor">, Tile_ColumnOf<"input", "largest">,
    Tile_ColumnOf<"input", "place",
                  ".withElement(::mlir::IntegerType::get($_self.getContext(), 32))">]> {
  let summary = "Finds the largest value of each row, and its first column";
  let description = [{
    Each region is like the body of a `tile.map` of the input. `value` gives an
    element's value, and `bound`, if there is one, something that is never less. An
    element whose bound is below the row's `floor` may be passed over, and its value
    is then not computed.

    `ceiling` bounds many elements of a row at once. It is given the tile's first column
    and the largest of their inputs.

    NaN is passed over too. The place of a row whose largest is minus infinity means
    nothing.
  }];
  let arguments = (ins Tile_Regs:$input, Tile_Regs:$floor, I32:$row, I32:$column);
  let results = (outs Tile_Regs:$largest, Tile_Regs:$place);
  let regions = (region SizedRegion<1>:$value, MaxSizedRegion<1>:$bound,
                        MaxSizedRegion<1>:$ceiling);
  let assemblyFormat = [{
    $input `from` $floor `row` $row `column` $column `:` qualified(type($input))
    attr-dict-with-keyword $value (`bound` $bound^)? (`ceiling` $ceiling^)?
  }];
  let hasRegionVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield",
    [Pure, Terminator, ParentOneOf<["ArgmaxOp", "MapOp"]>]> {
  let summary = "Ends a region of `tile.map` or `tile.argmax`";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ /* Yields nothing. */ }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure]> {
  let summary = "Combines the columns of each row";
  let description = [{
    With n columns in the result, column c combines those congruent to c modulo n.
    n is 1 or 8. Stopping at 8 moves no data between threads, so a running sum
    stays there until the end.

    In a tile that is split by columns, each warpgroup reduces its own share to 8,
    so n is 8 for each warpgroup. Or n is 1: that is a barrier, with a ring from
    `--tile-pipeline`, and each warpgroup then holds the column.
  }];
  let arguments = (ins Tile_Combiner:$combiner, Tile_Regs:$input,
                       Optional<Tile_Ring>:$through);
  let results = (outs Tile_Regs:$result);
  let assemblyFormat = [{
    $combiner $input (`through` $through^ `:` qualified(type($through)))? attr-dict `:`
    qualified(type($input)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    bool crossesWarpgroups() {
      return getType().getSplit() == Split::Columns && getType().getColumns() == 1;
    }
  }];
}

def Tile_ConvertOp : Tile_Op<"convert", [Pure]> {
  let summary = "Rounds f32 to a 16-bit type, to nearest even";
  let description = [{
    Of an i32, it takes the low 16 bits as they are.
  }];
  let arguments = (ins Tile_Regs:$input);
  let results = (outs Tile_Regs:$result);
  let assemblyFormat = [{
    $input attr-dict `:` qualified(type($input)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_AdjustRowsOp : Tile_Op<"adjust_rows",
    [Pure, AllTypesMatch<["input", "result"]>, Tile_ColumnOf<"input", "amounts">]> {
  let summary = "Adds to or multiplies each row, by an amount that seldom changes it";
  let description = [{
    The amounts are finite. Rows whose amount is 0 for `add`, or 1 for `mul`, cost
    next to nothing.
  }];
  let arguments = (ins Tile_Combiner:$combiner, Tile_Regs:$input, Tile_Regs:$amounts);
  let results = (outs Tile_Regs:$result);
  let assemblyFormat =
    "$combiner $input `,` $amounts attr-dict `:` qualified(type($input))";
  let hasVerifier = 1;
  let hasFolder = 1;
}

//===----------------------------------------------------------------------===//
// Ops that overlap
//===----------------------------------------------------------------------===//

def Tile_RingOp : Tile_Op<"ring", [HasParent<"::mlir::gpu::GPUFuncOp">]> {
  let summary = "An empty ring";
  let description = [{
    `--tile-allocate` sets the byte offsets of its slots and of its barriers; in
    tensor memory, `slots` counts cells. There the slots may be `overlaid`: all are
    the same memory, which the warpgroups take in turn.
  }];
  let arguments = (ins OptionalAttr<I64Attr>:$slots, OptionalAttr<I64Attr>:$barriers,
                       UnitAttr:$overlaid);
  let results = (outs Res<Tile_Ring, "", [MemAlloc]>:$ring);
  let assemblyFormat = [{
    (`overlaid` $overlaid^)? (`slots` $slots^)? (`barriers` $barriers^)? attr-dict `:`
    qualified(type($ring))
  }];
  let extraClassDeclaration = [{
    /// What its slots take of each row of tensor memory.
    int64_t getCells();
  }];
}

def Tile_FillOp : Tile_Op<"fill", [AttrSizedOperandSegments]> {
  let summary = "Waits for a free slot, and starts a `tile.load` into it";
  let arguments = !con(
    (ins Tile_Ring:$ring, AnyMemRef:$source, Variadic<I32>:$indices,
         Variadic<I32>:$counts, UnitAttr:$across), Tile_Box);
  let assemblyFormat = [{
    $ring `,` $source `[` $indices `]` (`counts` `(` $counts^ `)`)? attr-dict `:`
    qualified(type($ring)) `,` type($source)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    SharedType getTileType() {
      return ::llvm::cast<SharedType>(getRing().getType().getSlot());
    }
  }];
}

def Tile_AcquireOp : Tile_Op<"acquire", [Tile_SlotOf<"ring", "tile">]> {
  let summary = "Waits for the ring's next tile";
  let description = [{
    Outside `tile.roles`, every warp helps to fill a ring. There this waits for all
    fills but the last `leaving`, and for all warps, and only then is the slot of a
    tile that was released before it free. Without `leaving`, it waits for nothing:
    the acquisition before it has.
  }];
  let arguments = (ins Tile_Ring:$ring,
                       OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$leaving);
  let results = (outs Tile_Shared:$tile);
  let assemblyFormat =
    "$ring (`leaving` $leaving^)? attr-dict `:` qualified(type($ring))";
}

def Tile_ReleaseOp : Tile_Op<"release"> {
  let summary = "Frees the slot of an acquired tile";
  let arguments = (ins Tile_Shared:$tile);
  let assemblyFormat = "$tile attr-dict `:` qualified(type($tile))";
}

def Tile_BarrierOp : Tile_Op<"barrier"> {
  let summary = "Waits for all warps, which frees the slots that they have released";
  let assemblyFormat = "attr-dict";
}

def Tile_SendOp : Tile_Op<"send", [Tile_SlotOf<"ring", "value">]> {
  let summary = "Waits for a free slot, and puts a scalar in it";
  let arguments = (ins Tile_Ring:$ring, I32:$value);
  let assemblyFormat = "$ring `,` $value attr-dict `:` qualified(type($ring))";
}

def Tile_ReceiveOp : Tile_Op<"receive", [Tile_SlotOf<"ring", "value">]> {
  let summary = "Waits for the ring's next scalar, and frees its slot";
  let arguments = (ins Tile_Ring:$ring);
  let results = (outs I32:$value);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def Tile_StartOp : Tile_ProductOp<"start"> {
  let summary = "Starts a `tile.matmul`";
  let results = (outs Tile_Pending:$result);
}

def Tile_WaitOp : Tile_Op<"wait", [TypesMatchWith<
    "the result is the product's", "product", "result",
    "::llvm::cast<PendingType>($_self).getResult()">]> {
  let summary = "Waits for a product";
  let description = [{
    The product was started in the same block. Products finish in order, and those
    started later stay in flight.
  }];
  let arguments = (ins Tile_Pending:$product);
  let results = (outs Tile_Regs:$result);
  let assemblyFormat = "$product attr-dict `:` qualified(type($product))";
  let hasVerifier = 1;
}

def Tile_RolesOp : Tile_Op<"roles",
    [SingleBlock, NoTerminator, NoRegionArguments, HasParent<"::mlir::gpu::GPUFuncOp">]> {
  let summary = "Runs a producer beside the warpgroups that compute";
  let description = [{
    The producer is one thread, and holds no tile. Each of the `issuers` is one
    warp, which runs `tile.issue`. Roles meet only in rings.
  }];
  let regions = (region SizedRegion<1>:$producer, SizedRegion<1>:$consumers,
                        VariadicRegion<SizedRegion<1>>:$issuers);
  let assemblyFormat = [{
    `producer` $producer (`issuers` $issuers^)? `consumers` $consumers attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Tile_TakeTurnOp : Tile_Op<"take_turn"> {
  let summary = "Waits until the previous warpgroup has passed the turn";
  let description = [{
    The first warpgroup starts with it. Taking turns at the tensor cores puts one
    warpgroup's scalar work under another's products.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_PassTurnOp : Tile_Op<"pass_turn"> {
  let summary = "Passes the turn to the next warpgroup";
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Ops on tensor memory
//===----------------------------------------------------------------------===//

def Tile_IssueOp : Tile_Op<"issue", [AttrSizedOperandSegments]> {
  let summary = "Starts a product into each slot of a ring, once that is free";
  let description = [{
    The product is the sum over `a` of each times `b`, and is added to what the slot
    held if `keep` is true. An `a` that is a ring gives its next tiles, which are
    freed when they have been read. So is a shared tile that is released after this.
  }];
  let arguments = (ins Variadic<AnyTypeOf<[Tile_Shared, Tile_TmemRing]>>:$a,
                       Tile_Shared:$b, Tile_TmemRing:$ring, Optional<I1>:$keep,
                       UnitAttr:$transpose_b);
  let assemblyFormat = [{
    `[` $a `]` `,` $b (`transposed` $transpose_b^)? `into` $ring (`keep` $keep^)?
    attr-dict `:` `[` type($a) `]` `,` qualified(type($b)) `,` qualified(type($ring))
  }];
  let hasVerifier = 1;
}

def Tile_PutOp : Tile_Op<"put"> {
  let summary = "Waits for a free slot, and writes a product's left operand to it";
  let arguments = (ins Tile_TmemRing:$ring, Tile_Regs:$value);
  let assemblyFormat = [{
    $ring `,` $value attr-dict `:` qualified(type($ring)) `,` qualified(type($value))
  }];
  let hasVerifier = 1;
}

def Tile_FetchOp : Tile_Op<"fetch"> {
  let summary = "Reads a product into registers, from `column` on";
  let description = [{
    A fetch of the first column waits for the product, and one of the last frees
    the slot.
  }];
  let arguments = (ins Tile_TmemRing:$ring,
      DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$column);
  let results = (outs Tile_Regs:$result);
  let assemblyFormat = [{
    $ring (`column` $column^)? attr-dict `:` qualified(type($ring)) `->`
    qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_RescaleOp : Tile_Op<"rescale"> {
  let summary = "Waits for a product, multiplies its rows in place, and frees the slot";
  let description = [{
    As for `tile.adjust_rows`, rows whose factor is 1 cost next to nothing.
  }];
  let arguments = (ins Tile_TmemRing:$ring, Tile_Regs:$factors);
  let assemblyFormat = [{
    $ring `,` $factors attr-dict `:` qualified(type($ring)) `,` qualified(type($factors))
  }];
  let hasVerifier = 1;
}

#endif // ATTN_DIALECT_TILE_IR_TILEOPS_TD
