/* A clean stop: a signal only sets a flag, work fails quietly when it sees the flag and cleans up
 * as after any failure, and then the process dies of that signal, as the shell expects. */
#ifndef SIFTKV_CLI_SIGNALS_H
#define SIFTKV_CLI_SIGNALS_H

#include <stdbool.h>

/* Catches Ctrl-C, SIGTERM, SIGHUP and a closed pipe. */
void signals_catch(void);

/* Where a read would fail, a mapped file raises SIGBUS. After this call that too ends the process
 * with a message and the status of a failure, but at once: use it only while nothing is written. */
void signals_report_bus_error(void);

/* While `wanted`, a stop ends the process at once. This is for a call that may wait, cannot be
 * cancelled, and leaves nothing to clean up. */
void signals_stop_at_once(bool wanted);

/* Input, output and progress ask this themselves; a long loop that uses none of them must too. */
bool stop_requested(void);

/* Ends the process with the signal that was caught, if there was one. */
void signals_deliver(void);

#endif
