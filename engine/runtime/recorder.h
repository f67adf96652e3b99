#pragma once

#include <exception>
#include <memory>
#include <thread>
#include <vector>

#include "engine/runtime/engine.h"
#include "engine/runtime/recording.h"

namespace sampan {

/// Collects one thread's ops into a graph, and runs it through the plan cache. Every call needs
/// the engine lock.
class Recorder {
 public:
  Recorder() = default;
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  static Recorder& of_this_thread();

  /// Flushes a full recording, and throws an error that is waiting. Returns whether an op on this
  /// device can be recorded: one on the CPU does not interrupt the GPU's recording.
  bool prepare_for_op(Device device);
  [[nodiscard]] Device device() const { return now_.device; }
  /// No operand may be in another recording.
  void record(const Op& op, Tensors inputs, Tensors outputs, const Attributes& attributes);

  /// Runs the recording and empties it, also on an error. An error met by another thread waits
  /// for the owner's next op or flush.
  /// If it is only to read `wanted`, recipes stay recorded and are not stored.
  void flush(FlushReason reason, const Storage* wanted = nullptr);

  /// As `flush`, but does not wait for a device that has a queue. Then it gives the launch, and
  /// for as long as the caller holds one that has failed, `require_no_failed_launch` throws.
  std::shared_ptr<Launch> launch();
  /// Waits for the last launch. Call it before work that must not follow a failed one.
  void require_no_failed_launch() const;

  /// That of the outermost atomic step, which gets each recording once it has run.
  std::weak_ptr<Journal> journal;

 private:
  /// A recorded op that outlives a flush.
  struct Call {
    const Op* op;
    std::vector<Tensor> inputs;
    Tensor output;
    Attributes attributes;
    Site site;
  };

  void place(const Tensor& tensor, Operand& operand);
  std::shared_ptr<const Plan> find_plan();
  std::vector<Call> put_off_recipes(const Storage& wanted);
  void execute(const Storage* wanted);
  void report_times(const Plan& plan) const;
  void blame_largest_result(Error& error) const;
  void release_storages(bool has_run);
  void reset(bool has_run);
  void start_with(const std::vector<Call>& calls);

  Recording now_;
  /// While set, a flush leaves its launch here and does not wait.
  std::shared_ptr<Launch>* launch_taker_ = nullptr;
  std::weak_ptr<Launch> last_launch_;
  Key key_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::exception_ptr waiting_error_;
};

}  // namespace sampan
