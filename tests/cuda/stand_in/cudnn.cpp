// The part of cuDNN's graph API that Sampan calls: graphs of one convolution. The heuristics list
// engines that a caller must pass over before those that work, and those have gaps like real ones.

#include <cudnn_graph.h>

#include <map>
#include <memory>
#include <set>

#include "tests/cuda/stand_in/cudnn_convolution.h"

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace stand_in {
namespace {

using Kind = cudnnBackendDescriptorType_t;
using Name = cudnnBackendAttributeName_t;
using Type = cudnnBackendAttributeType_t;

constexpr cudnnStatus_t kBad = CUDNN_STATUS_BAD_PARAM;
constexpr cudnnStatus_t kUnsupported = CUDNN_STATUS_NOT_SUPPORTED;

/// An operation's attributes for its input, weight and output, then its window, alpha and beta.
struct Pass {
  Convolution::Part result;
  std::array<Name, 6> names;
};

#define OPERATION(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name
const std::map<Kind, Pass> passes{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     {Convolution::Output,
      {OPERATION(FORWARD_X), OPERATION(FORWARD_W), OPERATION(FORWARD_Y),
       OPERATION(FORWARD_CONV_DESC), OPERATION(FORWARD_ALPHA), OPERATION(FORWARD_BETA)}}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     {Convolution::Input,
      {OPERATION(BWD_DATA_DX), OPERATION(BWD_DATA_W), OPERATION(BWD_DATA_DY),
       OPERATION(BWD_DATA_CONV_DESC), OPERATION(BWD_DATA_ALPHA), OPERATION(BWD_DATA_BETA)}}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     {Convolution::Weight,
      {OPERATION(BWD_FILTER_X), OPERATION(BWD_FILTER_DW), OPERATION(BWD_FILTER_DY),
       OPERATION(BWD_FILTER_CONV_DESC), OPERATION(BWD_FILTER_ALPHA), OPERATION(BWD_FILTER_BETA)}}}};

struct Rule {
  Name name;
  Type type;
  /// Zero for any.
  std::int64_t count = 1;
};

/// The attributes that a descriptor needs. CUDNN_TYPE_DOUBLE admits a float too.
std::vector<Rule> rules_of(Kind kind) {
  constexpr Type kDescriptor = CUDNN_TYPE_BACKEND_DESCRIPTOR;
  if (passes.contains(kind)) {
    std::vector<Rule> rules;
    for (const Name name : passes.at(kind).names) {
      rules.push_back({name, rules.size() < 4 ? kDescriptor : CUDNN_TYPE_DOUBLE});
    }
    return rules;
  }
  static const std::map<Kind, std::vector<Rule>> others{
      {CUDNN_BACKEND_TENSOR_DESCRIPTOR,
       {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE},
        {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4},
        {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4},
        {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64},
        {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64}}},
      {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
       {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
        {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE},
        {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64},
        {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2},
        {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2},
        {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2},
        {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2}}},
      {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATIONGRAPH_OPS, kDescriptor},
        {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE}}},
      {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
       {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, kDescriptor},
        {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE}}},
      {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
       {{CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, kDescriptor},
        {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE}}},
      {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
       {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 0},
        {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, 0},
        {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR}}}};
  demand(others.contains(kind), kUnsupported, "only the library fills in such a descriptor");
  return others.at(kind);
}

struct Engine {
  enum class Use : std::uint8_t { Forbidden, Never, TensorCores, General };

  Use use;
  std::vector<cudnnBackendNumericalNote_t> numerics;
  std::vector<cudnnBackendBehaviorNote_t> behaviour;
  std::int64_t workspace = 0;
};

const std::vector<Engine> suggested_engines{
    {Engine::Use::Forbidden,
     {CUDNN_NUMERICAL_NOTE_WINOGRAD, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}},
    {Engine::Use::Forbidden, {CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}},
    {Engine::Use::Forbidden, {CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION}},
    {Engine::Use::Forbidden, {}, {CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION}},
    {Engine::Use::Forbidden, {CUDNN_NUMERICAL_NOTE_FFT}, {}, std::int64_t{1} << 40},
    {Engine::Use::Never},
    {Engine::Use::TensorCores,
     {CUDNN_NUMERICAL_NOTE_TENSOR_CORE},
     {CUDNN_BEHAVIOR_NOTE_SUPPORTS_CUDA_GRAPH_NATIVE_API},
     1000}};
const std::vector<Engine> fallback_engines{{Engine::Use::General}};

struct Descriptor {
  Kind kind;
  bool is_finalized = false;
  /// Enumerations and pointers are widened, and reals are the bits of a double.
  std::map<Name, std::vector<std::int64_t>> values;
  /// For an operation and all that is made from it.
  Convolution convolution;
  std::array<std::int64_t, 3> ids{};
  std::array<std::int64_t, 3> alignments{};
  const Engine* engine = nullptr;

  [[nodiscard]] std::int64_t one(Name name) const { return values.at(name)[0]; }
  [[nodiscard]] Convolution::Pair pair(Name name) const { return {one(name), values.at(name)[1]}; }

  void inherit(const Descriptor& source) {
    convolution = source.convolution;
    ids = source.ids;
    alignments = source.alignments;
    engine = source.engine;
  }
};

/// Calls come under Sampan's engine lock.
std::set<const void*>& living() {
  static auto& descriptors = *new std::set<const void*>;
  return descriptors;
}

Descriptor& open(void* descriptor) {
  demand(living().contains(descriptor), kBad, "there is no such descriptor");
  return *static_cast<Descriptor*>(descriptor);
}

const Descriptor& finalized(void* descriptor) {
  demand(open(descriptor).is_finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED,
         "it is not finalized");
  return open(descriptor);
}

const Descriptor& finalized(void* descriptor, Kind kind) {
  demand(open(descriptor).kind == kind, CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE,
         "the descriptor is of another kind");
  return finalized(descriptor);
}

void* pointer(const Descriptor& owner, Name name) { return std::bit_cast<void*>(owner.one(name)); }

cudaDataType_t type_of(const Descriptor& owner, Name name) {
  static const std::map<std::int64_t, cudaDataType_t> types{{CUDNN_DATA_HALF, CUDA_R_16F},
                                                            {CUDNN_DATA_BFLOAT16, CUDA_R_16BF},
                                                            {CUDNN_DATA_FLOAT, CUDA_R_32F},
                                                            {CUDNN_DATA_DOUBLE, CUDA_R_64F}};
  return types.at(owner.one(name));
}

std::int64_t read_value(Type type, const void* values, std::int64_t index) {
  switch (type) {
    case CUDNN_TYPE_FLOAT:
      return std::bit_cast<std::int64_t>(double{static_cast<const float*>(values)[index]});
    case CUDNN_TYPE_DATA_TYPE:
    case CUDNN_TYPE_CONVOLUTION_MODE:
    case CUDNN_TYPE_HEUR_MODE:
      return static_cast<const std::int32_t*>(values)[index];
    default:
      std::int64_t bits = 0;
      std::memcpy(&bits, static_cast<const char*>(values) + 8 * index, 8);
      return bits;
  }
}

void finalize_operation(Descriptor& operation) {
  using enum Convolution::Part;
  const auto& [result, names] = passes.at(operation.kind);
  const Descriptor& window =
      finalized(pointer(operation, names[3]), CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  Convolution& made = operation.convolution;
  made = {.result = result,
          .pad_before = window.pair(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
          .pad_after = window.pair(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
          .stride = window.pair(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
          .dilation = window.pair(CUDNN_ATTR_CONVOLUTION_DILATIONS),
          .alpha = std::bit_cast<double>(operation.one(names[4])),
          .beta = std::bit_cast<double>(operation.one(names[5]))};
  for (const auto part : {Input, Weight, Output}) {
    const Descriptor& tensor =
        finalized(pointer(operation, names[part]), CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    operation.ids[part] = tensor.one(CUDNN_ATTR_TENSOR_UNIQUE_ID);
    operation.alignments[part] = tensor.one(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
    DeviceArray& array = made.arrays[part];
    array.type = type_of(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE);
    for (const int axis : part == Weight ? std::array{2, 3, 1, 0} : std::array{0, 2, 3, 1}) {
      array.axes.push_back({tensor.values.at(CUDNN_ATTR_TENSOR_DIMENSIONS)[axis],
                            tensor.values.at(CUDNN_ATTR_TENSOR_STRIDES)[axis]});
      demand(array.axes.back().size > 0, kBad, "a tensor is empty");
    }
    demand(array.type == made.arrays[0].type, kUnsupported, "the types differ");
  }
  demand(type_of(window, CUDNN_ATTR_CONVOLUTION_COMP_TYPE) ==
             (made.arrays[0].type == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F),
         kUnsupported, "the type of the sums does not fit");
  demand(std::set(operation.ids.begin(), operation.ids.end()).size() == 3, kBad, "an id repeats");
  demand(made.size(Input, 3) % made.size(Weight, 2) == 0 &&
             made.size(Weight, 3) % made.groups() == 0 &&
             made.size(Weight, 3) == made.size(Output, 3) &&
             made.size(Input, 0) == made.size(Output, 0),
         kBad, "the channels or the batches do not fit");
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const std::int64_t room = made.pad_before[axis] + made.size(Input, 1 + axis) +
                              made.pad_after[axis] -
                              (made.size(Weight, axis) - 1) * made.dilation[axis] - 1;
    demand(room >= 0 && made.size(Output, 1 + axis) == room / made.stride[axis] + 1, kBad,
           "the output has another size");
  }
}

/// Whether all three arrays have exactly the strides of NHWC, or of NCHW.
bool has_format(const Convolution& convolution, bool is_channels_last) {
  for (const auto part : {Convolution::Input, Convolution::Weight, Convolution::Output}) {
    const std::array order =
        part == Convolution::Weight
            ? (is_channels_last ? std::array{2, 1, 0, 3} : std::array{1, 0, 2, 3})
            : (is_channels_last ? std::array{3, 2, 1, 0} : std::array{2, 1, 3, 0});
    std::int64_t stride = 1;
    for (const int axis : order) {
      if (convolution.arrays[part].axes[axis].stride != stride) return false;
      stride *= convolution.size(part, axis);
    }
  }
  return true;
}

bool can_run(const Descriptor& plan) {
  const Convolution& convolution = plan.convolution;
  const cudaDataType_t type = convolution.arrays[0].type;
  const bool is_grouped = convolution.groups() > 1;
  if (convolution.pad_before != convolution.pad_after) return false;
  switch (plan.engine->use) {
    case Engine::Use::TensorCores:
      return has_format(convolution, true) && type != CUDA_R_64F && !is_grouped &&
             convolution.size(Convolution::Input, 3) * bytes_in(type) % 16 == 0 &&
             std::ranges::min(plan.alignments) >= 16;
    case Engine::Use::General:
      if (is_grouped && type == CUDA_R_16BF) return false;
      return has_format(convolution, false) ||
             (has_format(convolution, true) && type != CUDA_R_64F &&
              (!is_grouped || convolution.groups() % 2 == 0));
    default:
      return plan.engine->use == Engine::Use::Forbidden;
  }
}

void finalize(Descriptor& descriptor) {
  const auto least = [&](Name name) { return std::ranges::min(descriptor.values.at(name)); };
  switch (descriptor.kind) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR: {
      const std::int64_t alignment = descriptor.one(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
      const std::int64_t element = bytes_in(type_of(descriptor, CUDNN_ATTR_TENSOR_DATA_TYPE));
      return demand(alignment > 0 && alignment % element == 0, kBad, "the alignment is impossible");
    }
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
      return demand(
          descriptor.one(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS) == 2 &&
              descriptor.one(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION &&
              least(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS) >= 0 &&
              least(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS) >= 0 &&
              least(CUDNN_ATTR_CONVOLUTION_DILATIONS) > 0 &&
              least(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES) > 0,
          kBad, "the window is impossible");
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR: {
      const Descriptor& operation = finalized(pointer(descriptor, CUDNN_ATTR_OPERATIONGRAPH_OPS));
      demand(passes.contains(operation.kind), kBad, "that is no operation");
      return descriptor.inherit(operation);
    }
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      return descriptor.inherit(
          finalized(pointer(descriptor, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH),
                    CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR));
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      descriptor.inherit(finalized(pointer(descriptor, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG),
                                   CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
      return demand(can_run(descriptor), kUnsupported, "the engine cannot run this convolution");
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
      return demand(descriptor.values.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).size() ==
                        descriptor.values.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).size(),
                    kBad, "there are not as many ids as pointers");
    default:
      finalize_operation(descriptor);
  }
}

/// A call that asks for an attribute.
struct Question {
  const Descriptor& owner;
  Type type;
  std::int64_t capacity;
  void* values;

  void expect(Kind kind, Type expected) const {
    demand(owner.kind == kind, kBad, "the descriptor has no such attribute");
    demand(type == expected, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, "it has another type");
  }

  template <class Value>
  [[nodiscard]] std::size_t give(const std::vector<Value>& answer) const {
    std::copy_n(answer.begin(), std::min(capacity, std::ssize(answer)),
                static_cast<Value*>(values));
    return answer.size();
  }

  /// Fills in a descriptor that the caller has created.
  void give(std::int64_t index, Kind kind, const Engine& engine) const {
    if (index >= capacity) return;
    Descriptor& target = open(static_cast<void**>(values)[index]);
    demand(target.kind == kind && !target.is_finalized, kBad,
           "that descriptor cannot be filled in");
    target.inherit(owner);
    target.engine = &engine;
    target.is_finalized = true;
  }

  [[nodiscard]] std::size_t answer(Name name) const {
    switch (name) {
      case CUDNN_ATTR_ENGINEHEUR_RESULTS: {
        expect(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR);
        const bool is_fallback = owner.one(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
        const std::vector<Engine>& engines = is_fallback ? fallback_engines : suggested_engines;
        for (std::int64_t i = 0; i < std::ssize(engines); ++i) {
          give(i, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, engines[i]);
        }
        return engines.size();
      }
      case CUDNN_ATTR_ENGINECFG_ENGINE:
        expect(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR);
        give(0, CUDNN_BACKEND_ENGINE_DESCRIPTOR, *owner.engine);
        return 1;
      case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
        expect(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_TYPE_NUMERICAL_NOTE);
        return give(owner.engine->numerics);
      case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
        expect(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_TYPE_BEHAVIOR_NOTE);
        return give(owner.engine->behaviour);
      case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
        expect(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_TYPE_INT64);
        return give(std::vector{owner.engine->workspace});
      default:
        throw Rejection(kUnsupported, "the attribute is not modelled");
    }
  }
};

template <class Call>
cudnnStatus_t guarded(const Call& call) {
  return status_of(CUDNN_STATUS_EXECUTION_FAILED, call);
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

std::size_t cudnnGetVersion() { return CUDNN_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  if (CUDNN_STATUS_CATEGORY(status) == kBad) return "CUDNN_STATUS_BAD_PARAM";
  return status == kUnsupported ? "CUDNN_STATUS_NOT_SUPPORTED" : "CUDNN_STATUS_EXECUTION_FAILED";
}

void cudnnGetLastErrorString(char* message, std::size_t capacity) {
  message[last_rejection().copy(message, capacity - 1)] = 0;
  last_rejection().clear();
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(Kind kind, cudnnBackendDescriptor_t* descriptor) {
  living().insert(*descriptor = new Descriptor{kind});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return guarded([&] {
    const std::unique_ptr<Descriptor> owned(&stand_in::open(descriptor));
    living().erase(descriptor);
  });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t opaque, Name name, Type type,
                                       std::int64_t count, const void* values) {
  return guarded([&] {
    Descriptor& descriptor = stand_in::open(opaque);
    demand(!descriptor.is_finalized, kBad, "it is finalized already");
    const std::vector<Rule> rules = rules_of(descriptor.kind);
    const auto rule = std::ranges::find(rules, name, &Rule::name);
    demand(rule != rules.end(), kBad, "the descriptor has no such attribute");
    demand(rule->type == (type == CUDNN_TYPE_FLOAT ? CUDNN_TYPE_DOUBLE : type),
           CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, "the attribute has another type");
    demand(values != nullptr && count > 0 && (rule->count == 0 || rule->count == count), kBad,
           "the attribute has another number of values");
    std::vector<std::int64_t>& stored = descriptor.values[name];
    stored.resize(count);
    for (std::int64_t i = 0; i < count; ++i) stored[i] = read_value(type, values, i);
    demand(type != CUDNN_TYPE_HANDLE || stored[0] != 0, kBad, "the handle is null");
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t opaque) {
  return guarded([&] {
    Descriptor& descriptor = stand_in::open(opaque);
    demand(!descriptor.is_finalized, kBad, "it is finalized already");
    demand(descriptor.values.size() == rules_of(descriptor.kind).size(), kBad,
           "an attribute is missing");
    finalize(descriptor);
    descriptor.is_finalized = true;
  });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t opaque, Name name, Type type,
                                       std::int64_t capacity, std::int64_t* count, void* values) {
  return guarded([&] {
    const std::size_t size = Question{finalized(opaque), type, capacity, values}.answer(name);
    if (count != nullptr) *count = static_cast<std::int64_t>(size);
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t opaque_plan,
                                  cudnnBackendDescriptor_t opaque_places) {
  return guarded([&] {
    const Descriptor& plan = finalized(opaque_plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    const Descriptor& places = finalized(opaque_places, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    const Engine::Use use = plan.engine->use;
    demand(use != Engine::Use::Forbidden, kUnsupported, "this engine should have been passed over");
    Convolution convolution = plan.convolution;
    const std::vector<std::int64_t>& ids = places.values.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    for (std::size_t part = 0; part < plan.ids.size(); ++part) {
      const auto id = std::ranges::find(ids, plan.ids[part]);
      demand(id != ids.end(), kBad, "a tensor has no pointer");
      DeviceArray& array = convolution.arrays[part];
      array.data = std::bit_cast<void*>(
          places.values.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)[id - ids.begin()]);
      demand(is_multiple(array.data, plan.alignments[part]),
             CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER, "a tensor is not aligned as was promised");
      array.require_allocated();
    }
    const Workspace workspace{pointer(places, CUDNN_ATTR_VARIANT_PACK_WORKSPACE),
                              static_cast<std::size_t>(plan.engine->workspace)};
    demand(is_multiple(workspace.data, 128), kBad, "the workspace is not aligned");
    workspace.require_allocated();
    enqueue(handle->stream, [=] {
      workspace.spoil();
      convolution.compute(use == Engine::Use::TensorCores);
    });
  });
}
