#include "ir/analysis/nesting.h"

namespace adjoin::ir {

Nesting::Nesting(Function& fn) : body_(&fn.body) { visit({.region = body_}); }

void Nesting::visit(const Place& place) {
  for (Op* op : place.region->ops) {
    Place& own = places_[op] = place;
    own.span.first = ++count_;
    for (Region& inner : op->regions) {
      visit({.region = &inner,
             .parent = op,
             .loop = is_loop(op->code) ? op : place.loop,
             .is_doomed = place.is_doomed || inner.ends_in_exit()});
    }
    own.span.last = count_;
  }
}

Region* Nesting::region(const Value& value) const {
  if (value.op == nullptr) return body_;
  return value.kind == ValueKind::argument ? &value.op->body() : region(*value.op);
}

bool Nesting::defines(const Op& outer, const Value& value) const {
  if (value.op == nullptr) return false;
  return value.op == &outer ? value.kind == ValueKind::argument : contains(outer, *value.op);
}

}  // namespace adjoin::ir
