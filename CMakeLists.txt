cmake_minimum_required(VERSION 3.25...4.5)
include(cmake/provision.cmake)
project(sampan LANGUAGES CXX)

option(SAMPAN_DEVELOPER "Build the C++ tests and benchmarks, and make warnings errors" OFF)
option(SAMPAN_SANITIZE "Build under ASan and UBSan, without the Python extension" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Without contraction, an expression rounds the same way whichever loop it is inlined into.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno -ffp-contract=off)
if(SAMPAN_SANITIZE)
  add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined
                      -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
elseif(SAMPAN_DEVELOPER)
  add_compile_options(-Werror)
endif()

find_package(dnnl 3.13 CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(libjpeg-turbo CONFIG REQUIRED)
find_package(OpenCV CONFIG REQUIRED COMPONENTS core imgproc)
find_package(OpenMP REQUIRED)

# An object library, because nothing refers to an op's object file: it registers itself.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS engine/*.cpp vision/*.cpp)
add_library(sampan_engine OBJECT ${engine_sources})
target_include_directories(sampan_engine PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(sampan_engine PUBLIC DNNL::dnnl Eigen3::Eigen hwy::hwy OpenMP::OpenMP_CXX
                                           libjpeg-turbo::jpeg opencv_core opencv_imgproc
                                           hwy::hwy_contrib)
# Each Highway target is one more compilation of every vector loop.
set(vector_targets "HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_NEON|HWY_NEON_WITHOUT_AES")
target_compile_definitions(sampan_engine PUBLIC "HWY_DISABLED_TARGETS=(~(${vector_targets}))")

include(cmake/cuda.cmake)
include(cmake/stb.cmake)
if(NOT SAMPAN_SANITIZE)
  include(cmake/extension.cmake)
endif()

if(SAMPAN_DEVELOPER)
  find_package(GTest CONFIG REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/engine/*.cpp)
  add_executable(engine_tests ${test_sources})
  target_link_libraries(engine_tests PRIVATE sampan_engine GTest::gmock GTest::gtest_main)
  # Test bodies gain nothing from optimisation, and take several times longer to compile with it.
  target_compile_options(engine_tests PRIVATE -O1)

  include(cmake/stand_in.cmake)

  foreach(program convolutions peaks)
    add_executable(${program} benchmarks/${program}.cpp)
    target_link_libraries(${program} PRIVATE sampan_engine)
  endforeach()

  # clang-tidy reads GCC's command lines, but must be told where GCC's headers are.
  set(gcc_files "${SAMPAN_TOOLCHAIN}/lib/gcc/${SAMPAN_TRIPLET}/${CMAKE_CXX_COMPILER_VERSION}")
  file(WRITE "${PROJECT_BINARY_DIR}/tidy_flags.txt"
       "--sysroot=${SAMPAN_TOOLCHAIN}/${SAMPAN_TRIPLET}/sysroot\n"
       "--gcc-install-dir=${gcc_files}\n"
       "-idirafter${gcc_files}/include\n"
       "-Wno-error\n")
endif()
