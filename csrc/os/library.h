// The shared library that this code is part of.
#pragma once

// Keeps it loaded until the program ends. A thread that a shutdown had to leave behind, a signal
// handler or an exit handler may still run its code after lua_close.
void library_pin(void);
