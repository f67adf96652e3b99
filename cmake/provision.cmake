# Installs the pinned compiler and libraries and selects them. It must run before project().

if(NOT Python_EXECUTABLE)
  message(FATAL_ERROR "Build with `make` or pip, or set Python_EXECUTABLE to .venv/bin/python")
endif()

execute_process(
  COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/tools/environments.py" toolchain
  OUTPUT_VARIABLE SAMPAN_TOOLCHAIN
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${SAMPAN_TOOLCHAIN}/.installed")

cmake_host_system_information(RESULT machine QUERY OS_PLATFORM)
set(SAMPAN_TRIPLET "${machine}-conda-linux-gnu")
set(CMAKE_CXX_COMPILER "${SAMPAN_TOOLCHAIN}/bin/${SAMPAN_TRIPLET}-g++")
set(CMAKE_CXX_COMPILER_LAUNCHER
    "${SAMPAN_TOOLCHAIN}/bin/ccache" "base_dir=${CMAKE_CURRENT_SOURCE_DIR}")
list(PREPEND CMAKE_PREFIX_PATH "${SAMPAN_TOOLCHAIN}")
