# The Python extension, sampan._engine, with private copies of the libraries that it needs.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_DIR
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(pybind11 CONFIG REQUIRED)
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_programs)
find_program(PATCHELF patchelf HINTS "${python_programs}" REQUIRED NO_CACHE)

set(package "${PROJECT_BINARY_DIR}/sampan")
file(GLOB binding_sources CONFIGURE_DEPENDS python/bindings/*.cpp)
pybind11_add_module(_engine NO_EXTRAS ${binding_sources})
target_link_libraries(_engine PRIVATE sampan_engine)
set_target_properties(_engine PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
# Other pybind11 modules use the system's libstdc++, so we share no internal state with them.
target_compile_definitions(_engine PRIVATE [[PYBIND11_COMPILER_TYPE="sampan"]])
# Debian's pyconfig.h includes a file from the parent folder, which is outside our sysroot.
list(GET Python_INCLUDE_DIRS 0 python_headers)
target_compile_options(_engine PRIVATE "-idirafter${python_headers}/..")

add_custom_command(
  TARGET _engine POST_BUILD
  COMMAND "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/tools/bundle_libraries.py"
          "$<TARGET_FILE:_engine>" --toolchain "${SAMPAN_TOOLCHAIN}" --patchelf "${PATCHELF}"
          --strip "${CMAKE_STRIP}"
  VERBATIM)

if(SKBUILD)
  # install(TARGETS) would rewrite the search path that the bundling step has set.
  install(DIRECTORY "${package}" DESTINATION . USE_SOURCE_PERMISSIONS)
else()
  foreach(name "_engine.${Python_SOABI}.so" _libs)
    file(CREATE_LINK "${package}/${name}" "${PROJECT_SOURCE_DIR}/python/sampan/${name}" SYMBOLIC)
  endforeach()
endif()
