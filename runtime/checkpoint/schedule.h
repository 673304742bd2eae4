// Where to put checkpoints: Griewank's binomial schedule, over leaves whose length is chosen too.
//
// A *block* is the few iterations that one call of the segment runs. A *leaf* is a run of blocks
// that are taped and pulled back together. With s checkpoints, and no block run more than r times
// before it is taped, C(s + r, r) leaves can be reversed. Memory is shared between checkpoints and
// the leaf's tape so that r is least.
#pragma once

#include <cstdint>

namespace adjoin::runtime::checkpoint {

// In bytes. The first two are positive.
struct Costs {
  std::int64_t state = 1;
  std::int64_t block = 1;
  std::int64_t burst = 0;  // what a leaf may take beyond `block` for each
};

struct Step {
  std::int64_t advance = 0;  // how many blocks to run first; 0 if all fit on the tape
  bool saves = false;        // whether to take a checkpoint there
};

// How to go on reversing that many blocks, from a checkpoint at their start. `memory` is what is
// left for more checkpoints and the tape.
Step next_step(std::int64_t blocks, std::int64_t memory, Costs costs);

// Less memory than this would mean running some block over a hundred times: a hang, in effect.
std::int64_t least_memory(std::int64_t blocks, Costs costs);

// Memory with which each block is replayed just once. It grows as the square root of `blocks`.
std::int64_t ample_memory(std::int64_t blocks, Costs costs);

}  // namespace adjoin::runtime::checkpoint
