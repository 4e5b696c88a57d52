// The Synapsys SDK for a program that links it statically. See docs/embedding.md.
#ifndef SYNAPSYS_H
#define SYNAPSYS_H

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

// Makes `require("synapsys")`, and the SDK's other modules, work in this state without any file.
// Call it after luaL_openlibs. It runs no Lua code, starts no thread and sets no global. Like
// luaL_openlibs, it raises a Lua error if memory runs out.
void synapsys_preload(struct lua_State *L);

// Lets the program be its own `interpreter`, the one that runs scripts and isolated bodies. Call it
// early in main, on a preloaded state. If the arguments are those of such a child, it runs the
// child and returns the exit status: close the state and exit. Otherwise it returns -1 at once.
int synapsys_interpret(struct lua_State *L, int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif
