# The tests' stand-in for a GPU: one library, under the names of NVIDIA's four.

set(stand_in_sources "${PROJECT_SOURCE_DIR}/tests/cuda/stand_in")
set(stand_in_folder "${PROJECT_BINARY_DIR}/stand_in")
file(GLOB stand_in_files CONFIGURE_DEPENDS "${stand_in_sources}/*.cpp")
add_library(cuda_stand_in SHARED ${stand_in_files})
set_target_properties(cuda_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${stand_in_folder}"
                                               CXX_VISIBILITY_PRESET default)
target_include_directories(cuda_stand_in PRIVATE "${PROJECT_SOURCE_DIR}")
target_include_directories(cuda_stand_in SYSTEM PRIVATE ${cuda_includes})
target_compile_options(cuda_stand_in PRIVATE -O2)
target_link_libraries(cuda_stand_in PRIVATE ${CMAKE_DL_LIBS})
target_link_options(cuda_stand_in PRIVATE -Wl,-Bsymbolic)
if(NOT SAMPAN_SANITIZE)
  # Python may have loaded the system's libstdc++, which is older than ours.
  target_link_options(cuda_stand_in PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
endif()
set_property(SOURCE "${stand_in_sources}/compiler.cpp" PROPERTY COMPILE_DEFINITIONS
             "STAND_IN_COMPILER=\"${CMAKE_CXX_COMPILER}\""
             "STAND_IN_KERNEL_FOLDER=\"${stand_in_sources}/kernel\"")

file(MAKE_DIRECTORY "${stand_in_folder}")
foreach(name libcuda.so.1 libnvrtc.so.13 libcublasLt.so.13 libcudnn.so.9)
  file(CREATE_LINK libcuda_stand_in.so "${stand_in_folder}/${name}" SYMBOLIC)
endforeach()
