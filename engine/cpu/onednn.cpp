#include "engine/cpu/onednn.h"

#include "engine/cpu/bfloat16.h"
#include "engine/cpu/threads.h"

namespace sampan::cpu {

const dnnl::engine& onednn_engine() {
  static const auto& engine = *new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

bool has_native_bfloat16() {
  // Each instruction set's mask includes the masks of those that it extends.
  constexpr auto kNeeded = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & kNeeded) == kNeeded;
}

dnnl::memory::desc describe(const Layout& layout) {
  using Type = dnnl::memory::data_type;
  return {dnnl::memory::dims(layout.shape.begin(), layout.shape.end()),
          layout.dtype == DType::BFloat16 ? Type::bf16 : Type::f32,
          dnnl::memory::dims(layout.strides.begin(), layout.strides.end())};
}

dnnl::primitive_attr primitive_attributes(bool relu) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_deterministic(true);
  if (relu) {
    // oneDNN's own ReLU turns NaN into zero. An ELU of height zero keeps it, but gives -0.
    dnnl::post_ops after;
    after.append_eltwise(dnnl::algorithm::eltwise_elu, 0, 0);
    after.append_eltwise(dnnl::algorithm::eltwise_abs, 0, 0);
    attributes.set_post_ops(after);
  }
  return attributes;
}

void OneDnnKernel::run(const Arguments& arguments) const {
  static const auto& stream = *new dnnl::stream(onednn_engine());
  adopt_thread_count();
  for (const Call& call : calls_) {
    for (std::size_t i = 0; i < call.arrays.size(); ++i) {
      const Array& array = call.arrays[i];
      call.memories[i].set_data_handle(array.operand == Array::kScratch
                                           ? arguments.scratch + array.scratch_offset
                                           : arguments.operands[array.operand]);
    }
    const dnnl_status_t status =
        dnnl_primitive_execute(call.primitive.get(), stream.get(),
                               static_cast<int>(call.arguments.size()), call.arguments.data());
    if (status != dnnl_success) fail<RuntimeError>("oneDNN failed with status ", status);
  }
}

OneDnnKernel::Array OneDnnKernel::scratch_array(const dnnl::memory::desc& description) {
  return {.description = description,
          .scratch_offset = reserve_scratch(static_cast<std::int64_t>(description.get_size()))};
}

void OneDnnKernel::append(const dnnl::primitive_desc_base& primitive,
                          std::vector<std::pair<int, Array>> arrays) {
  if (primitive.scratchpad_desc().get_size() > 0) {
    arrays.emplace_back(DNNL_ARG_SCRATCHPAD, scratch_array(primitive.scratchpad_desc()));
  }
  Call call{.primitive = dnnl::primitive(primitive.get())};
  for (const auto& [role, array] : arrays) {
    call.arrays.push_back(array);
    call.memories.emplace_back(array.description, onednn_engine(), nullptr);
    call.arguments.push_back({role, call.memories.back().get()});
  }
  calls_.push_back(std::move(call));
}

void OneDnnKernel::append_reorder(const Array& from, const Array& to) {
  append(dnnl::reorder::primitive_desc(onednn_engine(), from.description, onednn_engine(),
                                       to.description, primitive_attributes(false)),
         {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

std::unique_ptr<Kernel> build_on_onednn(const Node& node, KernelFactory factory) {
  adopt_thread_count();
  try {
    return factory(node);
  } catch (const dnnl::error& error) {
    fail<RuntimeError>("oneDNN has no kernel for this ", node.op->name, ": ", error.what());
  }
}

}  // namespace sampan::cpu
