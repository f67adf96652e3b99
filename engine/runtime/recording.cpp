#include "engine/runtime/recording.h"

#include "engine/runtime/engine.h"

namespace sampan {

void Recording::move_into(Journal& journal, std::optional<std::size_t> failed) {
  std::vector buffers{
      journal.add_constants(device, std::move(uploaded_scalars), std::ssize(scalars))};
  for (std::size_t buffer = 1; buffer < held.size(); ++buffer) {
    const bool exists = graph.buffers[buffer].role == Buffer::Role::Input;
    buffers.push_back(journal.buffer_for(held[buffer].storage, exists));
  }
  for (std::size_t i = 0; i <= failed.value_or(graph.nodes.size() - 1); ++i) {
    Node& node = graph.nodes[i];
    for (std::vector<Operand>* operands : {&node.inputs, &node.outputs}) {
      for (Operand& operand : *operands) {
        operand.layout.offset += held[operand.buffer].origin_bytes / size_of(operand.layout.dtype);
        operand.buffer = buffers[operand.buffer];
      }
    }
    journal.add(device, std::move(node), sites[i]);
  }
  if (failed) journal.mark_failure();
}

void Recording::raise(const Fault& fault, Journal* journal) {
  const Node culprit = graph.nodes[fault.origin];
  if (journal != nullptr) move_into(*journal, fault.origin);
  try {
    throw_fault(culprit, fault);
  } catch (Error& error) {
    error.settle(sites[fault.origin].layer);
    throw;
  }
}

void check_launch() {
  const std::shared_ptr<Launch> launch = std::exchange(engine().unchecked_launch, nullptr);
  if (!launch) return;
  begin_slow_work();
  launch->fault = backend(launch->recording.device).take_fault();
}

}  // namespace sampan
