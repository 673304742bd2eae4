#include <numeric>

#include "ir/passes/finish.h"

namespace adjoin::ir {

void classify_accesses(Module& module, const Origins& origins) {
  std::vector<PlaceId> leader(origins.places().size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](PlaceId place) {
    while (leader[place] != place) place = leader[place] = leader[leader[place]];
    return place;
  };
  std::vector<Op*> accesses;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](Op& op) {
      if (!is_access(op) || origins.touched(op).empty()) return;
      accesses.push_back(&op);
      const PlaceId first = origins.touched(op).front();
      for (const PlaceId place : origins.touched(op)) leader[find(place)] = find(first);
    });
  }
  for (Op* op : accesses) op->alias_class = find(origins.touched(*op).front()) + 1;
}

}  // namespace adjoin::ir
