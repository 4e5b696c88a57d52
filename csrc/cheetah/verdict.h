// What the answer to a posted message means for that message.
#pragma once

#include "http/transfer.h"

typedef enum { VERDICT_DELIVERED, VERDICT_REFUSED, VERDICT_TRY_AGAIN } Verdict;

// Fills in the failure when the message is to be tried again.
Verdict verdict_of(const Transfer *transfer, Failure *failure);
