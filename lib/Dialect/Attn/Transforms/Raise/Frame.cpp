//===- Frame.cpp - Between a front end's axes and ours --------------------===//

#include "Frame.h"

#include "attn/Support/Generic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn::raising {

namespace {

/// Says which axes of two tensors hold the same index. Neighbours with one
/// label share it, and a unit has none.
using Labels = SmallVector<std::optional<unsigned>, 4>;

} // namespace

/// Batch axes share a label, unless they are to stay `apart`.
static Labels labelsOf(ArrayRef<Meaning> axes, bool apart) {
  return llvm::map_to_vector<4>(
      axes, [&](Meaning axis) -> std::optional<unsigned> {
        if (axis.role == Role::Unit)
          return std::nullopt;
        return axis.role == Role::Batch && !apart
                   ? 0
                   : 16 * static_cast<unsigned>(axis.role) + axis.place;
      });
}

static SmallVector<unsigned> withoutUnits(const Labels &labels) {
  SmallVector<unsigned> kept;
  for (std::optional<unsigned> label : labels)
    if (label)
      kept.push_back(*label);
  return kept;
}

static SmallVector<ReassociationIndices> groupsOf(const Labels &labels) {
  SmallVector<ReassociationIndices> groups(1);
  std::optional<unsigned> last;
  for (auto [axis, label] : llvm::enumerate(labels)) {
    if (label && last && label != last)
      groups.emplace_back();
    last = label ? label : last;
    groups.back().push_back(static_cast<int64_t>(axis));
  }
  return last ? groups : SmallVector<ReassociationIndices>();
}

/// Whether a reshape leads from one order of axes to the other.
static bool isReshape(ArrayRef<Meaning> from, ArrayRef<Meaning> to) {
  auto indices = [](ArrayRef<Meaning> axes) {
    SmallVector<unsigned> labels = withoutUnits(labelsOf(axes, false));
    labels.erase(llvm::unique(labels), labels.end());
    return labels;
  };
  auto isInOrder = [](ArrayRef<Meaning> axes) {
    return llvm::is_sorted(withoutUnits(labelsOf(axes, true)));
  };
  return isInOrder(from) && isInOrder(to) && indices(from) == indices(to);
}

static Value castTo(Emitter &e, Value tensor, Type type) {
  return e.createOrFold<tensor::CastOp>(type, tensor);
}

static Value reshape(Emitter &e, Value source, const Labels &from,
                     const Labels &to, ArrayRef<Expr> sizes) {
  auto mixed = getAsOpFoldResult(toValues(sizes));
  auto type = RankedTensorType::get(decomposeMixedValues(mixed).first,
                                    getElementTypeOrSelf(source));
  if (auto groups = groupsOf(from); groups.size() < from.size())
    source = tensor::CollapseShapeOp::create(e, source, groups);
  auto groups = groupsOf(to);
  source = castTo(e, source,
                  tensor::CollapseShapeOp::inferCollapsedType(type, groups));
  if (groups.size() == to.size())
    return source;
  return tensor::ExpandShapeOp::create(e, type, source, groups, mixed);
}

static bool isOne(Expr size) { return matchPattern(Value(size), m_One()); }

/// Our four axes, of which those of size 1 are units.
static Meanings meaningsOf(ArrayRef<Expr> sizes, Role third, Role fourth) {
  Meanings axes{{Role::Batch, 0}, {Role::Batch, 1}, {third}, {fourth}};
  for (auto [axis, size] : llvm::zip(axes, sizes))
    if (isOne(size))
      axis = {};
  return axes;
}

Frame::Frame(Emitter &e, const Tensors &tensors)
    : e(e), tensors(tensors), batch(getSources(tensors.q).back().batch),
      batches(e.index(1)), heads(e.index(1)) {
  for (unsigned place : llvm::seq<unsigned>(batch.axes.size()))
    batches = batches * std::exchange(heads, sizeOf(batch, place));
}

Expr Frame::sizeOf(const Batch &of, unsigned place) {
  return e.dim(of.tensor, of.axes[place]);
}

Expr Frame::sizeOf(const Placed &placed, Role role) {
  std::optional<unsigned> axis = placed.find({role});
  return axis ? e.dim(placed.tensor, *axis) : e.index(1);
}

Exprs Frame::indicesOf(const Placed &placed, const Point &at) {
  Exprs places(placed.batch.axes.size());
  if (placed.has(Role::Batch) && placed.batch == batch && places.size() <= 2) {
    places.front() = at.batch;
    places.back() = at.head;
  } else if (placed.has(Role::Batch)) {
    Expr flat = at.batch * heads + at.head;
    for (unsigned place : llvm::reverse(llvm::seq<unsigned>(places.size()))) {
      Expr size = max(sizeOf(placed.batch, place), 1);
      places[place] = flat % size;
      flat = flat / size;
    }
  }
  return llvm::map_to_vector(placed.axes, [&](Meaning axis) {
    switch (axis.role) {
    case Role::Batch:
      return places[axis.place];
    case Role::Query:
      return at.query;
    case Role::Key:
      return at.key;
    case Role::Channel:
      return at.channel;
    case Role::Unit:
      break;
    }
    return e.index(0);
  });
}

int64_t Frame::groupOf(const Placed &placed) const {
  if (placed.hasWholeBatch())
    return 1;
  unsigned last = placed.batch.axes.size() - 1;
  int64_t group = placed.batch.getStaticSize(last);
  std::optional<int64_t> all = getConstantIntValue(Value(heads));
  bool sharesLast =
      placed.count(Role::Batch) == last && !placed.find({Role::Batch, last});
  return sharesLast && group > 0 && all && *all % group == 0 ? group : 0;
}

Value Frame::getTokens(const Placed &placed, Role role, Expr length,
                       int64_t group) {
  Exprs sizes{batches, heads / group, length, sizeOf(placed, Role::Channel)};
  Meanings axes = meaningsOf(sizes, role, Role::Channel);
  SmallVector<Placed> sources = getSources(placed);
  for (const Placed &source : llvm::reverse(sources)) {
    if (groupOf(source) != group || !isReshape(source.axes, axes))
      continue;
    if (source.axes == axes && source.batch == batch)
      return source.tensor;
    return reshape(e, source.tensor, labelsOf(source.axes, false),
                   labelsOf(axes, false), sizes);
  }
  const Placed &first = sources.back();
  Value copy =
      allocate(e, Storage::Tensor, sizes, getElementTypeOrSelf(first.tensor));
  return tabulate(e, copy, [&](ArrayRef<Expr> x) {
    return e.read(first.tensor,
                  indicesOf(first, {x[0], x[1] * group, x[2], x[2], x[3]}));
  });
}

std::array<Value, 3> Frame::getTokens() {
  const auto &[q, k, v, out] = tensors;
  int64_t group = groupOf(getSources(k).back());
  if (group == 0 || group != groupOf(getSources(v).back()))
    group = 1;
  Expr keys = sizeOf(v, Role::Key);
  return {getTokens(q, Role::Query, sizeOf(out, Role::Query), 1),
          getTokens(k, Role::Key, keys, group),
          getTokens(v, Role::Key, keys, group)};
}

Value Frame::getEmptyOut(Type element) {
  return allocate(e, Storage::Tensor,
                  {batches, heads, sizeOf(tensors.out, Role::Query),
                   sizeOf(tensors.v, Role::Channel)},
                  element);
}

Value Frame::restore(Value out) {
  const Placed &theirs = tensors.out;
  Type type = theirs.tensor.getType();
  Placed ours{out, meaningsOf(e.dims(out), Role::Query, Role::Channel), {}};
  Exprs sizes = e.dims(theirs.tensor);
  Type element = getElementTypeOrSelf(type);
  if (isReshape(ours.axes, theirs.axes)) {
    if (ours.axes != theirs.axes || !(theirs.batch == batch))
      out = reshape(e, out, labelsOf(ours.axes, false),
                    labelsOf(theirs.axes, false), sizes);
    if (getElementTypeOrSelf(out) != element)
      out = addUp(e, out, allocate(e, Storage::Tensor, e.dims(out), element));
    return castTo(e, out, type);
  }
  Value copy = allocate(e, Storage::Tensor, sizes, element);
  copy = tabulate(e, copy, [&](ArrayRef<Expr> x) {
    auto indexOf = [&](Meaning meaning) {
      std::optional<unsigned> axis = theirs.find(meaning);
      return axis ? x[*axis] : e.index(0);
    };
    Expr flat = e.index(0), divisor = max(heads, 1);
    for (unsigned place : llvm::seq<unsigned>(theirs.batch.axes.size()))
      flat = flat * sizeOf(theirs.batch, place) + indexOf({Role::Batch, place});
    return e.read(out, {flat / divisor, flat % divisor, indexOf({Role::Query}),
                        indexOf({Role::Channel})});
  });
  return castTo(e, copy, type);
}

bool Frame::fitsPairs(const Placed &placed) const {
  return placed.tensor &&
         llvm::is_sorted(withoutUnits(labelsOf(placed.axes, true))) &&
         (!placed.has(Role::Batch) || placed.hasWholeBatch() ||
          (placed.batch == batch && batch.axes.size() == 2));
}

Value Frame::getPairs(const Placed &placed) {
  bool apart = !placed.hasWholeBatch();
  auto unlessBroadcast = [&](Expr size, unsigned place) {
    return !apart || placed.find({Role::Batch, place}) ? size : e.index(1);
  };
  Exprs sizes{unlessBroadcast(batches, 0), unlessBroadcast(heads, 1),
              sizeOf(placed, Role::Query), sizeOf(placed, Role::Key)};
  Meanings axes = meaningsOf(sizes, Role::Query, Role::Key);
  if (placed.axes == axes && (apart || placed.batch == batch))
    return placed.tensor;
  return reshape(e, placed.tensor, labelsOf(placed.axes, apart),
                 labelsOf(axes, apart), sizes);
}

Expr Frame::emit(const Formula &formula, const Point &at, const Formula *whose,
                 Expr product) {
  DenseMap<const Formula *, Value> emitted;
  std::function<Value(const Formula &)> valueOf;
  auto emitOne = [&](const Formula &part) -> Value {
    const Placed &stored = part.stored;
    if (whose && part.isSame(*whose))
      return product.to(getElementTypeOrSelf(stored.tensor));
    switch (part.kind) {
    case Formula::Kind::Index:
      return indicesOf(stored, at).front();
    case Formula::Kind::Outer:
      return part.value;
    case Formula::Kind::Constant:
      return arith::ConstantOp::create(e, part.constant);
    case Formula::Kind::Step:
      break;
    default:
      return e.read(stored.tensor, indicesOf(stored, at));
    }
    Operation *step = part.value.getDefiningOp();
    IRMapping operands;
    for (auto [old, operand] : llvm::zip(step->getOperands(), part.operands))
      operands.map(old, valueOf(*operand));
    return e.clone(*step, operands)->getResult(0);
  };
  valueOf = [&](const Formula &part) {
    if (!emitted.contains(&part))
      emitted.try_emplace(&part, emitOne(part));
    return emitted.at(&part);
  };
  return e(valueOf(formula));
}

} // namespace mlir::attn::raising
