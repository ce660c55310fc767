/* Built for two CPUs by tests/arm64/run, which has each read what the other wrote.
 *
 *     exchange write STORE     exchange read STORE     exchange probe
 *
 * Each prints only what must be the same on every CPU. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <siftkv/siftkv.h>

#include "filter/blocked_vector.h"
#include "filter/hash.h"

enum { LOADED = 20000, FLUSHED = 21000, STORED = 21050, ASKED = 200000, MAX_KEY_SIZE = 300 };
enum { PREFIX_SIZE = 3 };

#define require(condition) ((condition) ? (void)0 : stop(__LINE__, #condition))

static _Noreturn void stop(int line, const char *condition)
{
    fprintf(stderr, "exchange.c:%d: not so: %s. %s\n", line, condition, siftkv_last_error());
    exit(EXIT_FAILURE);
}

static uint64_t noise(uint64_t number, uint64_t seed)
{
    return hash_key(&number, sizeof number, seed);
}

/* The sizes cover each of XXH3's paths, and the bytes have their top bits set, where a signed char
 * would change the hash or the order. */
static siftkv_slice make_key(uint64_t number, uint8_t bytes[MAX_KEY_SIZE])
{
    const size_t size = 3 + noise(number, 1) % (number % 16 ? 20 : MAX_KEY_SIZE - 3);
    memset(bytes, (int)(0x80 | noise(number, 2) % 0x80), size);
    for (size_t i = 0; i < PREFIX_SIZE; i++) {
        bytes[i] = (uint8_t)(number >> 8 * i);
    }
    return (siftkv_slice){bytes, size};
}

/* Every third key expires, some thousands of years from now. */
static uint64_t expiry_of(uint64_t number)
{
    return number % 3 == 0 ? (UINT64_C(1) << 47) + number : SIFTKV_NEVER;
}

/* Each key is its own value. They end up in a run with a fuse, one with a Bloom filter, and the
 * log. */
static void write_store(siftkv *db)
{
    uint8_t bytes[MAX_KEY_SIZE];
    siftkv_loader *loader = NULL;
    require(siftkv_loader_open(db, SIFTKV_LOAD_MERGE, &loader) == SIFTKV_OK);
    for (uint64_t number = 0; number < STORED; number++) {
        const siftkv_slice key = make_key(number, bytes);
        require((number < LOADED ? siftkv_loader_add_until(loader, key, key, expiry_of(number))
                                 : siftkv_put_until(db, key, key, expiry_of(number))) == SIFTKV_OK);
        require(number + 1 != LOADED || siftkv_loader_commit(loader) == SIFTKV_OK);
        require(number + 1 != FLUSHED || siftkv_flush(db) == SIFTKV_OK);
    }
    siftkv_loader_close(loader);
}

static void count_fuse(void *context, const siftkv_file_info *file)
{
    *(uint64_t *)context += file->filtering == SIFTKV_FILTER_FUSE;
}

static void read_store(siftkv *db)
{
    uint64_t fuse_count = 0;
    require(siftkv_list_files(db, count_fuse, &fuse_count) == SIFTKV_OK && fuse_count == 1);
    siftkv_buffer value = {0};
    for (uint64_t number = 0; number < ASKED; number++) {
        uint8_t bytes[MAX_KEY_SIZE];
        const siftkv_slice key = make_key(number, bytes);
        bool found = false;
        require(siftkv_has_many(db, &key, 1, &found) == SIFTKV_OK && found == (number < STORED));
        require(siftkv_get(db, key, &value) == (found ? SIFTKV_OK : SIFTKV_NOT_FOUND));
        require(!found || (value.size == key.size && memcmp(value.data, bytes, key.size) == 0));
        uint64_t expiry_ms = 0;
        require(!found || (siftkv_get_expiry(db, key, &expiry_ms) == SIFTKV_OK &&
                           expiry_ms == expiry_of(number)));
        bool has_prefix = false; /* the first bytes are the key's number */
        require(siftkv_has_prefix(db, (siftkv_slice){bytes, PREFIX_SIZE}, &has_prefix) ==
                    SIFTKV_OK &&
                has_prefix == found);
    }
    siftkv_buffer_free(&value);
    siftkv_stats stats = SIFTKV_STATS_INIT;
    require(siftkv_read_stats(db, &stats) == SIFTKV_OK && stats.false_positives > 0);
    require(stats.run_count == 2);
    printf("%" PRIu64 " runs, %" PRIu64 " probes, %" PRIu64 " false positives\n", stats.run_count,
           stats.filter_probes, stats.false_positives);
}

/* Each block is full but for one bit, or has about one bit in eight clear. */
BLOCKED_VECTOR_TARGET static void compare_probes(void)
{
    uint64_t digest = 0;
    uint64_t pass_count = 0;
    for (uint64_t trial = 0; trial < 4 * BLOCKED_BLOCK_BITS; trial++) {
        uint8_t block[BLOCKED_BLOCK_BYTES];
        memset(block, 0xFF, sizeof block);
        block[trial / 8 % sizeof block] ^= (uint8_t)(1U << trial % 8);
        for (size_t i = 0; trial >= BLOCKED_BLOCK_BITS && i < sizeof block; i++) {
            const uint64_t bits = noise(trial, i);
            block[i] = (uint8_t)(bits | bits >> 8 | bits >> 16);
        }
        for (uint32_t i = 0; i < 2048; i++) {
            const uint32_t pattern = (uint32_t)noise(i, trial);
            const uint32_t probe_count = 1 + i % BLOCKED_MAX_PROBES;
            const bool passes = blocked_test_portable(block, pattern, probe_count);
            require(blocked_test_vector(block, pattern, probe_count) == passes);
            digest = digest * 31 + passes;
            pass_count += passes;
        }
    }
    printf("%" PRIu64 " probes passed, digest %016" PRIx64 "\n", pass_count, digest);
}

int main(int argument_count, char **arguments)
{
#if defined(__aarch64__)
    require(strcmp(siftkv_probe_path(), "neon") == 0 && CHAR_MIN == 0);
#endif
    if (argument_count == 2 && strcmp(arguments[1], "probe") == 0) {
        require(blocked_has_vector());
        compare_probes();
        return EXIT_SUCCESS;
    }
    require(argument_count == 3);
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = strcmp(arguments[1], "read") == 0;
    options.compression = options.read_only ? SIFTKV_COMPRESSION_DEFAULT : SIFTKV_COMPRESSION_LZ4;
    options.filtering = SIFTKV_FILTER_FUSE;
    options.prefix_size = PREFIX_SIZE;
    options.hash_seed = 1;
    siftkv *db = NULL;
    require(siftkv_open(arguments[2], &options, &db) == SIFTKV_OK);
    (options.read_only ? read_store : write_store)(db);
    require(siftkv_close(db) == SIFTKV_OK);
    require(siftkv_verify(arguments[2], NULL, NULL, NULL) == SIFTKV_OK);
    return EXIT_SUCCESS;
}
