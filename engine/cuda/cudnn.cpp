#include "engine/cuda/cudnn.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "engine/cuda/vendor.h"

namespace sampan::cuda::cudnn {
namespace {

constexpr std::int64_t kFirstOperandId = 1;

std::string last_error() {
  std::array<char, 512> message{};
  SAMPAN_FUNCTION(Cudnn, cudnnGetLastErrorString)(message.data(), message.size());
  return message[0] == 0 ? "" : text(" (", message.data(), ')');
}

bool is_out_of_memory(cudnnStatus_t status) {
  return status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
         status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
}

void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string problem =
      text(call, " failed: ", SAMPAN_FUNCTION(Cudnn, cudnnGetErrorString)(status), last_error());
  if (is_out_of_memory(status)) throw MemoryError(problem);
  throw RuntimeError(problem);
}

cudnnHandle_t handle() {
  static auto* const instance = [] {
    context();
    // cuDNN asks for cuBLASLt by name alone, which finds ours only once that is loaded.
    find_symbol(Library::CublasLt, "cublasLtCreate");
    cudnnHandle_t created = nullptr;
    SAMPAN_CALL(Cudnn, cudnnCreate, &created);
    return created;
  }();
  return instance;
}

void set_handle(Descriptor& descriptor, Descriptor::Name name) {
  cudnnHandle_t value = handle();
  descriptor.set(name, CUDNN_TYPE_HANDLE, 1, static_cast<const void*>(&value));
}

/// Configurations of engines, the most promising first.
std::vector<Descriptor> suggest(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
  if (!heuristic.try_finalize()) return {};
  const std::int64_t count =
      heuristic.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  if (count == 0) return {};
  return heuristic.get_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                   CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count);
}

template <class Note>
std::vector<Note> notes_of(const Descriptor& engine, Descriptor::Name name,
                           cudnnBackendAttributeType_t type, Note kinds) {
  std::vector<Note> notes(kinds);
  notes.resize(std::min<std::int64_t>(kinds, engine.get(name, type, kinds, notes.data())));
  return notes;
}

bool is_acceptable(const Descriptor& configuration, const Plan::Limits& limits) {
  const Descriptor engine =
      configuration.get_descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
          .at(0);
  const auto is_unwanted = [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
           note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !limits.allows_tensor_cores);
  };
  const auto numerics = notes_of(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                 CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto behaviour = notes_of(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                  CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  return std::ranges::none_of(numerics, is_unwanted) &&
         std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
}

std::int64_t workspace_of(const Descriptor& plan) {
  std::int64_t bytes = 0;
  plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &bytes);
  return bytes;
}

Descriptor choose_plan(const Descriptor& operation, const Plan::Limits& limits) {
  context();
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
  set_handle(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
  if (graph.try_finalize()) {
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      for (const Descriptor& configuration : suggest(graph, mode)) {
        if (!is_acceptable(configuration, limits)) continue;
        Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
        plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
        set_handle(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
        if (plan.try_finalize() && workspace_of(plan) <= limits.workspace_bytes) return plan;
      }
    }
  }
  fail<Refusal>("cuDNN has no engine for these operands that repeats its results", last_error());
}

}  // namespace

cudnnDataType_t data_type(DType dtype) {
  if (dtype == DType::Float16) return CUDNN_DATA_HALF;
  if (dtype == DType::BFloat16) return CUDNN_DATA_BFLOAT16;
  return dtype == DType::Float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t created = nullptr;
  SAMPAN_CALL(Cudnn, cudnnBackendCreateDescriptor, type, &created);
  object_.reset(created, SAMPAN_FUNCTION(Cudnn, cudnnBackendDestroyDescriptor));
}

void Descriptor::set(Name name, cudnnBackendAttributeType_t type, std::size_t count,
                     const void* values) {
  SAMPAN_CALL(Cudnn, cudnnBackendSetAttribute, raw(), name, type, count, values);
}

void Descriptor::set(Name name, const Descriptor& value) {
  cudnnBackendDescriptor_t object = value.raw();
  set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, static_cast<const void*>(&object));
  named_.push_back(value);
}

void Descriptor::finalize() { SAMPAN_CALL(Cudnn, cudnnBackendFinalize, raw()); }

bool Descriptor::try_finalize() {
  // Engines turn down a problem with statuses of every category.
  const cudnnStatus_t status = SAMPAN_FUNCTION(Cudnn, cudnnBackendFinalize)(raw());
  if (is_out_of_memory(status)) check(status, "cudnnBackendFinalize");
  return status == CUDNN_STATUS_SUCCESS;
}

std::int64_t Descriptor::get(Name name, cudnnBackendAttributeType_t type, std::int64_t capacity,
                             void* values) const {
  std::int64_t count = 0;
  SAMPAN_CALL(Cudnn, cudnnBackendGetAttribute, raw(), name, type, capacity, &count, values);
  return count;
}

std::vector<Descriptor> Descriptor::get_descriptors(Name name, cudnnBackendDescriptorType_t type,
                                                    std::int64_t capacity) const {
  std::vector<Descriptor> found;
  std::vector<cudnnBackendDescriptor_t> objects(capacity);
  for (cudnnBackendDescriptor_t& object : objects) {
    found.emplace_back(type).named_ = named_;
    object = found.back().raw();
  }
  const std::int64_t count =
      get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, capacity, static_cast<void*>(objects.data()));
  found.erase(found.begin() + std::min(count, capacity), found.end());
  return found;
}

Descriptor describe_operand(std::size_t index, const Layout& layout) {
  Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, data_type(layout.dtype));
  tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.shape);
  tensor.set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides);
  tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, kFirstOperandId + static_cast<std::int64_t>(index));
  tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, kVectorBytes);
  tensor.finalize();
  return tensor;
}

Plan::Plan(const Descriptor& operation, const Limits& limits)
    : plan_(choose_plan(operation, limits)) {}

std::int64_t Plan::workspace_bytes() const { return workspace_of(plan_); }

void Plan::run(std::span<std::byte* const> operands, void* workspace) const {
  std::vector<std::int64_t> ids(operands.size());
  std::iota(ids.begin(), ids.end(), kFirstOperandId);
  Descriptor places(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  places.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, operands.size(),
             static_cast<const void*>(operands.data()));
  places.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids);
  places.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
             static_cast<const void*>(&workspace));
  places.finalize();
  SAMPAN_CALL(Cudnn, cudnnSetStream, handle(), context().stream);
  SAMPAN_CALL(Cudnn, cudnnBackendExecute, handle(), plan_.raw(), places.raw());
}

}  // namespace sampan::cuda::cudnn
