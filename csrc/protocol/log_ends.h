// Makes the queue fit the final beat. How a run ended says the most, so older lines go.
#pragma once

#include "protocol/log_queue.h"

// Afterwards one batch within these limits takes all that is left: the last lines of each run, and
// a notice of the gap before them. With too many runs for that, those that end on stderr come
// first, and the others are dropped whole. No batch may be out.
void log_queue_keep_ends(LogQueue *queue, BatchLimits limits);
