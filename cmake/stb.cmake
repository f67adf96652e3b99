# stb_image is optional: without it, Pillow reads PNG, BMP and GIF.

option(SAMPAN_STB "Use the system's stb_image, if there is one" ON)
if(SAMPAN_STB)
  find_path(stb_folder stb_image.h PATHS /usr/include/stb NO_DEFAULT_PATH NO_CACHE)
endif()

set(stb_licence "${PROJECT_BINARY_DIR}/sampan/_libs/licenses/stb")
if(stb_folder)
  # The compiler has its own sysroot, so it must not see the rest of /usr/include.
  set_source_files_properties(
    engine/data/stb_library.cpp PROPERTIES COMPILE_OPTIONS "-isystem${stb_folder}"
                                           COMPILE_DEFINITIONS SAMPAN_HAS_STB)
  file(READ "${stb_folder}/stb_image.h" stb_source)
  string(REGEX MATCH "This software is available under 2 licenses[^*]*" stb_terms "${stb_source}")
  if(NOT stb_terms)
    message(FATAL_ERROR "${stb_folder}/stb_image.h has no licence to ship; set SAMPAN_STB=OFF")
  endif()
  file(WRITE "${stb_licence}/LICENSE" "${stb_terms}")
else()
  file(REMOVE_RECURSE "${stb_licence}")
endif()
