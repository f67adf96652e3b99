#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <vector>

#include "engine/cpu/kernel.h"

namespace sampan::cpu {

const dnnl::engine& onednn_engine();

/// A float32 or bfloat16 array with these sizes and strides.
dnnl::memory::desc describe(const Layout& layout);

/// Asks for repeatable results, and for scratch space from us.
dnnl::primitive_attr primitive_attributes(bool relu);

/// A kernel that runs oneDNN primitives in turn, on operands and on scratch space.
class OneDnnKernel : public Kernel {
 public:
  void run(const Arguments& arguments) const override;

 protected:
  struct Array {
    static constexpr std::size_t kScratch = -1;
    dnnl::memory::desc description;
    std::size_t operand = kScratch;
    std::int64_t scratch_offset = 0;
  };

  Array scratch_array(const dnnl::memory::desc& description);
  void append(const dnnl::primitive_desc_base& primitive,
              std::vector<std::pair<int, Array>> arrays);
  void append_reorder(const Array& from, const Array& to);

 private:
  struct Call {
    dnnl::primitive primitive;
    std::vector<Array> arrays;
    std::vector<dnnl::memory> memories;
    std::vector<dnnl_exec_arg_t> arguments;
  };

  std::vector<Call> calls_;
};

/// Builds a kernel under our thread count, and turns oneDNN's refusals into our errors.
std::unique_ptr<Kernel> build_on_onednn(const Node& node, KernelFactory factory);

}  // namespace sampan::cpu
