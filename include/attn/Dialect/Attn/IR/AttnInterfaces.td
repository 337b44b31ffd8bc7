//===- AttnInterfaces.td - Interfaces of the attn dialect --*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_ATTNINTERFACES_TD
#define ATTN_DIALECT_ATTN_IR_ATTNINTERFACES_TD

include "mlir/IR/OpBase.td"

def Attn_ShapeRulesOpInterface : OpInterface<"ShapeRulesOpInterface"> {
  let cppNamespace = "::mlir::attn";
  let description = [{
    States the relations between an op's sizes once. The verifier checks the
    static ones, and `--attn-check-shapes` asserts the rest at run time.
  }];
  let methods = [
    InterfaceMethod<"Lists the rules. The ranks must be right already.",
      "::mlir::attn::ShapeRules", "getShapeRules">
  ];
}

def Attn_OnlineOpInterface : OpInterface<"OnlineOpInterface"> {
  let cppNamespace = "::mlir::attn";
  let description = [{
    What `attn.online` and `attn.online_backward` share: the same regions over
    the same pairs.
  }];
  let methods = !listconcat(
    !foreach(name, ["getQuery", "getKey", "getValue", "getScale", "getTable"],
             InterfaceMethod<"", "::mlir::Value", name>),
    !foreach(name, ["getVisit", "getScore", "getMask", "getWeight", "getInitial",
                    "getOutput"],
             InterfaceMethod<"", "::mlir::Region &", name>),
    [InterfaceMethod<"", "::mlir::attn::TileShape", "getTileShape">,
     InterfaceMethod<"", "::mlir::OperandRange", "getGrid">,
     InterfaceMethod<"", "::mlir::OperandRange", "getOffsets">,
     InterfaceMethod<"", "std::optional<::llvm::ArrayRef<int64_t>>", "getDilation">,
     InterfaceMethod<"", "bool", "getArgmax">]);
}

#endif // ATTN_DIALECT_ATTN_IR_ATTNINTERFACES_TD
