# The C example as an engine would build it: with its own copy of Lua, and everything as C++.
cmake_minimum_required(VERSION 3.16)
project(cxx_host LANGUAGES C CXX)

file(GLOB lua_files ${LUA_SOURCES}/*.c)
list(FILTER lua_files EXCLUDE REGEX "/luac?\\.c$")
set(main ../../../examples/c_host/main.c)
set_source_files_properties(${lua_files} ${main} PROPERTIES LANGUAGE CXX)

add_library(lua STATIC ${lua_files})
target_include_directories(lua PUBLIC ${LUA_SOURCES})
target_compile_definitions(lua PRIVATE LUA_USE_POSIX)

set(SYNAPSYS_LUA_TARGET lua)
set(SYNAPSYS_LUA_IS_CXX ON)
add_subdirectory(../../.. synapsys)

add_executable(c_host ${main})
target_link_libraries(c_host PRIVATE synapsys::synapsys)
