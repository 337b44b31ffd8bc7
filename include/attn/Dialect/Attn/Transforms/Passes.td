//===- Passes.td - Passes on the attn dialect --------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_PASSES_TD
#define ATTN_DIALECT_ATTN_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def RaisePass : Pass<"attn-raise"> {
  let summary = "Rewrite attention that is spelled out in linalg as attn.dense";
  let description = [{
    Takes a product of q and k, elementwise work on the scores, a softmax and a product
    with v, on tensors. Ops may be named or generic, with transposes, reshapes,
    broadcasts and casts between them. Scores that `attn.dense` cannot express give an
    `attn.online` with a `score` region. A remark says why a near match was left.

    The result changes only by rounding, except that a query whose scores are all minus
    infinity gives zeros in place of NaN. A guard that gives such a query zeros is dropped,
    and constant factors on q and k join the scale. Where q, k and v are widened from 16 bits
    and the result is only rounded back, the op works in those 16 bits, on the tensor cores.
  }];
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "AttnDialect",
    "linalg::LinalgDialect", "math::MathDialect", "tensor::TensorDialect"];
}

def OutlinePass : Pass<"attn-outline", "ModuleOp"> {
  let summary = "Move attention ops into a module of their own, behind calls";
  let description = [{
    Each op of the dialect, which must be on tensors, becomes a call. It moves to a
    public function of a new module, which `attn-compile` takes as it is; equal ops
    share one. Scalar constants and empty outputs go with it, and no other op of the host
    changes. The host gets private declarations with upstream's C interface, which
    `attn-compile --mlir-interface` defines.
  }];
  let options = [
    Option<"moduleName", "name", "std::string", "\"attention\"",
           "The name of the module, and the start of its functions' names (default: attention)">,
    Option<"file", "file", "std::string", "",
           "Write the module to this file, instead of nesting it in the host's">];
  let dependentDialects = [
    "bufferization::BufferizationDialect", "func::FuncDialect"];
}

def DifferentiatePass : Pass<"attn-differentiate", "ModuleOp"> {
  let summary = "Add a backward function for each attn.differentiable one";
  let description = [{
    A public function `@f` with the attribute `attn.differentiable` returns
    results of one attention op: out, and lse or the index unless the op is
    `attn.merge`. The pass adds `@f_backward`, which holds that op's `_backward`.
    It takes `@f`'s inputs, then its results, then a gradient for each float
    result.

    It returns, in the order of the inputs, a gradient for each float tensor that
    is q, k, v, a bias, slopes, a sink, a part or an lse, or that `score`,
    `weight`, `initial` or `output` reads. Scalars have none, and neither has an input
    marked `attn.constant`. Any other op that uses the elements of a float tensor
    input is an error, since the gradient would miss that use.

    `@f` may instead be made of elementwise `linalg` ops alone. Then each float tensor
    input has a gradient, which is summed in a fixed order where the input is broadcast.

    The attribute may be a dictionary of `deterministic` and, for hard attention,
    `tau`.
  }];
  let dependentDialects = [
    "arith::ArithDialect", "cf::ControlFlowDialect", "linalg::LinalgDialect",
    "math::MathDialect", "scf::SCFDialect", "tensor::TensorDialect"];
}

def CheckShapesPass : Pass<"attn-check-shapes"> {
  let summary = "Assert the relations between dynamic sizes";
  let description = [{
    Puts a `cf.assert` before an op for each rule that its verifier cannot
    check, because a size is dynamic, and for the rules on scalars, such as
    `dropout`, `tau`, `points` and `grid`. It runs before `--attn-generalize`, so that
    an error names the op that the user wrote. The operands of an elementwise `linalg`
    op must agree in size.
  }];
  let dependentDialects = [
    "arith::ArithDialect", "cf::ControlFlowDialect", "memref::MemRefDialect",
    "tensor::TensorDialect"];
}

def GeneralizePass : Pass<"attn-generalize"> {
  let summary = "Rewrite each variant as attn.online, attn.gather and linalg";
  let description = [{
    `attn.dense`, `attn.varlen`, `attn.decode`, `attn.gumbel` and `attn.neighborhood`
    become one `attn.online`, and a neighborhood's extra keys a second. `attn.merge`
    becomes `linalg.generic`, unless it is stacked. `attn.skip_list` becomes an `attn.online` that walks a table
    and votes, between loops that turn the read list into the table and the votes
    into the written list. A backward op becomes an `attn.online_backward` with
    the same regions, but `attn.merge_backward` becomes `linalg.generic` too.
    `attn.deformable` and `attn.deformable_points` become an `attn.gather`, and their
    backward ops an `attn.gather_backward`. The ops must be on tensors.
  }];
  let dependentDialects = [
    "arith::ArithDialect", "linalg::LinalgDialect", "math::MathDialect",
    "scf::SCFDialect", "tensor::TensorDialect"];
}

def FusePass : Pass<"attn-fuse"> {
  let summary = "Join elementwise ops with each other and with the attention before them";
  let description = [{
    An elementwise op is a `linalg` op on tensors whose loops are all parallel. One
    that feeds another is computed inside it. If its result has other uses, the joined
    op stores that too. Where it is broadcast it is computed again for each element,
    unless its body holds a loop or a read. No rounding is removed.

    An elementwise op that is the only user of the out of a softmax `attn.online` becomes
    its `output` region, if its results are bf16, f16 or f32 and have out's order of axes.
  }];
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "linalg::LinalgDialect",
    "tensor::TensorDialect"];
}

def BufferizePass : Pass<"attn-bufferize", "ModuleOp"> {
  let summary = "Turn public functions into entries that fill buffers";
  let description = [{
    Each result of a public function `@f` becomes an argument that the caller
    provides, after the inputs. All of them are memrefs of any strides, and inputs
    are never written. A new function `@f.shapes` takes the inputs, makes `@f`'s
    assertions and returns the sizes of its results, so those must not depend on
    the contents of a tensor. The rest is one-shot bufferization.
  }];
  let dependentDialects = [
    "arith::ArithDialect", "bufferization::BufferizationDialect",
    "linalg::LinalgDialect", "memref::MemRefDialect", "tensor::TensorDialect"];
}

def SplitKeysPass : Pass<"attn-split-keys"> {
  let summary = "Divide the keys of attn.online among blocks, and merge the parts";
  let description = [{
    Takes each `attn.online` on buffers that has `splits`. A few queries cannot fill a
    GPU, so each split becomes a batch of its own, with f32 results, and a stacked
    `attn.merge` joins them and runs the `output` region. The query heads that share a
    key head become rows of one product, unless `visit` depends on the head.

    A batch's keys are divided evenly, in units of 64, so a row's result depends only on
    its own keys and on the number of splits. Where that is 0, the pass takes as many as
    fill the multiprocessors.
  }];
  let options = [
    Option<"multiprocessors", "multiprocessors", "int64_t", "132",
           "How many there are to fill (default: 132)">];
  let dependentDialects = [
    "arith::ArithDialect", "cf::ControlFlowDialect", "linalg::LinalgDialect",
    "memref::MemRefDialect", "scf::SCFDialect"];
}

def TilePass : Pass<"attn-tile"> {
  let summary = "Tile attn.online into an scf.forall over query tiles";
  let description = [{
    Each tile is one head's `queries` rows against all of its keys. On tensors,
    an op that votes needs tiles that are multiples of its table's, since tiles
    that share a row of votes cannot be inserted in parallel. An op with a grid,
    offsets or splits is left whole.
  }];
  let options = [
    Option<"queries", "queries", "int64_t", "128", "The rows of a tile (default: 128)">];
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "memref::MemRefDialect",
    "scf::SCFDialect", "tensor::TensorDialect"];
}

def DecomposePass : Pass<"attn-decompose"> {
  let summary = "Rewrite attention in upstream dialects alone";
  let description = [{
    Generalises any variant, and writes `attn.online` as loops over blocks of
    queries and of keys, in `scf` and `linalg` on f32 scratch buffers. Memory does
    not grow with the length. The loops are sequential: run `--attn-tile` first for
    parallel ones around them. With a grid or offsets they are parallel already, and
    so are those of a stacked `attn.merge`.

    Queries are the innermost axis of the scratch buffers, so a CPU vectorises
    across them whatever the layout of k and v. With `queries=1`, a block is the
    work of one GPU thread. An op on tensors is bridged to buffers with
    `bufferization` ops.

    `attn.online_backward` becomes an `scf.forall` over blocks of keys, for dk and
    dv, and one over blocks of queries, for dq. In the first, the two sizes swap
    roles.

    `attn.gather`, `attn.indexed_neighborhood`, their backward ops, `attn.nearest4` and
    the ops that make plans become parallel loops too. Keys are split first, where an
    op has `splits`.
  }];
  let options = [
    Option<"queries", "queries", "int64_t", "64",
           "The queries of a block; a divisor of 128 (default: 64)">,
    Option<"keys", "keys", "int64_t", "64",
           "The keys of a block; a divisor of 128 (default: 64)">];
  let dependentDialects = [
    "arith::ArithDialect", "bufferization::BufferizationDialect",
    "cf::ControlFlowDialect", "linalg::LinalgDialect", "math::MathDialect",
    "memref::MemRefDialect", "scf::SCFDialect", "tensor::TensorDialect"];
}

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_PASSES_TD
