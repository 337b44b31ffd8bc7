//===- Worker.h - One thread's part in a sweep over lists -------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_INDEXED_WORKER_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_INDEXED_WORKER_H

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Dialect/Attn/Transforms/Indexed/Plans.h"

namespace mlir::attn {

/// A worker owns one or two rows of one head, queries or keys, and meets
/// `width` rows of the other side in each step. Sweeps are written over this
/// class; a subclass says how threads hold rows, and how they multiply them.
///
/// Lists of values go own row by own row. The `Exprs` that stand for rows are
/// opaque, and those that are passed by value are used up.
class Worker {
public:
  Worker(Expr batch, Expr head, Exprs rows, int64_t width)
      : e(batch.getEmitter()), batch(batch), head(head), rows(std::move(rows)),
        width(width) {}
  virtual ~Worker() = default;

  Emitter &e;
  /// As i32. A row may lie past the last.
  Expr batch, head;
  Exprs rows;
  int64_t width;

  // Own rows, of `[B,H,L,C]` arrays.

  virtual Exprs zeros(Value like) = 0;
  virtual Exprs load(Value tokens) = 0;
  /// The head's row of `[H,C]`, once for each own row.
  virtual Exprs loadBlank(Value blank) = 0;
  virtual void store(ArrayRef<Expr> own, Value tokens) = 0;
  virtual Exprs dot(ArrayRef<Expr> a, ArrayRef<Expr> b) = 0;
  virtual Exprs scale(Exprs own, ArrayRef<Expr> factors) = 0;
  virtual Exprs add(Exprs own, ArrayRef<Expr> terms) = 0;

  // The rows of a step.

  /// A row that is out of range is zeros.
  struct Others {
    Value tokens;
    Expr head;
    Exprs rows;
    /// What a subclass has loaded.
    SmallVector<Exprs, 0> loaded = {};
  };

  /// Starts any loads, so that all of a step's are in flight together.
  virtual Others fetch(Others others) { return others; }
  /// The dot product of each own row with each other.
  virtual Exprs multiply(ArrayRef<Expr> own, const Others &others) = 0;
  /// Adds each other row to each sum, with the weight of that pair.
  virtual Exprs accumulate(Exprs sums, ArrayRef<Expr> weights,
                           const Others &others) = 0;

  /// Workers may share an own row, and meet different others. This combines
  /// the values of all that do.
  virtual Expr share(Expr x, function_ref<Expr(Expr, Expr)>) { return x; }

  // Elements.

  /// `Packed` promises a last stride of 1, and that no access is misaligned or
  /// runs past the end of a row.
  enum class Layout : uint8_t { Any, Packed };

  /// `count` elements from `at` on, along the last axis, in their own type.
  /// Where either of the last two indices is out of range, they are 0. The last
  /// index is a multiple of `count`.
  virtual Exprs read(Value array, ArrayRef<Expr> at, int64_t count,
                     Layout layout = Layout::Any);
  virtual void write(ArrayRef<Expr> elements, Value array, ArrayRef<Expr> at,
                     Layout layout = Layout::Any);

  // Loops. Each step may assign to the lists of `state`.

  using State = ArrayRef<Exprs *>;
  using Step = function_ref<void(const Exprs &others, const Exprs &slots)>;

  void repeat(Expr times, State state, function_ref<void(Expr)> body);

  /// Over the members of own queries. A step has their keys, and for each query
  /// the first of their slots, which is past the last if they are not its own.
  virtual void walkMembers(Value members, State state, Step step);

  /// Over the slots that name the own key. A step has their queries, and for
  /// each its slot, which is negative if it names another key.
  virtual void walkEntries(const Reverse &reverse, State state, Step step);

protected:
  Expr isInRange(Value array, ArrayRef<Expr> at);

  /// A bound of the own key's block.
  Expr readBound(const Reverse &reverse, Expr part);

  /// At a negative place is an entry that has no query.
  Expr readEntry(const Reverse &reverse, Expr place);
  /// One step of `walkEntries`.
  void visitEntries(ArrayRef<Expr> entries, Step step);
};

/// On the host: what runs workers. Each call may build `body` more than once.
class Crew {
public:
  using Body = function_ref<void(Worker &)>;

  virtual ~Crew() = default;

  virtual int64_t getWidth() const = 0;
  /// `tokens` or a copy, in a form that a worker can load and fetch.
  virtual Value makeFetchable(Value tokens) { return tokens; }

  /// Each has a worker for every row of `like`. Those of the first may walk
  /// members, and those of the second entries.
  virtual void forEachQuery(Value like, Body body) { forEachRow(like, body); }
  virtual void forEachKey(Value like, Body body) { forEachRow(like, body); }
  virtual void forEachRow(Value like, Body body) = 0;
};

/// Each writes what replaces an op on buffers.
void sweep(Emitter &e, IndexedNeighborhoodOp op, Crew &crew);
void sweep(Emitter &e, IndexedNeighborhoodBackwardOp op, Crew &crew);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_INDEXED_WORKER_H
