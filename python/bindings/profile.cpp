#include "engine/runtime/profile.h"

#include "python/bindings/casters.h"

namespace sampan::python {
namespace {

py::tuple to_python(const Profile::Label& label) {
  return py::make_tuple(label.name, label.layer != nullptr ? *label.layer : "",
                        kPassNames[static_cast<std::size_t>(label.pass)]);
}

py::tuple take(Profile& profile, std::size_t most_events) {
  const Profile::Findings findings = profile.take(most_events);
  py::list totals;
  for (const auto& [label, total] : findings.totals) {
    totals.append(py::make_tuple(to_python(label), total.calls, total.seconds));
  }
  py::list events;
  for (const auto& [label, start, seconds] : findings.events) {
    events.append(py::make_tuple(to_python(label), start, seconds));
  }
  return py::make_tuple(totals, events);
}

}  // namespace

void bind_profile(py::module_& module) {
  py::class_<Profile>(module, "Profile").def(py::init()).def("take", take);
  module.def("host_seconds", host_seconds);
}

}  // namespace sampan::python
