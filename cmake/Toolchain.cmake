option(NIMBUS_SANITIZE "Build with clang's ASan and UBSan, and for libFuzzer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_DEBUG "-g1")

# Much of a file's time goes on headers and templates, so files are compiled in batches, and names in
# unnamed namespaces must differ within a target. Small batches rebuild in seconds. The presets that
# only ever build everything have larger ones, which take less time in all.
option(CMAKE_UNITY_BUILD "Compile files in batches" ON)
set(NIMBUS_BATCH_SIZE 4 CACHE STRING "How many files are compiled together")
set(CMAKE_UNITY_BUILD_BATCH_SIZE ${NIMBUS_BATCH_SIZE})

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wconversion -Werror -Wno-missing-field-initializers)
add_compile_options(-fstack-protector-strong)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(PREFETCH_FOR_WRITING -mprfchw)  # Without it, such a prefetch only reads.
endif()
add_compile_definitions(NIMBUS_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR}/src)

find_program(MOLD mold)
if(MOLD AND NOT CMAKE_CROSSCOMPILING)
  add_link_options(-fuse-ld=mold)
endif()

if(NIMBUS_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
    -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/libraries.txt)
  add_compile_definitions(NIMBUS_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
endif()
