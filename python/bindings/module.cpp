#include "python/bindings/casters.h"

namespace sampan::python {
namespace {

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const ValueError& error) {
    py::set_error(PyExc_ValueError, error.what());
  } catch (const TypeError& error) {
    py::set_error(PyExc_TypeError, error.what());
  } catch (const IndexError& error) {
    py::set_error(PyExc_IndexError, error.what());
  } catch (const MemoryError& error) {
    py::set_error(PyExc_MemoryError, error.what());
  } catch (const FloatingPointError& error) {
    py::set_error(PyExc_FloatingPointError, error.what());
  }
}

}  // namespace

PYBIND11_MODULE(_engine, module) {
  py::register_local_exception_translator(translate);
  bind_tensor(module);
  bind_autograd(module);
  bind_device(module);
  bind_dlpack(module);
  bind_ops(module);
  bind_indexing(module);
  bind_image_ops(module);
  bind_losses(module);
  bind_ordering(module);
  bind_linalg(module);
  bind_norm(module);
  bind_auto_cast(module);
  bind_runtime(module);
  bind_profile(module);
  bind_decode(module);
  bind_transforms(module);
  bind_pipeline(module);
  bind_loading(module);
}

}  // namespace sampan::python
