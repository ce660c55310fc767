/* The bridge is for LMDB 0.9. Version 1.0 and its previews have other pages, and store the names of
 * databases in another way, so that we would overlook them and could destroy them. */
#ifndef SIFTKV_LMDB_VERSION_H
#define SIFTKV_LMDB_VERSION_H

/* Snapshots of LMDB's unreleased branches call themselves 0.9.70 and up. */
#define IS_SUPPORTED_LMDB(major, minor, patch) ((major) == 0 && (minor) == 9 && (patch) < 70)

#endif
