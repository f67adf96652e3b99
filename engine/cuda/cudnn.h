#pragma once

// cuDNN's graph API.

#include <cudnn_graph.h>

#include <memory>
#include <span>
#include <vector>

#include "engine/core/layout.h"

namespace sampan::cuda::cudnn {

cudnnDataType_t data_type(DType dtype);

/// Copies share the library's object, which keeps alive those that its attributes name.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  void set(Name name, cudnnBackendAttributeType_t type, std::size_t count, const void* values);
  void set(Name name, std::span<const std::int64_t> values) {
    set(name, CUDNN_TYPE_INT64, values.size(), values.data());
  }
  void set(Name name, std::int64_t value) { set(name, CUDNN_TYPE_INT64, 1, &value); }
  void set(Name name, cudnnDataType_t value) { set(name, CUDNN_TYPE_DATA_TYPE, 1, &value); }
  void set(Name name, const Descriptor& value);
  void finalize();
  /// False if the library cannot do what the attributes describe.
  [[nodiscard]] bool try_finalize();

  /// Fills in up to `capacity` values, and returns how many there are.
  std::int64_t get(Name name, cudnnBackendAttributeType_t type, std::int64_t capacity,
                   void* values) const;
  [[nodiscard]] std::vector<Descriptor> get_descriptors(Name name,
                                                        cudnnBackendDescriptorType_t type,
                                                        std::int64_t capacity) const;

  [[nodiscard]] cudnnBackendDescriptor_t raw() const { return object_.get(); }

 private:
  std::vector<Descriptor> named_;
  std::shared_ptr<void> object_;
};

/// The operand with this index. It is aligned, and cuDNN tells its format from all the strides,
/// those of size-one axes too.
Descriptor describe_operand(std::size_t index, const Layout& layout);

/// An operation on the engine that cuDNN's heuristics expect to be fastest, among those that need
/// no compiling, keep the precision and repeat their results bit for bit.
class Plan {
 public:
  struct Limits {
    bool allows_tensor_cores;
    std::int64_t workspace_bytes;
  };

  /// Throws `Refusal` if there is no such engine.
  Plan(const Descriptor& operation, const Limits& limits);

  [[nodiscard]] std::int64_t workspace_bytes() const;
  void run(std::span<std::byte* const> operands, void* workspace) const;

 private:
  Descriptor plan_;
};

}  // namespace sampan::cuda::cudnn
