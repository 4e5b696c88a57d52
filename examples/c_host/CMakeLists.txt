# cmake -S examples/c_host -B build/c_host && cmake --build build/c_host
cmake_minimum_required(VERSION 3.16)
project(c_host LANGUAGES C)

option(INSTALLED "Use an installed Synapsys, instead of building the one around this example" OFF)

add_executable(c_host main.c)

if(INSTALLED)
  find_package(synapsys REQUIRED)
  find_package(Lua REQUIRED)
  target_include_directories(c_host PRIVATE ${LUA_INCLUDE_DIR})
  target_link_libraries(c_host PRIVATE synapsys::synapsys ${LUA_LIBRARIES})
else()
  add_subdirectory(../.. synapsys)
  target_link_libraries(c_host PRIVATE synapsys::synapsys)
endif()
