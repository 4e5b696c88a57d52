# The static library, for programs that embed Lua. See docs/embedding.md.
cmake_minimum_required(VERSION 3.16)
project(synapsys LANGUAGES C)

option(SYNAPSYS_LUA_IS_CXX "Lua was compiled as C++" OFF)

find_package(CURL REQUIRED)
find_package(Threads REQUIRED)
# A project with its own Lua names that target before add_subdirectory.
if(SYNAPSYS_LUA_TARGET)
  set(lua_target ${SYNAPSYS_LUA_TARGET})
else()
  # FindLua would overrule a folder whose Lua is newer than it knows of.
  if(NOT LUA_INCLUDE_DIR OR NOT LUA_LIBRARY)
    find_package(Lua REQUIRED)
  endif()
  set(lua_target synapsys_lua)
  add_library(synapsys_lua INTERFACE)
  target_include_directories(synapsys_lua INTERFACE ${LUA_INCLUDE_DIR})
  target_link_libraries(synapsys_lua INTERFACE ${LUA_LIBRARY} m ${CMAKE_DL_LIBS})
endif()

file(STRINGS lua/synapsys/init.lua version_line REGEX "^synapsys.VERSION = ")
string(REGEX REPLACE ".*\"(.*)\".*" "\\1" VERSION "${version_line}")

file(GLOB c_files CONFIGURE_DEPENDS csrc/*/*.c)
list(FILTER c_files EXCLUDE REGEX "/csrc/server/[^/]*$")
file(GLOB_RECURSE lua_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" lua/*.lua)
list(FILTER lua_files EXCLUDE REGEX "^lua/synapsys/(server/|cheetah/node)")

add_custom_command(OUTPUT sources.c
  COMMAND sh csrc/static/embed "${VERSION}" ${lua_files} > "${PROJECT_BINARY_DIR}/sources.c"
  DEPENDS csrc/static/embed ${lua_files}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  VERBATIM)

# The flags are those of csrc/static/static.mk, which says why.
add_library(synapsys_objects OBJECT ${c_files} "${PROJECT_BINARY_DIR}/sources.c")
target_include_directories(synapsys_objects BEFORE PRIVATE csrc)
target_compile_definitions(synapsys_objects PRIVATE _GNU_SOURCE)
target_compile_options(synapsys_objects PRIVATE -fno-lto -fexceptions)
target_link_libraries(synapsys_objects PRIVATE CURL::libcurl Threads::Threads ${lua_target})
set_target_properties(synapsys_objects PROPERTIES
  C_STANDARD 11
  C_VISIBILITY_PRESET hidden
  CXX_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  INTERPROCEDURAL_OPTIMIZATION OFF
  UNITY_BUILD OFF)

if(SYNAPSYS_LUA_IS_CXX)
  enable_language(CXX)
  set(folders "$<TARGET_PROPERTY:synapsys_objects,INCLUDE_DIRECTORIES>")
  add_custom_command(OUTPUT bridge.h bridge.cpp
    COMMAND sh "${PROJECT_SOURCE_DIR}/csrc/static/bridge" . "${CMAKE_C_COMPILER}"
            "-I$<JOIN:${folders},;-I>"
    DEPENDS csrc/static/bridge
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(synapsys_objects PRIVATE "${PROJECT_BINARY_DIR}/bridge.cpp")
  set_source_files_properties(${c_files} PROPERTIES
    COMPILE_OPTIONS "-include;${PROJECT_BINARY_DIR}/bridge.h"
    OBJECT_DEPENDS "${PROJECT_BINARY_DIR}/bridge.h")
endif()

separate_arguments(merge_flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
list(FILTER merge_flags EXCLUDE REGEX "^(-fsanitize=|--coverage)")
foreach(architecture IN LISTS CMAKE_OSX_ARCHITECTURES)
  list(APPEND merge_flags -arch ${architecture})
endforeach()
if(CMAKE_C_COMPILER_TARGET)
  list(APPEND merge_flags --target=${CMAKE_C_COMPILER_TARGET})
endif()
if(NOT CMAKE_OBJCOPY)
  set(CMAKE_OBJCOPY objcopy)
endif()
add_custom_command(OUTPUT synapsys.o
  COMMAND sh "${PROJECT_SOURCE_DIR}/csrc/static/merge" synapsys.o "${CMAKE_OBJCOPY}"
          "${CMAKE_C_COMPILER}" ${merge_flags} -fno-lto "$<TARGET_OBJECTS:synapsys_objects>"
  DEPENDS synapsys_objects "$<TARGET_OBJECTS:synapsys_objects>"
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(synapsys STATIC "${PROJECT_BINARY_DIR}/synapsys.o")
add_library(synapsys::synapsys ALIAS synapsys)
set_target_properties(synapsys PROPERTIES LINKER_LANGUAGE C INTERPROCEDURAL_OPTIMIZATION OFF)
configure_file(csrc/static/synapsys.h include/synapsys.h COPYONLY)
target_include_directories(synapsys INTERFACE "${PROJECT_BINARY_DIR}/include")
target_link_libraries(synapsys
  PUBLIC ${lua_target}
  PRIVATE CURL::libcurl Threads::Threads m ${CMAKE_DL_LIBS})

# Inside another project it is linked into that project's programs, so there is nothing to install.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  foreach(file synapsys.pc synapsys-config.cmake synapsys-config-version.cmake)
    configure_file(csrc/static/${file}.in ${file} @ONLY)
  endforeach()
  install(TARGETS synapsys DESTINATION lib)
  install(FILES csrc/static/synapsys.h DESTINATION include)
  install(FILES "${PROJECT_BINARY_DIR}/synapsys.pc" DESTINATION lib/pkgconfig)
  install(FILES "${PROJECT_BINARY_DIR}/synapsys-config.cmake"
                "${PROJECT_BINARY_DIR}/synapsys-config-version.cmake" DESTINATION lib/cmake/synapsys)
endif()
