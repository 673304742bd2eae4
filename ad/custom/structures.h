// Code that takes values apart, and that copies all the floats which they reach.
#pragma once

#include <functional>
#include <span>

#include "ir/builder.h"

namespace adjoin::ad {

// The leaves of each value, in order.
ir::Values split(ir::Builder& b, std::span<ir::Value* const> values);
// Makes a value of its leaves, which it takes off the front of `parts`.
ir::Value* join(ir::Builder& b, const ir::Type& type, std::span<ir::Value* const>& parts);

// Whether the type alone bounds how deep its floats lie: it has no `any`, and no recursive layout.
bool is_tree(const ir::Module& module, const ir::Type& type);

using Combine = std::function<ir::Value*(ir::Builder&, ir::Value*, ir::Value*)>;

// A new copy of the leaf `first`, a tree, in which each float is combined with its counterpart in
// `second`. That must have the same structure. What can reach no float is shared.
ir::Value* zip(const ir::Module& module, ir::Builder& b, ir::Value* first, ir::Value* second,
               const Combine& combine);

// A new array with the same elements.
ir::Value* copy_array(ir::Builder& b, ir::Value* array);

}  // namespace adjoin::ad
