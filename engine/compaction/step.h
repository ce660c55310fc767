/* What one step of compaction is, how far it reaches, and how much room it needs.
 *
 * A step takes one range of keys out of some adjacent runs and puts it into the oldest of them, the
 * *target*. To merge runs whole, steps *sweep* from the lowest key up, and meanwhile the newer runs
 * are marked as draining. So each step is short and needs little spare disk, and a sweep survives a
 * restart. */
#ifndef SIFTKV_ENGINE_COMPACTION_STEP_H
#define SIFTKV_ENGINE_COMPACTION_STEP_H

#include "engine/build/run_builder.h"

typedef enum {
    MODE_WRITING,  /* flushes keep coming: let runs gather, for less write amplification */
    MODE_IDLE,     /* none has for IDLE_MS: leave few runs, for faster lookups */
    MODE_DISK_FULL /* as MODE_IDLE, and free even the garbage that is dear to free */
} compaction_mode;

/* All that the planner looks at. It changes nothing. */
struct planner {
    const struct view *view;
    struct table_limits limits;
    compaction_mode mode;
    uint64_t now_ms;
    uint64_t room_bytes; /* what a step may write */
};

typedef enum {
    MERGE, /* read what the runs have in the range, and write it anew */
    MOVE,  /* no two tables in the range overlap, so they join the target as they are */
    DROP   /* nothing in the range is alive or hides anything, so it goes unread */
} step_action;

struct plan {
    step_action action;
    size_t first, target;  /* the newest of its runs, and the oldest */
    siftkv_slice from, to; /* these point into the view */
    bool is_sweep;         /* the newer runs drain into the target from now on */
};

/* A table's size, where 1 is that of a full one. */
double siftkv_fullness(const struct table_file *table, struct table_limits limits);

uint64_t siftkv_bytes_to_rewrite(const struct view *view, const struct plan *plan);

/* Whether there is room to merge the runs [first, target] through. No table is freed until the
 * merge has passed its end, so that may take a table of each run, less what is already cut from
 * their tables. */
bool siftkv_sweep_has_room(const struct planner *planner, size_t first, size_t target);

/* Where the first part of the runs [first, end) starts that reaches past the key, or NULL. */
const siftkv_slice *siftkv_find_next_part(const struct view *view, size_t first, size_t end,
                                          siftkv_slice key);

/* Gives a range to a plan whose runs are chosen: from `start`, where a part of those runs starts,
 * up to `stop` if that is not NULL and not too far. A plan to MOVE becomes one to MERGE if the
 * tables at `start` need that. Returns false if even the shortest step lacks room. */
bool siftkv_extend_step(const struct planner *planner, siftkv_slice start, const siftkv_slice *stop,
                        struct plan *plan);

#endif
