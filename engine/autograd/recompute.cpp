#include "engine/autograd/recompute.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "engine/core/random.h"
#include "engine/ops/autocast.h"
#include "engine/ops/copy.h"

namespace sampan {
namespace {

/// What one run did with the tensors that existed before it.
class Footprint : public Watcher {
 public:
  /// It passes all that it sees on to `outer`, if that is not null.
  explicit Footprint(Watcher* outer) : outer_(outer) {}

  void read(Tensors inputs) override {
    if (outer_ != nullptr) outer_->read(inputs);
    for (const Tensor& input : inputs) {
      const std::shared_ptr<Storage>& storage = input.storage();
      if (is_older(input)) reads_.try_emplace(storage->serial, storage, storage->version);
    }
  }

  void before_write(const Tensor& target) override {
    if (outer_ != nullptr) outer_->before_write(target);
    if (!is_older(target)) return;
    if (wants_history({&target, 1})) {
      fail<RuntimeError>(
          "recompute: the function writes in place to a tensor from outside that "
          "needs a gradient; write to a clone");
    }
    writes_.push_back({target.detach(), clone(target.detach()), target.storage()->version});
  }

  void require_unchanged() const {
    for (const auto& [weak, version] : reads_ | std::views::values) {
      const std::shared_ptr<Storage> storage = weak.lock();
      const auto is_it = [&](const Write& write) { return write.target.storage() == storage; };
      if (!storage || storage->version == version || std::ranges::any_of(writes_, is_it)) continue;
      fail<RuntimeError>(
          "a tensor that a recomputed function reads was overwritten in place "
          "after the function ran");
    }
  }

  void put_back_values() const {
    for (const Write& write : writes_ | std::views::reverse) assign(write.target, write.before);
  }

  /// As if the writes had never been, also to the nodes that have saved their targets.
  void undo() const {
    put_back_values();
    for (const Write& write : writes_ | std::views::reverse) {
      write.target.storage()->version = write.version;
    }
  }

 private:
  struct Write {
    Tensor target;
    Tensor before;
    std::uint64_t version;
  };

  [[nodiscard]] bool is_older(const Tensor& x) const { return x.storage()->serial < first_serial_; }

  Watcher* outer_;
  std::uint64_t first_serial_ = Storage::next_serial.load();
  std::unordered_map<std::uint64_t, std::pair<std::weak_ptr<Storage>, std::uint64_t>> reads_;
  std::vector<Write> writes_;
};

/// The place of one saved tensor. Its node owns it, so the tensor goes when the node has run.
struct Slot {
  Tensor tensor;
  std::uint64_t version;
};

class Recomputation : public std::enable_shared_from_this<Recomputation> {
 public:
  Recomputation(std::function<void()> again, bool replays_random)
      : again_(std::move(again)), replays_random_(replays_random) {}

  void run(const std::function<void()>& forward) {
    const Packer packer = [this](const Tensor& tensor) -> Loader {
      // Filled for now, as the function may take a gradient itself.
      auto slot = std::make_shared<Slot>(tensor, tensor.storage()->version);
      slots_.emplace_back(slot, tensor.layout());
      return [self = shared_from_this(), slot] { return self->load(*slot); };
    };
    const Scoped packing(current_packer(), &packer);
    const Scoped<Watcher*> watching(current_watcher(), &footprint_);
    forward();
    for (const auto& weak : slots_ | std::views::keys) {
      if (const auto slot = weak.lock()) slot->tensor = {};
    }
  }

 private:
  Tensor load(const Slot& slot) {
    if (!slot.tensor.defined() || slot.tensor.storage()->is_lost) refill();
    if (slot.version != slot.tensor.storage()->version) {
      fail<RuntimeError>(
          "its gradient needs a tensor that the recomputed function overwrites in "
          "place; write to a clone");
    }
    return slot.tensor;
  }

  void refill() {
    footprint_.require_unchanged();
    const Scoped<Watcher*> unwatched(current_watcher(), nullptr);
    Footprint footprint(nullptr);
    std::vector<Slot> fresh;
    const RandomState now = random_state();
    const auto restore = [&] {
      if (replays_random_) set_random_state(now);
      footprint.undo();
    };
    try {
      replay(footprint, fresh);
    } catch (...) {
      restore();
      throw;
    }
    // Undoing turns versions back, so count each tensor's writes from then on.
    for (Slot& slot : fresh) slot.version -= slot.tensor.storage()->version;
    restore();
    const auto fits = [](const auto& first, const Slot& second) {
      return first.second.shape == second.tensor.shape() &&
             first.second.dtype == second.tensor.dtype();
    };
    if (!std::ranges::equal(slots_, fresh, fits)) {
      fail<RuntimeError>(
          "a recomputed function made other calls the second time; its layers must "
          "keep their mode and their stop_gradient until the backward pass");
    }
    for (std::size_t i = 0; i < fresh.size(); ++i) {
      fresh[i].version += fresh[i].tensor.storage()->version;
      if (const auto slot = slots_[i].first.lock()) *slot = std::move(fresh[i]);
    }
  }

  void replay(Footprint& footprint, std::vector<Slot>& fresh) const {
    const Packer packer = [&](const Tensor& tensor) -> Loader {
      fresh.push_back({tensor, tensor.storage()->version});
      return [tensor] { return tensor; };
    };
    const Scoped packing(current_packer(), &packer);
    const Scoped<Watcher*> watching(current_watcher(), &footprint);
    const Scoped enabled(gradients_enabled(), true);
    const Scoped casting(current_auto_cast(), auto_cast_);
    const Scoped device(device_override(), device_);
    const Scoped layer(current_layer(), layer_);
    footprint_.put_back_values();
    if (replays_random_) set_random_state(random_);
    again_();
  }

  std::function<void()> again_;
  bool replays_random_;
  RandomState random_ = random_state();
  std::shared_ptr<AutoCast> auto_cast_ = current_auto_cast();
  std::optional<Device> device_ = device_override();
  LayerName layer_ = current_layer();
  Footprint footprint_{current_watcher()};
  std::vector<std::pair<std::weak_ptr<Slot>, Layout>> slots_;
};

}  // namespace

void recompute(const std::function<void()>& forward, std::function<void()> again,
               bool replays_random) {
  std::make_shared<Recomputation>(std::move(again), replays_random)->run(forward);
}

}  // namespace sampan
