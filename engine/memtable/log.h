/* A write-ahead log and the memtable that holds the same entries. They are born, filled and retired
 * together. Each record of the log is one batch, and takes the next sequence number. */
#ifndef SIFTKV_ENGINE_MEMTABLE_LOG_H
#define SIFTKV_ENGINE_MEMTABLE_LOG_H

#include "engine/memtable/memtable.h"
#include "engine/os/file.h"
#include "sst/frame.h"

#define LOG_MAGIC "siftkvLG"

/* What a log's header says, and the manifest repeats. */
struct log_info {
    uint64_t store_id, hash_seed, number;
    uint64_t first_sequence;
    uint64_t capacity; /* the most that its entries' charges can come to */
    bool takes_expiry; /* it is of format 2 */
};

static inline bool log_infos_equal(const struct log_info *a, const struct log_info *b)
{
    return a->store_id == b->store_id && a->hash_seed == b->hash_seed && a->number == b->number &&
           a->first_sequence == b->first_sequence && a->capacity == b->capacity &&
           a->takes_expiry == b->takes_expiry;
}

enum {
    LOG_HEADER_SIZE = FRAME_OVERHEAD + LABEL_SIZE + 5 * sizeof(uint64_t),
    /* A record's payload starts with its sequence number and the log's synced size. */
    RECORD_PREFIX_SIZE = 2 * sizeof(uint64_t),
    RECORD_OVERHEAD = FRAME_OVERHEAD + RECORD_PREFIX_SIZE
};

/* Far beyond any real one, and low enough that the manifest can hold those that follow it. */
#define MAX_SEQUENCE (UINT64_C(1) << 61)

/* How far a log has come, in one word so that it is published at once: the memtable's limit in the
 * high half, the file's size in the low. Later marks are larger. */
typedef uint64_t log_mark;
_Static_assert(RECORD_OVERHEAD - ENTRY_CHARGE <= 0,
               "a log is at most twice its capacity, below 2^32");

static inline uint32_t mark_limit(log_mark mark)
{
    return (uint32_t)(mark >> 32);
}

static inline uint64_t mark_size(log_mark mark)
{
    return (uint32_t)mark;
}

struct log_file {
    struct memtable entries;
    _Alignas(64) _Atomic log_mark published;
    reference_count references;
    struct log_info info;
    struct file disk;
    _Atomic uint64_t earliest_expiry_ms; /* of its entries, or SIFTKV_NEVER */
    /* Of the one thread that appends or replays. */
    uint64_t next_sequence;
    siftkv_slice record_end; /* huge, staged, and still in the caller's memory; or empty */
    uint64_t sound_size;     /* of the header and the whole records */
};

/* A place in the store's logs, in one word: the low half of a log's number, and a size. */
typedef uint64_t log_position;

static inline log_position position_in(const struct log_file *log, uint64_t size)
{
    return log->info.number << 32 | size;
}

/* The position's size, or 0 if it lies in another log. */
static inline uint64_t size_at(log_position position, const struct log_file *log)
{
    return position >> 32 == (uint32_t)log->info.number ? (uint32_t)position : 0;
}

/* Makes one that is not yet open. Release accepts NULL. */
siftkv_status siftkv_log_new(const struct log_info *info, struct log_file **made);
void siftkv_log_release(struct log_file *log);

/* Opens the file, or with OPEN_CREATE makes it with a synced header. */
siftkv_status siftkv_log_open(struct log_file *log, struct directory *directory, const char *name,
                              open_mode mode);

/* Lets readers see the whole records so far. */
static inline void log_publish(struct log_file *log)
{
    atomic_store_explicit(&log->published, (uint64_t)log->entries.used << 32 | log->sound_size,
                          memory_order_release);
}

static inline log_mark log_published(const struct log_file *log)
{
    return atomic_load_explicit(&log->published, memory_order_acquire);
}

/* Entries as batches and records hold them. Encoding needs room for the entry's charge. */
static inline void encode_all_but_value(siftkv_buffer *buffer, const struct entry *entry)
{
    uint8_t *const start = buffer_end(buffer);
    uint8_t *const key = store_value_header(store_varint(start, entry->key.size), entry);
    buffer->size += (size_t)(key - start) + entry->key.size;
    copy_bytes(key, entry->key.data, entry->key.size);
}

static inline void encode_entry(siftkv_buffer *buffer, const struct entry *entry)
{
    encode_all_but_value(buffer, entry);
    uint8_t *const value = buffer_end(buffer);
    buffer->size += entry->value.size;
    copy_bytes(value, entry->value.data, entry->value.size);
}

struct entry siftkv_entry_decode(struct decoder *in);

/* To write a record: reserve `charge` in the memtable, start the record, stage at least one entry
 * and at most `charge` in all, and append, saying how much of the log is known to be synced. Staged
 * entries are in the memtable but unpublished. If the append fails they stay so for good, and the
 * log must take no more. What is staged must last until the append. */
static inline siftkv_status log_start_record(siftkv_buffer *record, size_t charge)
{
    TRY(buffer_reserve(record, RECORD_OVERHEAD + charge));
    record->size = FRAME_HEADER_SIZE + RECORD_PREFIX_SIZE;
    return SIFTKV_OK;
}

void siftkv_log_stage(struct log_file *log, siftkv_buffer *record, const struct entry *staged);
siftkv_status siftkv_log_stage_batch(struct log_file *log, siftkv_buffer *record,
                                     siftkv_slice entries);
siftkv_status siftkv_log_append(struct log_file *log, siftkv_buffer *record, uint64_t synced_size);

/* Entries go into the memtable a few at a time, so that their cache misses overlap. Start a queue
 * with both counts at 0. */
enum { QUEUED_ENTRY_COUNT = 32 };
struct entry_queue {
    size_t count, charge;
    struct entry entries[QUEUED_ENTRY_COUNT];
    uint64_t hashes[QUEUED_ENTRY_COUNT];
};

/* Takes well-formed, encoded entries, which must last until the queue is drained. They go to the
 * memtable alone, which must have room. */
void siftkv_log_enqueue(struct log_file *log, struct entry_queue *queue, struct decoder entries);
void siftkv_log_drain(struct log_file *log, struct entry_queue *queue);

siftkv_status siftkv_log_encode_header(siftkv_buffer *buffer, const struct log_info *info);
siftkv_status siftkv_log_read_header(const struct source *source, struct log_info *info);

/* Reads the records that are new since the last call into the memtable, unpublished. It stops at a
 * torn tail, but fails if that lies within `synced_size` or what a later record knew as synced. */
siftkv_status siftkv_log_replay(struct log_file *log, uint64_t synced_size);

/* The same up to `end`, where a whole record is known to end. What follows may still be growing. */
siftkv_status siftkv_log_replay_to(struct log_file *log, uint64_t end);

/* After a replay that failed: reads every later record that is still sound. */
siftkv_status siftkv_log_salvage(struct log_file *log);

#endif
