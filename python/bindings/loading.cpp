// The loader's work for each sample: seeding what it may draw from, and copying it into its batch.

#include <pybind11/numpy.h>
#include <sys/mman.h>

#include <cstring>

#include "engine/core/random.h"
#include "engine/cpu/threads.h"
#include "engine/runtime/engine.h"
#include "python/bindings/casters.h"
#include "python/bindings/interpreter.h"

namespace sampan::python {
namespace {

using Words = py::array_t<std::uint32_t, py::array::c_style>;

/// A Mersenne Twister is this many words, and the place of the next one to use.
constexpr int kTwisterWords = 624;

/// SplitMix64's output function.
std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value ^ (value >> 31);
}

/// Fills a twister from the wyrand sequence. Its own seeding is a serial chain, ten times slower.
void fill_twister(std::uint32_t* words, std::uint64_t key) {
  for (int word = 0; word < kTwisterWords; word += 2) {
    key += 0xA0761D6478BD642F;
    const __uint128_t product = static_cast<__uint128_t>(key) * (key ^ 0xE7037ED1A0B428DB);
    const auto bits = static_cast<std::uint64_t>(product >> 64 ^ product);
    std::memcpy(words + word, &bits, sizeof bits);
  }
}

/// Seeds Python's twister (place, words), NumPy's (words, place) and the engine's generator.
class Seeder {
 public:
  Seeder(Words python, Words numpy, std::uint64_t seed)
      : python_(std::move(python)), numpy_(std::move(numpy)), seed_(mix(seed)) {
    if (python_.size() != kTwisterWords + 1 || numpy_.size() != kTwisterWords + 1) {
      fail<ValueError>("Seeder: expected the states of two Mersenne Twisters");
    }
  }

  /// Returns whether NumPy's twister had been drawn from since the last call.
  bool move_to(std::uint64_t position) {
    const std::uint64_t key = mix(seed_ + position);
    std::uint32_t* python = python_.mutable_data();
    std::uint32_t* numpy = numpy_.mutable_data();
    python[0] = 0;
    fill_twister(python + 1, mix(key + 1));
    fill_twister(numpy, mix(key + 2));
    set_random_state({.seed = key});
    return std::exchange(numpy[kTwisterWords], 0) != 0;
  }

 private:
  Words python_;
  Words numpy_;
  std::uint64_t seed_;
};

/// A tensor with the bytes of each of `rows` in turn, which saves stacking them first.
Tensor from_rows(DType dtype, const std::vector<Dim>& shape, const std::vector<py::array>& rows) {
  Tensor tensor(Layout::contiguous(dtype, Shape(std::span<const Dim>(shape))), Device::Cpu);
  materialize(*tensor.storage());
  std::byte* next = tensor.storage()->data();
  for (const py::array& row : rows) {
    const py::array dense = py::array::ensure(row, py::array::c_style);
    if (!dense) throw std::bad_alloc();
    if (std::cmp_not_equal(dense.nbytes() * std::ssize(rows), tensor.layout().bytes())) {
      fail<ValueError>("from_rows: the rows do not fill the shape ", tensor.shape());
    }
    cpu_backend().upload(next, dense.data(), dense.nbytes());
    next += dense.nbytes();
  }
  return tensor;
}

/// A hash of all the array's bytes, taken on all cores. It holds only within a process.
std::size_t digest(const py::array& array) {
  constexpr std::int64_t kPart = 1 << 20;
  const py::array dense = py::array::ensure(array, py::array::c_style);
  if (!dense) throw std::bad_alloc();
  const std::string_view bytes(static_cast<const char*>(dense.data()), dense.nbytes());
  const std::hash<std::string_view> hash;
  std::vector<std::size_t> parts(ceil_divide(std::ssize(bytes), kPart));
  const ReleasedInterpreter released;
  cpu::parallel_for(std::ssize(parts), kPart, [&](Dim begin, Dim end, int /*thread*/) {
    for (Dim part = begin; part < end; ++part)
      parts[part] = hash(bytes.substr(part * kPart, kPart));
  });
  return hash({reinterpret_cast<const char*>(parts.data()), parts.size() * sizeof(std::size_t)});
}

}  // namespace

void bind_loading(py::module_& module) {
  py::class_<Seeder>(module, "Seeder")
      .def(py::init<Words, Words, std::uint64_t>(), py::arg().noconvert(), py::arg().noconvert(),
           py::arg())
      .def("move_to", &Seeder::move_to);
  module.def("digest", digest);
  module.def("from_rows", &from_rows);
  // Conda's builds of Python have no os.memfd_create.
  module.def("memory_file", [](const std::string& name) {
    const int descriptor = memfd_create(name.c_str(), MFD_CLOEXEC);
    if (descriptor >= 0) return descriptor;
    PyErr_SetFromErrno(PyExc_OSError);
    throw py::error_already_set();
  });
}

}  // namespace sampan::python
