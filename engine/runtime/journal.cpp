#include "engine/runtime/journal.h"

namespace sampan {
namespace {

// A longer step goes unexplained, rather than growing without bound.
constexpr std::size_t kMostEntries = 1 << 15;
constexpr std::int64_t kMostHeldBytes = 256 << 20;

}  // namespace

std::size_t Journal::buffer_for(const std::shared_ptr<Storage>& storage, bool exists) {
  if (!is_open()) return 0;
  const auto [place, is_new] = buffer_of_serial_.try_emplace(storage->serial, sources_.size());
  if (is_new) {
    sources_.push_back({exists ? storage : nullptr, storage->bytes, storage->is_scalar});
    if (exists && storage->serial >= first_serial_) held_bytes_ += storage->bytes;
  }
  return place->second;
}

std::size_t Journal::add_constants(Device device, Allocator::Block block, std::int64_t bytes) {
  if (!is_open()) return 0;
  sources_.push_back({std::make_shared<Storage>(bytes, device), bytes, true});
  sources_.back().storage->block = std::move(block);
  return sources_.size() - 1;
}

void Journal::add(Device device, Node node, const Site& site) {
  if (!is_open()) return;
  // A replay of an asynchronous op would wait for partners that are not replaying.
  if (entries_.size() == kMostEntries || held_bytes_ > kMostHeldBytes ||
      node.op->is(kAsynchronous)) {
    give_up();
    return;
  }
  entries_.push_back({std::move(node), site, device});
}

void Journal::add_call(Device device, const Op& op, Tensors inputs, Tensors outputs,
                       const Attributes& attributes) {
  Node node = make_node(op, inputs, outputs, attributes);
  const auto place = [&](Tensors tensors, std::vector<Operand>& operands) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const std::shared_ptr<Storage>& storage = tensors[i].storage();
      operands[i].buffer = buffer_for(storage, storage->data() != nullptr);
    }
  };
  place(inputs, node.inputs);
  place(outputs, node.outputs);
  add(device, std::move(node), site_of(op, inputs));
}

void Journal::mark_failure() {
  // After an error that was caught, the entries no longer lead to this one.
  if (is_open()) {
    state_ = State::Failed;
  } else {
    give_up();
  }
}

void Journal::give_up() {
  state_ = State::GivenUp;
  entries_.clear();
  sources_.clear();
}

}  // namespace sampan
