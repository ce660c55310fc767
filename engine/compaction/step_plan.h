/* What the planner is given, and what it gives back.
 *
 * A step takes one range of keys out of some adjacent runs and puts it into the oldest of them, the
 * *target*. To merge runs whole, steps *sweep* from the lowest key up, and meanwhile the newer runs
 * are marked as draining. So each step is short and needs little spare disk, and a sweep survives a
 * restart. */
#ifndef SIFTKV_ENGINE_COMPACTION_STEP_PLAN_H
#define SIFTKV_ENGINE_COMPACTION_STEP_PLAN_H

#include "engine/build/policy.h"

typedef enum {
    PATIENT,  /* flushes keep coming: let runs gather, since merging many at once writes less */
    SETTLING, /* none has for a while: get the runs as few as is worth while, for lookups */
    CRAMPED   /* the disk is full: as SETTLING, and free even what is dear to free */
} merge_policy;

/* The planner looks at nothing else, and changes nothing. */
struct situation {
    const struct view *view;
    struct table_limits limits;
    merge_policy policy;
    uint64_t now_ms;
    uint64_t room_bytes; /* what a step may write */
};

typedef enum {
    MERGE, /* read what the runs have in the range, and write it anew */
    MOVE,  /* no two tables in the range overlap, so they join the target as they are */
    DROP   /* nothing in the range is alive or hides anything, so it goes unread */
} step_action;

typedef enum { NOTHING_DUE, LACKS_ROOM, PLANNED } plan_outcome;

struct step_plan {
    step_action action;
    size_t target, end;    /* the runs [target, end) */
    siftkv_slice from, to; /* these point into the view */
    bool is_sweep;         /* the newer runs drain into the target from now on */
};

#endif
