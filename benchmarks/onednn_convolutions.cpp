// Times the convolutions of a ResNet-18 training step in oneDNN and nothing else: the floor for an
// engine that calls oneDNN. Activations are nhwc and weights are already in each kernel's layout.
//
// Usage: onednn_convolutions BATCH IMAGE_SIZE STEPS. Prints each step's seconds as JSON.

#include <algorithm>
#include <chrono>
#include <dnnl.hpp>
#include <iostream>
#include <random>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace {

using dnnl::memory;

struct Layer {
  memory::dim in_channels, out_channels, in_size, kernel, stride;

  memory::dim padding() const { return kernel / 2; }
  memory::dim out_size() const { return (in_size + 2 * padding() - kernel) / stride + 1; }
};

std::vector<Layer> resnet18_layers(memory::dim image_size) {
  std::vector<Layer> layers{{3, 64, image_size, 7, 2}};
  memory::dim size = (layers.back().out_size() + 1) / 2;  // after the max pool
  memory::dim channels = 64;
  for (const memory::dim width : {64, 128, 256, 512}) {
    const memory::dim stride = width == channels ? 1 : 2;
    if (stride == 2) layers.push_back({channels, width, size, 1, stride});
    layers.push_back({channels, width, size, 3, stride});
    size = layers.back().out_size();
    channels = width;
    layers.insert(layers.end(), 3, {width, width, size, 3, 1});
  }
  return layers;
}

class Step {
 public:
  Step(memory::dim batch, memory::dim image_size) {
    attributes_.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    for (const Layer& layer : resnet18_layers(image_size)) add(layer, batch);
    std::ranges::reverse(backward_);
    scratch_ = allocate({{scratch_floats_}, memory::data_type::f32, memory::format_tag::a});
    for (Call& call : forward_) call.arguments[DNNL_ARG_SCRATCHPAD] = scratch_;
    for (Call& call : backward_) call.arguments[DNNL_ARG_SCRATCHPAD] = scratch_;
  }

  void run() {
    for (const Call& call : forward_) call.primitive.execute(stream_, call.arguments);
    for (const Call& call : backward_) call.primitive.execute(stream_, call.arguments);
    stream_.wait();
  }

 private:
  using Arguments = std::unordered_map<int, memory>;
  struct Call {
    dnnl::primitive primitive;
    Arguments arguments;
  };

  memory allocate(const memory::desc& layout) {
    memory buffer(layout, engine_);
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::generate_n(static_cast<float*>(buffer.get_data_handle()),
                    layout.get_size() / sizeof(float), [&] { return uniform(random_); });
    return buffer;
  }

  Call prepare(const dnnl::primitive_desc& description, Arguments arguments) {
    const auto floats = description.scratchpad_desc().get_size() / sizeof(float) + 1;
    scratch_floats_ = std::max(scratch_floats_, static_cast<memory::dim>(floats));
    return {dnnl::primitive(description), std::move(arguments)};
  }

  void add(const Layer& layer, memory::dim batch) {
    constexpr auto kFloat = memory::data_type::f32;
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    const memory::desc input({batch, layer.in_channels, layer.in_size, layer.in_size}, kFloat,
                             memory::format_tag::nhwc);
    const memory::desc output({batch, layer.out_channels, layer.out_size(), layer.out_size()},
                              kFloat, memory::format_tag::nhwc);
    const memory::desc weights({layer.out_channels, layer.in_channels, layer.kernel, layer.kernel},
                               kFloat, memory::format_tag::any);
    const memory::dims strides(2, layer.stride);
    const memory::dims padding(2, layer.padding());
    const memory source = allocate(input);
    // The output stands in for its own gradient, as they might share a slot in an arena.
    const memory result = allocate(output);
    const bool is_first = forward_.empty();

    const dnnl::convolution_forward::primitive_desc forward(
        engine_, dnnl::prop_kind::forward_training, kDirect, input, weights, output, strides,
        padding, padding, attributes_);
    forward_.push_back(prepare(forward, {{DNNL_ARG_SRC, source},
                                         {DNNL_ARG_WEIGHTS, allocate(forward.weights_desc())},
                                         {DNNL_ARG_DST, result}}));

    const dnnl::convolution_backward_weights::primitive_desc to_weights(
        engine_, kDirect, input, weights, output, strides, padding, padding, forward, attributes_);
    backward_.push_back(
        prepare(to_weights, {{DNNL_ARG_SRC, source},
                             {DNNL_ARG_DIFF_DST, result},
                             {DNNL_ARG_DIFF_WEIGHTS, allocate(to_weights.diff_weights_desc())}}));

    if (is_first) return;  // the images need no gradient
    const dnnl::convolution_backward_data::primitive_desc to_data(
        engine_, kDirect, input, weights, output, strides, padding, padding, forward, attributes_);
    backward_.push_back(prepare(to_data, {{DNNL_ARG_DIFF_DST, result},
                                          {DNNL_ARG_WEIGHTS, allocate(to_data.weights_desc())},
                                          {DNNL_ARG_DIFF_SRC, allocate(input)}}));
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  dnnl::primitive_attr attributes_;
  std::minstd_rand random_;
  std::vector<Call> forward_, backward_;
  memory::dim scratch_floats_ = 1;
  memory scratch_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: onednn_convolutions BATCH IMAGE_SIZE STEPS\n";
    return 2;
  }
  Step step(std::stol(argv[1]), std::stol(argv[2]));
  const int steps = std::stoi(argv[3]);
  step.run();  // warm-up

  const dnnl::version_t& version = *dnnl::version();
  std::cout << R"({"version": ")" << version.major << '.' << version.minor << '.' << version.patch
            << R"(", "seconds": [)";
  for (int index = 0; index < steps; ++index) {
    const auto start = std::chrono::steady_clock::now();
    step.run();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << (index == 0 ? "" : ", ") << elapsed.count();
  }
  std::cout << "]}\n";
}
