# Adds up the summaries in a log, busted's and our own. Prints: passed, failed, summaries found.
/^[0-9]+ success(es)? \/ / { good += $1; bad += $4 + $7 + $10; found++ }
/^[0-9]+ passed, [0-9]+ failed$/ { good += $1; bad += $3; found++ }
END { print good + 0, bad + 0, found + 0 }
