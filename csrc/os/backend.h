// Which calls the files of this folder make: Linux's own, or those that every POSIX system has.
// Defining SYNAPSYS_PORTABLE picks the latter on Linux too, so that the specs can run them.
#pragma once

#if defined(__linux__) && !defined(SYNAPSYS_PORTABLE)
#define OS_LINUX 1
#else
#define OS_LINUX 0
#endif
