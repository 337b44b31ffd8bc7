//===- AttnOps.td - Ops of the attn dialect ----------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_ATTNOPS_TD
#define ATTN_DIALECT_ATTN_IR_ATTNOPS_TD

include "attn/Dialect/Attn/IR/DecodeOps.td"
include "attn/Dialect/Attn/IR/DeformableOps.td"
include "attn/Dialect/Attn/IR/DenseOps.td"
include "attn/Dialect/Attn/IR/GatherOps.td"
include "attn/Dialect/Attn/IR/GumbelOps.td"
include "attn/Dialect/Attn/IR/IndexedOps.td"
include "attn/Dialect/Attn/IR/MergeOps.td"
include "attn/Dialect/Attn/IR/NeighborhoodOps.td"
include "attn/Dialect/Attn/IR/OnlineOps.td"
include "attn/Dialect/Attn/IR/SkipListOps.td"

#endif // ATTN_DIALECT_ATTN_IR_ATTNOPS_TD
