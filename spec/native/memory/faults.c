// Fails chosen allocations, of the SDK's C or of Lua, and watches the SDK's blocks and locks.
// The linker sends the SDK's own calls here; those of libraries go their usual way.
#include <pthread.h>
#include <stdatomic.h>

#include "../check.h"
#include "binding/binding.h"

typedef struct {
  atomic_long seen, first_failure, last_failure; // none fails while the last is 0
} Heap;

static Heap c_heap, lua_heap;
static atomic_bool was_hit;
static atomic_long live_blocks;
static _Thread_local int locks_held;

static lua_Alloc lua_allocator;

static bool must_fail(Heap *heap) {
  long number = ++heap->seen;
  bool fails = number >= heap->first_failure && number <= heap->last_failure;
  if (fails) was_hit = true;
  return fails;
}

static void *counted(void *block) {
  live_blocks += block != NULL;
  return block;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);
int __real_pthread_mutex_lock(pthread_mutex_t *lock);
int __real_pthread_mutex_unlock(pthread_mutex_t *lock);

void *__wrap_malloc(size_t size) {
  return must_fail(&c_heap) ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
  return must_fail(&c_heap) ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size) {
  if (!block) return __wrap_malloc(size);
  return must_fail(&c_heap) ? NULL : __real_realloc(block, size);
}

char *__wrap_strdup(const char *text) {
  size_t size = strlen(text) + 1;
  char *copy = __wrap_malloc(size);
  return copy ? memcpy(copy, text, size) : NULL;
}

void __wrap_free(void *block) {
  live_blocks -= block != NULL;
  __real_free(block);
}

int __wrap_pthread_mutex_lock(pthread_mutex_t *lock) {
  CHECK(locks_held++ == 0, "no thread holds two locks");
  return __real_pthread_mutex_lock(lock);
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *lock) {
  locks_held--;
  return __real_pthread_mutex_unlock(lock);
}
// NOLINTEND(bugprone-reserved-identifier)

static void *allocate_for_lua(void *context, void *block, size_t old_size, size_t size) {
  CHECK(locks_held == 0, "Lua never runs while a lock is held");
  bool grows = size > (block ? old_size : 0);
  return grows && must_fail(&lua_heap) ? NULL : lua_allocator(context, block, old_size, size);
}

// Arguments: "c" or "lua", the first and the last allocation to fail, and a function to call.
// Returns whether any failed, and the function's error if it raised one.
static int faults_during(lua_State *L) {
  static const char *const heaps[] = {"c", "lua", NULL};
  Heap *heap = luaL_checkoption(L, 1, NULL, heaps) == 0 ? &c_heap : &lua_heap;
  was_hit = false;
  heap->seen = 0;
  heap->first_failure = (long)luaL_checkinteger(L, 2);
  heap->last_failure = (long)luaL_checkinteger(L, 3);
  lua_settop(L, 4);
  bool raised = lua_pcall(L, 0, 0, 0) != 0;
  heap->last_failure = 0;
  CHECK(locks_held == 0, "no lock is left held");
  lua_pushboolean(L, was_hit);
  raised ? lua_pushvalue(L, 4) : lua_pushnil(L);
  return 2;
}

static int faults_was_hit(lua_State *L) {
  lua_pushboolean(L, was_hit);
  return 1;
}

static int faults_live_blocks(lua_State *L) {
  lua_pushinteger(L, live_blocks);
  return 1;
}

__attribute__((visibility("default"))) int luaopen_faults(lua_State *L) {
  static const luaL_Reg functions[] = {{"during", faults_during},
                                       {"was_hit", faults_was_hit},
                                       {"live_blocks", faults_live_blocks},
                                       {NULL, NULL}};
  void *context;
  lua_allocator = lua_getallocf(L, &context);
  lua_setallocf(L, allocate_for_lua, context);
  luaL_newlib(L, functions);
  return 1;
}
