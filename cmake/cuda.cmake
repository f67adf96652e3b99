# The CUDA back end builds from NVIDIA's headers alone. Its kernels are compiled where they run, so
# their sources go into the engine as text.

execute_process(
  COMMAND "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/tools/environments.py" cuda-headers
  OUTPUT_VARIABLE cuda_prefix
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
file(GLOB cuda_includes "${cuda_prefix}/include" "${cuda_prefix}/targets/*/include")
target_include_directories(sampan_engine SYSTEM PUBLIC ${cuda_includes})
target_link_libraries(sampan_engine PUBLIC ${CMAKE_DL_LIBS})

file(GLOB kernel_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" engine/cuda/kernels/*
     engine/ops/scalar_functions.h engine/ops/update_rule.* engine/ops/lattice.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(kernel_table "")
foreach(name IN LISTS kernel_files)
  file(READ "${PROJECT_SOURCE_DIR}/${name}" content)
  string(APPEND kernel_table "{\"${name}\", R\"sampan(${content})sampan\"},\n")
endforeach()
set(generated "${PROJECT_BINARY_DIR}/generated")
file(CONFIGURE OUTPUT "${generated}/kernel_files.inc" CONTENT "@kernel_table@" @ONLY)
set_source_files_properties(engine/cuda/compiler.cpp PROPERTIES INCLUDE_DIRECTORIES "${generated}")
