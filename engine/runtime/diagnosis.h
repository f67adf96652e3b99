#pragma once

#include <functional>
#include <string>

#include "engine/core/storage.h"

namespace sampan {

class Journal;

/// What the user calls a tensor on this storage, or nothing.
using Namer = std::function<std::string(const Storage&)>;

/// Replays a failed step op by op, and says where the NaN or infinity that stopped it began. The
/// step must have been undone, and no tensor is written. Gives nothing if the replay finds no bad
/// value or cannot run, as for lack of memory.
std::string find_first_bad_op(const Journal& journal, const Namer& name_of);

}  // namespace sampan
