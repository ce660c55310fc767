/* LMDB follows page numbers past the end of a file that was cut short, and dies of SIGBUS. But a
 * sound file can be short too, when its last pages were freed before they were written. */
#ifndef SIFTKV_LMDB_SHORT_FILE_H
#define SIFTKV_LMDB_SHORT_FILE_H

#include "transfer.h"

/* SIFTKV_CORRUPT unless every page past the end of the file is free. `env` has no transaction. */
siftkv_status siftkv_lmdb_check_length(MDB_env *env, const char *path);

#endif
