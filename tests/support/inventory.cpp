// Lists every leaf that some values reach.
#include "tests/support/inventory.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <stdexcept>

namespace adjoin::testing {

using ir::interpreter::Array;
using ir::interpreter::Datum;
using ir::interpreter::Object;

void Inventory::add(const ir::Type& type, const Datum& primal, const Datum* shadow) {
  const std::size_t first = cells_.size();
  const auto copy = [&](const Datum& value) {
    return copies_.emplace_back(leaves_of(type, value)).data();
  };
  list(type, copy(primal), shadow != nullptr ? copy(*shadow) : nullptr);
  follow(first);
}

void Inventory::list(const ir::Type& type, Datum* primal, Datum* shadow) {
  std::size_t k = 0;
  for (const ir::Leaf& leaf : leaves(type)) {
    const auto [place, is_new] = places_.try_emplace(primal + k, cells_.size());
    if (is_new) cells_.push_back({leaf.type, primal + k});
    Cell& cell = cells_[place->second];
    if (cell.shadow == nullptr && shadow != nullptr) cell.shadow = shadow + k;
    routes_ += " " + std::to_string(place->second);
    ++k;
  }
}

void Inventory::follow(std::size_t first) {
  for (std::size_t k = first; k < cells_.size(); ++k) {
    if (!cells_[k].type.is_reference()) continue;
    const Datum primal = *cells_[k].primal;
    const Datum shadow = cells_[k].shadow != nullptr ? *cells_[k].shadow : Datum();
    routes_ += "\ncell " + std::to_string(k) + " reaches";
    if (primal.object != nullptr) follow_object(*primal.object, shadow.object);
    follow_array(primal.array, shadow.array);
  }
}

void Inventory::follow_array(const Array* primal, const Array* shadow) {
  if (primal == nullptr || primal->buffer == nullptr) return;
  if (primal->buffer->freed) throw std::runtime_error("a freed array can still be reached");
  const bool has_shadow = shadow != nullptr && shadow->buffer != nullptr;
  if (has_shadow && (shadow->shape != primal->shape || shadow->buffer->freed)) {
    throw std::runtime_error("an array's shadow has another shape, or was freed");
  }
  for (const std::int64_t size : primal->shape) routes_ += " [" + std::to_string(size) + "]";
  const auto primals = primal->elements();
  const auto shadows = has_shadow ? shadow->elements() : primals;
  for (std::size_t k = 0; k < primals.size(); ++k) {
    list(primal->buffer->element, primals[k].data(), has_shadow ? shadows[k].data() : nullptr);
  }
}

void Inventory::follow_object(Object& primal, Object* shadow) {
  if (shadow != nullptr && shadow->layout->name != primal.layout->name) {
    throw std::runtime_error("an object's shadow has another layout");
  }
  routes_ += " @" + primal.layout->name;
  for (const ir::Field& field : primal.layout->fields) {
    list(field.type, primal.fields.at(field.name).data(),
         shadow != nullptr ? shadow->fields.at(field.name).data() : nullptr);
  }
  follow_array(primal.elements, shadow != nullptr ? shadow->elements : nullptr);
}

Snapshot Inventory::snapshot() const {
  Snapshot snapshot{.structure = routes_};
  for (std::size_t k = 0; k < cells_.size(); ++k) {
    const Cell& cell = cells_[k];
    snapshot.reals.push_back(cell.type.is_float() ? cell.primal->real : 0);
    snapshot.tangents.push_back(cell.primal->tangent);
    if (cell.type.is_scalar() && !cell.type.is_float()) {
      snapshot.structure +=
          "\ncell " + std::to_string(k) + " is " + std::to_string(cell.primal->integer);
    }
  }
  return snapshot;
}

bool is_close(double a, double b, double tolerance) {
  if (!std::isfinite(a) || !std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
  return std::abs(a - b) <= tolerance * std::max({1.0, std::abs(a), std::abs(b)});
}

std::string difference(const Snapshot& found, const Snapshot& expected, double tolerance) {
  std::istringstream found_lines(found.structure);
  std::istringstream expected_lines(expected.structure);
  std::ostringstream out;
  while (found_lines || expected_lines) {
    std::string is;
    std::string should_be;
    std::getline(found_lines, is);
    std::getline(expected_lines, should_be);
    if (is == should_be) continue;
    out << '"' << is << "\" should be \"" << should_be << '"';
    return out.str();
  }
  out.precision(12);
  for (std::size_t k = 0; k < found.reals.size(); ++k) {
    if (is_close(found.reals[k], expected.reals[k], tolerance)) continue;
    out << "cell " << k << " is " << found.reals[k] << " but should be " << expected.reals[k];
    break;
  }
  return out.str();
}

}  // namespace adjoin::testing
