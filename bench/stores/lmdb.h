/* The parts of the LMDB adapter that the benchmark of the guard also uses. */
#ifndef SIFTKV_BENCH_STORES_LMDB_H
#define SIFTKV_BENCH_STORES_LMDB_H

#include <siftkv/types.h>

#include <lmdb.h>

/* A reader of driver_lmdb. */
typedef struct {
    MDB_txn *transaction;
    MDB_dbi database;
    MDB_cursor *cursor; /* NULL until the first seek */
} lmdb_reader;

/* Both die on a failure. The second returns false for MDB_NOTFOUND. */
void lmdb_check(int code);
bool lmdb_found(int code);

static inline siftkv_slice lmdb_slice(MDB_val value)
{
    return (siftkv_slice){value.mv_data, value.mv_size};
}

/* LMDB does not write through the pointer, but its type has no const. */
static inline MDB_val lmdb_value(siftkv_slice slice)
{
    const union {
        const void *given;
        void *taken;
    } data = {slice.data};
    return (MDB_val){slice.size, data.taken};
}

#endif
